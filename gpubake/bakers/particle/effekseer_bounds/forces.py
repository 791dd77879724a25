"""Force fields. Each gives an acceleration in units per frame², once in every frame of an instance's life."""

from collections.abc import Callable

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.lanes import (
    NO_VECTOR,
    LaneDraws,
    Lanes,
    as_vector,
    length_of,
    stack_lanes,
)
from gpubake.bakers.particle.effekseer_bounds.poses import euler_turn, turn
from gpubake.bakers.particle.effekseer_bounds.refusal import unmeasurable
from gpubake.bakers.particle.effekseer_bounds.turbulence import curl_flow, grid_flow
from gpubake.formats.effekseer.fields import Values

_TURBULENCE, _PUSH, _WIND, _VORTEX, _DRAG, _GRAVITY, _ATTRACTION = 1, 2, 3, 4, 7, 8, 9
_IN_PARENT_SPACE = (_TURBULENCE, _PUSH, _WIND, _VORTEX, _DRAG)
_IN_WORLD_SPACE = (_GRAVITY, _ATTRACTION)
_MAX_OCTAVES = 16
_FLAT = as_vector((1, 0, 1))


class ForceField:
    """One field acting on one node's instances. It remembers the velocity that it has given them."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self._kind = values["Type"]
        self._power = float(values["Power"])
        self._centre = as_vector(values["Position"])
        self._axes = euler_turn(as_vector(values["Rotation"]))
        self._inverse = None if self._axes is None else self._axes.swapaxes(0, 1)
        self._given = NO_VECTOR  # in the field's own axes
        self._flow = _turbulent_flow(values["Turbulence"]) if self._kind == _TURBULENCE else None
        self._uniform = None
        if self._kind in (_WIND, _GRAVITY):
            self._uniform = as_vector(values.get("Gravity/Gravity", (0, self._power / 60, 0)))

    def constant(self) -> Lanes | None:
        """The acceleration, if it is the same everywhere and always."""
        if self._uniform is None or self._values["Falloff"]["Type"]:
            return None
        return turn(self._axes, self._uniform)

    def step(self, position: Lanes, velocity: Lanes) -> Lanes:
        """This frame's acceleration. All three are vectors (3, 1, lanes)."""
        position = turn(self._inverse, position)
        offset = position - self._centre
        if self._uniform is not None:
            push = self._uniform
        elif self._flow is not None:
            push = self._flow(offset) * (self._power / 10) - self._given
        elif self._kind == _PUSH:
            distance = length_of(offset) + 1e-7
            push = offset * (self._power / 60 / distance ** (2 if self._values["Force/Gravitation"] else 1))
        elif self._kind == _DRAG:
            push = turn(self._inverse, velocity) * (-self._power / 60)
        elif self._kind == _VORTEX:
            push = self._swirl(offset)
        else:
            push = self._attract(position)
        if self._values["Falloff"]["Type"]:
            push = push * _strength(self._values["Falloff"], offset)
        self._given = self._given + push
        return turn(self._axes, push)

    def _swirl(self, offset: Lanes) -> Lanes:
        """Its velocity is a chord of the circle about Y, with a length that is fixed or grows with the radius."""
        outward = offset * _FLAT
        radius = length_of(outward)
        chord = self._power / 12 / (radius if self._values["Vortex/VortexType"] else 1.0)  # in radii
        inward = chord * chord / 2
        onward = stack_lanes(outward[2], outward[1], -outward[0]) * np.sqrt(chord * chord - inward * inward)
        return np.where(radius < 1e-7, 0.0, (onward - outward * inward) * np.sign(self._power) - self._given)

    def _attract(self, position: Lanes) -> Lanes:
        """The target is the origin, since the engine never sets one. `Control` bends the velocity towards it."""
        settings = self._values["AttractiveForce"]
        near, far, control = (float(settings[key]) for key in ("MinRange", "MaxRange", "Control"))
        distance = length_of(position)
        direction = -position / distance
        velocity = direction * self._power
        if near > 0 or far > 0:
            velocity *= np.clip((far - distance) / max(far - near, 1e-9), 0.0, 1.0)
        velocity = velocity + self._given
        bent = direction * (control * (length_of(velocity) + 1e-4)) + velocity * (1 - control)
        return np.where(distance > 0, bent - self._given, 0.0)


def _turbulent_flow(settings: Values) -> Callable[[Lanes], Lanes]:
    if not 1 <= settings["Octave"] <= _MAX_OCTAVES:
        raise unmeasurable(f"a turbulence of {settings['Octave']} octaves")
    flow = (curl_flow if settings["TurbulenceType"] else grid_flow)(settings["Seed"], settings["Octave"])
    size = float(settings["FieldScale"])
    # A path through the flow can be chaotic, so rounding decides it. Each lane sees the field slightly displaced.
    jitter = (LaneDraws().fractions(3, gentle=True) - 0.5) * (4e-3 if settings["TurbulenceType"] else 2e-4)
    return lambda offset: flow(offset / size + jitter)


def _strength(falloff: Values, offset: Lanes) -> Lanes:
    """The factor on a field at offsets from its centre, for a falloff in a sphere, a tube or a cone."""
    distance = length_of(offset)
    is_inside = (distance >= falloff["MinDistance"]) & (distance <= falloff["MaxDistance"])
    if falloff["Type"] == 1:
        return np.where(is_inside, (distance - falloff["MinDistance"] + 1) ** -falloff["Power"], 0.0)
    across = length_of(offset * _FLAT)
    if falloff["Type"] == 2:
        least, most, power = (falloff["Tube"][key] for key in ("MinRadius", "MaxRadius", "RadiusPower"))
        unit = 1.0
    else:
        least, most, power = (falloff["Cone"][key] for key in ("MinAngle", "MaxAngle", "AnglePower"))
        across = np.arctan2(across, offset[1])
        unit = most - least + 1e-6
    factor = (distance + 1) ** -falloff["Power"] * ((across - least) / unit + 1) ** -power
    return np.where(is_inside & (across >= least) & (across <= most), factor, 0.0)


def force_fields(node: Values, *, in_world: bool) -> list[ForceField]:
    """A node's fields that act in the effect's space, or those that act in its parent's."""
    kinds = _IN_WORLD_SPACE if in_world else _IN_PARENT_SPACE
    return [ForceField(field) for field in node["LocationAbsValues"].values() if field["Type"] in kinds]


def constant_acceleration(fields: list[ForceField]) -> Lanes | None:
    """The sum of some fields, if each is the same everywhere and always."""
    total = NO_VECTOR
    for field in fields:
        constant = field.constant()
        if constant is None:
            return None
        total = total + constant
    return total
