"""Decides what is stale: the jobs of a bake, the packs that are handed over, or any part of a finished bake."""
