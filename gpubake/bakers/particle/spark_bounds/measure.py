"""The bounds of a whole SPARK effect.

Each emitter gives one cohort of particles, however many it emits in the game, with random values that favour the ends
of their ranges. The box holds every place at which one of them is visible, and a margin for those not sampled.
"""

import math
from collections import Counter

import numpy as np

from gpubake.bakers.particle.spark_bounds.births import BirthSite, has_output
from gpubake.bakers.particle.spark_bounds.collisions import CollidingGroup, find_collider
from gpubake.bakers.particle.spark_bounds.flight import STEP_SECONDS, CohortFlight, count_steps
from gpubake.bakers.particle.spark_bounds.offspring import find_offspring
from gpubake.bakers.particle.spark_bounds.placement import Poses, place_objects
from gpubake.bakers.particle.spark_bounds.refusal import cannot_bound
from gpubake.bakers.particle.spark_bounds.sampling import COHORT, CohortDice
from gpubake.bakers.particle.spark_bounds.traits import OPACITY, SCALE
from gpubake.errors import BakeError
from gpubake.formats.particle_bounds import ParticleBounds
from gpubake.formats.spark.objects import SparkObject
from gpubake.formats.spark.schema import OBJECT_TYPES, PARAMETER_FIELDS

MAX_SECONDS = 100.0  # of a particle's life that are followed, as in the engine
MAX_GENERATIONS = 8
MAX_WORK = 100_000  # steps of all cohorts, counting once more for each modifier
MARGIN = 0.03  # of the box's extent, on each side
MAX_COLLISION_GROWTH = 1.5  # of the effect's size; past it, the allowance for collisions is too loose to use

_MAX_COHORTS = 8
_SETUP_WORK = 20
_LARGEST = 1e30


def measure_system(system: SparkObject) -> ParticleBounds:
    """Bounds of all that a System draws. Raises `BakeError` if it draws nothing or cannot be bounded."""
    survey = _SparkSurvey(system)
    groups = system["groups"]
    with np.errstate(all="ignore"):
        survey.follow_groups(groups)
        loaded = tuple(map(_as_loaded, groups))
        if loaded != groups:
            survey.follow_groups(loaded)
    if survey.low[0] > survey.high[0]:
        raise BakeError(f"{system}: shows no visible particle, so it has no bounds")
    survey.allow_for_collisions()
    margin = (survey.high - survey.low) * MARGIN
    return ParticleBounds.round_outwards((survey.low - margin).tolist(), (survey.high + margin).tolist(), survey.radius)


def _as_loaded(group: SparkObject) -> SparkObject:
    """A group as the game has it, or the same object if the binary loses none of its modifiers' settings.

    The binary cannot say that a modifier is not local, nor give a zone test without a zone. The engine's baker
    measures the group as authored, so both are followed.
    """
    modifiers = []
    for modifier in group["modifiers"]:
        fields = OBJECT_TYPES[modifier.type_name].fields.values()
        lost = {
            field.name: field.default
            for field in fields
            if field.name in ("local", "zone test")
            and modifier[field.name] != field.default
            and not field.is_stored(modifier, field)
        }
        modifiers.append(SparkObject(modifier.type_name, modifier.values | lost) if lost else modifier)
    if tuple(modifiers) == group["modifiers"]:
        return group
    return SparkObject("Group", group.values | {"modifiers": tuple(modifiers)})


def _interpolators(group: SparkObject) -> list[SparkObject]:
    return [group[field] for field in (OPACITY, *PARAMETER_FIELDS.values()) if group[field] is not None]


