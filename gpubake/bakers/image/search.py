"""Runs the meshing kernels on frames, and triangulates the rings that they choose.

The kernels give each frame's *winner*: the best of up to four candidate meshes, as rings that are proved to cover the
frame's visible pixels. Mapbox's earcut cuts the rings into triangles by ear clipping, but does not promise to do so
correctly. So its triangles must all be wound one way, and add up to exactly the area of the rings. If they do not, that
candidate is banned and the frame is searched again, which gives the next best, and at last the quad.

The kernels take a *plan* and give *facts*: int64 tables with a row for each frame, whose columns `layout` names. A
candidate's *slot* is its number among the four. A frame's *origin* is the *family* of its mesh, which says what shape
that has, or else the reason why there is no mesh. An *island* is a connected part of the mask. Areas are doubled.
"""

from typing import NamedTuple

import numpy as np
from mapbox_earcut import triangulate_int32
from numpy.typing import NDArray

from gpubake.bakers.image.mesh_choice import MeshCandidate, MeshSettings
from gpubake.bakers.image.mesh_fit import MeshFit
from gpubake.errors import DeviceError
from gpubake.formats.sprite import EMPTY_MESH, Mesh, doubled_triangle_areas
from gpubake.kernels.device import Device
from gpubake.kernels.sprite import layout
from gpubake.kernels.sprite.batch import AlphaPlanes, SpriteBatchResults, plan_frames, run_batches


class _TriangulatedWinners(NamedTuple):
    """The meshes of several frames, one after another. They share arrays so that NumPy can check them all at once."""

    vertices: NDArray[np.uint16]  # (vertices, 2)
    indices: NDArray[np.uint16]  # three for each triangle, counted from the first vertex of its own mesh
    vertex_starts: list[int]  # for each mesh, and then the end of the last
    index_starts: list[int]
    is_sound: list[bool]  # for each mesh: whether its triangles have passed the check


def _triangulate_rings(points: NDArray[np.int32], ring_ends: NDArray[np.int32]) -> NDArray[np.uint32]:
    """Three indices into the (vertices, 2) `points` for each triangle of a mesh.

    `ring_ends` says where each ring's points end. It is negated for a hole, which belongs to the outer ring before it.
    """
    if len(ring_ends) == 1:
        return triangulate_int32(points, ring_ends.view(np.uint32))

    # Earcut takes one polygon at a time: an outer ring and its holes.
    outer_rings = np.flatnonzero(ring_ends > 0)
    indices = []
    start = 0
    for polygon_ends in np.split(np.abs(ring_ends), outer_rings[1:]):
        end = int(polygon_ends[-1])
        indices.append(triangulate_int32(points[start:end], (polygon_ends - start).astype(np.uint32)) + start)
        start = end
    return np.concatenate(indices)


