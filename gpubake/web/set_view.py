"""Describes a set of mesh maps for `set_viewer.js`, and turns its files into pictures that a browser can decode."""

import os
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.map_picture import decode_map_levels, is_8_bit_png
from gpubake.formats.png import encode_png
from gpubake.meshmaps.assets.library import ScannedMap, stored_recipe_of
from gpubake.meshmaps.assets.ownership import name_without_tile, tile_of
from gpubake.meshmaps.assets.stored_recipe import parse_warnings
from gpubake.meshmaps.recipe import MeshMapRecipe

Publish = Callable[[bytes], str]
"""Makes some bytes a resource of the page, and returns its key."""

NO_RECIPE = "This set does not say which meshes it was baked from. Bake it again to see it on its mesh."


class MapView(TypedDict):
    """One map. A browser decodes only 8 bits a channel, so a deeper map is two pictures."""

    usage: str
    path: str | None  # of its file, from the project's folder; None if it has not been written
    scale: float  # as in `MeshMapAsset`
    depth: float
    picture: str  # the key of `MapPictures.high_bytes`
    lowBytes: str | None  # the key of `MapPictures.low_bytes`
    stride: int  # the pictures have every n-th row and column of the map


class SetView(TypedDict):
    """One set, or one UDIM tile of it."""

    name: str
    maps: list[MapView]
    space: str  # of its normal and bent maps, as in `MeshMapSettings`
    green: str
    isLinear: bool  # its color map is in linear light, and not in sRGB
    notes: list[str]  # its warnings, and why it is stale
    shape: str  # the key of its `ShapeForPage`, as JSON


class MapPictures(NamedTuple):
    """A map as PNG files with 8 bits a channel."""

    high_bytes: bytes
    low_bytes: bytes  # empty if the map has only 8 bits


class StoredSet(NamedTuple):
    """A set in a project, or one UDIM tile of it, as the sidecar of its first map describes it."""

    name: str
    maps: list[ScannedMap]  # one for each usage
    name_without_tile: str
    source: str  # what a bake calls it: its mesh's or material's own name
    tile: int  # 0 without UDIM
    recipe: MeshMapRecipe | None  # None if it has none that can be read
    warnings: list[str]  # of its last bake


def gather_sets(project: Path, maps: Iterable[ScannedMap]) -> list[StoredSet]:
    """Group maps, which are in the order of `scan_maps`, into their sets. A user's copy of a map is left out."""
    sets = []
    for name, maps_of_set in groupby(maps, key=lambda scanned: scanned.asset.set):
        originals = [next(copies) for _, copies in groupby(maps_of_set, key=lambda scanned: scanned.asset.usage)]
        first_map = originals[0]
        facts = first_map.sidecar.facts
        warnings = parse_warnings(facts.warnings)
        try:
            recipe = stored_recipe_of(first_map, project)
        except BakeError as error:
            recipe = None
            warnings.append(str(error))
        whole_name = name_without_tile(first_map)
        source = facts.source or whole_name
        sets.append(StoredSet(name, originals, whole_name, source, tile_of(first_map), recipe, warnings))
    return sets


def describe_set(name: str, maps: list[MapView], recipe: MeshMapRecipe | None, notes: list[str], shape: str) -> SetView:
    """The view of a set. Without a recipe, it is taken to have the default settings."""
    settings = (recipe or MeshMapRecipe(Path())).settings
    return SetView(
        name=name,
        maps=maps,
        space=settings.space,
        green=settings.green,
        isLinear=settings.format == "exr",
        notes=notes,
        shape=shape,
    )


def stale_notes(reasons: Iterable[str]) -> list[str]:
    """The note of a set that is stale for these reasons, or none."""
    text = "; ".join(reasons)
    return [f"This set is stale: {text}."] if text else []


def shorten_paths(message: str, project: Path) -> str:
    """A message in which the project's files are named from its folder, as the page names them."""
    return message.replace(f"{project}{os.sep}", "") if project.is_absolute() else message


def split_levels(levels: NDArray[np.integer]) -> MapPictures:
    """Encode the (height, width, 4) levels of a map. Its alpha is dropped, since a browser would multiply by it."""

    def encode_opaque(samples: NDArray[np.integer]) -> bytes:
        pixels = samples.astype(np.uint8, order="C")  # keeps the low byte of each
        pixels[..., 3] = 255
        return encode_png(pixels)

    if levels.dtype == np.uint8:
        return MapPictures(encode_opaque(levels), b"")
    return MapPictures(encode_opaque(levels >> 8), encode_opaque(levels))


def map_pictures(data: bytes) -> MapPictures:
    """The pictures of a map's file, at its full size. Raises `BakeError`, but passes an 8-bit PNG unread."""
    return MapPictures(data, b"") if is_8_bit_png(data) else split_levels(decode_map_levels(data))
