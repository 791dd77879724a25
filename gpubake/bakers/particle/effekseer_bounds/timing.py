"""When the instances of a node are born and removed. All times are in frames, and arrays are (1, lanes).

The engine never sends an external trigger, so one never fires here.
"""

import math
from typing import NamedTuple

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.courses import draw_number
from gpubake.bakers.particle.effekseer_bounds.lanes import (
    FRAME_LIMIT,
    ZERO,
    LaneDraws,
    LaneMask,
    Lanes,
    as_vector,
    length_of,
)
from gpubake.formats.effekseer.fields import Values

_INSTANCE_LIMIT = 4000  # the engine measures with room for this many
_AT_END_OF_LIFE, _WITH_PARENT, _AFTER_CHILDREN = 1, 2, 4  # bits of `Removal`
_PARENT_REMOVED, _PARENT_COLLIDED = 2, 3  # the low byte of a trigger
_FADES_AFTER_REMOVAL = 2
_NEVER: Lanes = ZERO + 10.0 * FRAME_LIMIT


class Lifespans(NamedTuple):
    """The lives of a node's instances. The default is that of the effect's root."""

    exists: LaneMask = np.ones((1, 1), np.bool_)
    first_frame: Lanes = ZERO  # of the effect
    removed: Lanes = _NEVER  # the age at which it is removed, or starts to fade
    gone: Lanes = _NEVER  # the first age at which it is not drawn. It still moves and spawns in that frame
    collisions: LaneMask | None = None  # (ages, lanes)

    def last_age(self, *, is_drawn: bool) -> Lanes:
        """The last age at which an instance is drawn, or at which it moves, within the frames that are measured."""
        return np.minimum(self.gone - is_drawn, FRAME_LIMIT - 1 - self.first_frame)


class Births(NamedTuple):
    """How each instance comes about."""

    exists: LaneMask
    number: Lanes  # among its parent's instances of this node
    due: Lanes  # the parent's age when it was due, which may lie between two frames
    parent_age: Lanes  # in its first frame


def _first_firing(trigger: int, parent: Lifespans, since: Lanes = ZERO) -> Lanes:
    """The parent's age when a trigger first fires, from an age on."""
    if trigger & 0xFF == _PARENT_REMOVED:
        return np.maximum(parent.removed, since)
    if trigger & 0xFF == _PARENT_COLLIDED and parent.collisions is not None:
        return first_age_where(parent.collisions & (np.arange(len(parent.collisions))[:, None] >= since))
    return _NEVER


def first_age_where(table: LaneMask) -> Lanes:
    """The first true row in each lane of a table (ages, lanes), or an age that is never reached."""
    return np.where(table.any(axis=0), table.argmax(axis=0), _NEVER)


def draw_births(draws: LaneDraws, common: Values, parent: Lifespans) -> Births:
    """One of each parent's instances of a node, from its `CommonValues`. The first and the last are favoured."""
    most = common["MaxGeneration"]
    latest = parent.last_age(is_drawn=False)
    start = draw_number(draws, common["Generation/GenerationTimeOffset"])
    if common["Generation/Timing"]:
        return _triggered_births(draws, common, parent, start, latest)
    earliest = ZERO  # those that are due before this are all born then
    if common["Generation/ToStartGeneration"] & 0xFF:
        earliest = _first_firing(common["Generation/ToStartGeneration"], parent)
        start = start + earliest
    if common["Generation/ToStopGeneration"]:
        latest = np.minimum(latest, _first_firing(common["Generation/ToStopGeneration"], parent) - 1)
    exists = parent.exists & (np.maximum(start, earliest) <= latest) & (most > 0)
    if most <= 1:
        return _births_due(exists, ZERO, start, earliest)

    longest, shortest = (max(float(end), 0.0) for end in common["Generation/GenerationTime"])
    mean = (longest + shortest) / 2
    # One born in the last measured frame shows nothing of its life, so an endless stream also gets earlier ends.
    with_room = FRAME_LIMIT - 2 - parent.first_frame - max(common["Life"]) * draws.fraction()
    until = np.maximum(np.minimum(latest, with_room), start)
    count = np.minimum(np.floor((until - start) / mean) + 1, most) if mean else min(most, _INSTANCE_LIMIT)
    number = draws.index(count)
    # A sum of n random intervals stays within three standard deviations, which are 0.87 √n of the range.
    spread = np.minimum(number / 2, 0.87 * np.sqrt(number)) * (longest - shortest)
    due = np.minimum(start + number * mean + spread * (2 * draws.fraction() - 1), latest)
    return _births_due(exists, number, due, earliest)


