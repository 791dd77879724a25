"""The bounds kernel: a warp finds the box round each shape of an armature, over a range of a clip's samples.

An *armature* is a tree of nodes, such as bones, and a *shape* is a set of skinned vertices that those nodes move and
that get one box together. A *clip* is an animation, and a *sample* is a time at which it is evaluated. An item is one
armature, one clip and a range of samples.

The warp works in rounds. In each round every lane takes one sample, poses the armature, and grows its own box for each
shape. Then the lanes merge their boxes, since a larger box lets each of them skip more vertices in the next round.
Boxes only ever grow to hold skinned vertices, so the result does not depend on the number of lanes.

Each lane's scratch holds a box for each shape, and then a matrix for each node. The lanes' floats are interleaved:

    float 0 of lane 0, of lane 1, ...    float 1 of lane 0, of lane 1, ...    ...

A box there is (low x, y, z, spare, high x, y, z, spare). A *side* is one of the six numbers of a box that count. The
sides are numbered through all shapes, as they lie in the output.
"""

from gpubake.kernels.bounds.layout import (
    BOX_FLOATS,
    INFINITY,
    SCRATCH_BOX_FLOATS,
    BoundsBatch,
    count_shapes,
    read_item,
    view_armature,
    view_clip,
    view_shape,
)
from gpubake.kernels.bounds.pose import LanePose, pose_armature
from gpubake.kernels.bounds.skin import grow_box
from gpubake.kernels.dsl import FloatPointer, Warp, barrier, device_function, pointer_at


@device_function
def _side_offset(side: int, lane_count: int) -> int:
    """Where a side lies in scratch, counted from the lane's first float."""
    spare_floats_before = side // 3
    return (side + spare_floats_before) * lane_count


@device_function
def _clear_boxes(boxes: FloatPointer, shape_count: int, lane_count: int) -> None:
    """Make a lane's boxes empty: inside out, so that any point replaces both corners."""
    for index in range(SCRATCH_BOX_FLOATS * shape_count):
        is_low_corner = index % SCRATCH_BOX_FLOATS < SCRATCH_BOX_FLOATS // 2
        boxes[index * lane_count] = INFINITY if is_low_corner else -INFINITY


@device_function
def _merge_boxes(warp: Warp, shape_count: int) -> None:
    """Give every lane, for each shape, the box round the boxes of all lanes. Each side is merged by one lane."""
    barrier()
    if warp.size > 1:
        for side in range(warp.lane, BOX_FLOATS * shape_count, warp.size):
            side_by_lane = pointer_at(warp.scratch, _side_offset(side, warp.size))
            is_low_side = side % BOX_FLOATS < 3

            outermost = side_by_lane[0]
            for lane in range(1, warp.size):
                candidate = side_by_lane[lane]
                is_further_out = candidate < outermost if is_low_side else candidate > outermost
                is_nan = candidate != candidate  # it marks a vertex that is not finite, and must reach the host
                if is_further_out or is_nan:
                    outermost = candidate

            for lane in range(warp.size):
                side_by_lane[lane] = outermost
    barrier()


@device_function
def bound_samples(item_index: int, warp: Warp, batch: BoundsBatch) -> None:
    """Write the box round each shape of one item, over the item's samples, to `batch.boxes_out`.

    Each lane needs float32 scratch: SCRATCH_BOX_FLOATS for each shape, and SCRATCH_MATRIX_FLOATS for each node.
    """
    item = read_item(batch, item_index)
    armature = view_armature(batch, item)
    clip = view_clip(batch, item)
    first_tracks = pointer_at(batch.ints, item.sampling_ints)  # for each node, which of the clip's tracks move it
    sample_times = pointer_at(batch.floats, item.sampling_floats)
    shape_count = count_shapes(armature)

    lane_count = warp.size
    boxes = pointer_at(warp.scratch, warp.lane)
    pose = LanePose(pointer_at(boxes, SCRATCH_BOX_FLOATS * shape_count * lane_count), lane_count)
    _clear_boxes(boxes, shape_count, lane_count)

    for round_start in range(item.first_sample, item.end_sample, lane_count):
        sample = min(round_start + warp.lane, item.end_sample - 1)  # lanes that are left over repeat the last sample
        pose_armature(armature, clip, first_tracks, sample_times[sample], pose)

        # The first round seeds the boxes in an extra pass over a few vertices, so that even its full pass can skip most
        # of the others. As a loop, both passes share one copy of the compiled code.
        seeding_passes = int(round_start == item.first_sample)
        for passes_left in range(seeding_passes, -1, -1):
            is_seeding = passes_left > 0
            for shape_index in range(shape_count):
                box = pointer_at(boxes, SCRATCH_BOX_FLOATS * shape_index * lane_count)
                grow_box(view_shape(armature, shape_index), pose, box, is_seeding)
            _merge_boxes(warp, shape_count)

    boxes_out = pointer_at(batch.boxes_out, item.first_output)
    for side in range(warp.lane, BOX_FLOATS * shape_count, lane_count):
        boxes_out[side] = boxes[_side_offset(side, lane_count)]
