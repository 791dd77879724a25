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
from gpubake.kernels.dsl import Floats, Ints, Team, barrier, device, tail
from gpubake.kernels.triples import absolute, both_at_most, greatest, least, load, minus, plus, store, times, triple


class _Posed(NamedTuple):
    """A shape in one lane's pose. `world` and `box` hold triples, whose numbers lie `lanes` apart."""

    starts: Ints
    nodes: Ints
    entries: Floats
    world: Floats
    box: Floats
    lanes: int


@device
def _is_inside(posed: _Posed, cell: int) -> bool:
    """False too if a number is not finite."""
    low, high = load(posed.box, 0, posed.lanes), load(posed.box, 1, posed.lanes)
    for entry in range(posed.starts[cell], posed.starts[cell + 1]):
        b, (x, y, z, shift) = tail(posed.entries, 6 * entry), columns(posed.world, posed.nodes[entry], posed.lanes)
        centre = plus(mixed(x, y, z, b[0], b[1], b[2]), shift)
        reach = plus(mixed(absolute(x), absolute(y), absolute(z), b[3], b[4], b[5]), times(absolute(shift), SLACK))
        if not both_at_most(low, minus(centre, reach), plus(centre, reach), high):
            return False
    return True


@device
def _grow(posed: _Posed, first: int, end: int, step: int) -> None:
    """By these vertices. One that is not finite leaves NaN in the box for good."""
    low, high = load(posed.box, 0, posed.lanes), load(posed.box, 1, posed.lanes)
    vertex, spoilt = first, triple(ZERO, ZERO, ZERO)
    while vertex < end:
        point = triple(ZERO, ZERO, ZERO)
        for entry in range(posed.starts[vertex], posed.starts[vertex + 1]):
            p, (x, y, z, shift) = tail(posed.entries, 6 * entry), columns(posed.world, posed.nodes[entry], posed.lanes)
            point = plus(point, plus(mixed(x, y, z, p[0], p[1], p[2]), times(shift, p[3])))
        low, high, spoilt = least(point, low), greatest(point, high), plus(spoilt, minus(point, point))
        vertex += step
    store(posed.box, 0, posed.lanes, low)
    store(posed.box, 1, posed.lanes, plus(high, spoilt))


@device
def _measure(shape: Ints, entries: Floats, world: Floats, box: Floats, lanes: int, is_guess: bool) -> None:
    """Grow a box by a shape. A guess takes only a few vertices, so that even the first sample passes over most."""
    vertices = shape[0] + 0
    smalls = (vertices + FAN - 1) // FAN if shape[1] else 0
    middles = (smalls + FAN - 1) // FAN
    larges = (middles + FAN - 1) // FAN
    starts, cells = tail(shape, 2), vertices + smalls + middles + larges
    posed = _Posed(starts, tail(starts, cells + 1), entries, world, box, lanes)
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


@device
def _pool_boxes(team: Team, shapes: int) -> None:
    """Give every lane, for each shape, the box round the boxes of all lanes. A lane a side of a box."""
    barrier()
    for side in range(team.lane, 6 * shapes if team.lanes > 1 else 0, team.lanes):
        found = tail(team.scratch, (side + side // 3) * team.lanes)
        best = found[0]
        for lane in range(1, team.lanes):
            other = found[lane]
            best = other if (other < best if side % 6 < 3 else other > best) or other != other else best
        for lane in range(team.lanes):
            found[lane] = best
    barrier()


@device
def bound_samples(index: int, team: Team, batch: BoundsBatch) -> None:
    """Needs 16 floats of scratch for each node and 8 for each shape, for each lane."""
    item, lanes = tail(batch.items, index * layout.ITEM_COLUMNS), team.lanes
    stage, rests = tail(batch.ints, item[layout.STAGE]), tail(batch.floats, item[layout.STAGE + 1])
    clip, key_times = tail(batch.ints, item[layout.CLIP]), tail(batch.floats, item[layout.CLIP + 1])
    first_tracks, samples = tail(batch.ints, item[layout.SAMPLING]), tail(batch.floats, item[layout.SAMPLING + 1])
    tracks = Tracks(tail(clip, 1), key_times, tail(key_times, clip[0] + 0), item[layout.OVERSHOOT])
    shapes, pairs = stage[1] + 0, tail(stage, 2 + stage[0])
    boxes, world = tail(team.scratch, team.lane), tail(team.scratch, 8 * shapes * lanes + team.lane)

    for side in range(8 * shapes):
        boxes[side * lanes] = INFINITY if side % 8 < 4 else -INFINITY
    for first in range(item[layout.FIRST], item[layout.END], lanes):
        sample = min(first + team.lane, item[layout.END] - 1)  # spare lanes repeat the last
        pose(stage, rests, first_tracks, tracks, samples[sample], world, lanes)
        for guesses_left in range(int(first == item[layout.FIRST]), -1, -1):
            for shape in range(shapes):
                ints, entries = tail(stage, pairs[2 * shape] + 0), tail(rests, pairs[2 * shape + 1] + 0)
                _measure(ints, entries, world, tail(boxes, 8 * shape * lanes), lanes, guesses_left > 0)
            _pool_boxes(team, shapes)
    out = tail(batch.out, item[layout.OUT_AT])
    for side in range(team.lane, 6 * shapes, lanes):
        out[side] = boxes[(side + side // 3) * lanes]
