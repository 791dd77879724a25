"""A model file's animation clips: checked, and cut to the keys that are played."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.model_mesh import Float32Array
from gpubake.formats.ozz import MAX_TIMES, MAX_VALUE, ROTATION, Keys, dot, normalized
from gpubake.kernels.bounds.pose import MOST_TERMS, slerp_weights

MAX_SECONDS = 3600
POSE_SECONDS = 1 / 30

WIDEST_STEP = 0.300313
"""The angle between two quaternions, in radians, at which Ozz's straight blend strays 0.05 degrees from the arc."""

_CHANNELS = "translation", "rotation", "scale"


class Clip(NamedTuple):
    name: str
    duration: float  # a 32-bit float
    nodes: list[int]  # of its file's scene. Its keys count them as joints
    starts: NDArray[np.intp]  # of each track's keys, and the end of the last's
    keys: Keys  # these may lie before 0 and after `duration`


def _check_keys(keys: Keys, follows: NDArray[np.bool_], names: Sequence[str]) -> None:
    turns, lengths = keys.tracks % 3 == ROTATION, dot(keys.values, keys.values)
    faults = {
        "is at no finite time": ~np.isfinite(keys.times),
        "is no later than the one before": np.append(False, ~(np.diff(keys.times) >= 2.0**-127)) & follows,
        "is no rotation": turns & ~(abs(lengths - 1) <= 1e-4),
    }
    if not lengths.max(initial=0) <= MAX_VALUE**2:
        faults[f"is not within the {MAX_VALUE:,} that Ozz can hold"] = ~(abs(keys.values) <= MAX_VALUE).all(axis=1)
    for fault, wrong in faults.items():
        if wrong.any():
            joint, channel = divmod(keys.tracks[at := wrong.argmax()], 3)
            raise BakeError(f"the {_CHANNELS[channel]} key of {names[joint]!r} at {keys.times[at]:g} s {fault}")


def following(clip: Clip) -> NDArray[np.bool_]:
    """Which keys are not their tracks' first."""
    follows = np.ones(len(clip.keys.times), bool)
    follows[clip.starts[:-1]] = False
    return follows


def _played_range(start: float, duration: float, times: NDArray[np.float64]) -> tuple[float, float]:
    """When a take begins and how long it lasts, on the time line of its keys.

    ufbx has moved the keys of a take that starts after 0, and only those. A take without a time span lasts as long as
    its keys, and one whose keys are all at one time is a pose.
    """
    if duration > 0 or not len(times):
        return min(start, 0.0), duration
    return float(times.min()), float(np.ptp(times)) or POSE_SECONDS


def _read_clip(answer: tuple[Any, ...], numbers: dict[int, int], names: Sequence[str]) -> Clip:
    name, span, ids, counts, vectors, quaternions = answer
    if not all(0 < count <= MAX_TIMES for count in counts):
        raise BakeError(f"its tracks have {min(counts):,} to {max(counts):,} keys; Ozz takes 1 to {MAX_TIMES:,}")
    nodes, tracks = [numbers[node] for node in ids], np.repeat(np.arange(len(counts)), counts)
    rows, turns = np.zeros((len(tracks), 5)), tracks % 3 == ROTATION
    rows[turns] = np.frombuffer(quaternions).reshape(-1, 6)[:, :5]
    rows[~turns, :4] = np.frombuffer(vectors).reshape(-1, 5)[:, :4]
    is_moving = np.repeat(np.greater(counts, 1), counts)  # a track that stands still has one key, at any time
    start, duration = _played_range(span[0], span[1], rows[is_moving if is_moving.any() else slice(1), 0])
    if not 2.0**-127 < duration <= MAX_SECONDS:
        raise BakeError(f"it lasts {duration:g} s; that must be above 0, and at most {MAX_SECONDS:,}")
    keys = Keys(tracks, (rows[:, 0] - start).astype(np.float32), rows[:, 1:].astype(np.float32))
    clip = Clip(name, float(np.float32(duration)), nodes, np.cumsum([0, *counts]), keys)
    _check_keys(keys, following(clip), [names[node] for node in nodes])
    return clip


class Unusable(NamedTuple):
    """A clip that is an error only if a description names it. Exporters leave empty takes in many files."""

    name: str
    cause: str


