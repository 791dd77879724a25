"""`python -m gpubake`, which is the same as the command `gpubake`."""

from gpubake.cli import script

script()
