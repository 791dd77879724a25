"""The Image baker."""
