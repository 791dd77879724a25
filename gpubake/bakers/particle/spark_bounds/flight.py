"""Moves a cohort from birth to death under its group's modifiers, in the steps that the engine's baker takes."""

import math
from collections.abc import Callable

import numpy as np

from gpubake.bakers.particle.spark_bounds.births import BirthSite, give_birth
from gpubake.bakers.particle.spark_bounds.placement import Poses
from gpubake.bakers.particle.spark_bounds.sampling import COHORT, CohortDice, Floats, Mask, cross, dot, unit
from gpubake.bakers.particle.spark_bounds.traits import MASS, SCALE, CohortTraits
from gpubake.bakers.particle.spark_bounds.zones import PointZone, Radius, make_zone
from gpubake.formats.spark.objects import SparkObject
from gpubake.formats.spark.schema import FACTORS, PARAMETER_FIELDS

STEP_SECONDS = 0.05

_REGION_TESTS = ("ZONE_TEST_INSIDE", "ZONE_TEST_OUTSIDE")
_Effect = Callable[[int], None]  # applies one modifier to the step of this number


class CohortFlight:
    """The course of one cohort of a group. Row k of each array is the age of k steps, or the moment of death.

    positions, velocities: (steps + 1, 3, COHORT)
    ages:                  (steps + 1, COHORT) seconds
    last_rows:             (COHORT,) the last row in which each particle exists; -1 if it is destroyed at birth
    """

    def __init__(self, group: SparkObject, site: BirthSite, poses: Poses, seconds: float, dice: CohortDice) -> None:
        self.group = group
        self.poses = poses
        self.dice = dice
        self.traits = CohortTraits(group, dice)
        self.steps = count_steps(seconds)
        self.lives = np.full(COHORT, seconds) if group["immortal"] else np.clip(self.traits.lives, 0.0, seconds)
        self.ages = np.minimum(np.arange(self.steps + 1)[:, None] * STEP_SECONDS, self.lives)
        self.last_rows = np.minimum(np.ceil(self.lives / STEP_SECONDS), self.steps).astype(int)
        self.positions = np.empty((self.steps + 1, 3, COHORT))
        self.velocities = np.empty_like(self.positions)

        birth = self.ages[0]  # all zero, which also stands for the speed that a particle has before it is launched
        radius = group["radius"][1] and group["radius"][1] * self.traits.at(SCALE, birth, birth)
        newborns = give_birth(site, radius, dice)
        self.positions[0] = newborns.positions
        self.velocities[0] = newborns.momenta / self.traits.at(MASS, birth, birth)
        self._fly()

    def _fly(self) -> None:
        for item in self.group["modifiers"]:
            if _destroys_at_birth(item):
                self.destroy(0, self.zone_test(item)(0))
        modifiers = [item for item in self.group["modifiers"] if item["active"]]
        made = [stage[item.type_name](self, item) for stage in _STAGES for item in modifiers if item.type_name in stage]
        effects = [effect for effect in made if effect is not None]
        durations = np.diff(self.ages, axis=0) * (not self.group["still"])
        for row in range(1, self.steps + 1):
            velocity = self.velocities[row - 1]
            np.add(self.positions[row - 1], velocity * durations[row - 1], out=self.positions[row])
            self.velocities[row] = velocity
            for effect in effects:
                effect(row)

    def destroy(self, row: int, doomed: Mask) -> None:
        """End the particles that `doomed` marks before `row` is drawn."""
        np.minimum(self.last_rows, row - 1, out=self.last_rows, where=doomed)

    def by_row(self, values: Floats | float) -> Floats:
        """A value for each row and particle."""
        return np.broadcast_to(values, self.ages.shape)

    def masses(self) -> Floats:
        """The mass in each row; 1 at the moment of death, where a graph may reach zero and no longer matters."""
        return np.where(self.ages < self.lives, self.traits.at(MASS, self.ages), 1.0)

    def radii(self) -> Floats | list[float]:
        """The physical radius in each row."""
        radius = self.group["radius"][1]
        return self.by_row(radius * self.traits.at(SCALE, self.ages)) if radius else [0.0] * len(self.ages)

    def zone_test(self, modifier: SparkObject) -> Callable[[int], Mask]:
        """Which particles pass the zone test of `modifier` in the step that ends at a row."""
        zone = self.zone_of(modifier)
        radii = self.radii()
        test = modifier["zone test"]
        return lambda row: zone.meets(test, self.positions[max(row - 1, 0)], self.positions[row], radii[row])

    def zone_of(self, modifier: SparkObject) -> PointZone:
        """The placed zone of a modifier."""
        return make_zone(modifier["zone"], self.poses[modifier["zone"]])


