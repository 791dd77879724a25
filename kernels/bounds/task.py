"""Builds the tasks of the bounds kernel, on the host: chooses a clip's samples, and packs each part into flat arrays.

That kernel finds the AABBs round skinned vertices while an animation plays. A *task* has three *parts*:

    armature    a tree of nodes (bones), and the *shapes* that they move: sets of vertices that each get one box
    clip        an animation. For each node that it moves, it has three *tracks* of keys
    sampling    which tracks move each node of the armature, and the *samples*: the times at which to pose it

The baker of the engine's revision 2026.08 evaluates a reversed clip with *overshoot*: between two keys it starts from
the later one, and moves away from the earlier. A task can ask for the same poses.

`layout.py` describes the arrays. Their floats are float32, and times are in seconds.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.bounds.layout import ARMATURE_HEADER_INTS
from gpubake.kernels.bounds.shape import BoundsFloats, BoundsIndices, BoundsShape

SAMPLES_PER_SECOND = 60
"""The least rate of the even grid of samples that a clip gets, beside those at and between its keys."""


class TaskPart(NamedTuple):
    """A packed armature, clip or sampling. A batch holds it once, however many tasks have this same object."""

    ints: NDArray[np.int32]
    floats: BoundsFloats


class BoundsTask(NamedTuple):
    """A request for the box round each shape of an armature, over the samples of a clip."""

    armature: TaskPart
    clip: TaskPart
    sampling: TaskPart
    overshoot: bool = False  # evaluate the clip as the 2026.08 engine's baker does a reversed one; see `tracks.py`


def pack_armature(parents: Sequence[int], rest_matrices: BoundsFloats, shapes: Sequence[BoundsShape]) -> TaskPart:
    """Pack a tree of nodes, and the shapes that they move.

    parents:       each node's parent, which must be an earlier node, or NO_PARENT.
    rest_matrices: (nodes, 4, 3), by column and then row: from each node's space to its parent's.
    """
    shape_offsets = []  # for each shape, where its ints and its floats start
    int_offset = ARMATURE_HEADER_INTS + len(parents) + 2 * len(shapes)
    float_offset = rest_matrices.size
    for shape in shapes:
        shape_offsets += [int_offset, float_offset]
        int_offset += len(shape.header) + len(shape.nodes)
        float_offset += len(shape.entries)

    ints: list[Any] = [[len(parents), len(shapes), *parents, *shape_offsets]]
    floats = [rest_matrices.ravel()]
    for shape in shapes:
        ints += [shape.header, shape.nodes]
        floats.append(shape.entries)
    return TaskPart(np.concatenate(ints, dtype=np.int32, casting="same_kind"), np.concatenate(floats))


def pack_clip(track_starts: BoundsIndices, key_times: BoundsFloats, key_values: BoundsFloats) -> TaskPart:
    """Pack a clip's keys. A node's three tracks follow each other: translation, rotation and scale.

    track_starts: (tracks + 1,): the index of each track's first key, and then the number of keys.
    key_times:    (keys,), rising within each track.
    key_values:   (keys, 4): a quaternion's x, y, z and w. A translation or a scale leaves the last unused.
    """
    ints = np.concatenate([[len(key_times)], track_starts]).astype(np.int32)
    return TaskPart(ints, np.concatenate([key_times, key_values.ravel()]))


def pack_sampling(first_tracks: Sequence[int], times: BoundsFloats) -> TaskPart:
    """Pack the rising `times` of samples. `first_tracks` has each node's first track in the clip, or NO_TRACK.

    The samples are stored from coarse to fine: of 12, those numbered 8, 4, 2, 6 and 10 come first. So the kernel soon
    has a box from all over the clip, which most of the other samples stay inside.
    """
    indices = np.arange(len(times))
    lowest_set_bits = indices & -indices
    coarse_to_fine = np.argsort(-lowest_set_bits, kind="stable")
    return TaskPart(np.array(first_tracks, np.int32), times[coarse_to_fine])


def choose_sample_times(
    key_times: BoundsFloats, has_previous_key: NDArray[np.bool_], duration: float, overshoot: bool
) -> BoundsFloats:
    """The distinct times at which to sample a clip, rising: at every key, halfway between keys, and on an even grid.

    key_times:        (keys,), track after track. A sample before 0 or after `duration` is moved to that end.
    has_previous_key: (keys,): whether the key before each is in the same track.
    overshoot:        choose the times that the 2026.08 engine's baker takes for a reversed clip.
    """
    end = np.float32(duration)
    all_midpoints = ((key_times[:-1].astype(float) + key_times[1:]) / 2).astype(np.float32)
    midpoints = all_midpoints[has_previous_key[1:]]
    step_count = math.ceil(duration * SAMPLES_PER_SECOND)
    grid = (duration * (np.arange(step_count + 1) / step_count)).astype(np.float32)

    if overshoot:
        # That baker counts time from the clip's end, which rounds differently. It also samples a moment before the
        # reversed clip reaches each key, where the overshoot is greatest.
        reversed_keys = (end - key_times).clip(0, end)
        moments_before = np.nextafter(reversed_keys, -end).clip(0)
        reversed_times = np.concatenate([reversed_keys, moments_before, end - midpoints, grid])
        times = end - reversed_times
    else:
        times = np.concatenate([key_times, midpoints, grid])
    return np.unique(times.clip(0, end))
