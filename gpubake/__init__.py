"""gpubake: bakes a FOnline project's assets, with the same bytes from CUDA and the CPU. docs/api.md is the guide.

Each public name is imported when it is first used, so that a bake with nothing to do never pays for NumPy. To export a
name, add it to `__all__`, to `_NAMES_BY_MODULE`, and for type checkers to the imports under `TYPE_CHECKING`.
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
    "AtlasPage",
    "AtlasSettings",
    "BakeError",
    "BakeFailed",
    "Baked",
    "BakedMeshMaps",
    "Baker",
    "CacheOptions",
    "Cancelled",
    "Catalog",
    "ConfigError",
    "Failed",
    "Frame",
    "Job",
    "Listing",
    "MadeAtlas",
    "Mesh",
    "MeshMap",
    "MeshMapAsset",
    "MeshMapLibrary",
    "MeshMapName",
    "MeshMapRecipe",
    "MeshMapSettings",
    "Packed",
    "Project",
    "PrunedCache",
    "Reader",
    "RebakedMeshMaps",
    "Result",
    "Settings",
    "SheetGrid",
    "Sprite",
    "Verified",
    "WrittenMeshMaps",
    "bake",
    "bake_mesh_maps",
    "inspect",
    "load_mesh_map_settings",
    "load_project",
    "make_atlas",
    "mesh_sprite",
    "pack",
    "parse_mesh_map_name",
    "preview",
    "prune_cache",
    "read_sprite",
    "rebake_mesh_maps",
    "save_mesh_map_settings",
    "verify",
    "write_mesh_maps",
]  # fmt: skip

_NAMES_BY_MODULE = {
    "api": [
        "bake",
        "bake_mesh_maps",
        "inspect",
        "mesh_sprite",
        "pack",
        "preview",
        "prune_cache",
        "read_sprite",
        "verify",
    ],
    "atlas.make": ["AtlasPage", "MadeAtlas", "make_atlas"],
    "atlas.settings": ["AtlasSettings", "SheetGrid"],
    "bakers.base": ["Baked", "Baker", "Failed", "Job"],
    "bakers.reader": ["Listing", "Reader"],
    "cache.options": ["CacheOptions"],
    "cache.shared": ["PrunedCache"],
    "errors": ["BakeError", "Cancelled", "ConfigError"],
    "formats.sprite": ["Frame", "Mesh", "Sprite"],
    "mesh_map_rebake": ["RebakedMeshMaps", "rebake_mesh_maps"],
    "meshmaps.assets.library": ["MeshMapAsset", "MeshMapLibrary"],
    "meshmaps.assets.names": ["MeshMapName", "parse_mesh_map_name"],
    "meshmaps.assets.stored_settings": ["load_mesh_map_settings"],
    "meshmaps.assets.write": ["WrittenMeshMaps", "save_mesh_map_settings", "write_mesh_maps"],
    "meshmaps.baked": ["BakedMeshMaps", "MeshMap"],
    "meshmaps.recipe": ["MeshMapRecipe"],
    "meshmaps.settings": ["MeshMapSettings"],
    "packing.receipt": ["Packed"],
    "pipeline.catalog": ["Catalog"],
    "pipeline.request": ["BakeFailed", "Result"],
    "project.loading": ["Project", "load_project"],
    "project.settings": ["Settings"],
    "verification.tree": ["Verified"],
}

if TYPE_CHECKING:
    from gpubake.api import bake, bake_mesh_maps, inspect, mesh_sprite, pack, preview, prune_cache, read_sprite, verify
    from gpubake.atlas.make import AtlasPage, MadeAtlas, make_atlas
    from gpubake.atlas.settings import AtlasSettings, SheetGrid
    from gpubake.bakers.base import Baked, Baker, Failed, Job
    from gpubake.bakers.reader import Listing, Reader
    from gpubake.cache.options import CacheOptions
    from gpubake.cache.shared import PrunedCache
    from gpubake.errors import BakeError, Cancelled, ConfigError
    from gpubake.formats.sprite import Frame, Mesh, Sprite
    from gpubake.mesh_map_rebake import RebakedMeshMaps, rebake_mesh_maps
    from gpubake.meshmaps.assets.library import MeshMapAsset, MeshMapLibrary
    from gpubake.meshmaps.assets.names import MeshMapName, parse_mesh_map_name
    from gpubake.meshmaps.assets.stored_settings import load_mesh_map_settings
    from gpubake.meshmaps.assets.write import WrittenMeshMaps, save_mesh_map_settings, write_mesh_maps
    from gpubake.meshmaps.baked import BakedMeshMaps, MeshMap
    from gpubake.meshmaps.recipe import MeshMapRecipe
    from gpubake.meshmaps.settings import MeshMapSettings
    from gpubake.packing.receipt import Packed
    from gpubake.pipeline.catalog import Catalog
    from gpubake.pipeline.request import BakeFailed, Result
    from gpubake.project.loading import Project, load_project
    from gpubake.project.settings import Settings
    from gpubake.verification.tree import Verified
else:

    def __getattr__(name: str) -> object:
        """Import a public name on its first use."""
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"gpubake.{module}"), name)
        raise AttributeError(f"module 'gpubake' has no attribute {name!r}")