class _SparkSurvey:
    """The box and radius of all cohorts followed so far."""

    def __init__(self, system: SparkObject) -> None:
        self.low = np.full(3, np.inf)
        self.high = np.full(3, -np.inf)
        self.radius = 0.0
        self._authored_groups: tuple[SparkObject, ...] = system["groups"]
        self._groups: dict[SparkObject, SparkObject] = {}  # from each authored group to the one being followed
        self._poses: Poses = {}
        self._colliding: dict[SparkObject, CollidingGroup] = {}
        self._dice = CohortDice()
        self._work = 0
        longest_life = max((group["life time"][1] for group in system["groups"]), default=0.0)
        self._immortal_seconds = 3 * max(longest_life, 0.0) + 1  # the time for which the engine's baker watches

    def follow_groups(self, groups: tuple[SparkObject, ...]) -> None:
        """Add the cohorts of every emitter of these groups, which stand for the System's own, in order."""
        self._groups = dict(zip(self._authored_groups, groups, strict=True))
        if len(self._groups) < len(groups):
            repeated = Counter(self._authored_groups).most_common(1)[0][0]
            raise cannot_bound(repeated, "it is listed in the System more than once")
        self._poses = place_objects(groups)
        for group in groups:
            for emitter in group["emitters"]:
                if emitter["active"] and has_output(emitter):
                    self._follow(group, BirthSite(emitter, self._poses), ())

    def allow_for_collisions(self) -> None:
        """Widen the box for each group with a Collider, or refuse the effect if that would make it loose."""
        largest = self._size() * MAX_COLLISION_GROWTH
        for group, paths in self._colliding.items():
            self.low = np.minimum(self.low, paths.low - paths.reach)
            self.high = np.maximum(self.high, paths.high + paths.reach)
            if not self._size() <= largest:
                raise cannot_bound(paths.collider, f"it can throw the particles of {group} far from their paths")

    def _size(self) -> float:
        return math.dist(self.low, self.high) + 2 * self.radius

    def _follow(self, group: SparkObject, site: BirthSite, ancestors: tuple[SparkObject, ...]) -> None:
        """Take in what one site emits, with more cohorts if few survive their birth or if rare paths matter."""
        if not group["capacity"]:
            return
        has_slingshots = any(item.type_name == "PointMass" for item in group["modifiers"])
        has_rare_paths = not ancestors and (has_slingshots or site.emitter.values.get("normal zone") is not None)
        wanted = 2 * COHORT if has_rare_paths else COHORT // 2
        survivors = 0
        for _ in range(_MAX_COHORTS):
            flight = self._fly(group, site)
            self._follow_flight(flight, ancestors)
            survivors += int(np.count_nonzero(flight.last_rows >= 0))
            if survivors >= wanted:
                break

    def _fly(self, group: SparkObject, site: BirthSite) -> CohortFlight:
        seconds = min(self._immortal_seconds if group["immortal"] else max(group["life time"][1], 0.0), MAX_SECONDS)
        keys = sum(len(item.values.get("graph keys", ())) for item in _interpolators(group))
        self._spend((count_steps(seconds) + _SETUP_WORK + keys // 100) * (1 + len(group["modifiers"])), group)
        return CohortFlight(group, site, self._poses, seconds, self._dice)

    def _spend(self, work: int, group: SparkObject) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise cannot_bound(group, f"its emitters and modifiers take the effect past {MAX_WORK:,} steps")

    def _follow_flight(self, flight: CohortFlight, ancestors: tuple[SparkObject, ...]) -> None:
        """Take in one cohort and all that descends from it."""
        group = flight.group
        self._include(flight)
        collider = find_collider(group)
        if collider is not None:
            self._colliding.setdefault(group, CollidingGroup(collider)).add(flight)
        lineage = (*ancestors, group)
        for offspring in find_offspring(flight):
            self._spend(flight.steps, group)
            target = self._groups.get(offspring.cause["target group"])
            if collider is not None:
                raise cannot_bound(collider, f"the particles of {group} collide and also give birth to others")
            if target in lineage:
                raise cannot_bound(offspring.cause, f"it makes the particles of {target} breed without end")
            if target is not None and len(lineage) == MAX_GENERATIONS:
                raise cannot_bound(offspring.cause, f"it is past the limit of {MAX_GENERATIONS} generations")
            if target is not None:
                self._follow(target, offspring.site, lineage)

    def _include(self, flight: CohortFlight) -> None:
        """Grow the bounds by what is visible. Each particle is looked at at its own moment within each step."""
        group = flight.group
        exists = np.arange(flight.steps + 1)[:, None] <= flight.last_rows
        ages = np.minimum(flight.ages + self._dice.between(0.0, STEP_SECONDS), flight.lives)
        inputs = [item.values.get("interpolation type") for item in _interpolators(group)]
        follows_speed = "INTERPOLATOR_VELOCITY" in inputs
        squared_speeds = (flight.velocities**2).sum(axis=1) if follows_speed else None
        if squared_speeds is not None:
            squared_speeds[0, ::2] = 0.0  # the game draws a newborn as it was before its launch
        is_visible = exists & (flight.traits.at(OPACITY, ages, squared_speeds) >= 1)
        if not is_visible.any():
            return
        renderer = group["renderer"]
        if renderer is not None and renderer["active"]:
            scale = (np.abs(flight.traits.at(SCALE, ages, squared_speeds)) * is_visible).max()
            self.radius = max(float(scale) * group["radius"][0] * math.hypot(*renderer["scale"]), self.radius)
        is_visible[1:] |= is_visible[:-1] & exists[1:]  # both ends of a step in which the particle shows
        rows_and_particles = np.flatnonzero(is_visible)
        for axis in range(3):
            coordinates = flight.positions[:, axis].take(rows_and_particles)
            self.low[axis] = np.minimum(self.low[axis], coordinates.min())
            self.high[axis] = np.maximum(self.high[axis], coordinates.max())
        if not all(abs(value) < _LARGEST for value in (*self.low, *self.high, self.radius)):
            raise cannot_bound(group, "its particles leave the range of 32-bit floats")
