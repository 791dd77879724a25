"""Finds the AABBs round skinned vertices while an animation clip plays.

The words that this package uses:

    node        a bone, or any other element of a model's tree. It has a matrix relative to its parent
    influence   the part that one node has in placing one vertex: the vertex in that node's space, and a weight
    shape       some skinned vertices that get one box together, such as a character or the sword that it holds
    armature    a tree of nodes, with the shapes that they move
    clip        an animation. For each node that it moves it has three *tracks* of keys: translation, rotation, scale
    sample      a time at which the clip is evaluated. It gives the armature one *pose*
    sampling    how a clip is played on an armature: which tracks move each node, and the samples to take
    task        an armature, a clip and a sampling. Its result is a box for each shape, round all its poses

    on the host     shape.py    arranges vertices under a BVH
                    task.py     packs armatures, clips and samplings into flat arrays
                    batch.py    `measure`, which launches the kernel for many tasks
    on both sides   layout.py   what is where in those arrays
    on the device   kernel.py   `bound_samples`, the kernel
                    tracks.py   interpolates keys
                    pose.py     works out the nodes' matrices
                    skin.py     grows a box round a posed shape

The kernel's floats are 32 bits wide, and meet only in `+`, `-`, `*`, `/` and comparisons, which every device rounds
alike. The order of these operations decides the bytes of the outputs.
"""
