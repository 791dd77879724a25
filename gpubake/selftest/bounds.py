"""Made-up animated characters for the bounds kernel, and the comparison of their AABBs on two devices.

The self-test and the benchmarks use them, as they need no model files. The random numbers have a fixed seed.

An *armature* is a tree of nodes, or bones, with the *shapes* that they move: sets of skinned vertices that each get one
AABB. A *task* is an armature, an animation clip, and the times at which to pose it. A limb's *envelope* is the box
round the vertices that its node moves. *Overshoot* is the kernel's second way to interpolate keys, in which it moves
away from the other key, as the 2026.08 engine's baker does in a reversed clip.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.ozz import CHANNEL_COUNT, IDENTITY, ROTATION, SCALE, TRANSLATION, normalized
from gpubake.kernels.bounds.batch import measure
from gpubake.kernels.bounds.layout import NO_TRACK
from gpubake.kernels.bounds.shape import Influences, envelope_corners, make_bvh_shape
from gpubake.kernels.bounds.task import (
    BoundsTask,
    TaskPart,
    choose_sample_times,
    pack_armature,
    pack_clip,
    pack_sampling,
)
from gpubake.kernels.device import Device

_LIMB_LENGTH = 0.3  # each node rests so far above its parent, along y
_LIMB_RADIUS = 0.1
_KEYS_PER_SECOND = 15


def _make_character(random: np.random.Generator, vertex_count: int, node_count: int) -> TaskPart:
    """Make an armature that is a binary tree of limbs, with two shapes: all its vertices, and its limbs' envelopes."""
    parents = (np.arange(node_count) - 1) // 2  # -1 for the root
    rest_matrices = np.tile(np.eye(4, 3, dtype=np.float32), (node_count, 1, 1))
    rest_matrices[:, 3, 1] = _LIMB_LENGTH
    limb_offset = rest_matrices[0, 3]

    # Each vertex lies in the box of some limb. Near the joint it is blended with that limb's parent.
    limbs = random.integers(0, node_count, vertex_count)
    limb_low = (-_LIMB_RADIUS, 0, -_LIMB_RADIUS)
    limb_high = (_LIMB_RADIUS, _LIMB_LENGTH, _LIMB_RADIUS)
    points = random.uniform(limb_low, limb_high, (vertex_count, 3))
    limb_weights = (0.5 + 3 * points[:, 1]).clip(0, 1)  # a half at the joint, and 1 from about halfway up the limb
    influences = Influences(
        vertices=np.repeat(np.arange(vertex_count), 2),
        nodes=np.column_stack([limbs, parents[limbs].clip(0)]).ravel(),
        points=np.hstack([points, points + limb_offset], dtype=np.float32).reshape(-1, 3),
        weights=np.column_stack([limb_weights, 1 - limb_weights]).astype(np.float32).ravel(),
    )
    shapes = [make_bvh_shape(influences), make_bvh_shape(envelope_corners(influences, influences.nodes))]
    return pack_armature(parents.tolist(), rest_matrices, shapes)


def _wandering_keys(random: np.random.Generator, node_count: int, key_count: int) -> NDArray[np.float32]:
    """The (nodes, tracks, keys, 4) values of a random walk from the rest pose, which now and then takes a wide step."""
    # The three sizes of step are there to reach each length of the kernel's series for SLERP.
    steps = random.normal(0, 0.02, (node_count, CHANNEL_COUNT, key_count, 4))
    steps *= random.choice([1, 5, 40], (node_count, 1, key_count, 1), p=(0.8, 0.17, 0.03))
    steps[:, [TRANSLATION, SCALE]] /= 10

    walk = IDENTITY[:, None] + steps.cumsum(axis=2)
    walk[:, TRANSLATION, :, 1] += _LIMB_LENGTH
    values: NDArray[np.float32] = walk.astype(np.float32)
    values[:, ROTATION] = normalized(values[:, ROTATION].reshape(-1, 4)).reshape(node_count, key_count, 4)
    return values


def _make_task(
    random: np.random.Generator, character: TaskPart, node_count: int, seconds: float, overshoot: bool
) -> BoundsTask:
    """Make the task that measures a character in a new random clip, in which every fifth node stands still."""
    key_count = int(_KEYS_PER_SECOND * seconds) + 2
    track_count = CHANNEL_COUNT * node_count
    times = np.tile(np.linspace(0, seconds, key_count, dtype=np.float32), track_count)
    track_starts = np.arange(track_count + 1) * key_count
    clip = pack_clip(track_starts, times, _wandering_keys(random, node_count, key_count).reshape(-1, 4))

    first_tracks = [NO_TRACK if node % 5 == 2 else CHANNEL_COUNT * node for node in range(node_count)]
    has_previous_key = times > 0
    sampling = pack_sampling(first_tracks, choose_sample_times(times, has_previous_key, seconds, overshoot))
    return BoundsTask(character, clip, sampling, overshoot)


def sample_tasks(
    model_count: int, vertex_count: int, node_count: int, clip_count: int, seconds: float
) -> list[BoundsTask]:
    """Make up `model_count` characters, and a task for each of `clip_count` clips of each, which last `seconds`.

    Every sixth clip, from the second on, has `overshoot`. The same arguments always give the same tasks.
    """
    random = np.random.default_rng(0)
    characters = [_make_character(random, vertex_count, node_count) for _ in range(model_count)]
    return [
        _make_task(random, character, node_count, seconds, overshoot=clip_index % 6 == 1)
        for character in characters
        for clip_index in range(clip_count)
    ]


def comparable_boxes(tasks: Sequence[BoundsTask], device: Device) -> list[bytes]:
    """Measure each task on a device, and return its AABBs as bytes, which `==` compares exactly."""
    return [boxes.tobytes() for boxes in measure(device, tasks)]


def count_differences(tasks: Sequence[BoundsTask], device: Device, cpu: Device) -> int:
    """How many of the tasks get other AABBs on `device` than on `cpu`."""
    on_device = comparable_boxes(tasks, device)
    on_cpu = comparable_boxes(tasks, cpu)
    return sum(boxes != expected for boxes, expected in zip(on_device, on_cpu, strict=True))


def run_kernel(tasks: Sequence[BoundsTask], device: Device) -> None:
    """For timing: run the bounds kernel on the tasks, with the copies to and from the device."""
    for _ in measure(device, tasks):
        pass
