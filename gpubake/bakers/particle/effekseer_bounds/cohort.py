"""The sampled instances of one node, with their poses in the effect's space at any age."""

from functools import partial

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.courses import draw_number, draw_range
from gpubake.bakers.particle.effekseer_bounds.forces import constant_acceleration, force_fields
from gpubake.bakers.particle.effekseer_bounds.lanes import (
    FRAME_LIMIT,
    NO_VECTOR,
    ZERO,
    LaneDraws,
    Lanes,
    OverAge,
    look_up,
)
from gpubake.bakers.particle.effekseer_bounds.meshes import EffectMeshes
from gpubake.bakers.particle.effekseer_bounds.poses import InstancePose, between_frames, chain, heading_turn, turn
from gpubake.bakers.particle.effekseer_bounds.refusal import unmeasurable
from gpubake.bakers.particle.effekseer_bounds.spawns import spawn_pose
from gpubake.bakers.particle.effekseer_bounds.stepping import (
    GroundPlane,
    Steering,
    steer,
    step_in_parent,
    step_in_world,
)
from gpubake.bakers.particle.effekseer_bounds.timing import (
    Lifespans,
    cut_short,
    draw_births,
    ends_with_life,
    first_age_where,
    is_killed,
    plan_lifespans,
)
from gpubake.bakers.particle.effekseer_bounds.transforms import (
    ALONG_VELOCITY,
    VIEW_OFFSET,
    forward_turn,
    own_location,
    own_rotation,
    own_scale,
)
from gpubake.formats.effekseer.fields import Values

# How a node is bound to its parent. Any other value binds it to nothing, or to the root, which never moves.
# For a rotation or a scale that is bound to the root, the runtime may read memory that it has not set.
_AT_BIRTH, _ALWAYS, _CHASING, _CHASING_FROM_BIRTH = 1, 2, 4, 5
_UNMOVED = InstancePose()


def _falling(acceleration: Lanes, ages: Lanes) -> Lanes:
    """How far a constant acceleration has moved an instance, in whole steps of which the first is at age 0."""
    return acceleration * ((ages + 1) * (ages + 2) / 2)


def _as_table(values: Lanes, frames: int) -> Lanes:
    return np.broadcast_to(values, (*values.shape[:-2], frames, values.shape[-1]))