def count_steps(seconds: float) -> int:
    """How many steps cover this time; at least one."""
    return max(1, math.ceil(seconds / STEP_SECONDS))


def _destroys_at_birth(modifier: SparkObject) -> bool:
    """Whether a modifier removes the newborns that pass its zone test, which it does even while it is inactive."""
    is_solid = modifier.type_name == "Obstacle" and modifier["zone test"] in _REGION_TESTS
    return is_solid or modifier.type_name == "Destroyer"


def _gravity(flight: CohortFlight, gravity: SparkObject) -> _Effect:
    gain = np.repeat(flight.poses[gravity].direction(gravity["value"]) * STEP_SECONDS, COHORT, axis=1)

    def effect(row: int) -> None:
        flight.velocities[row] += gain

    return effect


def _friction(flight: CohortFlight, friction: SparkObject) -> _Effect:
    kept = np.maximum(1 - friction["value"] * STEP_SECONDS / flight.masses(), 0.0)

    def effect(row: int) -> None:
        flight.velocities[row] *= kept[row]

    return effect


def _point_mass(flight: CohortFlight, attractor: SparkObject) -> _Effect:
    centre = flight.poses[attractor].point(attractor["position"])
    strength = attractor["mass"] * STEP_SECONDS
    softening = attractor["offset"] ** 2

    def effect(row: int) -> None:
        towards = centre - flight.positions[row]
        flight.velocities[row] += towards * (strength / (dot(towards, towards) + softening))

    return effect


