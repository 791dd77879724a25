"""The settings of a mesh-map bake, and the names of the maps.

These are the choices that belong to a project and hold for all its models. Those of a single bake, such as its files,
are in `plan.MeshMapRequest`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NoReturn

from gpubake.errors import ConfigError

USAGES = ("normal", "height", "ao", "bent", "curvature", "thickness", "position", "world", "id")
"""All kinds of map, in the order in which they are written and listed. A map's usage also ends its file's name."""

ALWAYS_BAKED_USAGES = ("normal", "height")
"""The usages that every bake makes, whether they are asked for or not."""

CHOICES_BY_SETTING: dict[str, tuple[object, ...]] = {
    "space": ("tangent", "object"),
    "green": ("opengl", "directx"),
    "bits": (8, 16),
}

_LIMITS_BY_INTEGER_SETTING = {  # the least and the greatest value
    "resolution": (1, 8192),
    "gutter": (0, 256),
    "samples": (1, 4096),
    "supersampling": (1, 8),
}
_MAX_RADIUS = 10

_USAGE_BY_LONG_NAME = {
    "displacement": "height",
    "ambientocclusion": "ao",
    "bentnormal": "bent",
    "worldnormal": "world",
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

    resolution: int = 1024  # texels along each side of a map
    gutter: int = 4  # texels of padding round each UV chart
    search_radius: float = 0.05  # how far from the low mesh the high mesh is looked for, inwards and outwards
    samples: int = 64  # rays a texel, for `ao`, `bent` and `thickness`
    occlusion_radius: float = 0.5  # how far those rays go
    maps: Collection[str] = USAGES
    space: str = "tangent"  # of the `normal` and `bent` maps
    green: str = "opengl"  # in tangent space, green points up for "opengl" and down for "directx"
    bits: int = 8  # in each channel of the PNG files
    supersampling: int = 1  # a texel has this many samples along each side, which share its rays

    def __post_init__(self) -> None:
        """Check the settings, and give each its plain type, so that equal settings are stored and hashed alike."""
        for name, (least, greatest) in _LIMITS_BY_INTEGER_SETTING.items():
            value = getattr(self, name)
            if not (isinstance(value, Integral) and least <= int(value) <= greatest):
                self._refuse(name, allowed=f"whole, from {least} to {greatest}")
            self._store(name, int(value))

        for name in ("search_radius", "occlusion_radius"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 < float(value) <= _MAX_RADIUS):
                self._refuse(name, allowed=f"above 0, and at most {_MAX_RADIUS}")
            self._store(name, float(value))

        for name, choices in CHOICES_BY_SETTING.items():
            if getattr(self, name) not in choices:
                self._refuse(name, allowed=" or ".join(map(str, choices)))
        self._store("bits", int(self.bits))  # 16.0 is among the choices too

        map_names = [self.maps] if isinstance(self.maps, str) else self.maps
        wanted_usages = {*ALWAYS_BAKED_USAGES, *map(parse_usage, map_names)}
        self._store("maps", tuple(usage for usage in USAGES if usage in wanted_usages))

    def _refuse(self, name: str, allowed: str) -> NoReturn:
        raise ConfigError(f"the {name.replace('_', ' ')} is {getattr(self, name)!r}; it must be {allowed}")

    def _store(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)  # a frozen dataclass refuses plain assignment
