"""How far collisions between the particles of a group can carry them from their free paths."""

import math

import numpy as np

from gpubake.bakers.particle.spark_bounds.flight import CohortFlight
from gpubake.bakers.particle.spark_bounds.refusal import cannot_bound
from gpubake.bakers.particle.spark_bounds.traits import MASS
from gpubake.formats.spark.objects import SparkObject


def find_collider(group: SparkObject) -> SparkObject | None:
    """The Collider that can move the particles of a group. Refuses one whose collisions can add energy."""
    if not group["radius"][1] or group["still"] or group["capacity"] < 2:
        return None
    colliders = [item for item in group["modifiers"] if item.type_name == "Collider" and item["active"]]
    has_one_mass = group[MASS] is None or group[MASS].type_name == "FloatDefaultInitializer"
    for collider in colliders:
        if collider["elasticity"] > 1 or not has_one_mass:
            raise cannot_bound(collider, f"with unequal masses or an elasticity above 1 it can speed up {group}")
    return colliders[0] if colliders else None


class CollidingGroup:
    """The free paths of all cohorts of a group that has a Collider."""

    def __init__(self, collider: SparkObject) -> None:
        self.collider = collider
        self.low = np.full(3, np.inf)
        self.high = np.full(3, -np.inf)
        self.reach = 0.0

    def add(self, flight: CohortFlight) -> None:
        """Take in a cohort. A particle may leave its path with the energy of two of the fastest, for all its life."""
        self.low = np.minimum(self.low, flight.positions.min(axis=(0, 2)))
        self.high = np.maximum(self.high, flight.positions.max(axis=(0, 2)))
        speed = math.sqrt(2 * (flight.velocities**2).sum(axis=1).max())
        self.reach = float(np.maximum(self.reach, speed * flight.lives.max()))
