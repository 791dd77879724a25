"""Prepares the *cage*: the shell round the low mesh from which the rays of projection start.

A cage from a file is only an offset for each corner. `kernels.maps.projection` describes the automatic cage, which
needs the low mesh's *creases*, or sharp edges. Those part it into *patches*, within which the rays' direction is
smooth.
"""

import numpy as np

from gpubake.kernels.maps.bvh_build import build_bvh
from gpubake.kernels.maps.layout import NO_ROOT, Cage
from gpubake.meshmaps.bounds import SurfaceBounds
from gpubake.meshmaps.pairing import Pairing
from gpubake.meshmaps.scene.segments import UNUSED_BVH, UNUSED_SEGMENTS, make_segments
from gpubake.meshmaps.scene.surface import UNUSED_FLOATS, UNUSED_INDICES, Surface, weld
from gpubake.meshmaps.topology import group_by_label, label_rows, next_corners, split_groups

# An edge is a crease if its faces bend by more than the first angle, or its shading is split by more than the second.
_CREASE_BEND = np.radians(40)
_CREASE_SPLIT = np.radians(2)

_UNUSED_CAGE = Cage(UNUSED_FLOATS, UNUSED_FLOATS, UNUSED_SEGMENTS, UNUSED_INDICES, UNUSED_BVH, UNUSED_INDICES, NO_ROOT)


def _with_directions(cage: Cage, low: Surface) -> Cage:
    """The cage with all that decides the directions of its rays."""
    is_crease = (abs(low.edges.bends) > _CREASE_BEND) | (abs(low.edges.splits) > _CREASE_SPLIT)
    joined_corners = low.joined_corners(is_crease)
    crease_roots = np.full(low.triangle_count, NO_ROOT, np.int32)
    cage = cage._replace(offsets=low.face_normals(low.fans(joined_corners)), crease_roots=crease_roots)
    creases = np.flatnonzero(is_crease).astype(np.int32)
    if not len(creases):
        return cage

    # The segments are all creases, and then a point at the start of each. A patch's creases go round it, so that is all
    # their ends. Each patch with creases gets a root over those, and the next root over their points.
    patches = low.pieces(joined_corners)
    creased_patches = label_rows(patches[creases // 3]).labels
    groups = split_groups(group_by_label(np.concatenate([2 * creased_patches, 2 * creased_patches + 1])))
    starts = low.corner_positions(np.append(creases, creases))
    ends = low.corner_positions(np.append(next_corners(creases), creases))
    segments = make_segments(low.cpu, starts, ends, groups)

    patch_roots = np.full(patches.max() + 1, NO_ROOT, np.int32)
    patch_roots[patches[creases // 3]] = 2 * creased_patches
    return cage._replace(mitres=low.mitres(), creases=segments, crease_roots=patch_roots[patches])


def _with_low_meshes(cage: Cage, pairing: Pairing, low: Surface, bounds: SurfaceBounds) -> Cage:
    """The cage with the low meshes that limit how far it reaches. Those that the bake leaves out count too."""
    welded = weld([*pairing.low, *pairing.other_low], bounds) if pairing.other_low else low.welded
    groups = [low.triangle_indices([mesh.name]) for mesh in pairing.low]
    shared_root = NO_ROOT
    if len(pairing.low) + len(pairing.other_low) > 1 and not pairing.high_names_by_low:
        shared_root = len(groups)
        groups.append(np.arange(len(welded.corner_vertices) // 3, dtype=np.int32))
    return cage._replace(
        low_bvh=build_bvh(low.cpu, welded, groups), own_roots=low.triangle_meshes, shared_root=shared_root
    )


def make_cage(pairing: Pairing, low: Surface, bounds: SurfaceBounds) -> Cage:
    """The cage of a bake. `bounds` is the AABB of the high mesh. Without a high mesh, it is a placeholder."""
    if not pairing.high:
        return _UNUSED_CAGE
    if pairing.cage_corners is not None:
        corner_positions = low.welded.positions[low.welded.corner_vertices]
        offsets = bounds.to_kernel_space(pairing.cage_corners).reshape(-1, 3) - corner_positions
        return _UNUSED_CAGE._replace(offsets=offsets)
    return _with_low_meshes(_with_directions(_UNUSED_CAGE, low), pairing, low, bounds)
