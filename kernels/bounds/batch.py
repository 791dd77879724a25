"""Runs the bounds kernel for many tasks, on the host.

A *task* asks for the AABB round each *shape*, or set of skinned vertices, while an animation plays. It has three
*parts*, each packed as ints and floats: an *armature*, which is a tree of nodes with the shapes that they move; a
*clip*, which is the animation; and a *sampling*, whose floats are the *samples*: the times at which to pose it.

The tasks are cut into batches that fit the device's memory, and each batch is one launch. Within a batch, the samples
of each task are cut into items, a warp's work each. The boxes of a task's items are joined after the launch.

A launch may have thousands of small tasks, so they are handled as arrays, with as little Python for each as can be.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from gpubake.kernels.bounds.kernel import bound_samples
from gpubake.kernels.bounds.layout import (
    ARMATURE_HEADER_INTS,
    BOX_FLOATS,
    SCRATCH_BOX_FLOATS,
    SCRATCH_MATRIX_FLOATS,
    BoundsBatch,
    BoundsItem,
)
from gpubake.kernels.bounds.shape import BoundsFloats, BoundsIndices
from gpubake.kernels.bounds.task import BoundsTask, TaskPart
from gpubake.kernels.device import Device, Scratch

# The largest armature that a GPU is given: some 75,000 vertices. One lane may have to skin all of them, so more would
# take too long.
_MAX_GPU_ARMATURE_FLOATS = 1 << 20

# A GPU needs many short items. The CPU gains from long ones, whose first samples spare the later ones most of the work.
_GPU_SAMPLES_PER_LANE = 4
_CPU_SAMPLES_PER_ITEM = 4096

_ELEMENT_BYTES = 4  # of an int32 or a float32


class _TaskTable(NamedTuple):
    """Some tasks as arrays, with each part that they use listed once."""

    parts: list[TaskPart]
    int_counts: BoundsIndices  # (parts,)
    float_counts: BoundsIndices  # (parts,)
    task_parts: BoundsIndices  # (tasks, 3): each task's armature, clip and sampling, as indices into `parts`
    overshoots: BoundsIndices  # (tasks,): 1 to play the clip as the 2026.08 engine's baker does a reversed one, or 0

    @property
    def armatures(self) -> BoundsIndices:
        """For each task, the index of its armature in `parts`."""
        return self.task_parts[:, 0]

    @property
    def samplings(self) -> BoundsIndices:
        """For each task, the index of its sampling in `parts`."""
        return self.task_parts[:, 2]

    def select(self, first_task: int, end_task: int) -> "_TaskTable":
        """The table of the tasks in `range(first_task, end_task)`, with only the parts that those use."""
        if end_task - first_task == len(self.task_parts):
            return self
        used_parts, task_parts = np.unique(self.task_parts[first_task:end_task], return_inverse=True)
        return _TaskTable(
            parts=[self.parts[part] for part in used_parts.tolist()],
            int_counts=self.int_counts[used_parts],
            float_counts=self.float_counts[used_parts],
            task_parts=task_parts.reshape(-1, 3),
            overshoots=self.overshoots[first_task:end_task],
        )


def measure(device: Device, tasks: Sequence[BoundsTask]) -> Iterator[BoundsFloats]:
    """Yield the boxes of each task in order, as (shapes, 6) float32: the least x, y and z, and then the greatest.

    A box holds its shape at all the task's samples. It has a NaN if a vertex was not finite at one of them.
    """
    table = _tabulate(tasks)
    first_task = 0
    while first_task < len(tasks):
        with device.reserve() as memory_bytes:
            end_task = _find_batch_end(table, first_task, memory_bytes)
            batch = table.select(first_task, end_task)
            is_too_long_for_gpu = batch.float_counts[batch.armatures].max() > _MAX_GPU_ARMATURE_FLOATS
            if is_too_long_for_gpu and device.cpu_for_long_items:
                boxes = measure(device.cpu_for_long_items, tasks[first_task:end_task])
            else:
                boxes = _measure_batch(device, batch)
        yield from boxes
        first_task = end_task


def _tabulate(tasks: Sequence[BoundsTask]) -> _TaskTable:
    """Make the table of some tasks. Parts are told apart by identity, and numbered in the order of their first use."""
    # `map` and `chain` keep these loops out of the interpreter.
    uses = list(chain.from_iterable(map(attrgetter("armature", "clip", "sampling"), tasks)))
    part_by_id = dict(zip(map(id, uses), uses, strict=True))
    index_by_id = dict(zip(part_by_id, range(len(part_by_id)), strict=True))
    parts = list(part_by_id.values())
    return _TaskTable(
        parts=parts,
        int_counts=np.fromiter(map(len, map(attrgetter("ints"), parts)), np.intp),
        float_counts=np.fromiter(map(len, map(attrgetter("floats"), parts)), np.intp),
        task_parts=np.fromiter(map(index_by_id.__getitem__, map(id, uses)), np.intp).reshape(-1, 3),
        overshoots=np.fromiter(map(attrgetter("overshoot"), tasks), np.intp),
    )


def _find_batch_end(table: _TaskTable, first_task: int, memory_bytes: int) -> int:
    """One past the last task of the batch that starts at `first_task`. A batch has at least one task.

    A batch is charged only for the parts that no earlier task uses, so it may exceed `memory_bytes` by the others.
    """
    # Parts are numbered by first use, so the tasks up to any one use exactly the parts up to some number.
    part_bytes = _ELEMENT_BYTES * (table.int_counts + table.float_counts)
    last_part_so_far = np.maximum.accumulate(table.task_parts.max(axis=1))
    bytes_through_task = np.cumsum(part_bytes)[last_part_so_far]
    bytes_before_batch = bytes_through_task[first_task - 1] if first_task else 0

    # An armature that fills the memory by itself still gets room for some clips, and is not uploaded for each alone.
    armature_bytes = int(part_bytes[table.armatures[first_task]])
    allowed_bytes = max(memory_bytes, 2 * armature_bytes)
    end_task = int(np.searchsorted(bytes_through_task, bytes_before_batch + allowed_bytes, side="right"))
    return max(end_task, first_task + 1)


def _measure_batch(device: Device, table: _TaskTable) -> Iterator[BoundsFloats]:
    """Launch the kernel for all tasks of a table, and return an iterator over each task's (shapes, 6) boxes.

    This is no generator, since the launch must happen at once, while the caller has the device's memory reserved.
    """
    node_counts, shape_counts = _count_nodes_and_shapes(table)
    items, item_counts = _make_items(device, table, shape_counts)
    box_count = int((item_counts * shape_counts).sum())

    batch = BoundsBatch(
        ints=device.upload_joined([part.ints for part in table.parts]),
        floats=device.upload_joined([part.floats for part in table.parts]),
        items=device.upload(np.stack(items, axis=1, dtype=np.int64).ravel()),
        boxes_out=device.empty(BOX_FLOATS * box_count, np.float32),
    )
    floats_per_lane = int((SCRATCH_MATRIX_FLOATS * node_counts + SCRATCH_BOX_FLOATS * shape_counts).max())
    scratch = Scratch(np.float32, floats_per_lane * device.warp_size)
    device.launch(bound_samples, int(item_counts.sum()), batch, scratch)

    # Adding 0 turns -0 into 0. The two compare equal, so which one a box gets depends on the order of the samples.
    boxes = device.download(batch.boxes_out).reshape(-1, BOX_FLOATS) + np.float32(0)
    return _join_items(boxes, item_counts.tolist(), shape_counts.tolist())


def _count_nodes_and_shapes(table: _TaskTable) -> tuple[BoundsIndices, BoundsIndices]:
    """For each task, how many nodes its armature has; and for each task, how many shapes."""
    armatures, armature_of_task = np.unique(table.armatures, return_inverse=True)
    headers = np.array([table.parts[part].ints[:ARMATURE_HEADER_INTS] for part in armatures.tolist()], np.intp)
    node_counts, shape_counts = headers[armature_of_task].T
    return node_counts, shape_counts


def _make_items(device: Device, table: _TaskTable, shape_counts: BoundsIndices) -> tuple[BoundsItem, BoundsIndices]:
    """Cut each task's samples into items of a size that suits the device. `shape_counts` is (tasks,).

    Returns the columns of all items, task after task, and how many items each task has.
    """
    samples_per_item = _GPU_SAMPLES_PER_LANE * device.warp_size if device.needs_short_items else _CPU_SAMPLES_PER_ITEM
    sample_counts = table.float_counts[table.samplings]
    item_counts = (sample_counts + samples_per_item - 1) // samples_per_item

    # From here on, arrays have an element for each item.
    tasks = np.repeat(np.arange(len(item_counts)), item_counts)
    index_within_task = np.arange(len(tasks)) - _start_offsets(item_counts)[tasks]
    first_samples = samples_per_item * index_within_task
    parts = table.task_parts[tasks].T
    armature_ints, clip_ints, sampling_ints = _start_offsets(table.int_counts)[parts]
    armature_floats, clip_floats, sampling_floats = _start_offsets(table.float_counts)[parts]

    items = BoundsItem(
        armature_ints=armature_ints,
        armature_floats=armature_floats,
        clip_ints=clip_ints,
        clip_floats=clip_floats,
        sampling_ints=sampling_ints,
        sampling_floats=sampling_floats,
        first_sample=first_samples,
        end_sample=np.minimum(first_samples + samples_per_item, sample_counts[tasks]),
        first_output=_start_offsets(BOX_FLOATS * shape_counts[tasks]),
        overshoot=table.overshoots[tasks],
    )
    return items, item_counts


def _start_offsets(lengths: BoundsIndices) -> BoundsIndices:
    """Where each of some runs starts, if they are laid end to end."""
    offsets: BoundsIndices = lengths.cumsum() - lengths
    return offsets


def _join_items(boxes: BoundsFloats, item_counts: list[int], shape_counts: list[int]) -> Iterator[BoundsFloats]:
    """Yield each task's (shapes, 6) boxes round those of its items. `boxes` has a row for each shape of each item."""
    first_row = 0
    for item_count, shape_count in zip(item_counts, shape_counts, strict=True):
        end_row = first_row + item_count * shape_count
        task_boxes = boxes[first_row:end_row]
        if item_count > 1:
            by_item = task_boxes.reshape(item_count, shape_count, BOX_FLOATS)
            task_boxes = np.hstack([by_item[..., :3].min(axis=0), by_item[..., 3:].max(axis=0)])
        yield task_boxes
        first_row = end_row
