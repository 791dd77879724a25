"""The Image baker, which turns pictures and animations into sprite containers. docs/sprites.md describes it.

baking      `baker` lists the jobs, and `convert` takes batches of them through these stages: `load` decodes,
            `visible_pixels` counts the visible pixels, `meshing` and `search` find the meshes, and `crop` applies them
reporting   `frame_facts` says what became of each frame, `sprite_tally` adds that up, and `report` and
            `top_frames` lay the sums out as the report has them
"""
