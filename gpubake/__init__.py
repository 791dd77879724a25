"""gpubake: bakes a FOnline project's assets, with the same bytes from CUDA and the CPU."""

import os

__version__ = "0.1.0"

# In a checkout, `kernels` and `cpu_fallback` are links to top-level folders. Git on Windows writes links as text files.
if not os.path.isdir(os.path.join(__path__[0], "kernels")):
    __path__.append(os.path.dirname(__path__[0]))
