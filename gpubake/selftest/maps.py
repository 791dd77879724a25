"""Made-up meshes for the mesh-map kernels, and the comparison of their maps on two devices."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device
from gpubake.meshmaps.local_bake import bake_plan_on
from gpubake.meshmaps.pairing import Pairing
from gpubake.meshmaps.plan import MeshMapPlan
from gpubake.meshmaps.read.materials import Material, Texture
from gpubake.meshmaps.read.mesh import InputMesh
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.settings import USAGES, MeshMapSettings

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
    return InputMesh("ring", points, triangles, materials, uvs=corner_uvs, material_by_number=_sample_materials())


def _sample_materials() -> dict[int, Material]:
    """Materials with a colour each. The first three have a texture too, each with another way of repeating."""
    pixels = (np.arange(5 * 7 * 4).reshape(5, 7, 4) * 37).astype(np.uint8)
    tiling = np.array([[3.0, 1], [-1, 2], [-0.5, 0]])
    textures = [Texture(pixels, (wrap, wrap), tiling) for wrap in ("repeat", "clamp", "mirror")]
    return {
        number: Material(f"paint {number}", (1, 0.5, number / 4), texture, multiplies=True)
        for number, texture in enumerate([*textures, None, None])
    }


def _with_hard_edges(mesh: InputMesh) -> InputMesh:
    """The mesh shaded flat, so that every edge is a crease."""
    a, b, c = mesh.points[mesh.triangles.T]
    return mesh._replace(normals=np.cross(b - a, c - a).astype(np.float32)[:, None].repeat(3, axis=1))


def sample_bakes(resolution: int, ray_count: int) -> Iterator[tuple[str, MeshMapPlan]]:
    """Three bakes, each with its name, that between them take every path through the kernels.

    The meshes grow with the resolution. A *cage* is an inflated copy of the low mesh, from which the projection starts.
    """
    low_segments = max(resolution // 8, 3) * 2
    low = torus(low_segments)
    cage = torus(low_segments, tube_radius=0.6)
    high = torus(max(resolution // 2, 4) * 2, _BUMP_HEIGHT)

    # A second ring that cuts through the first gives rays parts to pass through, and the cage a neighbour.
    shift = np.array([0.3, 0.1, 0.5])
    neighbour = _with_hard_edges(low._replace(name="neighbour", points=low.points + shift))
    pairing = Pairing([_with_hard_edges(low)], [high, neighbour], other_low=[neighbour])
    settings = MeshMapSettings(resolution=resolution, samples=ray_count, gutter=2, maps=USAGES, bits=16)
    yield "projected", MeshMapPlan(MeshMapRecipe(_MODEL_PATH, settings=settings, sets="mesh"), pairing=pairing)

    pairing = Pairing([low], [high, neighbour], cage_corners=cage.points[cage.triangles])
    settings = MeshMapSettings(
        resolution=resolution // 2,
        resolution_y=resolution // 3,
        samples=ray_count,
        supersampling=2,
        space="object",
        bits=16,
        occlusion_falloff="linear",
        occlusion_cone=150,
    )
    recipe = MeshMapRecipe(_MODEL_PATH, settings=settings, sets="mesh", occluders="own", ground="z")
    yield "supersampled in a cage", MeshMapPlan(recipe, pairing=pairing)

    settings = MeshMapSettings(resolution=resolution // 2, samples=3 * ray_count + 50)
    yield "self-baked", MeshMapPlan(MeshMapRecipe(_MODEL_PATH, settings=settings, sets="mesh"), pairing=Pairing([high]))


def count_differences(plan: MeshMapPlan, device: Device, cpu: Device) -> int:
    """How many of a bake's maps come out differently on `device` than on `cpu`."""
    on_device = bake_plan_on(plan, device).maps
    on_cpu = bake_plan_on(plan, cpu).maps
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
    plan = MeshMapPlan(MeshMapRecipe(_MODEL_PATH, settings=settings, sets="mesh"), pairing=Pairing([low], [high]))
    bake_plan_on(plan, device, progress=lambda *_: progress_times.append(time.perf_counter()))
    return progress_times[-1] - progress_times[0]
