"""Where an emitter starts its particles, and how fast."""

import math
from typing import NamedTuple

import numpy as np

from gpubake.bakers.particle.spark_bounds.placement import Poses
from gpubake.bakers.particle.spark_bounds.sampling import COHORT, CohortDice, Floats, dot, unit
from gpubake.bakers.particle.spark_bounds.zones import Radius, make_zone
from gpubake.formats.spark.objects import SparkObject


class BirthSite(NamedTuple):
    """An emitter at work. If other particles carry it, each newborn has a carrier with its own place and axes."""

    emitter: SparkObject
    poses: Poses  # of the emitter and its zones
    origins: Floats | None = None  # (3, COHORT)
    axes: Floats | None = None  # (3 axes, 3, COHORT)
    carries_normal_zone: bool = True


class Newborns(NamedTuple):
    """Positions, and velocities times mass, both (3, COHORT)."""

    positions: Floats
    momenta: Floats


def has_output(emitter: SparkObject) -> bool:
    """Whether an emitter that runs over time ever gives a particle. A negative flow empties a finite tank at once."""
    tank = emitter["tank"][1]
    return bool(tank > 0 if emitter["flow"] < 0 else emitter["flow"] > 0 and tank != 0)


def give_birth(site: BirthSite, radius: Radius, dice: CohortDice) -> Newborns:
    """A cohort from one emitter, whose particles have this physical radius."""
    emitter = site.emitter
    zone = make_zone(emitter["zone"], site.poses[emitter["zone"]])
    offsets = zone.scatter(dice, emitter["full"], radius)
    weakest, strongest = emitter["force"]
    momenta = _headings(site, offsets + zone.centre, dice) * dice.between(weakest, strongest, high_share=0.55)
    if emitter.type_name != "NormalEmitter":
        # Every zone is symmetric about its centre, so half of the cohort can start on the side that it heads for.
        offsets = np.where((dot(offsets, momenta) < 0) & (dice.uniform() < 0.5), -offsets, offsets)
    positions = offsets + zone.centre
    if site.axes is not None:
        positions = (site.axes * positions[:, None]).sum(axis=0)
        momenta = (site.axes * momenta[:, None]).sum(axis=0)
    return Newborns(positions if site.origins is None else positions + site.origins, momenta)


def _headings(site: BirthSite, positions: Floats, dice: CohortDice) -> Floats:
    """The direction of each particle born at `positions`."""
    emitter = site.emitter
    if emitter.type_name == "StaticEmitter":
        return np.zeros((3, COHORT))
    if emitter.type_name == "RandomEmitter":
        return dice.directions()
    if emitter.type_name == "NormalEmitter":
        source = emitter["normal zone"] or emitter["zone"]
        if source is not emitter["zone"] and site.origins is not None and not site.carries_normal_zone:
            positions = positions + site.origins
        zone = make_zone(source, site.poses[source])
        return zone.normals(positions - zone.centre, dice) * (-1.0 if emitter["inverted normals"] else 1.0)
    axis = unit(site.poses[emitter].direction(emitter["direction"]))
    if emitter.type_name == "StraightEmitter":
        return axis
    inner, outer = emitter["angles"]
    ratio = np.clip(dice.uniform() * 1.4 - 0.1, 0.0, 1.0)  # mostly even, since a wide cone peaks between its rims
    along = math.cos(inner / 2) + (math.cos(outer / 2) - math.cos(inner / 2)) * ratio
    headings: Floats = axis * along + dice.around(axis) * np.sqrt(np.abs(1 - along * along))
    return headings
