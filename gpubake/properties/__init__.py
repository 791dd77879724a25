"""The properties of entities, as prototypes and maps set them.

`schema` says which properties each type has on a side, and `layout` where their values are stored. `values` turns a
text into a value's bytes, and `hashes` finds the names in those. `entries` applies all that to a section's entries.
"""
