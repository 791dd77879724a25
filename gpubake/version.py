"""The version of gpubake."""

__version__ = "0.7.0"
