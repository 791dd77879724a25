"""What differs between the engine revisions that gpubake writes for."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from gpubake.errors import ConfigError


class Profile(NamedTuple):
    name: str
    baker_orders: Mapping[str, int]  # every baker of the engine; those of one order run as listed
    raw_copy_extensions: str  # the default of Baking.RawCopyFileExtensions
    loose_settings: bool  # a setting answers to its name without the group, and its value may be in quotes


_ORDERS = {
    "Metadata": 1, "Config": 2, "Managed": 3, "RawCopy": 4, "Image": 4, "Audio": 4, "Effect": 4, "Text": 4,
    "ModelMesh": 4, "AngelScript": 4, "Particle": 5, "ProtoText": 6, "ModelInfo": 6, "Proto": 7, "Map": 8,
}  # fmt: skip

PROFILES = {
    "2026.10": Profile("2026.10", _ORDERS, "fofnt bmfc fnt ogv json ini", loose_settings=False),
    "2026.08": Profile(
        "2026.08",
        {name: order for name, order in _ORDERS.items() if name not in ("Managed", "Audio")},
        "fofnt bmfc fnt acm ogg wav ogv json ini",
        loose_settings=True,
    ),
}


def choose_profile(name: str | None) -> Profile:
    name = name or os.environ.get("GPUBAKE_ENGINE_PROFILE") or "2026.10"
    if name not in PROFILES:
        raise ConfigError(f"unknown engine profile {name!r}; the profiles are {' and '.join(PROFILES)}")
    return PROFILES[name]
