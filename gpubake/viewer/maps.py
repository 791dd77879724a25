"""Small pictures of a project's mesh maps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from gpubake.errors import BakeError
from gpubake.formats.png import decode_png
from gpubake.meshmaps.assets.library import MeshMapAsset, MeshMapLibrary
from gpubake.pipeline.baking.pool import map_batches
from gpubake.pipeline.reporting.file_totals import Json
from gpubake.viewer.sheets import data_url

_SIDE, _MOST_PIXELS = 512, 12 << 20  # of a picture; of them all


def describe_sets(project: Path, threads: int) -> tuple[list[Json], list[str]]:
    """And what could not be read."""
    assets, faults = MeshMapLibrary(project).maps, list[str]()
    side = min(_SIDE, int((_MOST_PIXELS / (len(assets) or 1)) ** 0.5) + 1)

    def describe(asset: MeshMapAsset) -> Json | None:
        try:
            picture = Image.fromarray(decode_png((project / asset.path).read_bytes()))
        except (BakeError, OSError) as error:
            faults.append(f"{asset.path}: {getattr(error, 'strerror', error)}")
            return None
        small = picture.reduce(-(-max(picture.size) // side))
        return {**asset._asdict(), "size": picture.size, "picture": data_url(np.asarray(small))}

    def work(share: Sequence[MeshMapAsset]) -> list[Json]:
        return list(filter(None, map(describe, share)))

    sets: dict[str, list[Json]] = {}
    for described in (one for share in map_batches(work, assets, threads, fork=False) for one in share):
        sets.setdefault(described["set"], []).append(described)
    return [{"name": name, "maps": maps} for name, maps in sets.items()], sorted(faults)
