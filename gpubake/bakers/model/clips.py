"""A model file's animation clips, checked against what the engine's animation library, Ozz, can hold.

A clip has three tracks of keys for each node that it moves. For its node number `j` they are `3 * j + TRANSLATION`,
`+ ROTATION` and `+ SCALE`, so `track % 3` is a track's *channel*. Times are in seconds from the start of playback.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.fbx.arrays import decode_quaternion_keys, decode_vector_keys
from gpubake.fbx.records import FbxClip, FbxFile
from gpubake.formats.ozz import MAX_KEY_TIMES, MAX_KEY_VALUE, ROTATION, Keys, dot

MAX_CLIP_SECONDS = 3600
POSE_SECONDS = 1 / 30  # how long a clip lasts whose keys are all at one time

_SHORTEST_SECONDS = 2.0**-127  # the reciprocal of a much shorter time is no finite 32-bit float
_UNIT_TOLERANCE = 1e-4  # how far a quaternion's squared length may be from 1
_CHANNEL_NAMES = ("translation", "rotation", "scale")


class Clip(NamedTuple):
    """One animation, with the keys that its file has. Some of those may lie before 0, or after `duration`."""

    name: str
    duration: float  # in seconds, rounded to a 32-bit float
    nodes: list[int]  # those that it moves, as indices into its file's scene
    track_starts: NDArray[np.intp]  # (tracks + 1,): the index of each track's first key, and then the number of keys
    keys: Keys  # each key's track, its time, and its value as four float32; sorted by track and then by time


class UnusableClip(NamedTuple):
    """A faulty clip, which is an error only if a model's `.fo3d` file names it. Exporters often leave empty clips."""

    name: str
    fault: str


class ClipTable(NamedTuple):
    """All clips of one model file."""

    by_key: dict[bytes, Clip | UnusableClip]  # by `clip_key`, in the file's order
    fault: str | None = None  # why none of them can be used, which matters only if one is asked for


def clip_key(name: str) -> bytes:
    """What a clip is looked up by: its name, with only the ASCII letters put in lower case."""
    return name.encode("utf-8", "surrogateescape").lower()


def has_previous_key(clip: Clip) -> NDArray[np.bool_]:
    """For each of a clip's keys, whether its track has an earlier one. The shape is (keys,)."""
    has_previous = np.ones(len(clip.keys.times), bool)
    has_previous[clip.track_starts[:-1]] = False
    return has_previous


def name_track(clip: Clip, track: int, node_names: Sequence[str]) -> tuple[str, str]:
    """For messages: the name of a track's channel, and that of its node. `node_names` are those of the clip's scene."""
    moved_node, channel = divmod(track, 3)
    return _CHANNEL_NAMES[channel], node_names[clip.nodes[moved_node]]


def read_clips(file: FbxFile, node_names: Sequence[str]) -> ClipTable:
    """Check and convert a parsed file's clips. Faults are not raised, but noted in the result."""
    if file.clips_failure:
        return ClipTable({}, f"the FBX library cannot read its clips: {file.clips_failure}; export it again")

    node_of_id = {node.id: index for index, node in enumerate(file.scene.nodes)}
    clips: dict[bytes, Clip | UnusableClip] = {}
    for parsed in file.clips:
        name = parsed.name
        key = clip_key(name)
        if not name:
            return ClipTable({}, "it has a clip without a name")
        if key in clips:
            fault = f"its clips {clips[key].name!r} and {name!r} have one name, as letter case does not count"
            return ClipTable({}, fault)

        try:
            with np.errstate(all="ignore"):  # what overflows is refused by `_check_keys`
                clip = _convert_clip(parsed, node_of_id)
                _check_keys(clip, node_names)
            clips[key] = clip
        except BakeError as error:
            clips[key] = UnusableClip(name, f"its clip {name!r}: {error}")
    return ClipTable(clips)


def _convert_clip(parsed: FbxClip, node_of_id: dict[int, int]) -> Clip:
    """Put a clip's keys into one table, timed from the start of playback. Raises `BakeError` if it is past a limit."""
    counts = parsed.key_counts
    if not all(0 < count <= MAX_KEY_TIMES for count in counts):
        raise BakeError(f"its tracks have {min(counts):,} to {max(counts):,} keys; Ozz takes 1 to {MAX_KEY_TIMES:,}")

    tracks = np.repeat(np.arange(len(counts)), counts)
    is_rotation = tracks % 3 == ROTATION
    table = np.zeros((len(tracks), 5))  # a key's time, and then x, y, z and w
    table[is_rotation] = decode_quaternion_keys(parsed)
    table[~is_rotation, :4] = decode_vector_keys(parsed)
    times = table[:, 0]
    values = table[:, 1:]

    start, duration = _playback_range(parsed, times)
    if not _SHORTEST_SECONDS < duration <= MAX_CLIP_SECONDS:
        raise BakeError(f"it lasts {duration:g} s; that must be above 0, and at most {MAX_CLIP_SECONDS:,}")

    nodes = [node_of_id[node_id] for node_id in parsed.node_ids]
    track_starts = np.cumsum([0, *counts])
    keys = Keys(tracks, (times - start).astype(np.float32), values.astype(np.float32))
    return Clip(parsed.name, float(np.float32(duration)), nodes, track_starts, keys)


def _playback_range(parsed: FbxClip, key_times: NDArray[np.float64]) -> tuple[float, float]:
    """When a clip begins and how long it lasts, in seconds on the time line of its keys.

    A clip without a range of its own lasts as long as its keys. If those are all at one time, it is a pose.
    """
    if parsed.duration > 0 or not len(key_times):
        # The FBX library has already shifted the keys of a clip that starts after 0, but not of one that starts before.
        return min(parsed.start, 0.0), parsed.duration

    # A track that stands still has one key, at any time, so it says nothing about the range.
    is_in_moving_track = np.repeat(np.greater(parsed.key_counts, 1), parsed.key_counts)
    times = key_times[is_in_moving_track] if is_in_moving_track.any() else key_times[:1]
    return float(times.min()), float(np.ptp(times)) or POSE_SECONDS


def _check_keys(clip: Clip, node_names: Sequence[str]) -> None:
    """Raise `BakeError` if a key has a bad time or value. Each test is negated, so that a NaN fails it."""
    keys = clip.keys
    squared_lengths = dot(keys.values, keys.values)
    is_too_soon = np.append(False, ~(np.diff(keys.times) >= _SHORTEST_SECONDS))
    is_rotation = keys.tracks % 3 == ROTATION
    keys_by_fault = {
        "is at no finite time": ~np.isfinite(keys.times),
        "is no later than the one before": is_too_soon & has_previous_key(clip),
        "is no rotation": is_rotation & ~(abs(squared_lengths - 1) <= _UNIT_TOLERANCE),
    }
    if not squared_lengths.max(initial=0) <= MAX_KEY_VALUE**2:  # else no component can be too large, which saves a pass
        is_too_large = ~(abs(keys.values) <= MAX_KEY_VALUE).all(axis=1)
        keys_by_fault[f"is not within the {MAX_KEY_VALUE:,} that Ozz can hold"] = is_too_large

    for fault, has_fault in keys_by_fault.items():
        if has_fault.any():
            key = has_fault.argmax()
            channel, node = name_track(clip, keys.tracks[key], node_names)
            raise BakeError(f"the {channel} key of {node!r} at {keys.times[key]:g} s {fault}")
