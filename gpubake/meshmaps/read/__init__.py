"""Readers of the model files that mesh maps are baked from, one module a format."""
