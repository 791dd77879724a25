"""Made-up meshes for the mesh-map kernels, and their maps on two devices."""

import math
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gpubake.kernels.device import Device
from gpubake.meshmaps.bake import MeshMapBake, MeshMapRequest
from gpubake.meshmaps.pairing import Pairing
from gpubake.meshmaps.read.mesh import InputMesh
from gpubake.meshmaps.settings import USAGES, MeshMapSettings

_CHART = 0.8, 0.7  # its width and height


def ring(around: int, bumps: float = 0, thickness: float = 0.45) -> InputMesh:
    """A torus of `around` by half as many quads. Its chart leaves a margin, and the UVs of one half are mirrored."""
    across = around // 2
    u, v = np.meshgrid(np.arange(around + 1) / around, np.arange(across + 1) / across, indexing="ij")
    turn, tilt = u % 1 * 2 * np.pi, v % 1 * 2 * np.pi
    radius = thickness + bumps * np.sin(7 * turn + 3 * tilt) * np.cos(5 * tilt - 11 * turn)
    reach = 1 + radius * np.cos(tilt)
    points = np.stack([reach * np.cos(turn), reach * np.sin(turn), radius * np.sin(tilt)], axis=2).reshape(-1, 3)
    first = (np.arange(around)[:, None] * (across + 1) + np.arange(across)).reshape(-1, 1, 1)
    triangles = (first + [[0, across + 1, across + 2], [0, across + 2, 1]]).reshape(-1, 3).astype(np.int32)  # noqa: RUF005
    uvs = (
        np.stack([0.5 + _CHART[0] * (u - 0.5), 0.5 + _CHART[1] * (v - 0.5)], axis=2)
        .reshape(-1, 2)
        .astype(np.float32)[triangles]
    )
    uvs[: len(uvs) // 2, :, 1] = 1 - uvs[: len(uvs) // 2, :, 1]
    return InputMesh(
        "ring", points, triangles, np.arange(len(triangles), dtype=np.int32) * 5 // len(triangles), uvs=uvs
    )


def sample_bakes(side: int, rays: int) -> Iterator[tuple[str, MeshMapBake]]:
    """Between them they take every path through the kernels. The meshes grow with `side`."""
    around = max(side // 8, 3) * 2
    low, high, cage = ring(around), ring(max(side // 2, 4) * 2, 0.06), ring(around, thickness=0.6)
    cases = {
        "projected": (
            Pairing([], [low], [high], {}, None),
            MeshMapSettings(resolution=side, samples=rays, gutter=2, search_radius=0.01, bits=16),
        ),
        "supersampled in a cage": (
            Pairing([], [low], [high], {}, cage.points[cage.triangles]),
            MeshMapSettings(resolution=side // 2, samples=rays, supersampling=2, space="object", bits=16),
        ),
        "self-baked": (
            Pairing([], [high], None, {}, None),
            MeshMapSettings(resolution=side // 2, samples=3 * rays + 50),
        ),
    }
    for name, (pairing, settings) in cases.items():
        yield name, MeshMapBake(MeshMapRequest(Path("ring"), None, settings), pairing)


def _rays_a_texel(side: int) -> int:
    return max(side // 8, 1)


def large_bake(side: int, maps: Collection[str] = USAGES, **options: Any) -> MeshMapBake:
    """At a side of 2,048 it has 256 rays a texel, and 589,824 triangles."""
    pairing = Pairing([], [ring(max(side // 64, 3) * 2)], [ring(max(side * 3 // 16, 4) * 2, 0.06)], {}, None)
    settings = MeshMapSettings(resolution=side, samples=_rays_a_texel(side), maps=maps)
    return MeshMapBake(MeshMapRequest(Path("ring"), None, settings, **options), pairing)


def occlusion_rays(side: int) -> int:
    """How many rays the AO map of `large_bake` takes."""
    return round(_rays_a_texel(side) * math.prod(_CHART) * side**2)


def occlusion_seconds(side: int, device: Device) -> float:
    """For that map, from the first texel to the last, so projection counts too."""
    times: list[float] = []
    large_bake(side, ["ao"], progress=lambda *_: times.append(time.perf_counter())).run(device)
    return times[-1] - times[0]


def count_differences(bake: MeshMapBake, device: Device, cpu: Device) -> int:
    return sum(ours != theirs for ours, theirs in zip(bake.run(device).maps, bake.run(cpu).maps, strict=True))
