"""What to do if a library that reads or reorders meshes is missing."""

MISSING = {
    "ufbx": "ufbx is not installed: use Python 3.13, for which it has wheels, or pip install ufbx==0.0.5 with a C "
    "compiler at hand",
    "meshopt": "meshopt is not installed: pip install meshopt",
}
