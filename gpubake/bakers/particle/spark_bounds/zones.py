"""The shapes that particles are born in, bounce off and die in.

Points are (3, COHORT) offsets from the zone's centre. A `radius` is the physical radius of each particle. A transform
moves and turns a zone but does not resize it.
"""

import numpy as np

from gpubake.bakers.particle.spark_bounds.placement import SparkPose
from gpubake.bakers.particle.spark_bounds.sampling import COHORT, CohortDice, Floats, Mask, column, cross, dot, unit
from gpubake.formats.spark.objects import SparkObject

Radius = Floats | float


class PointZone:
    """A zone with no extent, and the answers of any zone that has no inside or no surface."""

    def __init__(self, zone: SparkObject, pose: SparkPose) -> None:
        self.zone = zone
        self.pose = pose
        self.centre = pose.point(zone["position"])

    def scatter(self, dice: CohortDice, is_full: bool, radius: Radius) -> Floats:
        """Birth points, throughout the zone if `is_full` and otherwise on its surface."""
        return np.zeros((3, COHORT))

    def contains(self, points: Floats, radius: Radius) -> Mask:
        """Which particles count as inside."""
        return np.zeros(COHORT, bool)

    def crosses(self, start: Floats, end: Floats, radius: Radius) -> Mask:
        """Which particles meet the surface on their way from `start` to `end`."""
        return np.zeros(COHORT, bool)

    def normals(self, points: Floats, dice: CohortDice) -> Floats:
        """Unit vectors that lead from the surface towards each point."""
        return _unit_or_any(points, dice)

    def contact_normals(self, start: Floats, end: Floats, radius: Radius, dice: CohortDice) -> Floats:
        """The normals at which particles that cross the surface meet it."""
        return self.normals(start, dice)

    def meets(self, test: str, start: Floats, end: Floats, radius: Radius) -> Mask:
        """Which particles pass a modifier's zone test in a step. `start` and `end` are in effect space."""
        if test == "ZONE_TEST_ALWAYS":
            return np.ones(COHORT, bool)
        if test == "ZONE_TEST_INSIDE":
            return self.contains(end - self.centre, radius)
        if test == "ZONE_TEST_OUTSIDE":
            return ~self.contains(end - self.centre, -radius)
        crossing = self.crosses(start - self.centre, end - self.centre, radius)
        if test != "ZONE_TEST_INTERSECT":
            crossing &= self.contains(start - self.centre, 0.0) == (test == "ZONE_TEST_LEAVE")
        return crossing


class _SphereZone(PointZone):
    def scatter(self, dice: CohortDice, is_full: bool, radius: Radius) -> Floats:
        size: float = self.zone["radius"]
        return dice.directions() * (_within(size - radius, dice) if is_full else size)

    def contains(self, points: Floats, radius: Radius) -> Mask:
        size: float = self.zone["radius"]
        return dot(points, points) <= (size - radius) ** 2

    def crosses(self, start: Floats, end: Floats, radius: Radius) -> Mask:
        size: float = self.zone["radius"]
        outer = (size + radius) ** 2
        inner = (size - radius) ** 2
        before = dot(start, start)
        after = dot(end, end)
        return ((before > outer) & (after <= outer)) | ((before < inner) & (after >= inner))

    def normals(self, points: Floats, dice: CohortDice) -> Floats:
        outwards = _unit_or_any(points, dice)
        is_inside = self.contains(points, 0.0) ^ _on_surface(dot(points, points), self.zone["radius"] ** 2, dice)
        return np.where(is_inside, -outwards, outwards)


class _PlaneZone(PointZone):
    def __init__(self, zone: SparkObject, pose: SparkPose) -> None:
        super().__init__(zone, pose)
        self.normal = unit(pose.direction(zone["normal"]))

    def contains(self, points: Floats, radius: Radius) -> Mask:
        return np.less_equal(dot(points, self.normal), radius)

    def crosses(self, start: Floats, end: Floats, radius: Radius) -> Mask:
        before = dot(start, self.normal)
        after = dot(end, self.normal)
        return np.asarray((np.abs(before) >= radius) & ((np.abs(after) < radius) | ((before < 0) != (after < 0))))

    def normals(self, points: Floats, dice: CohortDice) -> Floats:
        return np.where(dot(points, self.normal) <= 0, -self.normal, self.normal)

    def contact_normals(self, start: Floats, end: Floats, radius: Radius, dice: CohortDice) -> Floats:
        return np.where(dot(start, self.normal) < 0, -self.normal, self.normal)


class _RingZone(_PlaneZone):
    def scatter(self, dice: CohortDice, is_full: bool, radius: Radius) -> Floats:
        inner, outer = self.zone["radius"]
        inset = np.minimum(radius, (outer - inner) / 2)
        return dice.around(self.normal) * dice.between(inner + inset, outer - inset, 0.5)

    def contains(self, points: Floats, radius: Radius) -> Mask:
        return np.zeros(COHORT, bool)

    def crosses(self, start: Floats, end: Floats, radius: Radius) -> Mask:
        inner, outer = self.zone["radius"]
        is_over_ring = np.zeros(COHORT, bool)
        for points in (start, end):
            distance = np.sqrt(np.abs(dot(points, points) - dot(points, self.normal) ** 2))
            is_over_ring |= (distance >= inner - radius) & (distance <= outer + radius)
        return np.logical_and(is_over_ring, super().crosses(start, end, radius))

    def normals(self, points: Floats, dice: CohortDice) -> Floats:
        height = dot(points, self.normal)
        if np.count_nonzero(self.normal) > 1:  # in a tilted ring, rounding picks the side
            height = height + (dice.uniform() - 0.5) * 1e-6
        return np.where(height < 0, -self.normal, self.normal)


