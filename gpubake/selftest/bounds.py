"""Made-up characters for the bounds kernel, and its results on two devices."""

from collections.abc import Sequence

import numpy as np

from gpubake.formats.ozz import IDENTITY, ROTATION, normalized
from gpubake.kernels.bounds.batch import (
    BoundsTask,
    StagePart,
    make_clip,
    make_sampling,
    make_stage,
    measure,
    sample_times,
)
from gpubake.kernels.bounds.shape import Influences, envelopes, make_shape
from gpubake.kernels.device import Device


def _stage(random: np.random.Generator, vertices: int, nodes: int) -> StagePart:
    """A binary tree of limbs, each blended with its parent. Its shapes are every vertex, and the envelopes."""
    parents = (np.arange(nodes) - 1) // 2
    rests = np.tile(np.eye(4, 3, dtype=np.float32), (nodes, 1, 1))
    rests[:, 3, 1] = 0.3
    own, points = random.integers(0, nodes, vertices), random.uniform((-0.1, 0, -0.1), (0.1, 0.3, 0.1), (vertices, 3))
    share = (0.5 + 3 * points[:, 1]).clip(0, 1)
    influences = Influences(
        np.repeat(np.arange(vertices), 2),
        np.column_stack([own, parents[own].clip(0)]).ravel(),
        np.hstack([points, points + rests[0, 3]], dtype=np.float32).reshape(-1, 3),
        np.column_stack([share, 1 - share]).astype(np.float32).ravel(),
    )
    return make_stage(
        parents.tolist(), rests, [*map(make_shape, (influences, envelopes(influences, influences.nodes)))]
    )


def _task(random: np.random.Generator, stage: StagePart, seconds: float, overshoot: bool) -> BoundsTask:
    """Keys at 15 a second that wander, now and then by a wide turn. Every fifth node stands still."""
    nodes, keys = int(stage.ints[0]), int(15 * seconds) + 2
    steps = random.normal(0, 0.02, (nodes, 3, keys, 4)) * random.choice(
        [1, 5, 40], (nodes, 1, keys, 1), p=(0.8, 0.17, 0.03)
    )
    steps[:, ::2] /= 10
    values = (IDENTITY[:, None] + steps.cumsum(axis=2) + [[[0, 0.3, 0, 0]], [[0] * 4], [[0] * 4]]).astype(np.float32)
    values[:, ROTATION] = normalized(values[:, ROTATION].reshape(-1, 4)).reshape(nodes, keys, 4)
    times = np.tile(np.linspace(0, seconds, keys, dtype=np.float32), 3 * nodes)
    clip = make_clip(np.arange(3 * nodes + 1) * keys, times, values.reshape(-1, 4))
    first_tracks = [3 * node if node % 5 != 2 else -1 for node in range(nodes)]
    return BoundsTask(
        stage, clip, make_sampling(first_tracks, sample_times(times, times > 0, seconds, overshoot)), overshoot
    )


def sample_tasks(models: int, vertices: int, nodes: int, clips: int, seconds: float) -> list[BoundsTask]:
    random = np.random.default_rng(0)
    stages = [_stage(random, vertices, nodes) for _ in range(models)]
    return [_task(random, stage, seconds, clip % 6 == 1) for stage in stages for clip in range(clips)]


def results(tasks: Sequence[BoundsTask], device: Device) -> list[bytes]:
    return [boxes.tobytes() for boxes in measure(device, tasks)]


def count_differences(tasks: Sequence[BoundsTask], device: Device, cpu: Device) -> int:
    return sum(ours != theirs for ours, theirs in zip(results(tasks, device), results(tasks, cpu), strict=True))


def run_stage(tasks: Sequence[BoundsTask], device: Device) -> None:
    for _ in measure(device, tasks):
        pass
