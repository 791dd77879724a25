"""The bounds of what a description attaches, at rest and in each of its animations, for schema 3."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpubake.bakers.model.bounds import BoundsMeasurer, Measuring, VisibleMeshes, guarded, union
from gpubake.bakers.model.references import Motion
from gpubake.bakers.model.scene import Scene
from gpubake.bakers.model.sources import ModelSource
from gpubake.bakers.model.stage import BoundsStager, transformed
from gpubake.formats.model_info import Link, LinkBounds, as_box
from gpubake.formats.model_mesh import Float32Array
from gpubake.kernels.bounds.shape import BoundsShape, corners, make_shape, rigid


class Attachment(NamedTuple):
    link: Link
    root: Link  # of its own description
    view: VisibleMeshes
    box: Float32Array  # guarded: at rest, or for a description over all of its animations


def link_matrix(*links: Link) -> Float32Array:
    """Move x rotation x scale, each of them gathered over the links. It is indexed by column, then row."""
    move, turn, scale = np.zeros(3), np.eye(3), np.ones(3)
    for link in links:
        move += link.move_x, link.move_y, -link.move_z
        scale *= link.scale_x or 1, link.scale_y or 1, link.scale_z or 1
        for axis, degrees in enumerate((-link.rot_x, link.rot_y, link.rot_z)):
            cos, sin, a, b = math.cos(math.radians(degrees)), math.sin(math.radians(degrees)), axis - 2, axis - 1
            turn[:, a], turn[:, b] = turn[:, a] * cos + turn[:, b] * sin, turn[:, b] * cos - turn[:, a] * sin
    matrix = np.eye(4, dtype=np.float32)
    with np.errstate(over="ignore"):
        matrix[:3, :3], matrix[3, :3] = (turn * scale).T, move
    return matrix


def _through(matrix: Float32Array, boxes: Float32Array) -> Float32Array:
    """The eight corners of each box."""
    return transformed(matrix, corners(boxes[..., :3], boxes[..., 3:])).reshape(-1, 8, 3)


def _by_clip(motions: Sequence[Motion]) -> list[Motion]:
    """In the order of the records: clip by clip, as each is first used."""
    clips: dict[tuple[str, str], list[Motion]] = {}
    for motion in motions:
        clips.setdefault((motion.source.path, motion.anim.clip), []).append(motion)
    return [motion for group in clips.values() for motion in group]


def _survey(
    surveyor: BoundsMeasurer,
    keys: Sequence[Hashable],
    place: Callable[[Any], tuple[Scene, BoundsShape]],
    motions: Sequence[Motion],
) -> Measuring[Iterator[Float32Array]]:
    """For each key, the boxes of the shape that `place` makes of it: at rest, and then in each motion.

    They share one stage, so that each pose is worked out once.
    """
    columns = {key: column for column, key in enumerate(dict.fromkeys(keys))}
    shapes, boxes = cache(lambda: list(map(place, columns))), np.empty((0, len(columns), 6), np.float32)

    def moving() -> BoundsStager:
        moved = ({motion.source.scene.names[node] for node in motion.clip.nodes} for motion in motions)
        return BoundsStager(shapes(), set.intersection(*moved))

    if keys:
        boxes = yield from surveyor.survey((*columns,), lambda: BoundsStager(shapes()), [None])
    if keys and motions:
        boxes = np.concatenate([boxes, (yield from surveyor.survey((*columns,), moving, motions))])
    return (boxes[:, columns[key]] for key in keys)


@lru_cache(4096)  # templates give many models the same things to hold
def _box_shape(points: bytes) -> BoundsShape:
    return make_shape(rigid(np.zeros(8, np.intp), np.frombuffer(points, np.float32).reshape(8, 3)))


def _held(key: tuple[ModelSource, str, bytes]) -> tuple[Scene, BoundsShape]:
    model, bone, points = key
    return model.scene, (shape := _box_shape(points))._replace(nodes=shape.nodes + model.numbers[bone])


def _set_bounds(link: Link, pairs: Sequence[tuple[int, int]], boxes: Float32Array) -> None:
    rows: list[Any] = [(*pair, *box) for pair, box in zip(pairs, guarded(boxes[1:]).tolist(), strict=True)]
    link.bounds = LinkBounds(as_box(guarded(union(boxes)).tolist()), rows)


def bound_links(
    surveyor: BoundsMeasurer, model: ModelSource, motions: Sequence[Motion], children: Sequence[Attachment]
) -> Measuring[None]:
    """Fills in the `bounds` of each child's link."""
    motions = _by_clip(motions)
    pairs = [motion.pair for motion in motions]

    held = [child for child in children if child.link.bone]  # its box rides on that bone
    keys = [(model, c.link.bone, _through(link_matrix(c.root, c.link), c.box).tobytes()) for c in held]
    for child, boxes in zip(held, (yield from _survey(surveyor, keys, _held, motions)), strict=True):
        _set_bounds(child.link, pairs, boxes)

    worn = [child for child in children if not child.link.bone]  # its own skeleton is posed by the model's clips
    views = [child.view for child in worn]
    found = yield from _survey(surveyor, views, lambda view: (view.source.scene, surveyor.shape(view, True)), motions)
    for child, boxes in zip(worn, found, strict=True):
        points = _through(link_matrix(child.root, child.link), guarded(boxes))
        _set_bounds(child.link, pairs, np.concatenate([points.min(axis=1), points.max(axis=1)], axis=1))
