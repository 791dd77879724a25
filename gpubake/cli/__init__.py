"""The command line, one module a command."""

from gpubake.cli.dispatch import main, script

__all__ = ["main", "script"]
