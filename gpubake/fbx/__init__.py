"""Reads FBX and OBJ files with ufbx, for the model bakers and for mesh maps."""