def read_clips(answer: Any, ids: Sequence[int], names: Sequence[str]) -> dict[bytes, Clip | Unusable]:
    """From `fbx_worker`'s answer and its nodes' ids. By their names, in ASCII's lower case."""
    if isinstance(answer, str):
        raise BakeError(f"the FBX library cannot read its clips: {answer}; export it again")
    clips: dict[bytes, Clip | Unusable] = {}
    numbers = {node: number for number, node in enumerate(ids)}
    for own in answer:
        if not own[0]:
            raise BakeError("it has a clip without a name")
        if (key := own[0].encode().lower()) in clips:
            raise BakeError(
                f"its clips {clips[key].name!r} and {own[0]!r} have one name, as letter case does not count"
            )
        try:
            with np.errstate(all="ignore"):
                clips[key] = _read_clip(own, numbers, names)
        except BakeError as error:
            clips[key] = Unusable(own[0], f"its clip {own[0]!r}: {error}")
    return clips


def _values_at(clip: Clip, time: float) -> Float32Array:
    """Of every track. Outside its keys, a track holds the last."""
    (_, times, all_values), first, last = clip.keys, clip.starts[:-1], clip.starts[1:] - 1
    at = first + np.add.reduceat(times <= time, first, dtype=np.intp) - 1
    values = all_values[at := np.where(at < first, last, at)]
    if len(between := np.flatnonzero((at < last) & (times[at] < time))):
        at, early, turns = at[between], values[between], (between % 3 == ROTATION)[:, None]
        late, share = all_values[at + 1], ((time - times[at]) / (times[at + 1] - times[at]))[:, None]
        cosine = np.where(turns, dot(early, late)[:, None], 1)
        of_early, of_late = slerp_weights(abs(cosine), share, MOST_TERMS)
        arc = early * of_early + late * np.where(cosine < 0, -of_late, of_late)
        values[between] = np.where(turns, arc, early + (late - early) * share)
    return values


def _cropped(clip: Clip) -> Keys:
    """With a key at each end of every track, and none outside."""
    keys, tracks = clip.keys, np.arange(len(clip.starts) - 1)
    inside = np.flatnonzero((keys.times > 0) & (keys.times < clip.duration))
    first, last = ((tracks, np.full(len(tracks), t, np.float32), _values_at(clip, t)) for t in (0, clip.duration))
    keys = Keys.joined(Keys(*first), keys.at(inside), Keys(*last))
    turns = np.flatnonzero(keys.tracks % 3 == ROTATION)
    keys.values[turns] = normalized(keys.values.take(turns, 0))
    return keys


def smooth_keys(clip: Clip, names: Sequence[str]) -> Keys:
    """Cropped, and with rotations halved until Ozz's blend follows the arc. `names` are the scene's."""
    first = clip.keys.times[clip.starts[:-1]]
    if (late := (first > 0) & (first <= clip.duration) & (np.diff(clip.starts) > 1)).any():
        joint, channel = divmod(late.argmax(), 3)
        raise BakeError(
            f"the {_CHANNELS[channel]} of {names[clip.nodes[joint]]!r} would jump at its first key, at "
            f"{first[late][0]:g} s; give it a key at the start"
        )
    keys = _cropped(clip)
    while True:
        steps = (keys.tracks[1:] % 3 == ROTATION) & (keys.times[1:] > 0)
        wide = np.flatnonzero(steps & (abs(dot(keys.values[:-1], keys.values[1:])) < math.cos(WIDEST_STEP)))
        if not len(wide):
            return keys
        keys = keys.with_midpoints(wide)


def stepped_keys(clip: Clip, names: Sequence[str]) -> tuple[Keys, list[float]]:
    """Cropped, with the times that all tracks must share for the engine to pick the nearest key."""
    keys, times = _cropped(clip), clip.keys.times
    ends = np.add.reduceat((times == 0) | (times == clip.duration), clip.starts[:-1], dtype=np.intp)
    rows = np.split(keys.times, np.flatnonzero(keys.times == 0)[1:])
    for track, found in enumerate(ends):
        if found < 2 or not np.array_equal(rows[track], rows[0]):
            raise BakeError(
                "with DisableAnimationInterpolation all tracks need their keys at the same times, both ends included, "
                f"and the {_CHANNELS[track % 3]} of {names[clip.nodes[track // 3]]!r} has others"
            )
    return keys, rows[0].tolist() or [0, clip.duration]
