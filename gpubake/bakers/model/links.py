"""The bounds of what a description attaches, at rest and in each of its animations, for schema 3."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpubake.bakers.model.bounds import Measuring, Surveyor, View, guarded, union
from gpubake.bakers.model.references import Motion
from gpubake.bakers.model.scene import Scene
from gpubake.bakers.model.sources import Source
from gpubake.bakers.model.stage import Stage, transformed
from gpubake.formats.model_info import Link, LinkBounds, as_box
from gpubake.formats.model_mesh import Floats
from gpubake.kernels.bounds.shape import Shape, corners, make_shape, rigid


class Child(NamedTuple):
    link: Link
    root: Link  # of its own description
    view: View
    box: Floats  # guarded: at rest, or for a description over all of its animations


def link_matrix(*links: Link) -> Floats:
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


def _through(matrix: Floats, boxes: Floats) -> Floats:
    """The eight corners of each box."""
    return transformed(matrix, corners(boxes[..., :3], boxes[..., 3:])).reshape(-1, 8, 3)


def _placed(surveyor: Surveyor, model: Source, child: Child) -> tuple[Scene, Shape]:
    """On a bone, its box rides along. Without one, its own skeleton is posed by the model's clips."""
    if not child.link.bone:
        return child.view.source.scene, surveyor.shape(child.view)
    points = _through(link_matrix(child.root, child.link), child.box)[0]
    return model.scene, make_shape(rigid(np.full(8, model.numbers[child.link.bone]), points))


def _by_clip(motions: Sequence[Motion]) -> list[Motion]:
    """In the order of the records: clip by clip, as each is first used."""
    clips: dict[tuple[str, str], list[Motion]] = {}
    for motion in motions:
        clips.setdefault((motion.source.path, motion.anim.clip), []).append(motion)
    return [motion for group in clips.values() for motion in group]


def bound_links(
    surveyor: Surveyor, model: Source, motions: Sequence[Motion], children: Sequence[Child]
) -> Measuring[None]:
    """Fills in the `bounds` of each child's link. All children share one stage, so each pose is worked out once."""
    motions = _by_clip(motions)
    keys = [
        (child.link.bone, link_matrix(child.root, child.link).tobytes(), child.box.tobytes())
        if child.link.bone
        else child.view
        for child in children
    ]
    distinct = dict(zip(keys, children, strict=True))
    moved = [{motion.source.scene.names[node] for node in motion.clip.nodes} for motion in motions]

    def stage(always_moved: set[str]) -> Stage:
        return Stage([_placed(surveyor, model, child) for child in distinct.values()], always_moved)

    identity = surveyor.number_of((model, *distinct))
    boxes = yield from surveyor.survey(identity, lambda: stage(set()), [None])
    if motions:
        posed = yield from surveyor.survey(identity, lambda: stage(set.intersection(*moved)), motions)
        boxes = np.concatenate([boxes, posed])
    columns = {key: column for column, key in enumerate(distinct)}
    for child, key in zip(children, keys, strict=True):
        own = boxes[:, columns[key]]
        if not child.link.bone:
            points = _through(link_matrix(child.root, child.link), guarded(own))
            own = np.concatenate([points.min(axis=1), points.max(axis=1)], axis=1)
        rows: list[Any] = [(*motion.pair, *box) for motion, box in zip(motions, guarded(own[1:]).tolist(), strict=True)]
        child.link.bounds = LinkBounds(as_box(guarded(union(own)).tolist()), rows)
