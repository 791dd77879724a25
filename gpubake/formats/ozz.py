"""The archives of ozz-animation 0.16, little-endian: skeletons (version 2) and animations (version 7, no iframes)."""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor, require
from gpubake.formats.model_mesh import MAX_NODES, Float32Array

MAX_TIMES = 0xFFFF
MAX_VALUE = 65504
"""Translations and scales are half floats."""

TRANSLATION, ROTATION, SCALE = range(3)
IDENTITY = np.array([[0, 0, 0, 0], [0, 0, 0, 1], [1, 1, 1, 0]], np.float32)
"""A transform is three rows of four: translation, quaternion (x, y, z, w) and scale."""

STORED = np.array([[1, 1, 1, 0], [1, 1, 1, 1], [1, 1, 1, 0]], bool)

_SKELETON, _ANIMATION = b"\1ozz-skeleton\0\2\0\0\0", b"\1ozz-animation\0\7\0\0\0"
_OTHERS = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])  # than a quaternion's largest component
_STEPS, _HALF_ROOT = np.float32(0x7FFF) / np.float32(2**0.5), np.float32(0.5**0.5)
_FARTHEST = 0xFFFE  # that a key may lie after its track's previous one


class Skeleton(NamedTuple):
    names: list[str]  # each joint is followed by all that is below it
    parents: list[int]
    rest: Float32Array  # (joints, 3, 4)


class Keys(NamedTuple):
    """Sorted by track, then time. Joint `j` has the tracks `3 * j + TRANSLATION`, `+ ROTATION` and `+ SCALE`."""

    tracks: NDArray[np.intp]
    times: Float32Array
    values: Float32Array  # (keys, 4)

    @classmethod
    def held(cls, joints: NDArray[np.intp], transforms: Float32Array, duration: float) -> "Keys":
        """Of joints that stand still, each in its own transform."""
        tracks = np.repeat(3 * joints[:, None] + np.arange(3), 2)
        ends = np.array([0, duration] * 3 * len(joints), np.float32)
        return cls(tracks, ends, np.repeat(transforms.reshape(-1, 4), 2, axis=0))

    @classmethod
    def joined(cls, *parts: "Keys") -> "Keys":
        """Within a track, the keys of an earlier part come first."""
        keys = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return keys.at(np.argsort(keys.tracks, kind="stable"))

    def at(self, places: NDArray[np.intp]) -> "Keys":
        return Keys(self.tracks[places], self.times[places], self.values.take(places, 0))

    def with_midpoints(self, after: NDArray[np.intp]) -> "Keys":
        """With one more key halfway between each of these, which are sorted, and the next."""
        early, late, turns = self.values[after], self.values[after + 1], self.tracks[after] % 3 == ROTATION
        late[turns & (dot(early, late) < 0)] *= -1
        values = (early + late) / 2
        values[turns] = normalized(values[turns])
        times = self.times[after] + (self.times[after + 1] - self.times[after]) / 2
        if (crowded := (times <= self.times[after]) | (times >= self.times[after + 1])).any():
            raise BakeError(f"its keys at {times[crowded][0]:g} s are too close together for one to go between")
        places = np.insert(np.arange(len(self.times)), after + 1, after)
        keys, added = self.at(places), after + np.arange(1, len(after) + 1)
        keys.times[added], keys.values[added] = times, values
        return keys


class OzzAnimation(NamedTuple):
    name: str
    duration: float
    joints: int
    keys: Keys  # every track has one at 0 and one at `duration`


def dot(a: Float32Array, b: Float32Array) -> Float32Array:
    """Of rows of four, in an order that is the same on every machine."""
    x, y, z, w = (a * b).T
    total: Float32Array = (w + x) + (y + z)
    return total


def normalized(quaternions: Float32Array) -> Float32Array:
    return quaternions * np.reciprocal(np.sqrt(dot(quaternions, quaternions)))[:, None]


