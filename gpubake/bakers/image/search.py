"""Runs the meshing kernels on frames, and triangulates each winner."""

from collections.abc import Sequence

import numpy as np
from mapbox_earcut import triangulate_int32
from numpy.typing import NDArray

from gpubake.bakers.image.facts import Candidate, MeshSettings
from gpubake.bakers.image.meshing import MeshFit
from gpubake.errors import DeviceError
from gpubake.formats.sprite import EMPTY_MESH, Mesh, doubled_triangle_areas
from gpubake.kernels.device import Device
from gpubake.kernels.sprite import layout
from gpubake.kernels.sprite.batch import plan_frames, run_batches


def _triangulate(points: NDArray[np.int32], ends: NDArray[np.int32]) -> NDArray[np.uint32]:
    """Triangulate rings, given the end of each, negated for a hole in the last outer ring."""
    if len(ends) == 1:
        return triangulate_int32(points, ends.view(np.uint32))
    parts, start = [], 0
    for rings in np.split(np.abs(ends), np.flatnonzero(ends > 0)[1:]):
        parts.append(triangulate_int32(points[start : rings[-1]], (rings - start).astype(np.uint32)) + start)
        start = int(rings[-1])
    return np.concatenate(parts)


def _without_mesh(facts: list[int]) -> MeshFit:
    origin, rejected = facts[layout.ORIGIN], None
    if origin == layout.QUAD_WINS:
        shape = facts[layout.TRIANGLE_COUNT], facts[layout.VERTICES], facts[layout.AREA]
        rejected = Candidate(layout.ORIGINS[facts[layout.FAMILY]], *shape)
    components = {layout.EMPTY: 0, layout.FILLED: 1}.get(origin, facts[layout.COMPONENTS] or None)
    return MeshFit(
        EMPTY_MESH if origin == layout.EMPTY else None, (0, 0), 0, layout.ORIGINS[origin], components, rejected
    )


def _read_winners(plan: NDArray[np.int64], facts: NDArray[np.int64], out: NDArray[np.int32]) -> list[MeshFit | None]:
    """Each frame's fit. None where the triangles are not all wound one way, or miss the validated area."""
    fits = [_without_mesh(row) if row[layout.ORIGIN] < layout.TRIANGLE else None for row in facts.tolist()]
    meshed = np.flatnonzero(facts[:, layout.ORIGIN] >= layout.TRIANGLE)
    if not len(meshed):
        return fits
    plan, facts = plan[meshed], facts[meshed]

    polygons, triangles = [], []
    for at, (rings, size) in zip(
        plan[:, layout.OUT_AT].tolist(), facts[:, [layout.RINGS, layout.VERTICES]].tolist(), strict=True
    ):
        polygons.append(out[at : at + 2 * size].reshape(size, 2))
        triangles.append(_triangulate(polygons[-1], out[at + 2 * size : at + 2 * size + rings]))

    # All frames' triangles are checked at once. A flat one covers nothing, and the engine refuses it.
    vertices, corners = np.concatenate(polygons).astype(np.uint16), np.concatenate(triangles).reshape(-1, 3)
    first_vertex = np.cumsum([0, *map(len, polygons)])
    owner = np.repeat(np.arange(len(meshed)), [len(own) // 3 for own in triangles])
    areas = doubled_triangle_areas(vertices, corners + first_vertex[owner, None])
    sound = np.bincount(owner, areas, len(meshed)) == facts[:, layout.AREA]
    sound[owner[areas < 0]] = False
    indices = corners[areas != 0].astype(np.uint16).ravel()
    first_index = 3 * np.searchsorted(owner[areas != 0], np.arange(len(meshed) + 1))

    columns = [layout.LEFT, layout.TOP, layout.RIGHT, layout.BOTTOM, layout.AREA, layout.ORIGIN, layout.COMPONENTS]
    spans = [first_vertex[:-1], first_vertex[1:], first_index[:-1], first_index[1:]]
    table = np.column_stack([meshed, *spans, plan[:, [layout.WIDTH, layout.HEIGHT]], facts[:, columns]])
    for frame, v0, v1, i0, i1, width, height, left, top, right, bottom, area, origin, parts in table[sound].tolist():
        mesh = Mesh(vertices[v0:v1], indices[i0:i1], (width, height), (left, top))
        fits[frame] = MeshFit(mesh, (right - left, bottom - top), area, layout.ORIGINS[origin], parts or None)
    return fits


def _ban(plan_row: NDArray[np.int64], winner: int) -> None:
    """Rule a candidate out. A faulty GPU that offered it again would keep the search going for good."""
    if not 0 <= winner < layout.CANDIDATES or plan_row[layout.BANNED] >> winner & 1:
        raise DeviceError("the device chose a mesh that was ruled out")
    plan_row[layout.BANNED] |= 1 << winner


def search(alphas: Sequence[NDArray[np.uint8]], settings: MeshSettings, device: Device) -> list[MeshFit]:
    """The best mesh of each contiguous (height, width) alpha plane, whatever the device and the other frames."""
    plan = plan_frames(alphas, settings.max_triangles, settings.weight)
    fits: dict[int, MeshFit] = {}
    pending = list(range(len(alphas)))
    while pending:
        batches = run_batches(device, [alphas[i] for i in pending], plan[pending], settings.threshold, settings.weight)
        asked, pending = np.array(pending), []
        for frames, part, facts, out in batches:
            for row, (frame, fit) in enumerate(
                zip(asked[frames].tolist(), _read_winners(part, facts, out), strict=True)
            ):
                if fit is None:
                    _ban(plan[frame], int(facts[row, layout.WINNER]))
                    pending.append(frame)
                else:
                    fits[frame] = fit
    return [fits[frame] for frame in range(len(alphas))]
