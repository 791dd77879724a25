"""Where each object of an effect stands, in the effect's own space."""

from typing import NamedTuple

import numpy as np

from gpubake.bakers.particle.spark_bounds.sampling import Floats, column
from gpubake.formats.spark.objects import SparkObject


class SparkPose(NamedTuple):
    """An affine transform: a (3, 3) matrix or None for the identity, and then a (3, 1) shift."""

    matrix: Floats | None = None
    shift: Floats = np.zeros((3, 1))

    def turn(self, vectors: Floats) -> Floats:
        """Transform (3, n) directions."""
        if self.matrix is None:
            return vectors
        turned: Floats = (self.matrix[:, :, None] * vectors).sum(axis=1)
        return turned

    def direction(self, vector: tuple[float, ...]) -> Floats:
        """An authored direction in effect space, as (3, 1)."""
        return self.turn(column(vector))

    def point(self, vector: tuple[float, ...]) -> Floats:
        """An authored position in effect space, as (3, 1)."""
        return self.direction(vector) + self.shift

    def of_child(self, item: SparkObject) -> "SparkPose":
        """The pose of an object that stands in this one."""
        if not item["transform"]:
            return self
        local = np.array(item["transform"]).reshape(4, 4).T
        return SparkPose(self.turn(local[:3, :3]), self.turn(local[:3, 3:]) + self.shift)


IDENTITY_POSE = SparkPose()

Poses = dict[SparkObject, SparkPose]


def place_objects(groups: tuple[SparkObject, ...]) -> Poses:
    """The pose of every emitter, modifier and zone of a System's groups, leaving out the System's own transform.

    An object with several owners stands in the last of them.
    """
    poses: Poses = {}
    for group in groups:
        group_pose = IDENTITY_POSE.of_child(group)
        for item in group["emitters"] + group["modifiers"]:
            follows_group = item.values.get("local", True)
            poses[item] = (group_pose if follows_group else IDENTITY_POSE).of_child(item)
            poses |= place_zones(item, poses[item] if follows_group else IDENTITY_POSE)
    return poses


def place_zones(owner: SparkObject, pose: SparkPose) -> Poses:
    """The poses of the zones of an emitter or modifier that stands at `pose`."""
    zones = (owner.values.get("zone"), owner.values.get("normal zone"))
    return {zone: pose.of_child(zone) for zone in zones if zone is not None}
