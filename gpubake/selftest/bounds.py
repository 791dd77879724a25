"""Made-up animated characters for the bounds kernel, and the comparison of their AABBs on two devices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.ozz import IDENTITY, ROTATION, SCALE, TRANSLATION, normalized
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

_LIMB_LENGTH = 0.3  # each node rests so far above its parent, along y
_LIMB_RADIUS = 0.1
_KEYS_PER_SECOND = 15
_TRACKS_PER_NODE = 3  # translation, rotation and scale
_NO_TRACK = -1


def _make_character(random: np.random.Generator, vertex_count: int, node_count: int) -> StagePart:
    """A binary tree of limbs. It has two shapes to measure: all its vertices, and the envelopes of its limbs."""
    parents = (np.arange(node_count) - 1) // 2  # -1 for the root
    rest_transforms = np.tile(np.eye(4, 3, dtype=np.float32), (node_count, 1, 1))
    rest_transforms[:, 3, 1] = _LIMB_LENGTH
    limb_offset = rest_transforms[0, 3]

    # Each vertex lies in the box of some limb. Near the joint it is blended with that limb's parent.
    limbs = random.integers(0, node_count, vertex_count)
    limb_box = (-_LIMB_RADIUS, 0, -_LIMB_RADIUS), (_LIMB_RADIUS, _LIMB_LENGTH, _LIMB_RADIUS)
    points = random.uniform(*limb_box, (vertex_count, 3))
    limb_weights = (0.5 + 3 * points[:, 1]).clip(0, 1)
    influences = Influences(
        vertices=np.repeat(np.arange(vertex_count), 2),
        nodes=np.column_stack([limbs, parents[limbs].clip(0)]).ravel(),
        points=np.hstack([points, points + limb_offset], dtype=np.float32).reshape(-1, 3),
        weights=np.column_stack([limb_weights, 1 - limb_weights]).astype(np.float32).ravel(),
    )
    shapes = [make_shape(influences), make_shape(envelopes(influences, influences.nodes))]
    return make_stage(parents.tolist(), rest_transforms, shapes)


def _wandering_keys(random: np.random.Generator, node_count: int, key_count: int) -> NDArray[np.float32]:
    """The (nodes, tracks, keys, 4) values of a random walk from the rest pose, which now and then takes a wide step."""
    steps = random.normal(0, 0.02, (node_count, _TRACKS_PER_NODE, key_count, 4))
    steps *= random.choice([1, 5, 40], (node_count, 1, key_count, 1), p=(0.8, 0.17, 0.03))
    steps[:, [TRANSLATION, SCALE]] /= 10

    walk = IDENTITY[:, None] + steps.cumsum(axis=2)
    walk[:, TRANSLATION, :, 1] += _LIMB_LENGTH
    values: NDArray[np.float32] = walk.astype(np.float32)
    values[:, ROTATION] = normalized(values[:, ROTATION].reshape(-1, 4)).reshape(node_count, key_count, 4)
    return values


def _make_task(
    random: np.random.Generator, character: StagePart, node_count: int, seconds: float, overshoot: bool
) -> BoundsTask:
    """The measuring of a character in a new random clip, in which every fifth node stands still."""
    key_count = int(_KEYS_PER_SECOND * seconds) + 2
    track_count = _TRACKS_PER_NODE * node_count
    times = np.tile(np.linspace(0, seconds, key_count, dtype=np.float32), track_count)
    track_starts = np.arange(track_count + 1) * key_count
    clip = make_clip(track_starts, times, _wandering_keys(random, node_count, key_count).reshape(-1, 4))

    first_tracks = [_NO_TRACK if node % 5 == 2 else _TRACKS_PER_NODE * node for node in range(node_count)]
    follows_a_key = times > 0
    sampling = make_sampling(first_tracks, sample_times(times, follows_a_key, seconds, overshoot))
    return BoundsTask(character, clip, sampling, overshoot)


def sample_tasks(
    model_count: int, vertex_count: int, node_count: int, clip_count: int, seconds: float
) -> list[BoundsTask]:
    """A task for each of `clip_count` clips of each model. Every sixth clip, from the second on, has `overshoot`."""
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
