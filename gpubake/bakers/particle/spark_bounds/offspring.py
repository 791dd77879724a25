"""The emitters that a cohort's particles set off: at birth, at death, or trailing behind them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpubake.bakers.particle.spark_bounds.births import BirthSite, has_output
from gpubake.bakers.particle.spark_bounds.flight import STEP_SECONDS, CohortFlight
from gpubake.bakers.particle.spark_bounds.placement import IDENTITY_POSE, place_zones
from gpubake.bakers.particle.spark_bounds.sampling import COHORT, Floats, Mask, column, cross, unit
from gpubake.bakers.particle.spark_bounds.traits import ANGLE
from gpubake.formats.spark.objects import SparkObject


class Offspring(NamedTuple):
    """An action or attacher, and where it gives birth to particles of its target group."""

    cause: SparkObject
    site: BirthSite


class _Carriers(NamedTuple):
    """The positions and velocities, (3, COHORT), of the particles chosen to carry an emitter."""

    positions: Floats
    velocities: Floats


def find_offspring(flight: CohortFlight) -> Iterator[Offspring]:
    """Every site at which the particles of a flight give birth to others."""
    group = flight.group
    rows = np.arange(flight.steps + 1)[:, None]
    was_born = flight.last_rows >= 0
    if not was_born.any():
        return
    for action in _spawners(group["birth action"]):
        yield _spawn(action, _choose_carriers(flight, (rows == 0) & was_born).positions)
    for action in _spawners(group["death action"]):
        places = _places_of_death(flight)
        if places is not None:
            yield _spawn(action, places)
    for modifier in group["modifiers"]:
        if modifier.type_name != "EmitterAttacher" or not modifier["active"] or not _can_emit(modifier):
            continue
        emitter = modifier["base emitter"]
        if has_output(emitter):
            last_rows = np.minimum(flight.last_rows + 1, _emitting_steps(emitter, flight.steps))
            yield _attach(modifier, flight, _choose_carriers(flight, (rows <= last_rows) & was_born))


def _can_emit(cause: SparkObject) -> bool:
    emitter = cause["base emitter"]
    return emitter is not None and emitter["tank"][1] != 0


def _emitting_steps(emitter: SparkObject, most: int) -> int:
    """For how many steps an emitter runs before its tank is empty."""
    if emitter["flow"] < 0:
        return 1
    tank = emitter["tank"][1]
    return most if tank < 0 else int(min(most, math.ceil(tank / emitter["flow"] / STEP_SECONDS)))


def _spawners(action: SparkObject | None) -> list[SparkObject]:
    """The spawning actions under a group's action. An active set runs even its inactive members."""
    found = [action] if action is not None and action["active"] else []
    seen = set(found)
    for item in found:
        members = [member for member in dict.fromkeys(item.values.get("actions", ())) if member not in seen]
        seen.update(members)
        found.extend(members)
    return [item for item in found if item.type_name != "ActionSet" and item["spawning numbers"][1] and _can_emit(item)]


def _places_of_death(flight: CohortFlight) -> Floats | None:
    """Where chosen particles are at the end of the step in which they die; None if none dies."""
    rows = flight.last_rows
    dies = rows >= 0
    if flight.group["immortal"]:
        dies &= rows < flight.steps
    if not dies.any():
        return None
    carriers = _choose_carriers(flight, (np.arange(flight.steps + 1)[:, None] == rows) & dies)
    overshoot = 0.0 if flight.group["still"] else flight.dice.between(0.0, STEP_SECONDS)
    return carriers.positions + carriers.velocities * overshoot


def _choose_carriers(flight: CohortFlight, eligible: Mask) -> _Carriers:
    """Pick among the marked rows and particles: half at random, and half from the outermost on each axis."""
    rows, particles = np.nonzero(eligible)
    positions = flight.positions[rows, :, particles]
    picks = (flight.dice.uniform() * len(rows)).astype(int)
    outermost = np.concatenate([positions.argmin(axis=0), positions.argmax(axis=0)])
    picks[: COHORT // 2] = np.resize(outermost, COHORT // 2)
    return _Carriers(positions[picks].T, flight.velocities[rows[picks], :, particles[picks]].T)


def _spawn(action: SparkObject, origins: Floats) -> Offspring:
    """A spawn puts the emitter's zone at the particle, in place of the zone's own shift."""
    emitter = action["base emitter"]
    poses = place_zones(emitter, IDENTITY_POSE) | {emitter: IDENTITY_POSE.of_child(emitter)}
    poses[emitter["zone"]] = poses[emitter["zone"]]._replace(shift=IDENTITY_POSE.shift)
    return Offspring(action, BirthSite(emitter, poses, origins, carries_normal_zone=False))


def _attach(attacher: SparkObject, flight: CohortFlight, carriers: _Carriers) -> Offspring:
    """An attacher moves the whole emitter to the particle and may turn its z axis along the particle's velocity."""
    emitter = attacher["base emitter"]
    poses = place_zones(emitter, IDENTITY_POSE) | {emitter: IDENTITY_POSE}
    axes = None
    if attacher["orientation enabled"]:
        forward = unit(carriers.velocities)
        is_vertical = (forward[0] == 0) & (forward[2] == 0)
        forward[1] = np.where(is_vertical, np.where(forward[1] > 0, 1.0, -1.0), forward[1])
        up = np.where(is_vertical, column((0.0, 0.0, 1.0)) * forward[1], column((0.0, 1.0, 0.0)))
        if attacher["rotation enabled"] and flight.group[ANGLE] is not None:
            up = flight.dice.directions()  # any roll
        side = unit(cross(forward, up))
        axes = np.array([side, cross(side, forward), forward])
    return Offspring(attacher, BirthSite(emitter, poses, carriers.positions, axes))
