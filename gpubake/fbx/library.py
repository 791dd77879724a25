"""What a user is told if ufbx is missing. It has a module to itself because every start of gpubake imports it."""

UFBX_MISSING = (
    "ufbx is not installed: use Python 3.13, for which it has wheels, or pip install ufbx==0.0.5 with a C "
    "compiler at hand"
)
