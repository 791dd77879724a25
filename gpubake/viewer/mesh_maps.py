"""Gathers the preview page's Mesh maps tab: a thumbnail of each mesh map in a project, grouped by set."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict

import numpy as np
from PIL import Image

from gpubake.errors import BakeError
from gpubake.formats.map_picture import decode_map_picture
from gpubake.meshmaps.assets.library import MeshMapAsset, MeshMapLibrary
from gpubake.pipeline.baking.pool import map_batches
from gpubake.pipeline.reporting.file_totals import Json
from gpubake.viewer.pictures import data_url

_MAX_THUMBNAIL_SIDE = 512
_PIXELS_FOR_ALL_THUMBNAILS = 12 << 20  # with many maps, the thumbnails are made smaller to stay near this


class ThumbnailSet(TypedDict):
    """The mesh maps of one mesh, as the page shows them."""

    name: str
    maps: list[Json]  # each has the fields of `MeshMapAsset`, its `size` in texels, and a data URL as `picture`


def describe_mesh_maps(project_folder: Path, threads: int) -> tuple[list[ThumbnailSet], list[str]]:
    """Make thumbnails of the mesh maps under a folder's `Assets`.

    Returns their sets, and a message for each map that could not be read.
    """
    assets = MeshMapLibrary(project_folder).maps
    pixels_per_thumbnail = _PIXELS_FOR_ALL_THUMBNAILS / max(len(assets), 1)
    max_side = min(_MAX_THUMBNAIL_SIDE, int(pixels_per_thumbnail**0.5) + 1)

    describe_batch = partial(_describe_batch, project_folder, max_side)
    maps_by_set: dict[str, list[Json]] = {}
    faults = []
    for batch_maps, batch_faults in map_batches(describe_batch, assets, threads, fork=False):
        faults += batch_faults
        for mesh_map in batch_maps:
            maps_by_set.setdefault(mesh_map["set"], []).append(mesh_map)
    return [ThumbnailSet(name=name, maps=maps) for name, maps in maps_by_set.items()], sorted(faults)


def _describe_batch(
    project_folder: Path, max_side: int, assets: Sequence[MeshMapAsset]
) -> tuple[list[Json], list[str]]:
    """Describe some maps as in `ThumbnailSet.maps`, and make a message for each one that cannot be read."""
    maps = []
    faults = []
    for asset in assets:
        try:
            picture = Image.fromarray(decode_map_picture((project_folder / asset.path).read_bytes()).pixels)
        except BakeError as error:
            faults.append(f"{asset.path}: {error}")
        except OSError as error:
            faults.append(f"{asset.path}: {error.strerror}")
        else:
            thumbnail = picture.reduce(math.ceil(max(picture.size) / max_side))
            maps.append({**asset._asdict(), "size": picture.size, "picture": data_url(np.asarray(thumbnail))})
    return maps, faults
