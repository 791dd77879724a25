"""Mesh maps: pictures of a mesh's normals, occlusion, curvature and so on, laid out by its UVs.

`read` loads the meshes, `plan` and `local_bake` bake them into picture files in memory, and `assets` keeps those files
in a project.

A map's *usage* says what it shows, such as `ao`. A *set* is the maps of one low mesh, or of several that share their
UV space. A *tile* is a unit square of UV space, which one picture covers. A *UV chart* is a connected piece of a
mesh's UV layout, and the *gutter* is the padding round it. In a *self-bake* there is no high mesh, and the low mesh is
measured in its place.
"""