class _BoxZone(PointZone):
    def __init__(self, zone: SparkObject, pose: SparkPose) -> None:
        super().__init__(zone, pose)
        up = column(zone["up"])
        front = column(zone["front"])
        axes = unit(pose.turn(np.hstack([cross(front, up), up, front])))
        self.to_effect = SparkPose(axes)
        self.to_box = SparkPose(axes.T)
        self.half = column(zone["dimensions"]) / 2

    def scatter(self, dice: CohortDice, is_full: bool, radius: Radius) -> Floats:
        ratios = np.array([dice.between(-1.0, 1.0) for _ in range(3)])
        if is_full:
            return self.to_effect.turn(ratios * np.maximum(self.half - radius, 0.0) * (1 - 1e-6 * dice.uniform()))
        face = (dice.uniform() * 6).astype(int)
        ratios *= 0.999
        ratios[face // 2, np.arange(COHORT)] = face % 2 * 2 - 1
        return self.to_effect.turn(ratios * self.half)

    def contains(self, points: Floats, radius: Radius) -> Mask:
        return np.asarray((np.abs(self.to_box.turn(points)) - radius <= self.half).all(axis=0))

    def _face_times(self, start: Floats, end: Floats, radius: Radius) -> Floats:
        """For each axis, the share of the step at which a particle's leading edge passes a face; else infinity."""
        travel = self.to_box.turn(end - start)
        before = self.to_box.turn(start) + np.where(travel > 0, radius, -radius)
        after = before + travel
        overlaps = (np.maximum(before, after) >= -self.half) & (np.minimum(before, after) <= self.half)
        times = [
            np.where((before < face) != (after < face), (face - before) / travel, np.inf)
            for face in (-self.half, self.half)
        ]
        return np.where(overlaps.all(axis=0), np.minimum(times[0], times[1]), np.inf)

    def crosses(self, start: Floats, end: Floats, radius: Radius) -> Mask:
        return np.asarray(np.isfinite(self._face_times(start, end, radius)).any(axis=0))

    def contact_normals(self, start: Floats, end: Floats, radius: Radius, dice: CohortDice) -> Floats:
        return self._against(self.to_box.turn(end - start), self._face_times(start, end, radius).argmin(axis=0))

    def normals(self, points: Floats, dice: CohortDice) -> Floats:
        ratios = np.where(self.half > 0, self.to_box.turn(points) / self.half, np.inf)
        return self._against(ratios, (np.abs(ratios) + [dice.uniform() * 1e-4 for _ in range(3)]).argmax(axis=0))

    def _against(self, vectors: Floats, axis: Floats) -> Floats:
        """For each particle, the chosen axis of the box, signed to oppose a vector in box space."""
        return self.to_effect.turn((np.arange(3)[:, None] == axis) * np.where(vectors > 0, -1.0, 1.0))


class _CylinderZone(PointZone):
    """Nothing crosses a cylinder: the engine has no such test."""

    def __init__(self, zone: SparkObject, pose: SparkPose) -> None:
        super().__init__(zone, pose)
        self.axis = unit(pose.direction(zone["axis"]))
        self.half_height: float = zone["height"] / 2
        self.size: float = zone["radius"]

    def scatter(self, dice: CohortDice, is_full: bool, radius: Radius) -> Floats:
        distance = _within(self.size - radius, dice) if is_full else self.size
        if self.axis[0, 0] == -1:  # the game finds no radial direction for this one axis, unless the effect is turned
            distance = np.where(dice.uniform() < 0.5, distance, 0.0)
        height = dice.between(-0.9999, 0.9999) * (self.half_height - radius)
        return dice.around(self.axis) * distance + self.axis * height

    def contains(self, points: Floats, radius: Radius) -> Mask:
        height = dot(points, self.axis)
        is_level = np.abs(height) - radius <= self.half_height
        return is_level & (dot(points, points) - height * height <= (self.size - radius) ** 2)

    def normals(self, points: Floats, dice: CohortDice) -> Floats:
        height = dot(points, self.axis)
        radial = points - self.axis * height
        squared = dot(radial, radial)
        outwards = _unit_or_any(radial, dice)
        sideways = np.where((squared > self.size**2) ^ _on_surface(squared, self.size**2, dice), outwards, -outwards)
        return np.where(np.abs(height) > self.half_height, self.axis * np.sign(height), sideways)


def _within(reach: Radius, dice: CohortDice) -> Floats:
    """Distances from a centre, spread as over a disc, with many just inside `reach`."""
    return np.minimum(np.sqrt(dice.uniform() * 1.6), 0.9999) * np.maximum(reach, 0.0)


def _unit_or_any(vectors: Floats, dice: CohortDice) -> Floats:
    return unit(np.where(dot(vectors, vectors) > 1e-24, vectors, dice.directions()))


def _on_surface(squared: Floats, surface: float, dice: CohortDice) -> Mask:
    """Half of the points at the squared distance `surface`, where rounding in the game picks the side."""
    return (np.abs(squared - surface) < 1e-9 * surface) & ((squared > surface) ^ (dice.uniform() < 0.5))


_SHAPES = {
    "Point": PointZone,
    "Sphere": _SphereZone,
    "Plane": _PlaneZone,
    "Ring": _RingZone,
    "Box": _BoxZone,
    "Cylinder": _CylinderZone,
}


def make_zone(zone: SparkObject, pose: SparkPose) -> PointZone:
    """The shape of a zone object that stands at `pose`."""
    return _SHAPES[zone.type_name](zone, pose)
