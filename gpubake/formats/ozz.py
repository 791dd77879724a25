r"""The archives of the library ozz-animation 0.16, with which the game plays skeletal animations.

A skeleton, version 2:

    "\1ozz-skeleton\0", u32 version
    i32 joints, i32 the size of the names, and the names, each with a 0 after it
    an i16 for each joint: its parent, or -1
    the rest pose: for each group of four joints, the 10 components of a transform, each as four f32

An animation, version 7:

    "\1ozz-animation\0", u32 version
    f32 duration in seconds, u32 joints, u32 the size of the name, u32 distinct key times
    three u32: the number of keys in each channel
    six u32: the sizes of Ozz's tables for seeking ("iframes"), which are always 0 here
    the name; and an f32 for each distinct key time, as a fraction of the duration
    for each channel, its keys in playing order:
        for each key, the index of its time: a u8, or a u16 if there are more than 255 times
        for each key a u16: how many keys back its track's previous key lies, or 0 if it is the first
        f32 1, the interval of the iframes
        for each key three u16: its value, as the module `ozz_values` compresses it

All numbers are little-endian. The three *channels* are translation, rotation and scale. A *track* is one channel of one
joint, and a *key* is a track's value at one time. Ozz computes four joints at once, so both archives are padded to a
multiple of four with joints that have the identity transform.

Ozz reads a channel from front to back as time passes, and holds two keys of each track to blend between. So in *playing
order* the first keys of all tracks come first, and each other key comes at the time of its track's previous key, since
that is when it is first needed.
"""

import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor, require
from gpubake.formats.model_mesh import MAX_NODES, Float32Array
from gpubake.formats.ozz_values import pack_half_floats, pack_rotations, unpack_rotations

MAX_KEY_TIMES = 0xFFFF
"""The most distinct key times in one animation."""

MAX_KEY_VALUE = 65504
"""The largest translation or scale of a key, since those are stored as half floats."""

# The channels. They are also the rows of a transform.
TRANSLATION = 0
ROTATION = 1
SCALE = 2
CHANNEL_COUNT = 3

IDENTITY = np.array([[0, 0, 0, 0], [0, 0, 0, 1], [1, 1, 1, 0]], np.float32)
"""The transform that changes nothing. A transform is (3, 4): translation, quaternion (x, y, z, w) and scale."""

STORED_MASK = np.array([[1, 1, 1, 0], [1, 1, 1, 1], [1, 1, 1, 0]], bool)
"""A mask of the components of a transform that are stored. The other two are padding."""

_STORED_COMPONENTS = 10
_JOINTS_PER_GROUP = 4

_SKELETON_MAGIC = b"\1ozz-skeleton\0\2\0\0\0"  # with the version
_ANIMATION_MAGIC = b"\1ozz-animation\0\7\0\0\0"  # with the version
_NO_IFRAMES = struct.pack("<6I", 0, 0, 0, 0, 0, 0)
_IFRAME_INTERVAL = struct.pack("<f", 1)
_MAX_KEY_DISTANCE = 0xFFFE  # how far a key may lie after its track's previous one, in playing order
_END_TOLERANCE = 1e-6  # of the last key time as a fraction of the duration, which rounding can keep from being 1


class Skeleton(NamedTuple):
    """A tree of joints in depth-first order: each is followed by all of its descendants."""

    names: list[str]
    parents: list[int]  # -1 for the root
    rest: Float32Array  # (joints, 3, 4): the transform of each joint, relative to its parent, when nothing moves it


