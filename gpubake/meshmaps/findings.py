"""What a bake can tell an artist about the meshes, beyond their UVs' layout."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.kernels.maps.layout import MISSED, OVERLAPPED
from gpubake.meshmaps.pairing import Pairing, listed
from gpubake.meshmaps.settings import MeshMapSettings
from gpubake.meshmaps.surface import SurfaceBounds, box_of

_MANY_MISSED, _MANY_OVERLAPPED = 0.02, 0.001  # of the covered texels
_FARTHEST = 1e4  # in diagonals; beyond, 32-bit floats could not tell the high mesh's parts apart


def count_texels(is_covered: NDArray[np.bool_], marks: NDArray[np.uint8]) -> Counter[str]:
    """`marks` are those of `Planes`."""
    marked = {"missed": marks & MISSED, "overlapped": marks & OVERLAPPED, "covered": is_covered}
    return Counter({name: int(np.count_nonzero(texels)) for name, texels in marked.items()})


def _misfit(low: SurfaceBounds, high: SurfaceBounds) -> str:
    return (
        f"the low and the high mesh are not aligned: their boxes' centres are {math.dist(low.centre, high.centre):.4g} "
        f"apart, and their diagonals {low.diagonal:.4g} and {high.diagonal:.4g} long; export both with the same "
        "origin, units and axes"
    )


def check_sizes(pairing: Pairing, box: SurfaceBounds) -> None:
    """Raise `BakeError` if there is nothing to measure, or it is out of reach."""
    if not box.diagonal > 1e-30:
        raise BakeError(f"all the vertices of the {'high' if pairing.high else 'low'} mesh are in one place")
    low = box_of(pairing.low)
    for points in (np.array(low), *([] if pairing.cage is None else [pairing.cage])):
        if abs(points - box.centre).max() > _FARTHEST * box.diagonal:
            raise BakeError(_misfit(low, box))


def about_meshes(
    pairing: Pairing, box: SurfaceBounds, settings: MeshMapSettings, texels: Counter[str]
) -> Iterator[str]:
    """A low mesh may be a part of the high one, so a smaller box counts only where rays miss."""
    if not pairing.high:
        return
    low, reach = box_of([mesh for mesh in pairing.low if mesh.uvs is not None]), settings.search_radius * box.diagonal
    gaps = np.append(box.low - low.low, low.high - box.high)
    if gaps.max() > reach or (-gaps.min() > reach and texels["missed"] > 10 * _MANY_MISSED * texels["covered"]):
        yield _misfit(low, box)
    bare = [mesh.name for mesh in pairing.low if mesh.normals is None and mesh.uvs is not None]
    if bare and settings.space == "tangent":
        yield (
            f"{listed(bare)} came without normals, and was smoothed up to 60 degrees; the normal map is right only if "
            "the engine does the same, so export it with normals"
        )


def about_set(name: str, texels: Counter[str]) -> Iterator[str]:
    covered, missed, overlapped = texels["covered"], texels["missed"], texels["overlapped"]
    if missed > _MANY_MISSED * covered:
        yield (
            f"{name}: the rays of {missed:,} texels ({missed / covered:.0%}) missed the high mesh, so its closest "
            "point was taken; raise --search-radius, or give --cage"
        )
    if overlapped > _MANY_OVERLAPPED * covered:
        yield (
            f"{name}: UVs overlap in {overlapped:,} texels ({overlapped / covered:.1%}), which show the first of their "
            "triangles; if that is meant, move the copies out of the tile for the bake"
        )
