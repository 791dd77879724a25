"""A model's entry in its pack's index, from which the game knows bounds and durations without loading the model.

A *description* is the model's parsed `.fo3d` file. The game asks for an animation by a character's *state* and its
*action*. A *motion* is one `Anim` line, which gives such a pair a clip. An *alias* makes one state or action play the
clips of another. A box is the least x, y and z, and then the greatest.
"""

import math
from collections.abc import Sequence

from gpubake.bakers.model.boxes import union
from gpubake.bakers.model.references import Motion
from gpubake.errors import BakeError
from gpubake.formats.model_index import ModelIndexEntry
from gpubake.formats.model_info import AnimationAliasRow, Description, as_box
from gpubake.formats.model_mesh import Float32Array

# The engine's `CritterStateAnim::Unarmed` and `CritterActionAnim::Idle`.
UNARMED_STATE = 1
IDLE_ACTION = 1

_MAX_INT32 = 2**31 - 1


def find_durations(description: Description, motions: Sequence[Motion]) -> dict[tuple[int, int], int]:
    """In milliseconds, the duration for every state and action that plays one of the motions, aliases included.

    Raises `BakeError` if a clip, at its `AnimSpeed`, is too short or too long to be stored.
    """
    speeds = {(row.state, row.action): row.factor for row in reversed(description.speeds)}  # the first line counts
    states_playing = _invert_aliases(description.state_aliases, [motion.anim.state for motion in motions])
    actions_playing = _invert_aliases(description.action_aliases, [motion.anim.action for motion in motions])

    durations: dict[tuple[int, int], int] = {}
    for motion in motions:
        exact_ms = motion.clip.duration / speeds.get(motion.state_and_action, 1) * 1000
        if not 0.5 <= exact_ms < _MAX_INT32:
            raise BakeError(
                f"{motion.anim.place}: at its speed the clip lasts {exact_ms:g} ms; it must be from 1 to 2^31"
            )
        rounded_ms = math.floor(exact_ms + 0.5)  # halves go up, where `round` would take the even number
        for state in states_playing[motion.anim.state]:
            for action in actions_playing[motion.anim.action]:
                durations[state, action] = rounded_ms
    return durations


def _invert_aliases(aliases: Sequence[AnimationAliasRow], played: Sequence[int]) -> dict[int, list[int]]:
    """For each state in `played`, the states that the game can ask for to get it. It works for actions alike.

    Only the first alias of a state counts, and aliases do not chain. A state that has an alias no longer plays its own
    clips.
    """
    target_of: dict[int, int] = {}
    for alias in aliases:
        target_of.setdefault(alias.requested, alias.played)

    leading_to = {target: [] if target in target_of else [target] for target in played}
    for requested, target in target_of.items():
        if target in leading_to:
            leading_to[target].append(requested)
    return leading_to


def make_index_entry(
    durations: dict[tuple[int, int], int], motions: Sequence[Motion], boxes: Float32Array
) -> ModelIndexEntry:
    """Put a description's entry together. `boxes` is (motions, 6), or without any motion the box at rest, (1, 6).

    Beside the box round all motions, an entry has a view box: that of the motion which best shows the model standing.
    """
    overall_box = as_box(union(boxes).tolist())
    if not motions:
        return ModelIndexEntry(overall_box, overall_box, durations, {})

    box_of_pair = {motion.state_and_action: as_box(box) for motion, box in zip(motions, boxes.tolist(), strict=True)}
    view_box = box_of_pair[max(motions, key=_rank_as_view).state_and_action]
    return ModelIndexEntry(overall_box, view_box, durations, box_of_pair)


def _rank_as_view(motion: Motion) -> tuple[bool, bool]:
    """A sort key that is highest for the unarmed idle motion, and next for any other idle one."""
    return motion.state_and_action == (UNARMED_STATE, IDLE_ACTION), motion.anim.action == IDLE_ACTION
