"""Made-up frames for the meshing kernels, and their results on two devices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.image.facts import MeshSettings
from gpubake.bakers.image.meshing import MeshFit
from gpubake.bakers.image.search import search
from gpubake.kernels.device import Device
from gpubake.kernels.sprite.batch import plan_frames, run_batches

Alphas = Sequence[NDArray[np.uint8]]


def sample_frames(count: int, side: int = 48, seed: int = 0) -> list[NDArray[np.uint8]]:
    """Alpha planes about `side` pixels across: figures of several limbs, some with specks around them, and rings."""
    random = np.random.default_rng(seed)
    frames = []
    for index in range(count):
        height, width = random.integers(side * 2 // 3, side * 4 // 3, 2, endpoint=True)
        y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
        if index % 8 == 1:
            solid = 1 - abs(np.hypot(x, y) - random.uniform(0.8, 0.9)) * 12
        else:
            solid = np.zeros((height, width))
            for along, across, angle, shift in random.uniform((0.3, 0.08, 0, -0.5), (0.7, 0.3, 3.2, 0.5), (4, 4)):
                u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
                solid = np.maximum(solid, 1 - ((u - shift) / along) ** 2 - (v / across) ** 2)
        if index % 8 == 2:
            solid[random.integers(0, height, 3), random.integers(0, width, 3)] = 1
        frames.append((solid.clip(0, 1) * 255).astype(np.uint8))
    return frames


def _as_bytes(fit: MeshFit) -> tuple[object, ...]:
    mesh = fit.mesh and (fit.mesh.vertices.tobytes(), fit.mesh.indices.tobytes(), fit.mesh.origin)
    return mesh, *fit[1:]


def results(alphas: Alphas, settings: MeshSettings, device: Device) -> list[tuple[object, ...]]:
    return [*map(_as_bytes, search(alphas, settings, device))]


def count_differences(alphas: Alphas, settings: MeshSettings, device: Device, cpu: Device) -> int:
    pairs = zip(results(alphas, settings, device), results(alphas, settings, cpu), strict=True)
    return sum(ours != theirs for ours, theirs in pairs)


def run_stages(alphas: Alphas, device: Device) -> None:
    """At the default settings, with the copies to and from the device."""
    settings = MeshSettings()
    plan = plan_frames(alphas, settings.max_triangles, settings.weight)
    for _ in run_batches(device, alphas, plan, settings.threshold, settings.weight):
        pass
