"""An instance's own location, rotation and scale over its life, before its spawn place, parent and forces."""

import math
from collections.abc import Callable

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.courses import accelerated, curved, eased, steady
from gpubake.bakers.particle.effekseer_bounds.lanes import NO_VECTOR, LaneDraws, Lanes, OverAge, as_vector, length_of
from gpubake.bakers.particle.effekseer_bounds.poses import axis_turn, euler_turn, turn_about
from gpubake.formats.effekseer.fields import Values

VIEW_OFFSET = 5  # a type of location
ALONG_VELOCITY = 7  # a type of rotation

TurnOverAge = Callable[[Lanes], Lanes | None]

# The axis and the quarter turns that bring +X, -X, +Y, -Y, +Z or -Z forward, as the runtime has them.
_FORWARD_TURNS = ((1, 1), (1, -1), (0, 1), (0, -1), (1, 0), (1, 2))


def own_location(draws: LaneDraws, values: Values, life: Lanes) -> OverAge:
    """From a node's `LocationValues`. The engine loads no NURBS curve, so a node that follows one stays put."""
    match values["Type"]:
        case 0:
            return steady(as_vector(values["Fixed/Location"]))
        case 1:
            return accelerated(draws, values["PVA"], "Location")
        case 2:
            return eased(draws, values["Easing"], life)
        case 3:
            return curved(draws, values["LocationFCurve/FCurve"], life)
    return steady(NO_VECTOR)


def own_rotation(draws: LaneDraws, values: Values, life: Lanes) -> TurnOverAge:
    """From a node's `RotationValues`. One along the velocity gives None, since it depends on the whole motion."""
    match values["Type"]:
        case 0:
            angles = steady(as_vector(values["Fixed/Rotation"]))
        case 1:
            angles = accelerated(draws, values["PVA"], "Rotation", is_angle=True)
        case 2:
            angles = eased(draws, values["Easing"], life, is_angle=True)
        case 3:
            return _about_axis(
                draws, values["AxisPVA"], accelerated(draws, values["AxisPVA"], "Rotation", is_angle=True)
            )
        case 4:
            easing = values["AxisEasing"]
            if easing["Easing"]["IsMiddleEnabled"]:  # the runtime never sets this middle, so the angle may be any
                return _about_axis(draws, easing, steady(draws.between((0,), (math.tau,), gentle=True)))
            return _about_axis(draws, easing, eased(draws, easing["Easing"], life, is_angle=True))
        case 5:
            angles = curved(draws, values["RotationFCurve/FCurve"], life)
        case 6:  # towards the viewer, who may be anywhere
            angles = steady(draws.between((-math.pi / 2, -math.pi, 0), (math.pi / 2, math.pi, 0), gentle=True))
        case _:
            return lambda _: None
    return lambda ages: euler_turn(angles(ages))


def _about_axis(draws: LaneDraws, values: Values, angle: OverAge) -> TurnOverAge:
    axis = draws.between(values["Axis"].low, values["Axis"].high, gentle=True)
    axis = np.where(length_of(axis) < 1e-3, as_vector((0, 1, 0)), axis)
    axis /= length_of(axis)
    return lambda ages: axis_turn(axis, angle(ages)[0])


def forward_turn(axis_number: int) -> Lanes:
    """The turn that comes before the heading of a node that is rotated along its velocity."""
    axis, quarters = _FORWARD_TURNS[axis_number % len(_FORWARD_TURNS)]
    return turn_about(axis, np.full((1, 1), quarters * math.pi / 2))


def own_scale(draws: LaneDraws, values: Values, life: Lanes) -> OverAge:
    """From a node's `ScalingValues`. A uniform scale has one component."""
    match values["Type"]:
        case 0:
            scale = values["Fixed/Scale"]
            return steady(as_vector(scale[:1] if len(set(scale)) == 1 else scale))
        case 1:
            return accelerated(draws, values["PVA"], "Scale")
        case 2:
            return eased(draws, values["Easing"], life)
        case 3:
            return accelerated(draws, values["SinglePVA"], "Scale")
        case 4:
            return eased(draws, values["SingleEasing"], life)
    return curved(draws, values["FCurve/FCurve" if values["Type"] == 5 else "SingleFCurve"], life, 1.0)
