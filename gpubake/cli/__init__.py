"""The command line. `dispatch` chooses a command, and each command is a module with a function `run(arguments)`.

A command imports what it needs only after its arguments are read, so that `--help` and a mistake are answered at once.
"""

from gpubake.cli.dispatch import main, script

__all__ = ["main", "script"]
