"""The Effect baker."""