class InstanceCohort:
    """One instance of a node in each lane. `parent` is None below the root. Raises `BakeError`."""

    def __init__(self, node: Values, parent: "InstanceCohort | None", meshes: EffectMeshes) -> None:
        common = node["CommonValues"]
        self._node = node
        self._parent = parent
        self.draws: LaneDraws = LaneDraws(parent.draws.used if parent else 0)
        parent_spans = parent.spans if parent else Lifespans()
        self._births = draw_births(self.draws, common, parent_spans)
        self.life = draw_number(self.draws, common["Life"])  # the frames that easings and curves are spread over
        self.spans: Lifespans = plan_lifespans(node, self._births, self.life, parent_spans)

        self._is_chasing = common["LocationEffectType"] in (_CHASING, _CHASING_FROM_BIRTH)
        location = _AT_BIRTH if common["LocationEffectType"] == _CHASING_FROM_BIRTH else common["LocationEffectType"]
        self._bindings = (location, common["RotationEffectType"], common["ScaleEffectType"])
        if node["LocationValues"]["Type"] == VIEW_OFFSET:
            self._bindings = (0, 0, 0)
        self._parent_at_birth = (
            parent.pose_between_frames(self._births.due) if parent and _AT_BIRTH in self._bindings else _UNMOVED
        )

        self._spawn = spawn_pose(self.draws, node["GenerationLocationValues"], self._births, meshes)
        self._rotation = own_rotation(self.draws, node["RotationValues"], self.life)
        self._location = self._move_in_parent()
        self._world_shift = self._move_in_world()
        self._scale = own_scale(self.draws, node["ScalingValues"], self.life)
        if node["KillRulesValues"]["Type"]:
            positions = self.pose(self._every_age(), needs_axes=False).position
            self.spans = cut_short(node, self.spans, first_age_where(is_killed(node["KillRulesValues"], positions)))

    def pose(self, ages: Lanes, *, needs_axes: bool = True) -> InstancePose:
        """The poses at ages (ages, lanes). Without `needs_axes`, only the position and the scale are right."""
        space = self._space(ages)
        own = InstancePose(self._location(ages), None, self._scale(ages))
        if needs_axes or len(space.scale) > 1 or len(self._spawn.scale) > 1:
            turned = self._spawn.carry(own._replace(position=NO_VECTOR, axes=self._rotation(ages)))
            own = turned._replace(position=own.position)
        pose = space.carry(own)
        if needs_axes and self._node["RotationValues"]["Type"] == ALONG_VELOCITY:
            pose = self._along_velocity(pose.unmirrored(), ages)
        if self._world_shift is not None:
            pose = pose._replace(position=pose.position + self._world_shift(ages))
        return pose

    def pose_between_frames(self, ages: Lanes) -> InstancePose:
        """The poses that children take over at birth, at ages (1, lanes) that need not be whole."""
        pose = self.pose(ages)
        earlier = np.floor(ages)
        is_plain = pose.scale.min() >= 0 and (pose.axes is None or len(pose.scale) == 1)
        if is_plain or (ages == earlier).all():
            return pose
        return between_frames(self.pose(earlier), self.pose(earlier + 1), ages - earlier)

    def _parent_pose(self, ages: Lanes, *, needs_axes: bool = True) -> InstancePose:
        """The parent's pose at this node's ages. It stays where it was when it went."""
        if self._parent is None:
            return _UNMOVED
        return self._parent.pose(
            np.minimum(self._births.parent_age + ages, self._parent.spans.gone), needs_axes=needs_axes
        )

    def _space(self, ages: Lanes) -> InstancePose:
        """The pose of the space that the instances move in: the parts of the parent's that they are bound to."""
        poses = {_AT_BIRTH: self._parent_at_birth}
        if _ALWAYS in self._bindings:
            poses[_ALWAYS] = self._parent_pose(ages, needs_axes=self._bindings[1] == _ALWAYS)
        moved, turned, scaled = (poses.get(binding, _UNMOVED) for binding in self._bindings)
        if turned is scaled:
            return turned._replace(position=moved.position)
        scale = np.abs(scaled.scale) * np.ones((len(turned.scale), 1, 1))
        return InstancePose(moved.position, turned.unmirrored().axes, scale)

    def _along_velocity(self, pose: InstancePose, ages: Lanes) -> InstancePose:
        later = np.maximum(ages, 1.0)
        velocity = turn(pose.axes, self._location(later) - self._location(later - 1))
        if self._world_shift is not None:
            velocity = velocity + self._world_shift(ages) - self._world_shift(np.maximum(ages - 1, 0.0)) * (ages > 0)
        forward = forward_turn(self._node["RotationValues"]["Velocity/Axis"])
        return pose._replace(axes=chain(heading_turn(velocity), forward))

    def _every_age(self) -> Lanes:
        """(frames, 1): the ages from 0 to the last that any instance reaches."""
        last = np.where(self.spans.exists, self.spans.last_age(is_drawn=False), 0.0).max()
        return np.arange(min(max(last, 1.0), FRAME_LIMIT) + 1, dtype=np.float64)[:, None]

    def _move_in_parent(self) -> OverAge:
        """Positions in `_space`, from the spawn place, the node's own motion, steering and the fields there."""
        own = own_location(self.draws, self._node["LocationValues"], self.life)
        spawn = self._spawn
        fields = force_fields(self._node, in_world=False)
        if self._is_chasing:
            return partial(look_up, steer(spawn.place(own(ZERO)), self._steering(), fields))
        if not fields:
            return lambda ages: spawn.place(own(ages))
        constant = constant_acceleration(fields)
        if constant is not None:
            return lambda ages: spawn.place(own(ages)) + _falling(constant, ages)
        ages = self._every_age()
        return partial(look_up, step_in_parent(_as_table(spawn.place(own(ages)), len(ages)), fields))

    def _steering(self) -> Steering:
        settings = self._node["CommonValues"]["SteeringBehaviorParam"]
        motion = self._node["LocationValues"].get("PVA")
        ages = self._every_age()
        space = self._space(ages)
        return Steering(
            velocity=draw_range(self.draws, motion["Velocity"]) if motion else NO_VECTOR,
            top_speed=draw_number(self.draws, settings["MaxFollowSpeed"]),
            agility=draw_number(self.draws, settings["SteeringSpeed"]) / 100,
            targets=_as_table(self._parent_pose(ages, needs_axes=False).position - space.position, len(ages)),
            space=_as_table(space.matrix(), len(ages)),
        )

    def _move_in_world(self) -> OverAge | None:
        """How far gravity, attraction and the ground move the instances. Collisions may shorten their lives."""
        fields = force_fields(self._node, in_world=True)
        settings = self._node["CollisionsValues"]
        if not settings["IsGroundCollisionEnabled"]:  # the engine gives the runtime no scene to collide with
            if not fields:
                return None
            constant = constant_acceleration(fields)
            if constant is not None:
                return partial(_falling, constant)
        ages = self._every_age()
        space = self._space(ages)
        location = _as_table(self._location(ages), len(ages))
        ground = None
        if settings["IsGroundCollisionEnabled"]:
            # The runtime turns this velocity by the instance's own rotation too.
            axes = space.carry(self._spawn.carry(InstancePose(axes=self._rotation(ages)))).axes
            ground = GroundPlane(
                height=settings["Height"],
                bounce=draw_number(self.draws, settings["Bounce"]),
                friction=np.clip(draw_number(self.draws, settings["Friction"]), 0.0, 1.0),
                own_velocities=turn(axes, np.diff(location, axis=1, prepend=location[:, :1])),
            )
        shifts, collisions = step_in_world(space.place(location), fields, ground)
        self.spans = self.spans._replace(collisions=collisions)
        if ground is not None and max(settings["LifetimeReductionPerCollision"]) > 0:
            self._wear_out(np.cumsum(collisions, axis=0), ages)
        return partial(look_up, shifts)

    def _wear_out(self, collision_counts: Lanes, ages: Lanes) -> None:
        """Shorten each life by the collisions so far, which are counted as (frames, lanes)."""
        if self._node["LocationValues"]["Type"] in (2, 3):
            raise unmeasurable("an eased or curved location whose life is shortened by collisions")
        cost = draw_number(self.draws, self._node["CollisionsValues"]["LifetimeReductionPerCollision"])
        if ends_with_life(self._node):
            removed = first_age_where(ages > self.life - collision_counts * np.maximum(cost, 0.0))
            self.spans = cut_short(self._node, self.spans, removed)
            self.life = np.minimum(self.life, np.maximum(removed - 1, 1.0))
