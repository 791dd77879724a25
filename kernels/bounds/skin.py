"""The bounds kernel. A lane takes every so-manieth sample, poses the stage, and grows its own box for each shape.

A skinned vertex is a weighted mean of where its nodes would each put it. So if the boxes round some vertices, one for
each of their nodes, all land inside the box found so far, those vertices cannot grow it and are passed over. The result
is that of skinning every vertex, whatever the order of the samples and the number of lanes.
"""

from typing import NamedTuple

from gpubake.kernels.bounds import layout
from gpubake.kernels.bounds.layout import FAN, INFINITY, SLACK, ZERO, Batch
from gpubake.kernels.bounds.pose import Tracks, pose
from gpubake.kernels.dsl import Floats, Ints, Team, barrier, device, tail


class _Posed(NamedTuple):
    """A shape in one lane's pose. The numbers of `world` and of `box` lie `lanes` apart."""

    starts: Ints
    nodes: Ints
    entries: Floats
    world: Floats
    box: Floats
    lanes: int


@device
def _is_inside(posed: _Posed, cell: int) -> bool:
    """False too if a number is not finite."""
    lanes, box = posed.lanes, posed.box
    for entry in range(posed.starts[cell], posed.starts[cell + 1]):
        b, inside = tail(posed.entries, 6 * entry), True
        for axis in range(3):
            row = tail(posed.world, (12 * posed.nodes[entry] + 4 * axis) * lanes)
            x, y, z, shift = row[0], row[lanes], row[2 * lanes], row[3 * lanes]
            centre = x * b[0] + y * b[1] + z * b[2] + shift
            reach = abs(x) * b[3] + abs(y) * b[4] + abs(z) * b[5] + abs(shift) * SLACK
            inside &= (centre - reach >= box[axis * lanes]) & (centre + reach <= box[(axis + 3) * lanes])
        if not inside:
            return False
    return True


@device
def _grow(posed: _Posed, first: int, end: int, step: int) -> None:
    """By these vertices. One that is not finite makes the box endless."""
    n, box = posed.lanes, posed.box
    x0, y0, z0, x1, y1, z1 = box[0], box[n], box[2 * n], box[3 * n], box[4 * n], box[5 * n]
    vertex = first
    while vertex < end:
        x = y = z = ZERO
        for entry in range(posed.starts[vertex], posed.starts[vertex + 1]):
            p, m = tail(posed.entries, 6 * entry), tail(posed.world, 12 * posed.nodes[entry] * n)
            x += m[0] * p[0] + m[n] * p[1] + m[2 * n] * p[2] + m[3 * n] * p[3]
            y += m[4 * n] * p[0] + m[5 * n] * p[1] + m[6 * n] * p[2] + m[7 * n] * p[3]
            z += m[8 * n] * p[0] + m[9 * n] * p[1] + m[10 * n] * p[2] + m[11 * n] * p[3]
        x = x if abs(x + y + z) < INFINITY else INFINITY
        x0, y0, z0 = x if x < x0 else x0, y if y < y0 else y0, z if z < z0 else z0
        x1, y1, z1 = x if x > x1 else x1, y if y > y1 else y1, z if z > z1 else z1
        vertex += step
    box[0], box[n], box[2 * n], box[3 * n], box[4 * n], box[5 * n] = x0, y0, z0, x1, y1, z1


@device
def _measure(shape: Ints, entries: Floats, world: Floats, box: Floats, lanes: int) -> None:
    vertices = shape[0] + 0
    smalls = (vertices + FAN - 1) // FAN
    middles = (smalls + FAN - 1) // FAN
    larges = (middles + FAN - 1) // FAN
    starts, cells = tail(shape, 1), vertices + smalls + middles + larges
    posed = _Posed(starts, tail(starts, cells + 1), entries, world, box, lanes)
    if box[0] > box[3 * lanes]:  # a first guess, so that even the first sample passes over most
        _grow(posed, 0, vertices, 2 * FAN)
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
def bound_samples(index: int, team: Team, batch: Batch) -> None:
    """Needs 12 floats of scratch for each node and 6 for each shape, for each lane."""
    item, lanes = tail(batch.items, index * layout.ITEM_COLUMNS), team.lanes
    stage, rests = tail(batch.ints, item[layout.STAGE]), tail(batch.floats, item[layout.STAGE + 1])
    clip, key_times = tail(batch.ints, item[layout.CLIP]), tail(batch.floats, item[layout.CLIP + 1])
    first_tracks, times = tail(batch.ints, item[layout.SAMPLING]), tail(batch.floats, item[layout.SAMPLING + 1])
    tracks = Tracks(tail(clip, 1), key_times, tail(key_times, clip[0] + 0), item[layout.OVERSHOOT])
    shapes, pairs = stage[1] + 0, tail(stage, 2 + stage[0])
    boxes, world = tail(team.scratch, team.lane), tail(team.scratch, 6 * shapes * lanes + team.lane)

    for side in range(6 * shapes):
        boxes[side * lanes] = INFINITY if side % 6 < 3 else -INFINITY
    for sample in range(item[layout.FIRST] + team.lane, item[layout.END], lanes):
        pose(stage, rests, first_tracks, tracks, times[sample], world, lanes)
        for shape in range(shapes):
            ints, entries = tail(stage, pairs[2 * shape] + 0), tail(rests, pairs[2 * shape + 1] + 0)
            _measure(ints, entries, world, tail(boxes, 6 * shape * lanes), lanes)
    barrier()
    out = tail(batch.out, item[layout.OUT_AT])
    for side in range(team.lane, 6 * shapes, lanes):
        found = tail(team.scratch, side * lanes)
        best = found[0]
        for lane in range(1, lanes):
            best = found[lane] if (found[lane] < best if side % 6 < 3 else found[lane] > best) else best
        out[side] = best
