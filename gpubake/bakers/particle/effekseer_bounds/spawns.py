"""Where in its parent's space an instance starts: at a point, or on a sphere, a model, a circle or a line."""

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.courses import draw_number, draw_range
from gpubake.bakers.particle.effekseer_bounds.lanes import (
    LANE_COUNT,
    LaneDraws,
    Lanes,
    as_vector,
    length_of,
    stack_lanes,
)
from gpubake.bakers.particle.effekseer_bounds.meshes import EffectMeshes
from gpubake.bakers.particle.effekseer_bounds.poses import InstancePose, chain, turn_about
from gpubake.bakers.particle.effekseer_bounds.timing import Births
from gpubake.formats.effekseer.fields import Values
from gpubake.formats.effekseer.model import EffectModelFrame

_ON_SURFACE, _VERTEX_IN_TURN, _ANY_VERTEX, _FACE_IN_TURN, _ANY_FACE = range(5)


def spawn_pose(draws: LaneDraws, values: Values, births: Births, meshes: EffectMeshes) -> InstancePose:
    """From a node's `GenerationLocationValues`. It is turned only if the node takes its direction from the place."""
    match values["Type"]:
        case 0:
            pose = InstancePose(draw_range(draws, values["Point/Location"]))
        case 1:
            pose = _on_sphere(draws, values["Sphere"])
        case 2:
            pose = _on_model(draws, meshes.frames(values["Model"]), values["Model"]["Type"], births)
        case 3:
            pose = _on_circle(draws, values["Circle"], births.number)
        case _:
            pose = _on_line(draws, values["Line"], births.number)
    return pose if values["EffectsRotation"] else InstancePose(pose.position)


def _on_sphere(draws: LaneDraws, sphere: Values) -> InstancePose:
    tilt = turn_about(0, draw_number(draws, sphere["RotationX"], is_angle=True))
    axes = chain(turn_about(1, draw_number(draws, sphere["RotationY"], is_angle=True)), tilt)
    assert axes is not None
    return InstancePose(axes[:, 1] * draw_number(draws, sphere["Radius"]), axes)


def _on_circle(draws: LaneDraws, circle: Values, number: Lanes) -> InstancePose:
    division = max(circle["Division"], 1)
    match circle["Type"]:
        case 0:
            step = draws.index(division, gentle=True)
        case 1:
            step = number % division
        case _:
            step = division - 1 - number % division
    start = draw_number(draws, circle["AngleStart"], is_angle=True)
    angle = start + (draw_number(draws, circle["AngleEnd"]) - start) * step / division
    axis = circle["AxisDirection"] % 3
    axes = turn_about(axis, angle + draw_number(draws, circle["AngleNoize"], is_angle=True))
    return InstancePose(axes[:, axis - 1] * draw_number(draws, circle["Radius"]), axes)


def _on_line(draws: LaneDraws, line: Values, number: Lanes) -> InstancePose:
    start = draw_range(draws, line["PositionStart"])
    span = draw_range(draws, line["PositionEnd"]) - start
    length = length_of(span)
    division = max(line["Division"], 1)
    step = number % division if line["Type"] else draws.index(division)
    has_length = length > 1e-6  # else the instance starts at the origin, unturned
    along = np.where(has_length, span / length, as_vector((1, 0, 0)))
    distance = length * step / max(division - 1, 1) + draw_number(draws, line["PositionNoize"])
    x, y, z = along
    side = np.where(np.abs(y) > 0.999, stack_lanes(x * x - 1, x * y, x * z), stack_lanes(-y, x, 0 * z))
    side /= length_of(side)
    axes = np.nan_to_num(np.stack([along, side, np.cross(along, side, axis=0)], axis=1))
    return InstancePose((start + along * distance) * has_length, axes)


def _on_model(draws: LaneDraws, frames: list[EffectModelFrame], kind: int, births: Births) -> InstancePose:
    if not frames:
        return InstancePose()
    in_turn = kind in (_VERTEX_IN_TURN, _FACE_IN_TURN)
    picks = np.broadcast_to(births.number if in_turn else draws.fraction(gentle=True), (1, LANE_COUNT))[0]
    weights = draws.fractions(3)[:, 0].T + 1e-6 if kind == _ON_SURFACE else np.ones((LANE_COUNT, 3))
    weights /= weights.sum(axis=1, keepdims=True)
    shown = np.broadcast_to(births.parent_age % len(frames), (1, LANE_COUNT))[0]
    points = np.zeros((LANE_COUNT, 4, 3))
    for index in set(shown.tolist()):
        vertices, faces = frames[int(index)]
        if kind in (_VERTEX_IN_TURN, _ANY_VERTEX) or (kind == _ON_SURFACE and not len(faces)):
            faces = np.arange(len(vertices), dtype=np.int32).repeat(3).reshape(-1, 3)
        if not len(faces):
            continue
        if in_turn:  # the runtime never takes the last face
            chosen = (picks % max(len(faces) - (kind == _FACE_IN_TURN), 1)).astype(np.intp)
        else:
            chosen = (picks * (len(faces) - 1) + 0.5).astype(np.intp)
            # A few far faces among thousands would be missed, so the last lanes start on the outermost ones.
            centres = vertices[:, 0][faces].sum(axis=1)
            chosen[-48:] = np.tile(np.concatenate([centres.argmin(axis=0), centres.argmax(axis=0)]), 8)
        lanes = shown == index
        points[lanes] = (vertices[faces[chosen[lanes]]] * weights[lanes, :, None, None]).sum(axis=1)
    position, normal, binormal, tangent = points.transpose(1, 2, 0)[:, :, None]
    return InstancePose.from_matrix(position, np.stack([binormal, tangent, normal], axis=1))
