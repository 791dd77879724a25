"""Sprite meshing: from a frame's alpha to a validated polygon that covers it, with little area and few triangles.

`batch` is the host's side. It launches four kernels, each of which gives a frame to a warp:

    mask       The pixels to cover, as a bitmap.
    outline    The borders of that bitmap, as polygons.
    search     Up to four candidate meshes, which it keeps in `candidates`. It groups islands with `clusters`, and
               `fit` finds a ring for each group: `simplify`, `chords`, `joints`, `cycles`, `positions` and `snap`.
    select     The best candidate that passes validation, for which it uses `coverage`.

`layout`, `workspace` and `snap_tables` describe the memory, and `geometry` has the predicates. The conventions are:

- The *mask* is the set of pixels that a mesh must cover: the visible ones, and a guard band of one pixel round them.
  An *island* is one of its 4-connected components.
- Coordinates are those of pixel corners, with x to the right and y down.
- Every polygon has the mask on its *inner side*, which on the screen is to the right of its direction. So an outer
  ring runs clockwise and has a positive area, and a hole runs anticlockwise and has a negative one.
- Areas are doubled, which keeps them integers.
- The *price* of a triangle is the area that it must save to be worth drawing. The *cost* of a mesh is its area plus the
  price of all its triangles, and the search makes that small. The *budget* is the most triangles that it may have.
"""