class Keys(NamedTuple):
    """The keys of many tracks, sorted by track and then by time. Channel `c` of joint `j` is the track `3 * j + c`."""

    tracks: NDArray[np.intp]  # (keys,)
    times: Float32Array  # (keys,), in seconds
    values: Float32Array  # (keys, 4), each a row of a transform

    @classmethod
    def of_still_joints(cls, joints: NDArray[np.intp], transforms: Float32Array, duration: float) -> "Keys":
        """Make the keys of joints that stand still: one at each end of every track. `transforms` is (joints, 3, 4)."""
        tracks = CHANNEL_COUNT * joints[:, None] + np.arange(CHANNEL_COUNT)
        times = np.array([0, duration] * tracks.size, np.float32)
        return cls(np.repeat(tracks, 2), times, np.repeat(transforms.reshape(-1, 4), 2, axis=0))

    @classmethod
    def joined(cls, *parts: "Keys") -> "Keys":
        """Merge sets of keys by track. Within a track, the keys of an earlier part come first, whatever their times."""
        keys = cls(
            np.concatenate([part.tracks for part in parts]),
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.values for part in parts]),
        )
        return keys.select(np.argsort(keys.tracks, kind="stable"))

    def select(self, indices: NDArray[np.intp]) -> "Keys":
        """Copy the keys that have these indices."""
        return Keys(self.tracks[indices], self.times[indices], self.values.take(indices, axis=0))

    def with_midpoints(self, after: NDArray[np.intp]) -> "Keys":
        """Copy the keys, and add one halfway between the key `i` and the key `i + 1` for each `i` in `after`.

        `after` must be ascending, and name no track's last key. Raises `BakeError` if two keys are so close that no
        32-bit time lies between them.
        """
        early_values = self.values[after]
        late_values = self.values[after + 1]
        is_rotation = self.tracks[after] % CHANNEL_COUNT == ROTATION
        # A quaternion and its negative are the same rotation. Blending with the nearer one takes the shorter way.
        late_values[is_rotation & (dot(early_values, late_values) < 0)] *= -1
        values = (early_values + late_values) / 2
        values[is_rotation] = normalized(values[is_rotation])

        early_times = self.times[after]
        late_times = self.times[after + 1]
        times = early_times + (late_times - early_times) / 2
        is_crowded = (times <= early_times) | (times >= late_times)
        if is_crowded.any():
            raise BakeError(f"its keys at {times[is_crowded][0]:g} s are too close together for one to go between")

        # Double each early key, and then overwrite the copy, which every insertion before it has moved on by one.
        keys = self.select(np.insert(np.arange(len(self.times)), after + 1, after))
        copies = after + np.arange(1, len(after) + 1)
        keys.times[copies] = times
        keys.values[copies] = values
        return keys


class OzzAnimation(NamedTuple):
    """One clip, with a track for every channel of every joint of a skeleton."""

    name: str
    duration: float  # in seconds
    joint_count: int  # how many the skeleton has
    keys: Keys  # every track has one at 0 and one at `duration`


class _PlayingOrder(NamedTuple):
    """How the keys of an animation are arranged in its archive."""

    keys: Keys  # still sorted by track
    is_first: NDArray[np.bool_]  # (keys,): whether each is the first of its track
    distances: NDArray[np.intp]  # (keys,): how far each lies after its track's previous key; 0 for a first key
    order: NDArray[np.intp]  # (keys,): their indices, channel by channel and then in playing order


def dot(left: Float32Array, right: Float32Array) -> Float32Array:
    """The dot products of two (n, 4) arrays, row by row. The order of the sum is fixed, so all machines agree."""
    x, y, z, w = (left * right).T
    products: Float32Array = (w + x) + (y + z)
    return products


def normalized(quaternions: Float32Array) -> Float32Array:
    """Scale each of (n, 4) quaternions to a length of 1."""
    return quaternions * np.reciprocal(np.sqrt(dot(quaternions, quaternions)))[:, None]


def _padding_joints(joint_count: int) -> int:
    """How many joints must be added to fill the last group of four."""
    return -joint_count % _JOINTS_PER_GROUP


def _time_index_type(time_count: int) -> str:
    return "u1" if time_count <= 0xFF else "<u2"


# Skeletons


