r"""Finds the point of a cage that belongs to each corner of a low mesh. The method is gpubake's own.

A *cage* is a copy of the low mesh with its vertices moved outwards. A texel's ray starts on the cage, and goes through
the texel's point on the low mesh. A cage's file does not say which of its vertices came from which, and an export
seldom keeps everything in order. So two correspondences are tried:

- By corner, where the exporter has kept the order of the triangles, but perhaps renumbered the vertices.
- By vertex, where it has kept the numbers of the vertices, but perhaps split a moved quad along its other diagonal:

      3---2      3---2
      | / |      | \ |
      0---1      0---1
       low        cage

If both fit, the one that moves the vertices less is taken.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.meshmaps.read.mesh import InputMesh
from gpubake.meshmaps.topology import at_next_corner

# A quad that is split the other way keeps four of its triangles' six edges. Unrelated meshes share hardly any.
_MIN_SHARED_EDGE_FRACTION = 0.5


def match_cage_corners(
    cages: Sequence[InputMesh], all_low_meshes: Sequence[InputMesh], chosen_meshes: Sequence[InputMesh]
) -> NDArray[np.float64]:
    """The cage's point for each corner of `chosen_meshes`, which are those of `all_low_meshes` that the bake takes.

    The result is (triangles, 3, 3), for one mesh after another. `cages` has a mesh for each chosen mesh, or else for
    each of all, in the same order. Raises `BakeError` if the cages do not fit the meshes.
    """
    if len(cages) == len(chosen_meshes):
        caged_meshes = chosen_meshes
    elif len(cages) == len(all_low_meshes):
        caged_meshes = all_low_meshes
    else:
        raise BakeError(
            f"a cage needs one mesh for each low one, in order; it has {len(cages)} for {len(chosen_meshes)}"
        )

    cage_by_name = {mesh.name: cage for mesh, cage in zip(caged_meshes, cages, strict=True)}
    return np.concatenate([_match_points(mesh, cage_by_name[mesh.name])[mesh.triangles] for mesh in chosen_meshes])


def _match_points(low: InputMesh, cage: InputMesh) -> NDArray[np.float64]:
    """Where the cage has moved each point of the low mesh, (points, 3). Raises `BakeError` if it is no copy of that."""
    if len(cage.triangles) != len(low.triangles):
        raise BakeError(f"it has {len(cage.triangles):,} triangles for the {len(low.triangles):,} of {low.name!r}")

    attempts = (_match_by_corner(low, cage), _match_by_vertex(low, cage))
    candidates = [points for points in attempts if points is not None]
    if not candidates:
        raise BakeError(f"its faces are not those of {low.name!r}; make it from a copy, and only move vertices")
    return min(candidates, key=lambda points: np.square(points - low.points).sum())


def _match_by_corner(low: InputMesh, cage: InputMesh) -> NDArray[np.float64] | None:
    """The low mesh's points, each moved to where the cage has its corners; None if those are not all in one place."""
    cage_corners = cage.points[cage.triangles]
    moved_points = np.empty_like(low.points)
    moved_points[low.triangles] = cage_corners
    corners_agree = (moved_points[low.triangles] == cage_corners).all()
    return moved_points if corners_agree else None


def _match_by_vertex(low: InputMesh, cage: InputMesh) -> NDArray[np.float64] | None:
    """The cage's points, if its edges show that they are numbered as the low mesh's are; or else None."""
    if len(cage.points) != len(low.points):
        return None
    shared_edge_fraction = np.isin(_edge_keys(cage), _edge_keys(low)).mean()
    return cage.points if shared_edge_fraction > _MIN_SHARED_EDGE_FRACTION else None


def _edge_keys(mesh: InputMesh) -> NDArray[np.int64]:
    """An integer for each directed edge, (3 * triangles,): its first point in the upper half, its second below."""
    first_points = mesh.triangles.ravel().astype(np.int64)
    second_points = at_next_corner(mesh.triangles)
    keys: NDArray[np.int64] = (first_points << 32) | second_points
    return keys
