"""A model's section of its pack's index, and its share of the report."""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Sequence

from gpubake.bakers.model.bounds import union
from gpubake.bakers.model.references import Motion
from gpubake.errors import BakeError
from gpubake.formats.model_index import ModelIndexEntry
from gpubake.formats.model_info import Description, as_box
from gpubake.formats.model_mesh import Float32Array

_UNARMED = _IDLE = 1
_SIZES, _SIZE_NAMES = (1, 2, 3, 5, 10), ("<1", "1-2", "2-3", "3-5", "5-10", "10+")


def _askers(aliases: Sequence[tuple[int, int]], values: Sequence[int]) -> dict[int, list[int]]:
    """For each value, those that lead to it in one step. Its first alias counts, and outranks the value itself."""
    targets: dict[int, int] = {}
    for alias, value in aliases:
        targets.setdefault(alias, value)
    askers = {value: [] if value in targets else [value] for value in values}
    for alias, value in targets.items():
        askers.get(value, []).append(alias)
    return askers


def durations_of(description: Description, motions: Sequence[Motion]) -> dict[tuple[int, int], int]:
    """In milliseconds, for every state and action that the game can ask for."""
    speeds = {(state, action): speed for state, action, speed in reversed(description.speeds)}
    states = _askers(description.state_aliases, [motion.anim.state for motion in motions])
    actions = _askers(description.action_aliases, [motion.anim.action for motion in motions])
    durations: dict[tuple[int, int], int] = {}
    for motion in motions:
        exact = motion.clip.duration / speeds.get(motion.pair, 1) * 1000
        if not 0.5 <= exact < 2**31 - 1:
            raise BakeError(f"{motion.anim.place}: at its speed the clip lasts {exact:g} ms; it must be from 1 to 2^31")
        for state in states[motion.anim.state]:
            durations |= {(state, action): math.floor(exact + 0.5) for action in actions[motion.anim.action]}
    return durations


def _view_rank(motion: Motion) -> tuple[bool, bool]:
    return motion.pair == (_UNARMED, _IDLE), motion.anim.action == _IDLE


def make_entry(
    durations: dict[tuple[int, int], int], motions: Sequence[Motion], boxes: Float32Array
) -> ModelIndexEntry:
    """`boxes` has one for each motion, or else the one at rest."""
    clips = {motion.pair: as_box(box) for motion, box in zip(motions, boxes.tolist(), strict=False)}
    whole = as_box(union(boxes).tolist())
    return ModelIndexEntry(whole, clips[max(motions, key=_view_rank).pair] if motions else whole, durations, clips)


def measurements(motions: Sequence[Motion], boxes: Float32Array) -> tuple[dict[str, int], dict[str, dict[str, int]]]:
    """The engine's counters and histogram."""
    distinct = len({(motion.source.path, motion.anim.clip) for motion in motions})
    idle = any(motion.anim.action == _IDLE for motion in motions)
    counters = {"modelSections": 1, "modelBounds": 1, "animationEntries": len(motions), "animationBounds": len(motions)}
    counters |= {"boundsCalculations": distinct, "boundsCacheHits": len(motions) - distinct}
    counters |= {"viewBoundsIdle": int(idle), "viewBoundsFallback": int(not idle)}
    sizes = (boxes[: len(motions), 3:] - boxes[: len(motions), :3]).max(axis=1)
    counts = Counter(bisect(_SIZES, size) for size in sizes.tolist())
    return counters, {"animationBoundsMaxExtent": {name: counts[at] for at, name in enumerate(_SIZE_NAMES)}}
