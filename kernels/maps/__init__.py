"""The kernels of mesh maps: what each texel of a low mesh's UV layout sees of a high mesh.

Once for each bake, on the CPU:

    vertex_attributes   normals, tangents, and the directions of the automatic cage
    edges               which triangles meet at each edge, and how sharply
    curvature           the smooth part of the high mesh's curvature
    bvh_build           the BVHs, which `sah` divides and `bvh` lays out

For each tile, on either device, launched by `tile`:

    rasterize           finds the low triangle of each sample
    texel               takes each sample to the high mesh (`projection`), and measures (`rays`, `curvature`, `color`)
    dilation            grows the charts into the gutter
    background          fills all that lies beyond the gutter

`projection` searches with `bvh_queries`. `rays` and `thickness` make ray packets (`ray_packet`). The CPU traces those
with `packet_traversal`, which uses `ray_state`, `angle_tables` and `lone_rays`, and a GPU with `single_ray_traversal`.
`layout` has the records that the host fills in, and `vector_math`, `barycentric` and `intersection` have the geometry.

Positions are relative to the centre of the high mesh's AABB, and the unit of length is that AABB's diagonal. Floats
have 32 bits, and meet only in `+`, `-`, `*`, `/`, square roots and comparisons, which every device rounds alike.
"""
