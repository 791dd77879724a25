"""The version of gpubake."""

__version__ = "0.6.0"