def _triangulate_winners(
    plan: NDArray[np.int64], facts: NDArray[np.int64], winners: NDArray[np.int32]
) -> _TriangulatedWinners:
    """Triangulate and check the winners of one or more frames, given those frames' rows of the plan and the facts.

    From each frame's offset on, the flat `winners` has the x and y of every vertex, and then the end of every ring.
    """
    offsets = plan[:, layout.WINNER_OFFSET].tolist()
    ring_counts = facts[:, layout.RING_COUNT].tolist()
    vertex_counts = facts[:, layout.VERTEX_COUNT].tolist()
    points_by_mesh = []
    indices_by_mesh = []
    for offset, ring_count, vertex_count in zip(offsets, ring_counts, vertex_counts, strict=True):
        points_end = offset + 2 * vertex_count
        points = winners[offset:points_end].reshape(vertex_count, 2)
        points_by_mesh.append(points)
        indices_by_mesh.append(_triangulate_rings(points, winners[points_end : points_end + ring_count]))

    mesh_count = len(plan)
    vertices = np.concatenate(points_by_mesh).astype(np.uint16)
    vertex_starts = np.cumsum([0, *vertex_counts])
    triangles = np.concatenate(indices_by_mesh).reshape(-1, 3)
    mesh_of_triangle = np.repeat(np.arange(mesh_count), [len(indices) // 3 for indices in indices_by_mesh])

    areas = doubled_triangle_areas(vertices, triangles + vertex_starts[mesh_of_triangle, None])
    is_sound = np.bincount(mesh_of_triangle, areas, mesh_count) == facts[:, layout.AREA]
    is_sound[mesh_of_triangle[areas < 0]] = False

    has_area = areas != 0  # a flat triangle covers nothing, and the engine refuses it
    indices = triangles[has_area].astype(np.uint16).ravel()
    index_starts = 3 * np.searchsorted(mesh_of_triangle[has_area], np.arange(mesh_count + 1))
    return _TriangulatedWinners(vertices, indices, vertex_starts.tolist(), index_starts.tolist(), is_sound.tolist())


def _fit_with_mesh(meshes: _TriangulatedWinners, index: int, frame_size: tuple[int, int], facts: list[int]) -> MeshFit:
    """The result for a frame that gets one of the meshes, given its width and height and its row of the facts."""
    vertices = meshes.vertices[meshes.vertex_starts[index] : meshes.vertex_starts[index + 1]]
    indices = meshes.indices[meshes.index_starts[index] : meshes.index_starts[index + 1]]
    left = facts[layout.LEFT]
    top = facts[layout.TOP]
    mesh = Mesh(vertices, indices, frame_size, (left, top))
    size = (facts[layout.RIGHT] - left, facts[layout.BOTTOM] - top)
    origin_name = layout.ORIGIN_NAMES[facts[layout.ORIGIN]]
    return MeshFit(mesh, size, facts[layout.AREA], origin_name, facts[layout.ISLAND_COUNT] or None)


def _fit_without_mesh(facts: list[int]) -> MeshFit:
    """The result for a frame that is empty or keeps its quad, given its row of the facts."""
    origin = facts[layout.ORIGIN]
    origin_name = layout.ORIGIN_NAMES[origin]
    # The kernels do not count the islands of an empty mask, or of one that fills its frame.
    if origin == layout.EMPTY:
        return MeshFit(EMPTY_MESH, (0, 0), 0, origin_name, 0)
    if origin == layout.FILLED:
        return MeshFit(None, (0, 0), 0, origin_name, 1)

    rejected = None
    if origin == layout.QUAD_WINS:
        family_name = layout.ORIGIN_NAMES[facts[layout.FAMILY]]
        rejected = MeshCandidate(
            family_name, facts[layout.TRIANGLE_COUNT], facts[layout.VERTEX_COUNT], facts[layout.AREA]
        )
    return MeshFit(None, (0, 0), 0, origin_name, facts[layout.ISLAND_COUNT] or None, rejected)


def _read_fits(results: SpriteBatchResults) -> list[MeshFit | None]:
    """The result for each frame of a batch, or None for one whose winner was triangulated wrongly."""
    fact_rows = results.facts.tolist()
    has_mesh = results.facts[:, layout.ORIGIN] >= layout.TRIANGLE  # the first of the families of meshes
    fits: list[MeshFit | None] = [None] * len(fact_rows)
    for row in np.flatnonzero(~has_mesh).tolist():
        fits[row] = _fit_without_mesh(fact_rows[row])
    if not has_mesh.any():
        return fits

    plan = results.plan[has_mesh]
    meshes = _triangulate_winners(plan, results.facts[has_mesh], results.winners)
    widths = plan[:, layout.WIDTH].tolist()
    heights = plan[:, layout.HEIGHT].tolist()
    for index, row in enumerate(np.flatnonzero(has_mesh).tolist()):
        if meshes.is_sound[index]:
            fits[row] = _fit_with_mesh(meshes, index, (widths[index], heights[index]), fact_rows[row])
    return fits


def _ban_candidate(plan_row: NDArray[np.int64], slot: int) -> None:
    """Rule one of a frame's candidates out of its next search.

    Raises `DeviceError` if there is no such slot or it is banned already, since a faulty GPU that offered it again and
    again would keep the search going for good.
    """
    if not 0 <= slot < layout.SLOT_COUNT or (plan_row[layout.BANNED_SLOTS] >> slot) & 1:
        raise DeviceError("the device chose a mesh that was ruled out")
    plan_row[layout.BANNED_SLOTS] |= 1 << slot


def search_meshes(
    alphas: AlphaPlanes, settings: MeshSettings, device: Device, may_overhang: bool = True
) -> list[MeshFit]:
    """Find the best mesh for each contiguous (height, width) uint8 alpha plane.

    Without `may_overhang`, no vertex lies outside its frame.

    A result depends neither on the device nor on the other frames. Raises `DeviceError` if a GPU fails.
    """
    plan = plan_frames(alphas, settings.max_triangles, settings.area_savings_weight, may_overhang)
    fits: dict[int, MeshFit] = {}
    pending = list(range(len(alphas)))
    while pending:
        pending_alphas = [alphas[frame] for frame in pending]
        to_repeat = []
        for results in run_batches(
            device, pending_alphas, plan[pending], settings.alpha_threshold, settings.area_savings_weight
        ):
            frames = [pending[index] for index in results.frame_indices.tolist()]
            for row, fit in enumerate(_read_fits(results)):
                frame = frames[row]
                if fit is None:
                    _ban_candidate(plan[frame], int(results.facts[row, layout.WINNER]))
                    to_repeat.append(frame)
                else:
                    fits[frame] = fit
        pending = to_repeat
    return [fits[frame] for frame in range(len(alphas))]
