"""What decides the bytes of a project's maps, whatever the mesh."""

from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real

from gpubake.errors import ConfigError

USAGES = ("normal", "height", "ao", "bent", "curvature", "thickness", "position", "world", "id")
ALWAYS = USAGES[:2]

_LONG_NAMES = {"displacement": "height", "ambientocclusion": "ao", "bentnormal": "bent", "worldnormal": "world"}
_WHOLE = {"resolution": (1, 8192), "gutter": (0, 256), "samples": (1, 4096), "supersampling": (1, 8)}
CHOICES: dict[str, tuple[object, ...]] = {
    "space": ("tangent", "object"),
    "green": ("opengl", "directx"),
    "bits": (8, 16),
}


def usage_of(name: str) -> str:
    """From its suffix, or its long name such as AmbientOcclusion."""
    word = name.strip().lower()
    if (usage := _LONG_NAMES.get(word, word)) not in USAGES:
        raise ConfigError(f"there is no map called {name!r}; the maps are {', '.join(USAGES)}")
    return usage


@dataclass(frozen=True, kw_only=True)
class MeshMapSettings:
    """Radii are shares of the diagonal of the high mesh's box. Raises `ConfigError` for a value that is not allowed."""

    resolution: int = 1024
    gutter: int = 4
    search_radius: float = 0.05
    samples: int = 64
    occlusion_radius: float = 0.5
    maps: Collection[str] = USAGES  # becomes a tuple in their usual order, with normal and height
    space: str = "tangent"
    green: str = "opengl"
    bits: int = 8
    supersampling: int = 1

    def _require(self, name: str, holds: bool, allowed: str) -> None:
        if not holds:
            raise ConfigError(f"the {name.replace('_', ' ')} is {getattr(self, name)!r}; it must be {allowed}")

    def __post_init__(self) -> None:
        for name, (low, high) in _WHOLE.items():
            value = getattr(self, name)
            self._require(
                name, isinstance(value, Integral) and low <= int(value) <= high, f"whole, from {low} to {high}"
            )
            object.__setattr__(self, name, int(value))
        for name in ("search_radius", "occlusion_radius"):
            value = getattr(self, name)
            self._require(name, isinstance(value, Real) and 0 < float(value) <= 10, "above 0, and at most 10")
            object.__setattr__(self, name, float(value))
        for name, choices in CHOICES.items():
            self._require(name, getattr(self, name) in choices, " or ".join(map(str, choices)))
        object.__setattr__(self, "bits", int(self.bits))
        wanted = {*ALWAYS, *map(usage_of, [self.maps] if isinstance(self.maps, str) else self.maps)}
        object.__setattr__(self, "maps", tuple(usage for usage in USAGES if usage in wanted))
