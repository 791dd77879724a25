"""Made-up frames for the meshing kernels, and the comparison of their meshes on two devices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.bakers.image.mesh_fit import MeshFit
from gpubake.bakers.image.search import search_meshes
from gpubake.kernels.device import Device
from gpubake.kernels.sprite.batch import plan_frames, run_batches

_SampleFrames = Sequence[NDArray[np.uint8]]  # each is a (height, width) alpha plane
_SampleGrid = NDArray[np.float64]  # a value for each pixel, or an x for each column, or a y for each row

# Of every _CYCLE frames, one is a circle and one has specks. The rest are plain figures.
_CYCLE = 8
_CIRCLE_FRAME = 1
_SPECKED_FRAME = 2

_LIMB_COUNT = 4
_SPECK_COUNT = 3


def _draw_circle(random: np.random.Generator, x: _SampleGrid, y: _SampleGrid) -> _SampleGrid:
    """The opacity of a thin circle, which fades to 0 at 1/12 from its line. `x` and `y` run from -1 to 1."""
    radius = random.uniform(0.8, 0.9)
    opacity: _SampleGrid = 1 - abs(np.hypot(x, y) - radius) * 12
    return opacity


def _draw_figure(random: np.random.Generator, x: _SampleGrid, y: _SampleGrid) -> _SampleGrid:
    """The opacity of a few ellipses, its limbs, at random angles. `x` and `y` run from -1 to 1."""
    opacity = np.zeros((y.size, x.size))
    for _ in range(_LIMB_COUNT):
        half_length = random.uniform(0.3, 0.7)
        half_width = random.uniform(0.08, 0.3)
        angle = random.uniform(0, 3.2)  # in radians: about half a turn
        shift = random.uniform(-0.5, 0.5)
        along = x * np.cos(angle) + y * np.sin(angle)
        across = y * np.cos(angle) - x * np.sin(angle)
        opacity = np.maximum(opacity, 1 - ((along - shift) / half_length) ** 2 - (across / half_width) ** 2)
    return opacity


def sample_frames(count: int, side: int = 48, seed: int = 0) -> list[NDArray[np.uint8]]:
    """Alpha planes about `side` pixels across: figures of several limbs, some with specks, and thin circles."""
    random = np.random.default_rng(seed)
    frames = []
    for index in range(count):
        height, width = random.integers(side * 2 // 3, side * 4 // 3, 2, endpoint=True)
        x = np.linspace(-1, 1, width)[None, :]
        y = np.linspace(-1, 1, height)[:, None]
        draw = _draw_circle if index % _CYCLE == _CIRCLE_FRAME else _draw_figure
        opacity = draw(random, x, y)
        if index % _CYCLE == _SPECKED_FRAME:
            opacity[random.integers(0, height, _SPECK_COUNT), random.integers(0, width, _SPECK_COUNT)] = 1
        frames.append((opacity.clip(0, 1) * 255).astype(np.uint8))
    return frames


def _comparable(fit: MeshFit) -> tuple[object, ...]:
    """The result of meshing one frame, with its mesh's arrays as bytes, so that `==` compares them."""
    if fit.mesh is None:
        return fit
    return *fit._replace(mesh=None), fit.mesh.vertices.tobytes(), fit.mesh.indices.tobytes(), fit.mesh.origin


def comparable_meshes(frames: _SampleFrames, settings: MeshSettings, device: Device) -> list[tuple[object, ...]]:
    """Mesh each alpha plane on a device, and return results that `==` compares exactly."""
    return [_comparable(fit) for fit in search_meshes(frames, settings, device)]


def count_differences(frames: _SampleFrames, settings: MeshSettings, device: Device, cpu: Device) -> int:
    """How many of the alpha planes get another mesh on `device` than on `cpu`."""
    on_device = comparable_meshes(frames, settings, device)
    on_cpu = comparable_meshes(frames, settings, cpu)
    return sum(mesh != expected for mesh, expected in zip(on_device, on_cpu, strict=True))


def run_kernels(frames: _SampleFrames, device: Device) -> None:
    """For timing: run the meshing kernels at the default settings.

    This includes the copies to and from the device, but not the host's triangulation of the results.
    """
    settings = MeshSettings()
    plan = plan_frames(frames, settings.max_triangles, settings.area_savings_weight)
    for _ in run_batches(device, frames, plan, settings.alpha_threshold, settings.area_savings_weight):
        pass
