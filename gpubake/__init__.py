"""gpubake: bakes a FOnline project's assets, with the same bytes from CUDA and the CPU. docs/api.md is the guide.

Each public name is imported when it is first used, so that a bake with nothing to do never pays for NumPy. To export a
name, add it to the imports under `TYPE_CHECKING` and to `__all__`.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from gpubake.version import __version__ as __version__

# In a checkout, `kernels` and `cpu_fallback` are links to top-level folders. Git on Windows writes links as text files,
# so there the two packages are looked for in the checkout's root.
if not os.path.isdir(os.path.join(__path__[0], "kernels")):
    __path__.append(os.path.dirname(__path__[0]))

__all__ = [
    "BakeError", "BakeFailed", "Baked", "BakedMeshMaps", "Baker", "Cancelled", "Catalog", "ConfigError", "Failed",
    "Frame", "Job", "Listing", "Mesh", "MeshMap", "MeshMapAsset", "MeshMapLibrary", "MeshMapSettings", "Packed",
    "Project", "Reader", "Result", "Settings", "Sprite", "Verified", "WrittenMeshMaps", "bake", "bake_mesh_maps",
    "inspect", "load_mesh_map_settings", "load_project", "mesh_sprite", "pack", "preview", "read_sprite", "verify",
    "write_mesh_maps",
]  # fmt: skip

if TYPE_CHECKING:
    from gpubake.api import bake, bake_mesh_maps, inspect, mesh_sprite, pack, preview, read_sprite, verify
    from gpubake.bakers.base import Baked, Baker, Failed, Job
    from gpubake.bakers.reader import Listing, Reader
    from gpubake.errors import BakeError, Cancelled, ConfigError
    from gpubake.formats.sprite import Frame, Mesh, Sprite
    from gpubake.meshmaps.assets.library import MeshMapAsset, MeshMapLibrary
    from gpubake.meshmaps.assets.stored_settings import load_mesh_map_settings
    from gpubake.meshmaps.assets.write import WrittenMeshMaps, write_mesh_maps
    from gpubake.meshmaps.baked import BakedMeshMaps, MeshMap
    from gpubake.meshmaps.settings import MeshMapSettings
    from gpubake.packing.package import Packed
    from gpubake.pipeline.catalog import Catalog
    from gpubake.pipeline.request import BakeFailed, Result
    from gpubake.project.loading import Project, load_project
    from gpubake.project.settings import Settings
    from gpubake.verification.tree import Verified
else:

    def __getattr__(name: str) -> object:
        """Import a public name on its first use. Its module is looked up in the text of the imports above."""
        if name not in __all__:
            raise AttributeError(f"module 'gpubake' has no attribute {name!r}")
        import ast

        with open(__file__, "rb") as this_file:
            imports = [node for node in ast.walk(ast.parse(this_file.read())) if isinstance(node, ast.ImportFrom)]
        [module] = [node.module for node in imports for imported in node.names if imported.name == name]
        globals()[name] = getattr(import_module(module), name)  # so that Python does not ask again
        return globals()[name]
