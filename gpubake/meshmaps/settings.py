"""The settings of a mesh-map bake, and the names of the maps.

These are the choices that belong to a project and hold for all its models. Those of a single bake, such as its files,
are in `recipe.MeshMapRecipe`.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import NoReturn

from gpubake.errors import ConfigError

DEFAULT_USAGES = ("normal", "height", "ao", "bent", "curvature", "thickness", "position", "world", "id")
"""The nine maps that measure a shape. Together they are called `all`."""

USAGES = (*DEFAULT_USAGES, "color")
"""All kinds of map, in the order in which they are written and listed. A map's usage also ends its file's name."""

ALWAYS_BAKED_USAGES = ("normal", "height")
"""The usages that every bake makes, whether they are asked for or not."""

EXTENSION_BY_FORMAT = {"png": ".png", "tiff": ".tif", "exr": ".exr"}

CHOICES_BY_SETTING: dict[str, tuple[object, ...]] = {
    "background": ("fill", "plain"),
    "occlusion_falloff": ("none", "linear"),
    "space": ("tangent", "object"),
    "green": ("opengl", "directx"),
    "format": tuple(EXTENSION_BY_FORMAT),
    "bits": (8, 16),
    "dither": (True, False),
    "shared_scale": (True, False),
}

_LIMITS_BY_INTEGER_SETTING = {  # the least and the greatest value
    "resolution": (1, 8192),
    "resolution_y": (0, 8192),
    "gutter": (0, 256),
    "samples": (1, 4096),
    "supersampling": (1, 8),
}
_LIMIT_BY_POSITIVE_SETTING = {"search_radius": 10, "occlusion_radius": 10, "occlusion_cone": 180}
_MIN_SCALE = 1e-30
_MAX_SCALE = 1e30

_USAGE_BY_LONG_NAME = {
    "displacement": "height",
    "ambientocclusion": "ao",
    "bentnormal": "bent",
    "worldnormal": "world",
    "colour": "color",
}


def parse_usage(name: str) -> str:
    """The member of `USAGES` that a user means by a name such as `ao` or `AmbientOcclusion`, in any letter case.

    Raises `ConfigError` if there is no such map.
    """
    word = name.strip().lower()
    usage = _USAGE_BY_LONG_NAME.get(word, word)
    if usage not in USAGES:
        raise ConfigError(f"there is no map called {name!r}; the maps are {', '.join(USAGES)}")
    return usage


@dataclass(frozen=True, kw_only=True)
class MeshMapSettings:
    """How mesh maps are baked. Raises `ConfigError` for a value that is not allowed.

    The radii are fractions of the diagonal of the high mesh's bounding box. `maps` may be one name or several, short
    or long. It is stored as a tuple of usages in their usual order, which always has `normal` and `height`.
    """

    resolution: int = 1024  # texels across a map
    resolution_y: int = 0  # texels down a map; 0 for a square one
    gutter: int = 4  # texels by which each UV chart is blended outwards
    background: str = "fill"  # beyond the gutter: "fill" copies the nearest texel, and "plain" is grey or black
    search_radius: float = 0.05  # how far from the low mesh the high mesh is looked for, inwards and outwards
    samples: int = 64  # rays a texel, for `ao` and `bent`; `thickness` takes half as many
    occlusion_radius: float = 0.5  # how far the rays of `ao` and `bent` go
    occlusion_falloff: str = "none"  # with "linear", a face occludes less the farther away it is
    occlusion_cone: float = 180.0  # the degrees that those rays span, from side to side
    maps: Collection[str] = DEFAULT_USAGES
    space: str = "tangent"  # of the `normal` and `bent` maps
    green: str = "opengl"  # in tangent space, green points up for "opengl" and down for "directx"
    format: str = "png"
    bits: int = 8  # in each channel of a PNG or TIFF file. EXR always has 32-bit floats
    dither: bool = True  # of a `normal` map with 8 bits
    supersampling: int = 1  # a texel has this many samples along each side, which share its rays
    shared_scale: bool = False  # all sets of a bake have one scale of curvature, and one of thickness
    curvature_scale: float = 0.0  # the curvature that is white, in 1 / the model's units; 0 to measure it
    thickness_scale: float = 0.0  # the thickness that is white, in the model's units; 0 to measure it

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height of a map, in texels."""
        return self.resolution, self.resolution_y or self.resolution

    def reduced_to(self, max_side: int) -> "MeshMapSettings":
        """These settings for maps of the same shape, with no more than `max_side` texels along either side."""
        factor = min(max_side / max(self.size), 1)
        width, height = (max(round(side * factor), 1) for side in self.size)
        return replace(self, resolution=width, resolution_y=height, gutter=math.ceil(self.gutter * factor))

    def __post_init__(self) -> None:
        """Check the settings, and give each its plain type, so that equal settings are stored and hashed alike."""
        for name, (least, greatest) in _LIMITS_BY_INTEGER_SETTING.items():
            value = getattr(self, name)
            if not (isinstance(value, Integral) and least <= int(value) <= greatest):
                self._refuse(name, allowed=f"whole, from {least} to {greatest}")
            self._store(name, int(value))

        if self.resolution_y == self.resolution:
            self._store("resolution_y", 0)

        for name, limit in _LIMIT_BY_POSITIVE_SETTING.items():
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 < float(value) <= limit):
                self._refuse(name, allowed=f"above 0, and at most {limit}")
            self._store(name, float(value))

        for name in ("curvature_scale", "thickness_scale"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and (float(value) == 0 or _MIN_SCALE <= float(value) <= _MAX_SCALE)):
                self._refuse(name, allowed=f"from {_MIN_SCALE} to {_MAX_SCALE}, or 0 to measure it")
            self._store(name, float(value))

        for name, choices in CHOICES_BY_SETTING.items():
            value = getattr(self, name)
            if value not in choices:
                self._refuse(name, allowed=" or ".join(map(str, choices)))
            self._store(name, choices[choices.index(value)])  # 16.0 is among the choices too

        map_names = [self.maps] if isinstance(self.maps, str) else self.maps
        wanted_usages = set(ALWAYS_BAKED_USAGES)
        for name in map_names:
            wanted_usages.update(DEFAULT_USAGES if name.strip().lower() == "all" else [parse_usage(name)])
        self._store("maps", tuple(usage for usage in USAGES if usage in wanted_usages))

    def _refuse(self, name: str, allowed: str) -> NoReturn:
        raise ConfigError(f"the {name.replace('_', ' ')} is {getattr(self, name)!r}; it must be {allowed}")

    def _store(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)  # a frozen dataclass refuses plain assignment
