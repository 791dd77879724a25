"""The two bakers of 3D models, which `bakers.py` defines.

ModelMesh (`convert.py`) turns an FBX or OBJ file into indexed meshes. ModelInfo (`describe.py`) turns a description
into its binary form, with a rig and bounds. Both get the model files from `sources.py`.

The words that this package uses:

    description   a `.fo3d` file: a model file, its animations, and what can be attached to it
    link          a part of a description that attaches a *child*, or changes the model, while a layer has some value
    node, bone    an element of a model file's tree; and a node that a skin or a link refers to
    corner        one vertex of one face, before equal vertices are merged
    skin, slot    a mesh's points with their weights; and an index into the skin's list of bones
    clip          one animation in a model file. It has three *tracks* of keys for each node that it moves
    motion        a clip that a description plays for one state and action of a character
    rig, joint    a description's skeleton and clips, in the formats of the Ozz library; and a node of that skeleton
    shape         skinned vertices that the bounds kernel puts one box round
    armature      what the bounds kernel poses: one or more shapes, and the tree of the nodes that move them
"""
