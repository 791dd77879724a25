"""Mesh maps. `read` loads meshes, `bake` turns them into PNG files in memory, and `assets` keeps those in a project."""