def encode_skeleton(skeleton: Skeleton) -> bytes:
    """Write the archive of a skeleton. Its rotations are normalized on the way."""
    joint_count = len(skeleton.names)
    names = b"".join(name.encode() + b"\0" for name in skeleton.names)
    hierarchy = struct.pack(f"<ii{len(names)}s{joint_count}h", joint_count, len(names), names, *skeleton.parents)
    return _SKELETON_MAGIC + hierarchy + _encode_rest_pose(skeleton.rest.tobytes())


@lru_cache(16)  # many props have the same few nodes
def _encode_rest_pose(rest_bytes: bytes) -> bytes:
    """The stored form of `Skeleton.rest`, which is given as its bytes."""
    given = np.frombuffer(rest_bytes, np.float32).reshape(-1, *IDENTITY.shape)
    padding = IDENTITY[None].repeat(_padding_joints(len(given)), axis=0)
    rest = np.concatenate([given, padding])
    rest[:, ROTATION] = normalized(rest[:, ROTATION])
    by_joint = rest[:, STORED_MASK].reshape(-1, _JOINTS_PER_GROUP, _STORED_COMPONENTS)
    by_component = by_joint.transpose(0, 2, 1)
    return by_component.tobytes()


def read_skeleton(data: bytes) -> Skeleton:
    """Read the archive of a skeleton. Raises `BakeError` if it is damaged."""
    cursor = Cursor(data)
    cursor.expect(_SKELETON_MAGIC)
    joint_count = cursor.read_u32()
    *names, after_last_name = cursor.take(cursor.read_u32()).decode("utf-8", "surrogateescape").split("\0")
    has_one_name_each = len(set(names)) == len(names) == joint_count and not after_last_name
    require(0 < joint_count <= MAX_NODES and has_one_name_each, "the joints are misnamed")

    parents = cursor.read_array("<i2", joint_count)
    stored = cursor.read_array("<f4", (joint_count + _padding_joints(joint_count)) * _STORED_COMPONENTS)
    cursor.expect_end()

    has_one_root = parents[0] == -1 and (parents[1:] >= 0).all()
    parents_come_first = (parents < np.arange(joint_count)).all()
    require(has_one_root and parents_come_first, "the joints are no tree")
    require(np.isfinite(stored).all(), "a rest pose is not finite")

    by_component = stored.reshape(-1, _STORED_COMPONENTS, _JOINTS_PER_GROUP)
    by_joint = by_component.transpose(0, 2, 1).reshape(-1, _STORED_COMPONENTS)
    rest = np.zeros((joint_count, CHANNEL_COUNT, 4), np.float32)
    rest[:, STORED_MASK] = by_joint[:joint_count]
    return Skeleton(names, parents.tolist(), rest)


# Writing an animation


def encode_animation(animation: OzzAnimation) -> bytes:
    """Write the archive of an animation.

    Raises `BakeError` if its keys have more than `MAX_KEY_TIMES` distinct times, or times too close to be told apart.
    """
    playing = _arrange_for_playing(_padded_keys(animation))
    keys = playing.keys
    duration = np.float32(animation.duration)
    distinct_times = np.unique(keys.times)
    fractions = _as_fractions(distinct_times, duration)
    time_indices = np.searchsorted(distinct_times, keys.times).astype(_time_index_type(len(distinct_times)))
    packed_values = _pack_values(keys, playing.is_first)

    name = animation.name.encode()
    key_counts = np.bincount(keys.tracks % CHANNEL_COUNT).tolist()
    header = struct.pack("<f6I", duration, animation.joint_count, len(name), len(distinct_times), *key_counts)
    parts = [_ANIMATION_MAGIC, header, _NO_IFRAMES, name, fractions.tobytes()]

    channel_start = 0
    for key_count in key_counts:
        indices = playing.order[channel_start : channel_start + key_count]
        parts.append(time_indices[indices].tobytes())
        parts.append(playing.distances[indices].astype(np.uint16).tobytes())
        parts.append(_IFRAME_INTERVAL)
        parts.append(packed_values[indices].tobytes())
        channel_start += key_count
    return b"".join(parts)


