"""The bounds kernel. A lane takes every so-manieth sample, poses the stage, and grows its own box for each shape.
After each sample the lanes pool their boxes.

A skinned vertex is a weighted mean of where its nodes would each put it. So if the boxes round some vertices, one for
each of their nodes, all land inside the box found so far, those vertices cannot grow it and are passed over. The result
is that of skinning every vertex, whatever the order of the samples and the number of lanes.
"""

from typing import NamedTuple

from gpubake.kernels.bounds import layout
from gpubake.kernels.bounds.layout import FAN, INFINITY, SLACK, ZERO, BoundsBatch
from gpubake.kernels.bounds.pose import Tracks, columns, mixed, pose
from gpubake.kernels.dsl import FloatPointer, IntPointer, Warp, barrier, device_function, pointer_at
from gpubake.kernels.float3 import (
    absolute,
    add,
    both_at_most,
    load,
    make_float3,
    maximum,
    minimum,
    multiply,
    store,
    subtract,
)


class _Posed(NamedTuple):
    """A shape in one lane's pose. `world` and `box` hold float3s, whose numbers lie `lanes` apart."""

    starts: IntPointer
    nodes: IntPointer
    entries: FloatPointer
    world: FloatPointer
    box: FloatPointer
    lanes: int


@device_function
def _is_inside(posed: _Posed, cell: int) -> bool:
    """False too if a number is not finite."""
    low, high = load(posed.box, 0, posed.lanes), load(posed.box, 1, posed.lanes)
    for entry in range(posed.starts[cell], posed.starts[cell + 1]):
        b, (x, y, z, shift) = (
            pointer_at(posed.entries, 6 * entry),
            columns(posed.world, posed.nodes[entry], posed.lanes),
        )
        centre = add(mixed(x, y, z, b[0], b[1], b[2]), shift)
        reach = add(mixed(absolute(x), absolute(y), absolute(z), b[3], b[4], b[5]), multiply(absolute(shift), SLACK))
        if not both_at_most(low, subtract(centre, reach), add(centre, reach), high):
            return False
    return True


@device_function
def _grow(posed: _Posed, first: int, end: int, step: int) -> None:
    """By these vertices. One that is not finite leaves NaN in the box for good."""
    low, high = load(posed.box, 0, posed.lanes), load(posed.box, 1, posed.lanes)
    vertex, spoilt = first, make_float3(ZERO, ZERO, ZERO)
    while vertex < end:
        point = make_float3(ZERO, ZERO, ZERO)
        for entry in range(posed.starts[vertex], posed.starts[vertex + 1]):
            p, (x, y, z, shift) = (
                pointer_at(posed.entries, 6 * entry),
                columns(posed.world, posed.nodes[entry], posed.lanes),
            )
            point = add(point, add(mixed(x, y, z, p[0], p[1], p[2]), multiply(shift, p[3])))
        low, high, spoilt = minimum(point, low), maximum(point, high), add(spoilt, subtract(point, point))
        vertex += step
    store(posed.box, 0, posed.lanes, low)
    store(posed.box, 1, posed.lanes, add(high, spoilt))


@device_function
def _measure(
    shape: IntPointer, entries: FloatPointer, world: FloatPointer, box: FloatPointer, lanes: int, is_guess: bool
) -> None:
    """Grow a box by a shape. A guess takes only a few vertices, so that even the first sample passes over most."""
    vertices = shape[0] + 0
    smalls = (vertices + FAN - 1) // FAN if shape[1] else 0
    middles = (smalls + FAN - 1) // FAN
    larges = (middles + FAN - 1) // FAN
    starts, cells = pointer_at(shape, 2), vertices + smalls + middles + larges
    posed = _Posed(starts, pointer_at(starts, cells + 1), entries, world, box, lanes)
    if is_guess:
        _grow(posed, 0, vertices if smalls else 0, 2 * FAN)
        return
    if not smalls:
        _grow(posed, 0, vertices, 1)
    for large in range(larges):
        if middles > 1 and _is_inside(posed, cells - larges + large):
            continue
        for middle in range(large * FAN, min(large * FAN + FAN, middles)):
            if smalls > 1 and _is_inside(posed, vertices + smalls + middle):
                continue
            for small in range(middle * FAN, min(middle * FAN + FAN, smalls)):
                if not _is_inside(posed, vertices + small):
                    _grow(posed, small * FAN, min(small * FAN + FAN, vertices), 1)


@device_function
def _pool_boxes(warp: Warp, shapes: int) -> None:
    """Give every lane, for each shape, the box round the boxes of all lanes. A lane a side of a box."""
    barrier()
    for side in range(warp.lane, 6 * shapes if warp.size > 1 else 0, warp.size):
        found = pointer_at(warp.scratch, (side + side // 3) * warp.size)
        best = found[0]
        for lane in range(1, warp.size):
            other = found[lane]
            best = other if (other < best if side % 6 < 3 else other > best) or other != other else best
        for lane in range(warp.size):
            found[lane] = best
    barrier()


@device_function
def bound_samples(index: int, warp: Warp, batch: BoundsBatch) -> None:
    """Needs 16 floats of scratch for each node and 8 for each shape, for each lane."""
    item, lanes = pointer_at(batch.items, index * layout.ITEM_COLUMNS), warp.size
    stage, rests = pointer_at(batch.ints, item[layout.STAGE]), pointer_at(batch.floats, item[layout.STAGE + 1])
    clip, key_times = pointer_at(batch.ints, item[layout.CLIP]), pointer_at(batch.floats, item[layout.CLIP + 1])
    first_tracks, samples = (
        pointer_at(batch.ints, item[layout.SAMPLING]),
        pointer_at(batch.floats, item[layout.SAMPLING + 1]),
    )
    tracks = Tracks(pointer_at(clip, 1), key_times, pointer_at(key_times, clip[0] + 0), item[layout.OVERSHOOT])
    shapes, pairs = stage[1] + 0, pointer_at(stage, 2 + stage[0])
    boxes, world = pointer_at(warp.scratch, warp.lane), pointer_at(warp.scratch, 8 * shapes * lanes + warp.lane)

    for side in range(8 * shapes):
        boxes[side * lanes] = INFINITY if side % 8 < 4 else -INFINITY
    for first in range(item[layout.FIRST], item[layout.END], lanes):
        sample = min(first + warp.lane, item[layout.END] - 1)  # spare lanes repeat the last
        pose(stage, rests, first_tracks, tracks, samples[sample], world, lanes)
        for guesses_left in range(int(first == item[layout.FIRST]), -1, -1):
            for shape in range(shapes):
                ints, entries = pointer_at(stage, pairs[2 * shape] + 0), pointer_at(rests, pairs[2 * shape + 1] + 0)
                _measure(ints, entries, world, pointer_at(boxes, 8 * shape * lanes), lanes, guesses_left > 0)
            _pool_boxes(warp, shapes)
    out = pointer_at(batch.out, item[layout.OUT_AT])
    for side in range(warp.lane, 6 * shapes, lanes):
        out[side] = boxes[(side + side // 3) * lanes]
