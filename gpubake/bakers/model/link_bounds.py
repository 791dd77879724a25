"""The bounds of what a description attaches, in the model's space, in each of its motions.

A *description* is a `.fo3d` file: a model file, its animations, and the *links* by which it attaches other models. A
*motion* is an animation clip that it plays for one state and action of a character. Only version 3 of the baked
description stores these bounds. The bounds kernel puts a box round each *shape*, which is a set of skinned vertices,
while it poses an *armature*, which is some shapes with the nodes that move them.

An attachment is measured in one of two ways:

    held   Its link names a bone, as for a sword. Its own box is placed by the link, and then rides on that bone.
    worn   Its link names none, as for armour. The model's clips pose its own skeleton, by the names of the nodes.
           The box of each pose is then placed by the link.

A box is six float32: the least x, y and z, and then the greatest. The functions that return `Measuring[...]` are
generators, and are called with `yield from`: they pause until the bounds kernel has run.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.model.armature import Armature, SceneShape
from gpubake.bakers.model.bounds import BoundsMeasurer, Measuring
from gpubake.bakers.model.boxes import transform_points, union, with_margin
from gpubake.bakers.model.references import Motion
from gpubake.bakers.model.shapes import VisibleMeshes
from gpubake.bakers.model.sources import ModelSource
from gpubake.formats.model_info import AnimationBoundsRow, Link, LinkBounds, as_box
from gpubake.formats.model_mesh import Float32Array
from gpubake.kernels.bounds.shape import BoundsShape, box_corners, make_bvh_shape, rigid_influences

_H = TypeVar("_H", bound=Hashable)


class Attachment(NamedTuple):
    """A model file or a description that a link attaches."""

    link: Link
    default_link: Link  # of an attached description; for a model file, a link that changes nothing
    meshes: VisibleMeshes
    box: Float32Array  # in its own space, with a margin: at rest, or for a description, over all of its own motions


class _HeldBox(NamedTuple):
    """A box that rides on a bone. It is hashable, so that equal ones are measured once."""

    model: ModelSource
    bone: str
    corner_bytes: bytes  # (8, 3) float32, in the bone's space


def set_link_bounds(
    measurer: BoundsMeasurer, model: ModelSource, motions: Sequence[Motion], attachments: Sequence[Attachment]
) -> Measuring[None]:
    """Fill in the `bounds` of each attachment's link. `model` and `motions` are those of the attaching description."""
    motions = _grouped_by_clip(motions)
    held = [attachment for attachment in attachments if attachment.link.bone]
    worn = [attachment for attachment in attachments if not attachment.link.bone]
    yield from _bound_held(measurer, model, motions, held)
    yield from _bound_worn(measurer, motions, worn)


def _grouped_by_clip(motions: Sequence[Motion]) -> list[Motion]:
    """The motions in the order in which a link stores their boxes: clip by clip, as each clip is first named."""
    groups: dict[tuple[str, str], list[Motion]] = {}
    for motion in motions:
        groups.setdefault((motion.source.path, motion.anim.clip), []).append(motion)
    return [motion for group in groups.values() for motion in group]


def _bound_held(
    measurer: BoundsMeasurer, model: ModelSource, motions: Sequence[Motion], attachments: Sequence[Attachment]
) -> Measuring[None]:
    """Fill in the bounds of attachments that hang on a bone of `model`."""
    held_boxes = [
        _HeldBox(model, attachment.link.bone, _placed_corners(attachment, attachment.box).tobytes())
        for attachment in attachments
    ]
    measured = yield from _measure_shapes(measurer, held_boxes, _held_shape, motions)
    for attachment, boxes in zip(attachments, measured, strict=True):
        attachment.link.bounds = _make_link_bounds(motions, boxes)


def _bound_worn(
    measurer: BoundsMeasurer, motions: Sequence[Motion], attachments: Sequence[Attachment]
) -> Measuring[None]:
    """Fill in the bounds of attachments whose own skeletons follow the motions."""
    worn_shape = partial(measurer.shape_of, is_animated=True)
    worn_meshes = [attachment.meshes for attachment in attachments]
    measured = yield from _measure_shapes(measurer, worn_meshes, worn_shape, motions)
    for attachment, unplaced_boxes in zip(attachments, measured, strict=True):
        points = _placed_corners(attachment, with_margin(unplaced_boxes))
        boxes = np.concatenate([points.min(axis=1), points.max(axis=1)], axis=1)
        attachment.link.bounds = _make_link_bounds(motions, boxes)


