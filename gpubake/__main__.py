from gpubake.cli import script

script()