def _padded_keys(animation: OzzAnimation) -> Keys:
    """The keys of an animation, and those of the joints that fill its last group of four."""
    padding = _padding_joints(animation.joint_count)
    if not padding:
        return animation.keys
    joints = animation.joint_count + np.arange(padding)
    return Keys.joined(animation.keys, Keys.of_still_joints(joints, np.array([IDENTITY] * padding), animation.duration))


def _arrange_for_playing(keys: Keys) -> _PlayingOrder:
    """Find the playing order of keys. Where a key would lie too far after its track's previous one, keys are added."""
    while True:
        is_first = keys.times == 0
        needed_at = np.where(is_first, -1, np.roll(keys.times, 1))
        order = np.lexsort((needed_at, keys.tracks % CHANNEL_COUNT))  # it is stable, so ties go by track

        positions = np.empty_like(order)
        positions[order] = np.arange(len(order))
        distances = np.where(is_first, 0, positions - np.roll(positions, 1))
        if distances.max() <= _MAX_KEY_DISTANCE:
            return _PlayingOrder(keys, is_first, distances, order)

        # The key `i` is placed at the time of `i - 1`, and that one at the time of `i - 2`. So the gap that parts them
        # is the one that follows the key `i - 2`.
        too_far = np.flatnonzero(distances > _MAX_KEY_DISTANCE)
        keys = keys.with_midpoints(too_far - 2)


def _pack_values(keys: Keys, is_first: NDArray[np.bool_]) -> NDArray[np.uint16]:
    """Compress the values of keys into (keys, 3) u16. `is_first` marks the first key of each track."""
    is_rotation = keys.tracks % CHANNEL_COUNT == ROTATION
    rotations = normalized(keys.values[is_rotation])
    rotations[_needs_negating(rotations, is_first[is_rotation])] *= -1

    packed = pack_half_floats(keys.values)
    packed[is_rotation] = pack_rotations(rotations)
    return packed[:, :3]


