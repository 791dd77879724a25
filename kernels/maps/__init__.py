"""Mesh maps: what is measured at each texel of a low-poly mesh's atlas, on a high-poly one.

`tree` builds the hierarchy of boxes, and `fans` works out what depends on a vertex's neighbours. Then `cover` finds
each texel's triangle, `texel` measures it with `search` and `rays`, and `gutter` pads; `tile` launches those.

Lengths are in diagonals of the source's box, from its centre. Floats are 32 bits wide, and meet only in `+`, `-`, `*`,
`/`, square roots and comparisons, which every device rounds alike.
"""
