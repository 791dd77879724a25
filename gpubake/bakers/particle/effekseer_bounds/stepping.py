"""Motion that has no closed form, followed frame by frame. A *table* is (3, frames, lanes), for ages 0, 1, 2...

Forces act in an instance's first frame too, so it has already moved at age 0.
"""

from typing import NamedTuple

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.forces import ForceField
from gpubake.bakers.particle.effekseer_bounds.lanes import (
    LANE_COUNT,
    NO_VECTOR,
    LaneMask,
    Lanes,
    length_of,
    stack_lanes,
)
from gpubake.bakers.particle.effekseer_bounds.poses import turn


class GroundPlane(NamedTuple):
    """The level plane that instances bounce on."""

    height: float
    bounce: Lanes
    friction: Lanes
    own_velocities: Lanes  # a table: what each instance's velocity would be without the world's forces


def step_in_parent(path: Lanes, fields: list[ForceField]) -> Lanes:
    """The table of positions in the parent's space, from that of the instance's own motion."""
    table = np.empty((3, path.shape[1], LANE_COUNT))
    shift = drift = NO_VECTOR
    previous = path[:, :1]
    for age in range(path.shape[1]):
        own = path[:, age : age + 1]
        own_velocity = previous - path[:, max(age - 2, 0), None]
        position = own + shift + drift
        velocity = own_velocity + drift
        for field in fields:
            drift = drift + field.step(position, velocity)
        shift = shift + drift
        table[:, age : age + 1] = own + shift
        previous = own
    return table


class Steering(NamedTuple):
    """How instances chase their parent."""

    velocity: Lanes  # at birth
    top_speed: Lanes
    agility: Lanes  # the part of the wanted change of velocity that is made in a frame
    targets: Lanes  # a table: the parent's position, less the origin of the space that the instance moves in
    space: Lanes  # (3, 3, frames, lanes): the matrix of that space


def _limited(vectors: Lanes, most: Lanes) -> Lanes:
    length = length_of(vectors)
    return np.where(length > most, vectors * (most / length), vectors)


def steer(start: Lanes, steering: Steering, fields: list[ForceField]) -> Lanes:
    """The table of positions in the parent's space. Only changes of the steered velocity move an instance."""
    table = np.empty((3, steering.targets.shape[1], LANE_COUNT))
    position = start
    velocity = NO_VECTOR
    steered = steering.velocity
    for age in range(table.shape[1]):
        now = slice(age, age + 1)
        wanted = _limited(steering.targets[:, now] - turn(steering.space[:, :, now], position), steering.top_speed)
        change = _limited(steered + (wanted - steered) * steering.agility, steering.top_speed) - steered
        steered = steered + change
        ahead = position + velocity + change
        velocity = sum((field.step(ahead, velocity) for field in fields), velocity + change)
        position = position + velocity
        table[:, now] = position
    return table


def step_in_world(path: Lanes, fields: list[ForceField], ground: GroundPlane | None) -> tuple[Lanes, LaneMask]:
    """The table of how far the world's forces move instances off a path, and when they collide (frames, lanes)."""
    table = np.empty((3, path.shape[1], LANE_COUNT))
    collisions = np.zeros(table.shape[1:], np.bool_)
    shift = drift = NO_VECTOR
    position = path[:, :1]
    for age in range(path.shape[1]):
        now = slice(age, age + 1)
        drift = sum((field.step(position, drift) for field in fields), drift)
        if ground is not None:
            move = path[:, now] + shift + drift - position
            above = position[1] - ground.height
            hits = (above >= 0) & (above + move[1] <= 0)
            if hits.any():
                collisions[now] = hits
                losses = stack_lanes(ground.friction, 1 + ground.bounce, ground.friction)
                shift = shift - move * np.where(hits & (move[1] != 0), above / move[1], 0.0)
                drift = drift - (ground.own_velocities[:, now] + drift) * losses * hits
        shift = shift + drift
        position = path[:, now] + shift
        table[:, now] = shift
    return table, collisions
