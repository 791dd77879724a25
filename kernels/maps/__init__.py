"""The kernels of mesh maps: what each texel of a low mesh's UV layout sees of a high mesh.

Once for each bake, on the CPU:

    vertex_attributes   normals, tangents and curvature
    bvh_build           the high mesh's BVH, which `sah` divides and `bvh` lays out

For each tile, on either device, launched by `tile`:

    rasterize           finds the low triangle of each sample
    texel               takes each sample to the high mesh (`projection`), and measures there (`rays`)
    dilation            grows the charts into the gutter

`rays` makes ray packets (`ray_packet`). The CPU traces them with `packet_traversal` and `angle_tables`, and a GPU with
`single_ray_traversal`. `layout` has the records that the host fills in, and `vector_math`, `barycentric` and
`intersection` have the geometry.

Positions are relative to the centre of the high mesh's AABB, and the unit of length is that AABB's diagonal. Floats
have 32 bits, and meet only in `+`, `-`, `*`, `/`, square roots and comparisons, which every device rounds alike.
"""
