"""The host's side of a launch: chooses the samples, packs stages and clips into a batch, and runs the kernel."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.bounds import layout
from gpubake.kernels.bounds.shape import BoundsFloats, BoundsShape, VertexIndices
from gpubake.kernels.bounds.skin import bound_samples
from gpubake.kernels.device import Device, Scratch

SAMPLES_A_SECOND = 60

_GPU_STAGE_FLOATS = 1 << 20  # some 75,000 vertices. One lane may have to skin all of them, so more would take too long


class StagePart(NamedTuple):
    """A stage, a clip or a sampling, as in `layout.Batch`. A batch holds it once, however many tasks use it."""

    ints: NDArray[np.int32]
    floats: BoundsFloats


class BoundsTask(NamedTuple):
    stage: StagePart
    clip: StagePart
    sampling: StagePart
    overshoot: bool = False


def make_stage(parents: Sequence[int], rests: BoundsFloats, shapes: Sequence[BoundsShape]) -> StagePart:
    """`rests` is (nodes, 4, 3): columns."""
    sizes = [(2 + len(parents) + 2 * len(shapes), rests.size)]
    sizes += [(len(shape.head) + len(shape.nodes), len(shape.entries)) for shape in shapes[:-1]]
    ints: list[Any] = [[len(parents), len(shapes), *parents], np.cumsum(sizes, axis=0).ravel()]
    ints += [part for shape in shapes for part in shape[:2]]
    floats = np.concatenate([rests.ravel(), *(shape.entries for shape in shapes)])
    return StagePart(np.concatenate(ints, dtype=np.int32, casting="same_kind"), floats)


def make_clip(starts: VertexIndices, times: BoundsFloats, values: BoundsFloats) -> StagePart:
    """A node's tracks are its translation, rotation and scale, one after another. `values` is (keys, 4)."""
    return StagePart(np.concatenate([[len(times)], starts]).astype(np.int32), np.concatenate([times, values.ravel()]))


def sample_times(keys: BoundsFloats, follows: NDArray[np.bool_], duration: float, overshoot: bool) -> BoundsFloats:
    """Every key, the middle between each that `follows` in its track and the one before, and an even grid."""
    end, steps = np.float32(duration), math.ceil(duration * SAMPLES_A_SECOND)
    middles = ((keys[:-1].astype(float) + keys[1:]) / 2).astype(np.float32)[follows[1:]]
    grid = (duration * (np.arange(steps + 1) / steps)).astype(np.float32)
    if overshoot:  # these count from the end, and are also taken a moment before each key
        back = (end - keys).clip(0, end)
        keys, middles, grid = end - np.append(back, np.nextafter(back, -end).clip(0)), end - (end - middles), end - grid
    return np.unique(np.concatenate([keys, middles, grid]).clip(0, end))


def make_sampling(first_tracks: Sequence[int], times: BoundsFloats) -> StagePart:
    """A few samples from all over the clip come first: they find a box that most of the others stay inside."""
    places = np.arange(len(times))
    return StagePart(np.array(first_tracks, np.int32), times[np.argsort(-(places & -places), kind="stable")])


class _Table(NamedTuple):
    """Tasks as arrays, so that packing them takes no Python for each."""

    parts: list[StagePart]  # each once
    sizes: VertexIndices  # (parts, 2): how many integers and floats each has
    uses: VertexIndices  # (tasks, 3): the numbers of each task's stage, clip and sampling among `parts`
    overshoots: VertexIndices  # (tasks,)

    def rows(self, first: int, end: int) -> "_Table":
        """Some of the tasks, with only the parts that they use."""
        if end - first == len(self.uses):
            return self
        used, uses = np.unique(self.uses[first:end], return_inverse=True)
        parts = [*map(self.parts.__getitem__, used.tolist())]
        return _Table(parts, self.sizes[used], uses.reshape(-1, 3), self.overshoots[first:end])


def _tabulate(tasks: Sequence[BoundsTask]) -> _Table:
    """Parts are numbered in the order of their first use."""
    uses = [*chain.from_iterable(map(itemgetter(0, 1, 2), tasks))]
    parts = dict(zip(map(id, uses), uses, strict=True))
    numbers = dict(zip(parts, range(len(parts)), strict=True))
    return _Table(
        [*parts.values()],
        np.fromiter(map(len, chain.from_iterable(parts.values())), np.intp).reshape(-1, 2),
        np.fromiter(map(numbers.__getitem__, map(id, uses)), np.intp).reshape(-1, 3),
        np.fromiter(map(attrgetter("overshoot"), tasks), np.intp),
    )