def _measure_shapes(
    measurer: BoundsMeasurer,
    subjects: Sequence[_H],
    shape_of: Callable[[_H], SceneShape],
    motions: Sequence[Motion],
) -> Measuring[list[Float32Array]]:
    """For each subject, (1 + motions, 6) boxes without a margin: at rest, and then in each motion.

    `shape_of` gives a subject's shape. All shapes share one armature, so that each pose is worked out once. No shape or
    armature is built if `measurer` already knows the boxes.
    """
    if not subjects:
        return []
    distinct_subjects = tuple(dict.fromkeys(subjects))

    @cache
    def shapes() -> list[SceneShape]:
        return [shape_of(subject) for subject in distinct_subjects]

    def armature_at_rest() -> Armature:
        return Armature(shapes())

    def armature_in_motion() -> Armature:
        moved_names = [{motion.source.scene.names[node] for node in motion.clip.nodes} for motion in motions]
        always_moved = set.intersection(*moved_names)
        return Armature(shapes(), always_moved)

    # These boxes are (poses, distinct subjects, 6). The motion None stands for the rest pose.
    boxes = yield from measurer.measure_armature(distinct_subjects, armature_at_rest, [None])
    if motions:
        boxes_in_motion = yield from measurer.measure_armature(distinct_subjects, armature_in_motion, motions)
        boxes = np.concatenate([boxes, boxes_in_motion])

    column_of = {subject: column for column, subject in enumerate(distinct_subjects)}
    return [boxes[:, column_of[subject]] for subject in subjects]


def _held_shape(held: _HeldBox) -> SceneShape:
    shape = _box_shape_on_root(held.corner_bytes)
    bone_node = held.model.node_by_name[held.bone]
    return SceneShape(held.model.scene, shape._replace(nodes=shape.nodes + bone_node))


@lru_cache(4096)  # templates give many models the same things to hold
def _box_shape_on_root(corner_bytes: bytes) -> BoundsShape:
    """The shape of a box's eight corners, all fixed to node 0."""
    points = np.frombuffer(corner_bytes, np.float32).reshape(8, 3)
    return make_bvh_shape(rigid_influences(np.zeros(8, np.intp), points))


def _make_link_bounds(motions: Sequence[Motion], boxes: Float32Array) -> LinkBounds:
    """What a link stores, each box with a margin. `boxes` is (1 + motions, 6): at rest, and then in each motion."""
    motion_boxes = with_margin(boxes[1:]).tolist()
    rows = [
        AnimationBoundsRow(motion.anim.state, motion.anim.action, *box)
        for motion, box in zip(motions, motion_boxes, strict=True)
    ]
    overall_box = as_box(with_margin(union(boxes)).tolist())
    return LinkBounds(overall_box, rows)


def _placed_corners(attachment: Attachment, boxes: Float32Array) -> Float32Array:
    """The corners of a box (6,), or of several (boxes, 6), where an attachment's links put them: (boxes, 8, 3)."""
    matrix = _link_matrix([attachment.default_link, attachment.link])
    return transform_points(matrix, box_corners(boxes[..., :3], boxes[..., 3:])).reshape(-1, 8, 3)


def _link_matrix(links: Sequence[Link]) -> Float32Array:
    """The transform that some links give a child together, (4, 4), indexed by column, then row.

    As in the game, it is translation x rotation x scale, with each of the three gathered over all links. The game
    negates `MoveZ` and `RotX`, and takes a scale of 0 to mean no change.
    """
    translation = np.zeros(3)
    rotation = np.eye(3)
    scale = np.ones(3)
    for link in links:
        translation += (link.move_x, link.move_y, -link.move_z)
        scale *= (link.scale_x or 1, link.scale_y or 1, link.scale_z or 1)
        for axis, degrees in enumerate((-link.rot_x, link.rot_y, link.rot_z)):
            _append_rotation(rotation, axis, math.radians(degrees))

    matrix = np.eye(4, dtype=np.float32)
    with np.errstate(over="ignore"):  # `transform_points` refuses what is not finite
        matrix[:3, :3] = (rotation * scale).T
        matrix[3, :3] = translation
    return matrix


def _append_rotation(matrix: NDArray[np.float64], axis: int, radians: float) -> None:
    """Multiply a (row, column) 3 x 3 matrix, in place and from the right, by a rotation about the x, y or z axis."""
    cos = math.cos(radians)
    sin = math.sin(radians)
    u = (axis + 1) % 3
    v = (axis + 2) % 3
    new_u = matrix[:, u] * cos + matrix[:, v] * sin
    new_v = matrix[:, v] * cos - matrix[:, u] * sin
    matrix[:, u] = new_u
    matrix[:, v] = new_v
