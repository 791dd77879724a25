"""Gathers the preview page's Mesh maps tab: a view of each set in a project, with its maps and its meshes.

A browser must still be able to load the page, so the maps have a budget of bytes. If they have more, the largest are
shrunk.
"""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from gpubake.errors import BakeError, ConfigError
from gpubake.files.stamps import digest_of
from gpubake.formats.map_picture import decode_map_levels, is_8_bit_png
from gpubake.meshmaps.assets.library import MeshMapAsset, scan_usable_maps
from gpubake.meshmaps.assets.staleness import check_sets
from gpubake.viewer.pictures import data_url
from gpubake.web.set_view import (
    MapPictures,
    MapView,
    SetView,
    describe_set,
    gather_sets,
    split_levels,
    stale_notes,
)
from gpubake.workers.pool import map_batches

MAX_MAP_BYTES = 128 << 20
"""The budget of all maps of a page."""

_MAX_THUMBNAIL_SIDE = 256
_PIXELS_FOR_ALL_THUMBNAILS = 4 << 20  # with many maps, the thumbnails are made smaller to stay near this


class MapCard(MapView):
    """A map, with what its card in the tab shows."""

    size: tuple[int, int]  # in texels
    thumbnail: str  # a data URL


class MeshMapsTab(NamedTuple):
    """All that the page has of a project's mesh maps."""

    sets: list[SetView]  # each of their maps is a `MapCard`
    resources: dict[str, bytes]  # by key
    faults: list[str]  # a message for each map that could not be read


def describe_mesh_maps(project: Path, threads: int) -> MeshMapsTab:
    """Describe the mesh maps under a folder's `Assets`."""
    tab = MeshMapsTab([], {}, [])
    stored_sets = gather_sets(project, scan_usable_maps(project, warns=True))
    if not stored_sets:
        return tab

    assets = [scanned.asset for stored in stored_sets for scanned in stored.maps]
    limits = _MapLimits(
        thumbnail_side=min(_MAX_THUMBNAIL_SIDE, math.isqrt(_PIXELS_FOR_ALL_THUMBNAILS // len(assets)) + 1),
        file_bytes=_find_file_limit((project / asset.path).stat().st_size for asset in assets),
    )
    batches = map_batches(partial(_describe_maps, project, limits, tab), assets, threads)
    card_by_path = {card["path"]: card for card in chain.from_iterable(batches)}

    reasons_by_set = {}
    try:
        reasons_by_set = {status.name: status.reasons for status in check_sets(project, {})}
    except ConfigError as error:
        tab.faults.append(str(error))

    from gpubake.viewer.shapes import ShapeGatherer  # with it come the kernels, which a page without maps can spare

    shapes = ShapeGatherer(project, partial(_publish, tab), threads)
    for stored in stored_sets:
        paths = [scanned.asset.path for scanned in stored.maps]
        cards: list[MapView] = [card_by_path[path] for path in paths if path in card_by_path]
        if cards:
            notes = [*stale_notes(reasons_by_set.get(stored.name_without_tile, ())), *stored.warnings]
            tab.sets.append(describe_set(stored.name, cards, stored.recipe, notes, shapes.add(stored)))
    tab.faults.sort()
    return tab


def _publish(tab: MeshMapsTab, content: bytes) -> str:
    """Add a resource to the tab, and return its key. Equal contents are stored once."""
    key = digest_of(content)
    tab.resources[key] = content
    return key


class _MapLimits(NamedTuple):
    thumbnail_side: int  # in pixels
    file_bytes: float  # a map with a larger file is shrunk to about this


def _find_file_limit(file_sizes: Iterable[int]) -> float:
    """The most bytes that any one map may have, for all to fit in `MAX_MAP_BYTES`. Infinite if they fit anyway."""
    sizes = sorted(file_sizes)
    bytes_left = MAX_MAP_BYTES
    for index, size in enumerate(sizes):
        maps_left = len(sizes) - index
        if size * maps_left > bytes_left:
            return bytes_left / maps_left
        bytes_left -= size
    return math.inf


def _describe_maps(
    project: Path, limits: _MapLimits, tab: MeshMapsTab, assets: Sequence[MeshMapAsset]
) -> list[MapCard]:
    """Make the cards of some maps, and add their pictures to the tab. One that cannot be read adds a fault."""
    cards = []
    for asset in assets:
        try:
            cards.append(_describe_map(asset, (project / asset.path).read_bytes(), limits, tab))
        except BakeError as error:
            tab.faults.append(f"{asset.path}: {error}")
        except OSError as error:
            tab.faults.append(f"{asset.path}: {error.strerror}")
    return cards


def _describe_map(asset: MeshMapAsset, data: bytes, limits: _MapLimits, tab: MeshMapsTab) -> MapCard:
    levels = decode_map_levels(data)
    height, width, _ = levels.shape
    stride = max(math.ceil(math.sqrt(len(data) / limits.file_bytes)), 1)
    is_usable_as_it_is = stride == 1 and is_8_bit_png(data)
    pictures = MapPictures(data, b"") if is_usable_as_it_is else split_levels(levels[::stride, ::stride])

    high_bytes = levels if levels.dtype == np.uint8 else (levels >> 8).astype(np.uint8)
    thumbnail = Image.fromarray(high_bytes).reduce(math.ceil(max(width, height) / limits.thumbnail_side))
    return MapCard(
        usage=asset.usage,
        path=asset.path,
        scale=asset.scale,
        depth=asset.depth,
        picture=_publish(tab, pictures.high_bytes),
        lowBytes=_publish(tab, pictures.low_bytes) if pictures.low_bytes else None,
        stride=stride,
        size=(width, height),
        thumbnail=data_url(np.asarray(thumbnail)),
    )
