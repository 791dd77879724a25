"""Effekseer's formats: the editor's `.efkproj`, which is XML, and the runtime's `.efk`, in the engine's fixed profile.

    fields.py      the kinds of *field*. Each takes a value from XML, writes it as bytes, and reads it back
    plain.py       makes the fields for numbers, vectors and ranges
    parts.py       runs of fields that occur in several places, such as an easing or a colour
    renderers.py   the table of what a node draws
    schema.py      the tables of a node and of a whole effect
    project.py     XML to `Values`, with the checks of the profile
    binary.py      `Values` to bytes, and back
    f_curves.py    samples the curves that the editor keeps as keys
    elements.py    takes numbers from the XML
    model.py       the `.efkmodel` of a mesh

An effect is a tree of *nodes*. Each node describes particles that the particles of its parent give birth to.
"""