def _needs_negating(quaternions: Float32Array, is_first: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which rotation keys to negate, so that each track starts with w >= 0 and each later key is near the previous.

    `quaternions` (n, 4) are sorted by track and time, and `is_first` (n,) marks the first key of each track.

    A quaternion and its negative are the same rotation, but a blend takes the shorter way only between two whose dot
    product is not negative. Negating one key changes that product for the next. So a key is negated if the sign has
    changed an odd number of times in its track so far.
    """
    alignment = np.where(is_first, quaternions[:, 3], dot(quaternions, np.roll(quaternions, 1, axis=0)))
    changes_sign = alignment < 0
    changes_so_far = np.cumsum(changes_sign)
    changes_in_earlier_tracks = np.maximum.accumulate((changes_so_far - changes_sign) * is_first)
    changes_in_this_track: NDArray[np.intp] = changes_so_far - changes_in_earlier_tracks
    return (changes_in_this_track % 2).astype(bool)


def _as_fractions(distinct_times: Float32Array, duration: np.float32) -> Float32Array:
    """Turn ascending times into fractions of the duration. Raises `BakeError` if an archive cannot hold them."""
    if len(distinct_times) > MAX_KEY_TIMES:
        raise BakeError(f"its keys are at {len(distinct_times):,} different times, past the limit of {MAX_KEY_TIMES:,}")

    fractions: Float32Array = distinct_times * (1 / duration)  # a division would round differently
    is_merged = fractions[1:] <= fractions[:-1]
    if is_merged.any():
        raise BakeError(f"its keys at {distinct_times[1:][is_merged][0]:g} s are too close together to be told apart")
    return fractions


# Reading an animation


def read_animation(data: bytes) -> OzzAnimation:
    """Read the archive of an animation, without the joints that pad it. Raises `BakeError` if it is damaged."""
    cursor = Cursor(data)
    cursor.expect(_ANIMATION_MAGIC)
    duration, *counts = cursor.read("f6I")
    joint_count, name_size, time_count = counts[:3]
    key_counts = counts[3:]
    has_iframes = cursor.take(len(_NO_IFRAMES)) != _NO_IFRAMES
    require(not has_iframes, "an animation has iframes, which the engine's baker never writes")
    name = cursor.take(name_size).decode("utf-8", "surrogateescape")
    fractions = cursor.read_array("<f4", time_count)

    has_content = 0 < duration < np.inf and 0 < joint_count <= MAX_NODES
    require(has_content, f"the animation {name!r} has no length or no joints")
    spans_duration = time_count > 1 and fractions[0] == 0 and abs(fractions[-1] - 1) <= _END_TOLERANCE
    is_ascending = (fractions[1:] > fractions[:-1]).all()
    fault = f"the times of the animation {name!r} do not rise from its start to its end"
    require(spans_duration and is_ascending, fault)

    times = fractions * duration
    channels = [_read_channel(cursor, channel, count, joint_count, times) for channel, count in enumerate(key_counts)]
    cursor.expect_end()
    return OzzAnimation(name, duration, joint_count, Keys.joined(*channels))


def _read_channel(cursor: Cursor, channel: int, key_count: int, joint_count: int, times: Float32Array) -> Keys:
    """Read the keys of one channel, still in playing order. `times` are the animation's distinct times, in seconds."""
    time_indices = cursor.read_array(_time_index_type(len(times)), key_count)
    distances = cursor.read_array("<u2", key_count)
    cursor.skip(len(_IFRAME_INTERVAL))
    packed_values = cursor.read_array("<u2", 3 * key_count).reshape(-1, 3)

    track_count = joint_count + _padding_joints(joint_count)
    previous = np.arange(key_count) - distances
    _check_tracks_are_chains(previous, track_count)
    _check_key_times(time_indices, previous, track_count, len(times))

    # Follow each chain back to its first key, in strides that double. That key's index is the number of its joint.
    joints = previous
    while joints.max() >= track_count:
        joints = joints[joints]

    if channel == ROTATION:
        values = unpack_rotations(packed_values)
    else:
        values = np.zeros((key_count, 4), np.float32)
        values[:, :3] = packed_values.view(np.float16)
    require(np.isfinite(values).all(), "a key is not finite")

    is_real = joints < joint_count
    return Keys(CHANNEL_COUNT * joints[is_real] + channel, times[time_indices[is_real]], values[is_real])


def _check_tracks_are_chains(previous: NDArray[np.intp], track_count: int) -> None:
    """Require that a channel opens with the first key of each track, and that each other key follows one of its own.

    `previous` has for each key the index of its track's previous key, or its own index if it is a first key.
    """
    fault = "an animation's keys form no tracks"
    require(len(previous) >= 2 * track_count and previous.min() >= 0, fault)

    is_first = previous == np.arange(len(previous))
    require(is_first[:track_count].all() and not is_first[track_count:].any(), fault)

    followed = previous[track_count:].tolist()
    require(len(set(followed)) == len(followed), fault)


def _check_key_times(
    time_indices: NDArray[np.uint16], previous: NDArray[np.intp], track_count: int, time_count: int
) -> None:
    """Require that a channel's keys are in playing order, and that each track runs from the first time to the last.

    `time_indices` and `previous` have for each key the index of its time, and that of its track's previous key.
    """
    needed_at = time_indices[previous[track_count:]].astype(int)
    tracks_move_forward = (time_indices[track_count:] > needed_at).all()
    is_playing_order = (np.diff(needed_at) >= 0).all()
    require(tracks_move_forward and is_playing_order, "an animation's keys are out of order")

    all_start_at_zero = not time_indices[:track_count].any()
    all_reach_the_end = time_indices.max() < time_count and (time_indices == time_count - 1).sum() == track_count
    require(all_start_at_zero and all_reach_the_end, "a track does not last as long as its animation")
