"""Prepares the meshes of a bake for the kernels, on the CPU. `prepare` is the way in.

Kernels work in *kernel space*, whose origin is the centre of the high mesh's AABB, and whose unit is its diagonal.
"""