def _random_force(flight: CohortFlight, force: SparkObject) -> _Effect:
    """Each particle goes through a pool of forces at its own stride, holding each force for its own period."""
    dice = flight.dice
    low, high = (flight.poses[force].direction(corner) for corner in force["values"])
    ratios = np.array([dice.between(0.0, 1.0) for _ in range(3)])
    pool = high + (np.minimum(low, high) - high) * ratios  # a transform that swaps the corners leaves only one
    held_rows = np.minimum(np.ceil(dice.between(*force["period"]) / STEP_SECONDS), flight.steps).astype(int) + 1
    strides = (dice.uniform() * COHORT).astype(int) | 1
    picks = (np.arange(COHORT) + np.arange(flight.steps + 1)[:, None] // held_rows * strides) % COHORT
    gains = STEP_SECONDS / flight.masses()

    def effect(row: int) -> None:
        flight.velocities[row] += pool.take(picks[row], axis=1) * gains[row]

    return effect


def _linear_force(flight: CohortFlight, force: SparkObject) -> _Effect | None:
    """A push or, if relative, a wind that draws the velocity towards its own."""
    if force["zone"].type_name == "Point" and force["zone test"] == "ZONE_TEST_INSIDE":
        return None
    value = flight.poses[force].direction(force["value"])
    power = FACTORS.index(force["factor type"])
    factor = force["coefficient"] * STEP_SECONDS
    if force["parameter"] == "PARAM_SCALE":
        factor *= flight.group["radius"][1] ** power
    if power and flight.group[PARAMETER_FIELDS[force["parameter"]]] is not None:
        factor = factor * flight.traits.parameter(force, force["parameter"], flight.ages) ** power
    factors = factor / flight.masses()
    is_within = flight.zone_test(force)

    def effect(row: int) -> None:
        gain = factors[row] * is_within(row)
        if not force["relative value"]:
            flight.velocities[row] += value * gain
            return
        lag = value - flight.velocities[row]
        if force["squared speed"]:
            flight.velocities[row] += lag * lag * np.minimum(gain, 1 / np.maximum(np.abs(lag).max(axis=0), 1e-30))
        else:
            flight.velocities[row] += lag * np.minimum(gain, 1.0)

    return effect


def _vortex(flight: CohortFlight, vortex: SparkObject) -> _Effect:
    """Turns positions about an axis and draws them towards it.

    In the game, a particle in the eye stops the vortex for all that come after it in the group. So once any has been
    there, each particle of a part of the cohort flies free for a stretch of its life.
    """
    centre = flight.poses[vortex].point(vortex["position"])
    axis = unit(flight.poses[vortex].direction(vortex["direction"]))
    eye = vortex["eye radius"]
    turn = vortex["rotation speed"] * STEP_SECONDS
    pull = vortex["attraction speed"] * STEP_SECONDS
    free_from = np.where(flight.dice.uniform() < 0.6, flight.dice.between(0.0, flight.steps, 0.0), np.inf)
    free_until = free_from + flight.dice.between(1.0, flight.steps, 0.4)
    has_stalled = False

    def effect(row: int) -> None:
        nonlocal has_stalled
        offsets = flight.positions[row] - centre
        radial = offsets - axis * dot(offsets, axis)
        distance = np.sqrt(dot(radial, radial))
        is_in_eye = distance <= eye + 1e-9
        has_stalled = has_stalled or bool(is_in_eye.any())
        is_free = (free_from <= row) & (row <= free_until) & has_stalled
        drawn = distance * (1 - pull) if vortex["linear speed enabled"] else distance - pull
        angle = turn if vortex["angular speed enabled"] else turn / distance
        turned = (radial * np.cos(angle) + cross(axis, radial) * np.sin(angle)) * (np.maximum(drawn, eye) / distance)
        flight.positions[row] += np.where(is_in_eye | is_free, 0.0, turned - radial)
        if vortex["killing particles enabled"]:
            flight.destroy(row, (is_in_eye | (drawn <= eye)) & ~is_free)

    return effect


def _destroyer(flight: CohortFlight, destroyer: SparkObject) -> _Effect:
    is_hit = flight.zone_test(destroyer)

    def effect(row: int) -> None:
        flight.destroy(row, is_hit(row))

    return effect


def _obstacle(flight: CohortFlight, obstacle: SparkObject) -> _Effect:
    """Sends a particle back to where the step began. A test of inside or outside gives no normal to bounce along."""
    zone = flight.zone_of(obstacle)
    radii = flight.radii()
    is_hit = flight.zone_test(obstacle)
    has_normals = obstacle["zone test"] not in _REGION_TESTS

    def effect(row: int) -> None:
        hits = is_hit(row)
        if not hits.any():
            return
        start = flight.positions[row - 1]
        velocity = flight.velocities[row]
        bounced = velocity * obstacle["friction"]
        if has_normals:
            radius: Radius = radii[row]
            normals = zone.contact_normals(
                start - zone.centre, flight.positions[row] - zone.centre, radius, flight.dice
            )
            approach = dot(velocity, normals)
            bounced += normals * (np.abs(approach) * obstacle["bouncing ratio"] - approach * obstacle["friction"])
        np.copyto(velocity, bounced, where=hits)
        np.copyto(flight.positions[row], start, where=hits)

    return effect


# Each step applies the stages in this order, and the modifiers of one stage in the order of the source.
_STAGES: tuple[dict[str, Callable[[CohortFlight, SparkObject], _Effect | None]], ...] = (
    {"Vortex": _vortex},
    {"Gravity": _gravity, "PointMass": _point_mass, "RandomForce": _random_force, "LinearForce": _linear_force},
    {"Obstacle": _obstacle, "Destroyer": _destroyer},
    {"Friction": _friction},
)
