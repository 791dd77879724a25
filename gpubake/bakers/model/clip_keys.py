"""Prepares a clip's keys for Ozz, the engine's animation library.

A *clip* is one animation. It has three *tracks* of keys for each node that it moves: translation, rotation and scale.
So a track's number modulo 3 says which of those it is. Times are in seconds.

Ozz needs each track to have a key at 0, one at the clip's duration, and none outside. So a clip is first *cropped*:

    in the file     o-----o---|--o-----o--|----o
    cropped                   o--o-----o--o
                              0           duration

Between two rotation keys, the file means the shortest arc at a steady speed (slerp), while Ozz blends the quaternions
along a straight line and normalizes the result (nlerp). The two agree at the keys and halfway between them, and differ
less the closer the keys are. So a step that is too wide is halved until Ozz's blend follows the arc.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpubake.bakers.model.clips import Clip, name_track
from gpubake.errors import BakeError
from gpubake.formats.model_mesh import Float32Array
from gpubake.formats.ozz import ROTATION, Keys, dot, normalized
from gpubake.kernels.bounds.tracks import MAX_SLERP_TERMS, slerp_weights

WIDEST_STEP = 0.300313
"""The angle between two quaternions, in radians, at which Ozz's straight blend strays 0.05 degrees from the arc."""


def smooth_keys(clip: Clip, node_names: Sequence[str]) -> Keys:
    """A clip's keys for playing with interpolation: cropped, and with no step of rotation above `WIDEST_STEP`.

    `node_names` are those of the clip's scene. Raises `BakeError` if the clip cannot be stored so.
    """
    _check_first_keys(clip, node_names)
    keys = _crop(clip)
    while True:
        # Step i leads from key i to key i + 1. A key at 0 starts a new track, so no step leads to it.
        is_rotation_step = (keys.tracks[1:] % 3 == ROTATION) & (keys.times[1:] > 0)
        cosines = abs(dot(keys.values[:-1], keys.values[1:]))
        wide_steps = np.flatnonzero(is_rotation_step & (cosines < math.cos(WIDEST_STEP)))
        if not len(wide_steps):
            return keys
        keys = keys.with_midpoints(wide_steps)


def stepped_keys(clip: Clip, node_names: Sequence[str]) -> tuple[Keys, list[float]]:
    """A clip's cropped keys for playing without interpolation, and the times at which every track has them.

    The engine then picks the nearest of those times. `node_names` are those of the clip's scene. Raises `BakeError`
    unless all tracks have their keys at the same times, both ends of the clip included.
    """
    is_at_an_end = (clip.keys.times == 0) | (clip.keys.times == clip.duration)
    end_key_counts = np.add.reduceat(is_at_an_end, clip.track_starts[:-1], dtype=np.intp)  # by track, before cropping

    keys = _crop(clip)
    track_starts = np.flatnonzero(keys.times == 0)
    times_by_track = np.split(keys.times, track_starts[1:])
    shared_times = times_by_track[0]
    for track, end_key_count in enumerate(end_key_counts):
        if end_key_count < 2 or not np.array_equal(times_by_track[track], shared_times):
            channel, node = name_track(clip, track, node_names)
            raise BakeError(
                "with DisableAnimationInterpolation all tracks need their keys at the same times, both ends included, "
                f"and the {channel} of {node!r} has others"
            )
    return keys, shared_times.tolist() or [0, clip.duration]  # a clip that moves nothing has no tracks


def _check_first_keys(clip: Clip, node_names: Sequence[str]) -> None:
    """Raise `BakeError` if a moving track starts during the clip. Until then it holds its last value, so it jumps."""
    first_times = clip.keys.times[clip.track_starts[:-1]]
    is_moving = np.diff(clip.track_starts) > 1
    starts_late = is_moving & (first_times > 0) & (first_times <= clip.duration)
    if starts_late.any():
        track = int(starts_late.argmax())
        channel, node = name_track(clip, track, node_names)
        raise BakeError(
            f"the {channel} of {node!r} would jump at its first key, at {first_times[track]:g} s; "
            "give it a key at the start"
        )


def _crop(clip: Clip) -> Keys:
    """A clip's keys with one at each end of every track, none outside, and all quaternions normalized."""
    times = clip.keys.times
    inner_keys = clip.keys.select(np.flatnonzero((times > 0) & (times < clip.duration)))
    keys = Keys.joined(_sample(clip, 0), inner_keys, _sample(clip, clip.duration))

    rotations = np.flatnonzero(keys.tracks % 3 == ROTATION)
    keys.values[rotations] = normalized(keys.values.take(rotations, axis=0))
    return keys


def _sample(clip: Clip, time: float) -> Keys:
    """A new key for every track, with its value at `time`. Before and after its keys, a track holds its last value."""
    keys = clip.keys
    first_keys = clip.track_starts[:-1]
    last_keys = clip.track_starts[1:] - 1
    passed_counts = np.add.reduceat(keys.times <= time, first_keys, dtype=np.intp)
    current_keys = np.where(passed_counts > 0, first_keys + passed_counts - 1, last_keys)
    values = keys.values[current_keys]

    tracks_between_keys = np.flatnonzero((current_keys < last_keys) & (keys.times[current_keys] < time))
    if len(tracks_between_keys):
        values[tracks_between_keys] = _interpolate(keys, current_keys[tracks_between_keys], time)

    track_count = len(first_keys)
    return Keys(np.arange(track_count), np.full(track_count, time, np.float32), values)


def _interpolate(keys: Keys, earlier_keys: NDArray[np.intp], time: float) -> Float32Array:
    """The value at `time` between each of these keys and the next, (len(earlier_keys), 4). Rotations follow the arc."""
    later_keys = earlier_keys + 1
    earlier = keys.values[earlier_keys]
    later = keys.values[later_keys]
    fractions = ((time - keys.times[earlier_keys]) / (keys.times[later_keys] - keys.times[earlier_keys]))[:, None]
    on_line = earlier + (later - earlier) * fractions

    is_rotation = (keys.tracks[earlier_keys] % 3 == ROTATION)[:, None]
    cosines = np.where(is_rotation, dot(earlier, later)[:, None], 1)
    earlier_weights, later_weights = slerp_weights(abs(cosines), fractions, MAX_SLERP_TERMS)
    later_weights = np.where(cosines < 0, -later_weights, later_weights)  # q and -q are one rotation: take the nearer
    on_arc = earlier * earlier_weights + later * later_weights
    values: Float32Array = np.where(is_rotation, on_arc, on_line)
    return values