def _births_due(exists: LaneMask, number: Lanes, due: Lanes, earliest: Lanes) -> Births:
    """The runtime remembers one frame back, so an instance is never due earlier than that before its birth."""
    age = np.maximum(np.ceil(due), earliest)
    return Births(exists, number, np.maximum(due, np.maximum(age - 1, 0.0)), age)


def _triggered_births(draws: LaneDraws, common: Values, parent: Lifespans, start: Lanes, latest: Lanes) -> Births:
    """A burst is born in each frame in which the trigger fires, until there are `MaxGeneration`."""
    trigger = common["Generation/Trigger"]
    most = common["MaxGeneration"]
    burst = max(common["Generation/TriggerCount"])
    firings = math.ceil(most / max(min(common["Generation/TriggerCount"]), 1))
    age = _first_firing(trigger, parent, np.ceil(start))
    if trigger & 0xFF == _PARENT_COLLIDED and parent.collisions is not None:
        ages = np.arange(len(parent.collisions))[:, None]
        so_far = np.cumsum(parent.collisions & (ages >= start) & (ages <= latest), axis=0)
        firing = draws.index(np.minimum(so_far[-1:], firings))
        age = first_age_where(so_far > firing)
    else:
        firing = draws.index(np.clip(latest - age + 1, 1, max(firings, 1)))
        age = age + firing
    exists = parent.exists & (age <= latest) & (min(most, burst) > 0)
    number = np.minimum(firing * burst + draws.index(burst), most - 1)
    age = np.where(exists, age, 0.0)
    return Births(exists, number, age, age)


def ends_with_life(node: Values) -> bool:
    """Whether a node's instances are removed when their `Life` is over."""
    return bool(node["CommonValues"]["Removal"] & _AT_END_OF_LIFE)


def _fade_frames(node: Values) -> int:
    material = node["RendererCommonValues"]
    if material["FadeOutType"] != _FADES_AFTER_REMOVAL:
        return 0
    return int(min(max(material["FadeOut"]["Frame"], 0), FRAME_LIMIT)) + 1


def _children_end(node: Values) -> float:
    """An age by which all of an instance's children are surely born and gone. It may be infinite."""
    end = 0.0
    for child in node["Children"]:
        common = child["CommonValues"]
        if common["Generation/Timing"] or common["Generation/ToStartGeneration"]:
            return math.inf
        life = max(common["Life"]) + 1 if ends_with_life(child) else math.inf
        if common["Removal"] & _AFTER_CHILDREN:
            life = min(life, _children_end(child))
        stream = max(common["MaxGeneration"] - 1, 0) * max(*common["Generation/GenerationTime"], 0)
        last_birth = max(max(common["Generation/GenerationTimeOffset"]) + stream, 0) + 1
        end = max(end, last_birth + life + _fade_frames(child) + 1)
    return end


def plan_lifespans(node: Values, births: Births, life: Lanes, parent: Lifespans) -> Lifespans:
    """The lives by a node's removal rules, but for what depends on where an instance goes."""
    common = node["CommonValues"]
    removed = np.maximum(np.floor(life) + 1, 0.0) if ends_with_life(node) else _NEVER
    if common["Removal"] & _WITH_PARENT:
        removed = np.minimum(removed, np.maximum(parent.removed - births.parent_age, 0.0))
    if common["Removal"] & _AFTER_CHILDREN:
        removed = np.minimum(removed, np.floor(_children_end(node)))
    if common["Removal/TriggerToRemove"]:
        fired = _first_firing(common["Removal/TriggerToRemove"], parent, births.parent_age)
        removed = np.minimum(removed, fired - births.parent_age)
    return Lifespans(births.exists, parent.first_frame + births.parent_age, removed, removed + _fade_frames(node))


def cut_short(node: Values, spans: Lifespans, age: Lanes) -> Lifespans:
    """The same lives, with each removed at an age at the latest."""
    removed = np.minimum(spans.removed, age)
    return spans._replace(removed=removed, gone=removed + _fade_frames(node))


def is_killed(rules: Values, positions: Lanes) -> LaneMask:
    """Whether a node's `KillRulesValues`, which has a shape, removes an instance at each position."""
    if rules["Type"] == 2:
        height = sum(float(normal) * axis for normal, axis in zip(rules["PlaneAxis"], positions, strict=True))
        return np.asarray(height > rules["PlaneOffset"])
    shape = "Box" if rules["Type"] == 1 else "Sphere"
    offsets = positions - as_vector(rules[f"{shape}Center"])
    if shape == "Box":
        is_inside = (np.abs(offsets) <= as_vector(rules["BoxSize"])).all(axis=0)
    else:
        is_inside = length_of(offsets) <= abs(rules["SphereRadius"])
    return np.asarray(is_inside == bool(rules[f"{shape}IsKillInside"]))