def _batch_end(table: _Table, first: int, memory: int) -> int:
    """Where the batch that starts at the task `first` ends. It has at least one task.

    It is charged for the parts that it is first to use, and so may be larger by those that it shares with others.
    """
    part_ends = 4 * np.cumsum(table.sizes.sum(axis=1))
    task_ends = part_ends[np.maximum.accumulate(table.uses.max(axis=1))]
    stage_bytes = 4 * int(table.sizes[table.uses[first, 0]].sum())
    limit = (task_ends[first - 1] if first else 0) + max(memory, 2 * stage_bytes)
    return max(int(np.searchsorted(task_ends, limit, side="right")), first + 1)


def _measure_batch(device: Device, table: _Table) -> Iterator[BoundsFloats]:
    """The launch is made at once, and the results are cut apart as they are asked for."""
    stages, stage_of = np.unique(table.uses[:, 0], return_inverse=True)
    nodes, shapes = np.array([table.parts[stage].ints[:2] for stage in stages.tolist()], np.intp)[stage_of].T
    samples = table.sizes[table.uses[:, 2], 1]

    # A GPU needs many items, and the CPU long ones, in which the first samples spare the later ones most of the work.
    most = 4 * device.warp_size if device.needs_short_items else 4096
    item_counts = -(-samples // most)
    task_of = np.repeat(np.arange(len(samples)), item_counts)
    first_samples = most * (np.arange(len(task_of)) - (np.cumsum(item_counts) - item_counts)[task_of])
    out_sizes = 6 * shapes[task_of]
    part_starts = np.cumsum(table.sizes, axis=0) - table.sizes
    items = np.empty((len(task_of), layout.ITEM_COLUMNS), np.int64)
    items[:, layout.STAGE : layout.FIRST] = part_starts[table.uses[task_of]].reshape(-1, 6)
    items[:, layout.FIRST] = first_samples
    items[:, layout.END] = np.minimum(first_samples + most, samples[task_of])
    items[:, layout.OUT_AT] = np.cumsum(out_sizes) - out_sizes
    items[:, layout.OVERSHOOT] = table.overshoots[task_of]

    ints, floats = map(device.upload_joined, zip(*table.parts, strict=True))
    batch = layout.BoundsBatch(
        device.upload(items.ravel()), ints, floats, device.empty(int(out_sizes.sum()), np.float32)
    )
    scratch = Scratch(np.float32, int((16 * nodes + 8 * shapes).max()) * device.warp_size)
    device.launch(bound_samples, len(items), batch, scratch)
    boxes = device.download(batch.out).reshape(-1, 6) + np.float32(0)  # -0 and 0 compare equal, so either may be found
    return _boxes_by_task(boxes, item_counts.tolist(), shapes.tolist())


def _boxes_by_task(boxes: BoundsFloats, item_counts: list[int], shape_counts: list[int]) -> Iterator[BoundsFloats]:
    """`boxes` has a row for each shape of each item."""
    first = 0
    for items, shapes in zip(item_counts, shape_counts, strict=True):
        own = boxes[first : first + items * shapes]
        first += items * shapes
        if items > 1:
            own = own.reshape(items, shapes, 6)
            own = np.hstack([own[..., :3].min(axis=0), own[..., 3:].max(axis=0)])
        yield own


def measure(device: Device, tasks: Sequence[BoundsTask]) -> Iterator[BoundsFloats]:
    """For each task, a row a shape: the least x, y and z over its samples, and then the greatest."""
    table = _tabulate(tasks)
    first = 0
    while first < len(tasks):
        with device.reserve() as memory:
            end = _batch_end(table, first, memory)
            batch = table.rows(first, end)
            is_heavy = batch.sizes[batch.uses[:, 0], 1].max() > _GPU_STAGE_FLOATS
            if is_heavy and device.cpu_for_long_items:
                boxes = measure(device.cpu_for_long_items, tasks[first:end])
            else:
                boxes = _measure_batch(device, batch)
        yield from boxes
        first = end
