"""Made-up meshes for the mesh-map kernels, and the comparison of their maps on two devices."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device
from gpubake.meshmaps.pairing import Pairing
from gpubake.meshmaps.plan import MeshMapPlan, MeshMapRequest
from gpubake.meshmaps.read.mesh import InputMesh
from gpubake.meshmaps.settings import MeshMapSettings

# The part of the UV square that a torus is unwrapped into. The margin gives the gutter something to fill.
_CHART_WIDTH = 0.8
_CHART_HEIGHT = 0.7

_MATERIAL_COUNT = 5
_BUMP_HEIGHT = 0.06  # of a high mesh
_MODEL_PATH = Path("ring")  # only for messages


def _grid_triangles(row_count: int, column_count: int) -> NDArray[np.int32]:
    """The (triangles, 3) vertex numbers of a grid of cells, two triangles each. Vertices are numbered row by row."""
    next_row = column_count + 1
    first_corners = np.arange(row_count)[:, None] * next_row + np.arange(column_count)
    corner_offsets = np.array([[0, next_row, next_row + 1], [0, next_row + 1, 1]])
    triangles: NDArray[np.int32] = (first_corners.reshape(-1, 1, 1) + corner_offsets).reshape(-1, 3).astype(np.int32)
    return triangles


def torus(segments: int, bump_height: float = 0, tube_radius: float = 0.45) -> InputMesh:
    """A torus of radius 1, with `segments` cells round its axis and half as many round its tube.

    `bump_height` is how far ripples move its surface in and out. It has several materials, and the UVs of one half are
    mirrored, so that it exercises the id map and the tangents.
    """
    tube_segments = segments // 2
    u, v = np.meshgrid(np.arange(segments + 1) / segments, np.arange(tube_segments + 1) / tube_segments, indexing="ij")
    axis_angle = u % 1 * 2 * np.pi  # `% 1` makes the points on both sides of a seam exactly equal
    tube_angle = v % 1 * 2 * np.pi

    bumps = bump_height * np.sin(7 * axis_angle + 3 * tube_angle) * np.cos(5 * tube_angle - 11 * axis_angle)
    radius = tube_radius + bumps
    distance_from_axis = 1 + radius * np.cos(tube_angle)
    x = distance_from_axis * np.cos(axis_angle)
    y = distance_from_axis * np.sin(axis_angle)
    z = radius * np.sin(tube_angle)
    points = np.stack([x, y, z], axis=2).reshape(-1, 3)
    triangles = _grid_triangles(segments, tube_segments)

    vertex_uvs = np.stack([0.5 + _CHART_WIDTH * (u - 0.5), 0.5 + _CHART_HEIGHT * (v - 0.5)], axis=2)
    corner_uvs = vertex_uvs.reshape(-1, 2).astype(np.float32)[triangles]
    mirrored = corner_uvs[: len(triangles) // 2]
    mirrored[..., 1] = 1 - mirrored[..., 1]

    materials = np.arange(len(triangles), dtype=np.int32) * _MATERIAL_COUNT // len(triangles)
    return InputMesh("ring", points, triangles, materials, uvs=corner_uvs)


def _pair(low: InputMesh, high: InputMesh | None, cage: InputMesh | None = None) -> Pairing:
    """The meshes of one bake. A *cage* is an inflated copy of the low mesh, from which the projection starts."""
    cage_corners = None if cage is None else cage.points[cage.triangles]
    return Pairing(
        all_low_names=[],
        low=[low],
        high=None if high is None else [high],
        high_names_by_low={},
        cage_corners=cage_corners,
    )


def sample_bakes(resolution: int, ray_count: int) -> Iterator[tuple[str, MeshMapPlan]]:
    """Three bakes, each with its name, that between them take every path through the kernels.

    The meshes grow with the resolution.
    """
    low_segments = max(resolution // 8, 3) * 2
    low = torus(low_segments)
    cage = torus(low_segments, tube_radius=0.6)
    high = torus(max(resolution // 2, 4) * 2, _BUMP_HEIGHT)

    def plan(pairing: Pairing, settings: MeshMapSettings) -> MeshMapPlan:
        return MeshMapPlan(MeshMapRequest(_MODEL_PATH, None, settings), pairing)

    settings = MeshMapSettings(resolution=resolution, samples=ray_count, gutter=2, search_radius=0.01, bits=16)
    yield "projected", plan(_pair(low, high), settings)

    settings = MeshMapSettings(resolution=resolution // 2, samples=ray_count, supersampling=2, space="object", bits=16)
    yield "supersampled in a cage", plan(_pair(low, high, cage), settings)

    settings = MeshMapSettings(resolution=resolution // 2, samples=3 * ray_count + 50)
    yield "self-baked", plan(_pair(high, None), settings)


def count_differences(plan: MeshMapPlan, device: Device, cpu: Device) -> int:
    """How many of a bake's maps come out differently on `device` than on `cpu`."""
    on_device = plan.bake_on(device).maps
    on_cpu = plan.bake_on(cpu).maps
    return sum(baked != expected for baked, expected in zip(on_device, on_cpu, strict=True))


def _rays_per_texel(resolution: int) -> int:
    return max(resolution // 8, 1)


def occlusion_ray_count(resolution: int) -> int:
    """How many rays `time_occlusion` traces at this resolution."""
    return round(_rays_per_texel(resolution) * (_CHART_WIDTH * _CHART_HEIGHT) * resolution**2)


def time_occlusion(resolution: int, device: Device) -> float:
    """The seconds that an ambient occlusion map takes from its first texel to its last, projection included.

    The work grows with the resolution: at 2,048 it has 256 rays for each texel, and a high mesh of 589,824 triangles.
    """
    low = torus(max(resolution // 64, 3) * 2)
    high = torus(max(resolution * 3 // 16, 4) * 2, _BUMP_HEIGHT)
    settings = MeshMapSettings(resolution=resolution, samples=_rays_per_texel(resolution), maps=["ao"])

    progress_times: list[float] = []
    request = MeshMapRequest(
        _MODEL_PATH, None, settings, progress=lambda *_: progress_times.append(time.perf_counter())
    )
    MeshMapPlan(request, _pair(low, high)).bake_on(device)
    return progress_times[-1] - progress_times[0]