def encode_skeleton(skeleton: Skeleton) -> bytes:
    """Transforms are stored for four joints at a time, component by component."""
    names, count = b"".join(name.encode() + b"\0" for name in skeleton.names), len(skeleton.names)
    rest = np.concatenate([skeleton.rest, IDENTITY[None].repeat(-count % 4, 0)])
    rest[:, ROTATION] = normalized(rest[:, ROTATION])
    head = struct.pack(f"<ii{len(names)}s{count}h", count, len(names), names, *skeleton.parents)
    return _SKELETON + head + rest[:, STORED].reshape(-1, 4, 10).transpose(0, 2, 1).tobytes()


def read_skeleton(data: bytes) -> Skeleton:
    cursor = Cursor(data)
    cursor.expect(_SKELETON)
    count = cursor.count()
    *names, after = cursor.take(cursor.count()).decode("utf-8", "surrogateescape").split("\0")
    require(0 < count <= MAX_NODES and len(set(names)) == len(names) == count and not after, "the joints are misnamed")
    parents, rest = cursor.array("<i2", count), np.zeros((count, 3, 4), np.float32)
    stored = cursor.array("<f4", (count + 3) // 4 * 40)
    cursor.finish()
    rest[:, STORED] = stored.reshape(-1, 10, 4).transpose(0, 2, 1).reshape(-1, 10)[:count]
    require(parents[0] == -1 and (parents[1:] >= 0).all() and (parents < range(count)).all(), "the joints are no tree")
    require(np.isfinite(stored).all(), "a rest pose is not finite")
    return Skeleton(names, parents.tolist(), rest)


def _pack_rotations(values: Float32Array, first: NDArray[np.bool_]) -> NDArray[np.uint16]:
    """Each takes the sign that is nearer to its track's previous one. It keeps 15 bits of three components."""
    values = normalized(values)
    turned = np.where(first, values[:, 3], dot(values, np.roll(values, 1, axis=0))) < 0
    flips = np.cumsum(turned)
    values[(flips - np.maximum.accumulate((flips - turned) * first)) % 2 == 1] *= -1
    rows, largest = np.arange(len(values)), abs(values).argmax(axis=1)
    others = (values[rows[:, None], _OTHERS[largest]] + _HALF_ROOT) * _STEPS + 0.5
    a, b, c = np.minimum(others.astype(np.int64), 0x7FFF).T
    words: NDArray[np.int64] = largest | (values[rows, largest] < 0) << 2 | a << 3 | b << 18 | c << 33
    return words.view(np.uint16).reshape(-1, 4)


def _unpack_rotations(packed: NDArray[np.uint16]) -> Float32Array:
    words = (packed.astype(np.int64) << (0, 16, 32)).sum(axis=1)
    others = (words[:, None] >> (3, 18, 33) & 0x7FFF) / _STEPS - _HALF_ROOT
    rows, values = np.arange(len(words)), np.empty((len(words), 4), np.float32)
    values[rows[:, None], _OTHERS[words & 3]] = others
    values[rows, words & 3] = np.sqrt(np.maximum(1 - (others**2).sum(axis=1), 0)) * np.where(words & 4, -1, 1)
    return values


def _in_playing_order(keys: Keys) -> tuple[Keys, NDArray[np.bool_], NDArray[np.intp], NDArray[np.intp]]:
    """Channel by channel, a key comes when its track's previous one is passed, and says how far back that one lies.

    Gives the keys, with more where that would be too far; which are their tracks' first; the order; and the distances.
    """
    while True:
        first = keys.times == 0
        order = np.lexsort((np.where(first, -1, np.roll(keys.times, 1)), keys.tracks % 3))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        distances = np.where(first, 0, places - np.roll(places, 1))
        if distances.max() <= _FARTHEST:
            return keys, first, order, distances
        keys = keys.with_midpoints(np.flatnonzero(distances > _FARTHEST) - 2)


def encode_animation(animation: OzzAnimation) -> bytes:
    name, duration, joints, keys = animation.name.encode(), np.float32(animation.duration), *animation[2:]
    if spare := -joints % 4:  # it too takes joints four at a time
        keys = Keys.joined(keys, Keys.held(joints + np.arange(spare), np.array([IDENTITY] * spare), animation.duration))
    keys, first, order, distances = _in_playing_order(keys)
    times = np.unique(keys.times)
    ratios, channels = times * (1 / duration), keys.tracks % 3
    if len(times) > MAX_TIMES:
        raise BakeError(f"its keys are at {len(times):,} different times, past the limit of {MAX_TIMES:,}")
    if (merged := ratios[1:] <= ratios[:-1]).any():
        raise BakeError(f"its keys at {times[1:][merged][0]:g} s are too close together to be told apart")

    # Ozz rounds halves away from zero, and with its last bit set no number is a half.
    packed = (keys.values.view(np.uint32) | 1).view(np.float32).astype(np.float16).view(np.uint16)
    turns = channels == ROTATION
    packed[turns] = _pack_rotations(keys.values[turns], first[turns])
    points = np.searchsorted(times, keys.times).astype(np.uint8 if len(times) <= 0xFF else np.uint16)
    counts = np.bincount(channels).tolist()
    parts = [
        _ANIMATION,
        struct.pack("<f6I24x", duration, joints, len(name), len(times), *counts),
        name,
        ratios.tobytes(),
    ]
    for own in order[: counts[0]], order[counts[0] : -counts[2]], order[-counts[2] :]:
        parts += points[own].tobytes(), distances[own].astype(np.uint16).tobytes()
        parts += struct.pack("<f", 1), packed[own, :3].tobytes()
    return b"".join(parts)


def _read_channel(cursor: Cursor, channel: int, count: int, joints: int, times: Float32Array) -> Keys:
    points, distances = cursor.array("u1" if len(times) <= 0xFF else "<u2", count), cursor.array("<u2", count)
    cursor.skip(4)
    packed, width = cursor.array("<u2", 3 * count).reshape(-1, 3), joints + -joints % 4
    previous = np.arange(count) - distances
    sound = count >= 2 * width and not distances[:width].any() and distances[width:].all() and previous.min() >= 0
    require(sound and len(set(previous[width:].tolist())) == count - width, "an animation's keys form no tracks")
    passed = points[previous[width:]].astype(int)
    require((points[width:] > passed).all() and (np.diff(passed) >= 0).all(), "an animation's keys are out of order")
    whole = not points[:width].any() and points.max() < len(times) and (points == len(times) - 1).sum() == width
    require(whole, "a track does not last as long as its animation")
    while previous.max() >= width:
        previous = previous[previous]
    values = np.zeros((count, 4), np.float32)
    if channel == ROTATION:
        values = _unpack_rotations(packed)
    else:
        values[:, :3] = packed.view(np.float16)
    require(np.isfinite(values).all(), "a key is not finite")
    real = previous < joints
    return Keys(3 * previous[real] + channel, times[points[real]], values[real])


def read_animation(data: bytes) -> OzzAnimation:
    cursor = Cursor(data)
    cursor.expect(_ANIMATION)
    duration, joints, name_size, time_count, *counts = cursor.read("f6I")
    require(not any(cursor.read("6I")), "an animation has iframes, which the engine's baker never writes")
    name, ratios = cursor.take(name_size).decode("utf-8", "surrogateescape"), cursor.array("<f4", time_count)
    require(0 < duration < np.inf and 0 < joints <= MAX_NODES, f"the animation {name!r} has no length or no joints")
    spans = time_count > 1 and ratios[0] == 0 and abs(ratios[-1] - 1) <= 1e-6 and (ratios[1:] > ratios[:-1]).all()
    require(spans, f"the times of the animation {name!r} do not rise from its start to its end")
    channels = [_read_channel(cursor, c, count, joints, ratios * duration) for c, count in enumerate(counts)]
    cursor.finish()
    return OzzAnimation(name, duration, joints, Keys.joined(*channels))
