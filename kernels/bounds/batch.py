"""The host's side of a launch: chooses the samples, packs stages and clips into a batch, and runs the kernel."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.bounds import layout
from gpubake.kernels.bounds.shape import Floats, Indices, Shape
from gpubake.kernels.bounds.skin import bound_samples
from gpubake.kernels.device import Device, Launch

SAMPLES_A_SECOND = 60


class Part(NamedTuple):
    """A stage, a clip or a sampling, as in `layout.Batch`. A batch holds it once, however many tasks use it."""

    ints: NDArray[np.int32]
    floats: Floats


class Task(NamedTuple):
    stage: Part
    clip: Part
    sampling: Part
    overshoot: bool = False


def make_stage(parents: Sequence[int], rests: Floats, shapes: Sequence[Shape]) -> Part:
    """`rests` is (nodes, 4, 3): columns."""
    sizes = [(2 + len(parents) + 2 * len(shapes), rests.size)]
    sizes += [(len(shape.head) + len(shape.nodes), len(shape.entries)) for shape in shapes[:-1]]
    ints: list[Any] = [[len(parents), len(shapes), *parents], np.cumsum(sizes, axis=0).ravel()]
    ints += [part for shape in shapes for part in shape[:2]]
    floats = np.concatenate([rests.ravel(), *(shape.entries for shape in shapes)])
    return Part(np.concatenate(ints, dtype=np.int32, casting="same_kind"), floats)


def make_clip(starts: Indices, times: Floats, values: Floats) -> Part:
    """A node's tracks are its translation, rotation and scale, one after another. `values` is (keys, 4)."""
    return Part(np.concatenate([[len(times)], starts]).astype(np.int32), np.concatenate([times, values.ravel()]))


def sample_times(keys: Floats, follows: NDArray[np.bool_], duration: float, overshoot: bool) -> Floats:
    """Every key, the middle between each that `follows` in its track and the one before, and an even grid."""
    end, steps = np.float32(duration), math.ceil(duration * SAMPLES_A_SECOND)
    middles = ((keys[:-1].astype(float) + keys[1:]) / 2).astype(np.float32)[follows[1:]]
    grid = (duration * (np.arange(steps + 1) / steps)).astype(np.float32)
    if overshoot:  # these count from the end, and are also taken a moment before each key
        back = (end - keys).clip(0, end)
        keys, middles, grid = end - np.append(back, np.nextafter(back, -end).clip(0)), end - (end - middles), end - grid
    return np.unique(np.concatenate([keys, middles, grid]).clip(0, end))


def make_sampling(first_tracks: Sequence[int], times: Floats) -> Part:
    """A few samples from all over the clip come first: they find a box that most of the others stay inside."""
    places = np.arange(len(times))
    return Part(np.array(first_tracks, np.int32), times[np.argsort(-(places & -places), kind="stable")])


def _bytes(part: Part) -> int:
    return part.ints.nbytes + part.floats.nbytes


def upload(device: Device, memory: int, tasks: Sequence[Task]) -> tuple[Launch, list[int]]:
    """With where each task's results start in `out`, and the last's end."""
    parts = {id(part): part for task in tasks for part in task[:3]}
    sizes = np.array([(len(part.ints), len(part.floats)) for part in parts.values()])
    places = dict(zip(parts, (np.cumsum(sizes, axis=0) - sizes).tolist(), strict=True))
    most = 4 * device.lanes if device.lanes > 1 else 4096  # samples: a GPU needs many items, and the CPU long ones
    items, starts, scratch = [], [0], 0
    for stage, clip, sampling, overshoot in tasks:
        (nodes, shapes), at, count = stage.ints[:2].tolist(), starts[-1], len(sampling.floats)
        where = *places[id(stage)], *places[id(clip)], *places[id(sampling)]
        for first in range(0, count, most):
            items.append((*where, first, min(first + most, count), at, overshoot))
            at += 6 * shapes
        starts.append(at)
        scratch = max(scratch, (16 * nodes + 8 * shapes) * device.lanes)
    ints, floats = map(np.concatenate, zip(*parts.values(), strict=True))
    arrays: list[Any] = [np.array(items, np.int64).ravel(), ints, floats]
    batch = layout.Batch(*map(device.upload, arrays), device.empty(starts[-1], np.float32))  # type: ignore[call-arg]
    teams = max(min(len(items), device.teams, memory // 2 // (4 * scratch)), 1)
    return Launch(len(items), device.empty(teams * scratch, np.float32), teams, batch), starts


def _fitting(tasks: Sequence[Task], first: int, memory: int) -> int:
    """Where the batch that starts at `first` ends. It has at least one task."""
    seen, size = set[int](), 0
    for at in range(first, len(tasks)):
        size += sum(_bytes(part) for part in tasks[at][:3] if id(part) not in seen)
        seen.update(map(id, tasks[at][:3]))
        if size > max(memory, 2 * _bytes(tasks[first].stage)) and at > first:
            return at
    return len(tasks)


def measure(device: Device, tasks: Sequence[Task]) -> Iterator[Floats]:
    """For each task, a row a shape: the least x, y and z over its samples, and then the greatest."""
    first = 0
    while first < len(tasks):
        with device.reserve() as memory:
            batch = tasks[first : (first := _fitting(tasks, first, memory // 2))]
            launch, starts = upload(device, memory, batch)
            device.launch(bound_samples, *launch)
            out = device.download(launch.batch.out) + np.float32(0)  # -0 and 0 compare equal, so either may be found
        for task, start, end in zip(batch, starts, starts[1:], strict=False):
            boxes = out[start:end].reshape(-1, task.stage.ints[1], 6)
            yield boxes[0] if len(boxes) == 1 else np.hstack([boxes[..., :3].min(axis=0), boxes[..., 3:].max(axis=0)])
