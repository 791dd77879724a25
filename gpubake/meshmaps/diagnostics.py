"""Tells the artist what is wrong with the meshes of a bake: a misplaced high mesh, rays that miss, UVs that overlap.

A *self-bake* has no high mesh, and measures the low meshes themselves. A *cage* is an inflated copy of the low mesh,
from which the rays towards the high mesh start. A *tile* is one unit square of UV space.

The faults that show in the UVs alone, before a texel is measured, are found in `atlas.py`.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.kernels.maps.layout import MISSED, OVERLAPPED
from gpubake.meshmaps.bounds import SurfaceBounds, bounds_of
from gpubake.meshmaps.mesh_names import quote_names
from gpubake.meshmaps.pairing import Pairing
from gpubake.meshmaps.settings import MeshMapSettings

# The fractions of the covered texels above which there is a warning.
_MAX_MISSED_FRACTION = 0.02
_MAX_OVERLAPPED_FRACTION = 0.001
_MISALIGNED_MISSED_FRACTION = 0.2  # so many misses suggest that a small low mesh is no part of the high mesh

_MIN_DIAGONAL = 1e-30  # a mesh that is no larger counts as a point
_MAX_DISTANCE_IN_DIAGONALS = 1e4  # from further away, 32-bit floats could not tell the high mesh's parts apart


class TexelCounts(NamedTuple):
    """How many texels the UV charts cover, and how many of those have a fault."""

    covered: int
    missed: int  # their ray did not hit the high mesh
    overlapped: int  # they lie in more than one UV triangle


def count_texels(is_covered: NDArray[np.bool_], marks: NDArray[np.uint8]) -> TexelCounts:
    """Count the texels of one tile. Both arrays are (texels,), and `marks` has the bits `MISSED` and `OVERLAPPED`."""
    return TexelCounts(
        covered=int(np.count_nonzero(is_covered)),
        missed=int(np.count_nonzero(marks & MISSED)),
        overlapped=int(np.count_nonzero(marks & OVERLAPPED)),
    )


def sum_texel_counts(counts: Sequence[TexelCounts]) -> TexelCounts:
    """Add up the counts of several tiles or sets."""
    return TexelCounts(
        covered=sum(count.covered for count in counts),
        missed=sum(count.missed for count in counts),
        overlapped=sum(count.overlapped for count in counts),
    )


def check_sizes(pairing: Pairing, high_box: SurfaceBounds) -> None:
    """Raise `BakeError` if the high mesh has no size, or the low mesh or the cage is too far from it to be baked.

    `high_box` is the AABB of the high meshes or, in a self-bake, of the low ones.
    """
    if high_box.diagonal <= _MIN_DIAGONAL:
        raise BakeError(f"all the vertices of the {'high' if pairing.high else 'low'} mesh are in one place")

    def is_too_far(points: NDArray[np.float64]) -> bool:
        return bool(abs(points - high_box.centre).max() > _MAX_DISTANCE_IN_DIAGONALS * high_box.diagonal)

    low_box = bounds_of(pairing.low)
    is_low_too_far = is_too_far(low_box.low) or is_too_far(low_box.high)
    is_cage_too_far = pairing.cage_corners is not None and is_too_far(pairing.cage_corners)
    if is_low_too_far or is_cage_too_far:
        raise BakeError(_describe_misalignment(low_box, high_box))


def projection_warnings(
    pairing: Pairing, high_box: SurfaceBounds, settings: MeshMapSettings, texels: TexelCounts
) -> Iterator[str]:
    """Yield warnings about low meshes that are not aligned with the high ones, or lack normals.

    `high_box` is the AABB of the high meshes, and `texels` are the counts of the whole bake. A self-bake gets no
    warnings.
    """
    if not pairing.high:
        return
    unwrapped_meshes = [mesh for mesh in pairing.low if mesh.uvs is not None]

    low_box = bounds_of(unwrapped_meshes)
    if _is_misaligned(low_box, high_box, settings.search_radius * high_box.diagonal, texels):
        yield _describe_misalignment(low_box, high_box)

    names_without_normals = [mesh.name for mesh in unwrapped_meshes if mesh.normals is None]
    if names_without_normals and settings.space == "tangent":
        yield (
            f"{quote_names(names_without_normals)} came without normals, and was smoothed up to 60 degrees; "
            "the normal map is right only if the engine does the same, so export it with normals"
        )


def set_warnings(set_name: str, texels: TexelCounts) -> Iterator[str]:
    """Yield a warning if many of a set's texels missed the high mesh, and one if many lie in overlapping UVs."""
    if texels.missed > _MAX_MISSED_FRACTION * texels.covered:
        yield (
            f"{set_name}: the rays of {texels.missed:,} texels ({texels.missed / texels.covered:.0%}) missed the high "
            "mesh, so its closest point was taken; raise --search-radius, give --cage, or look for flipped faces"
        )
    if texels.overlapped > _MAX_OVERLAPPED_FRACTION * texels.covered:
        yield (
            f"{set_name}: UVs overlap in {texels.overlapped:,} texels ({texels.overlapped / texels.covered:.1%}), "
            "which show the copy that is most in the open"
        )


def _is_misaligned(
    low_box: SurfaceBounds, high_box: SurfaceBounds, search_distance: float, texels: TexelCounts
) -> bool:
    """Whether the two AABBs differ by more than the projection can bridge.

    A low mesh may stand for only a part of the high mesh, so a smaller AABB counts only if many rays missed too.
    """
    # How far the low AABB sticks out of the high one, on each of its six sides. It is negative where it falls short.
    overhangs = np.append(high_box.low - low_box.low, low_box.high - high_box.high)
    sticks_out = overhangs.max() > search_distance
    falls_short = overhangs.min() < -search_distance
    many_rays_missed = texels.missed > _MISALIGNED_MISSED_FRACTION * texels.covered
    return bool(sticks_out or (falls_short and many_rays_missed))


def _describe_misalignment(low_box: SurfaceBounds, high_box: SurfaceBounds) -> str:
    distance = math.dist(low_box.centre, high_box.centre)
    return (
        f"the low and the high mesh are not aligned: their boxes' centres are {distance:.4g} apart, "
        f"and their diagonals {low_box.diagonal:.4g} and {high_box.diagonal:.4g} long; "
        "export both with the same origin, units and axes"
    )
