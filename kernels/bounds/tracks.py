"""Evaluates a clip's tracks at a time, on the device.

Between two keys, a translation or a scale moves along a straight line, and a rotation along the shorter arc (SLERP).
Outside its keys, on either side, a track has the value of its last key.

With *overshoot*, a track is instead evaluated as the baker of the 2026.08 engine evaluates a reversed clip. That baker
starts from the later key, and moves away from the earlier one, where it should move towards it. Outside its keys the
track then has the value of its first key.

    value    earlier key        later key
                  o-----------------o - - - - - - - - >
                        normal           overshoot
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.bounds.layout import KEY_FLOATS, ONE, TWO, ZERO, ClipView, Scalar, ScalarTriple, read_int
from gpubake.kernels.dsl import FloatPointer, device_function, pointer_at

MAX_SLERP_TERMS = 24
"""So many terms make `slerp_weights` as exact as a 32-bit float at any angle."""

# The series converges faster at smaller angles, which most neighbouring keys have.
_TINY_ANGLE_COSINE = np.float32(0.995)  # about 6 degrees between the quaternions
_TINY_ANGLE_TERMS = 2
_SMALL_ANGLE_COSINE = np.float32(0.9)  # about 26 degrees
_SMALL_ANGLE_TERMS = 5


class _KeyBlend(NamedTuple):
    """A track's value at some time, as a blend of the values of two of its keys."""

    start: FloatPointer
    end: FloatPointer
    fraction: Scalar  # of the way from `start` to `end`: from 0 to 1, or with overshoot from -1 to 0


@device_function
def slerp_weights(cosine: Scalar, fraction: Scalar, term_count: int) -> tuple[Scalar, Scalar]:
    """The weights of two unit quaternions in the rotation that lies `fraction` of the way from the first to the second.

    They are sin((1 - fraction) a) / sin(a) and sin(fraction a) / sin(a), for the angle a between the quaternions. Its
    `cosine` must not be negative. The host may pass NumPy arrays for `cosine` and `fraction`.

    Devices differ in their trigonometry, so this sums a series in (cosine - 1). The series is from Eberly, "A Fast and
    Accurate Algorithm for Computing SLERP" (2011).
    """
    remainder = ONE - fraction
    start_term = remainder
    end_term = fraction
    start_weight = start_term
    end_weight = end_term

    n = ZERO  # the number of the term, as a float
    for _ in range(term_count):
        n += ONE
        common_factor = (cosine - ONE) / (n * (TWO * n + ONE))
        start_term = start_term * (remainder * remainder - n * n) * common_factor
        end_term = end_term * (fraction * fraction - n * n) * common_factor
        start_weight = start_weight + start_term  # `+=` would change the caller's array
        end_weight = end_weight + end_term
    return start_weight, end_weight


@device_function
def _blend_keys(clip: ClipView, start_key: int, end_key: int, fraction: Scalar) -> _KeyBlend:
    """The blend of two keys, which are given by their indices in the clip."""
    start = pointer_at(clip.key_values, KEY_FLOATS * start_key)
    end = pointer_at(clip.key_values, KEY_FLOATS * end_key)
    return _KeyBlend(start, end, fraction)


@device_function
def _find_keys(clip: ClipView, track: int, time: Scalar) -> _KeyBlend:
    """Find the keys of a track on both sides of `time`, by binary search. A track has at least one key."""
    times = clip.key_times
    earlier = read_int(clip.track_starts, track)
    later = read_int(clip.track_starts, track + 1) - 1

    # The time of a key belongs to the interval after that key, but with overshoot to the interval before it.
    if clip.overshoot:
        if time <= times[earlier] or time > times[later]:
            return _blend_keys(clip, earlier, earlier, ZERO)
    elif time < times[earlier] or time >= times[later]:
        return _blend_keys(clip, later, later, ZERO)

    while later - earlier > 1:
        middle = (earlier + later) >> 1
        if times[middle] < time or (times[middle] == time and not clip.overshoot):
            earlier = middle
        else:
            later = middle

    start_key = later if clip.overshoot else earlier
    end_key = earlier if clip.overshoot else later
    fraction = (time - times[start_key]) / (times[later] - times[earlier])
    return _blend_keys(clip, start_key, end_key, fraction)


@device_function
def sample_vector(clip: ClipView, track: int, time: Scalar) -> ScalarTriple:
    """The value of a track of translations or scales at `time`, which is in seconds."""
    start, end, fraction = _find_keys(clip, track, time)
    x = start[0] + (end[0] - start[0]) * fraction
    y = start[1] + (end[1] - start[1]) * fraction
    z = start[2] + (end[2] - start[2]) * fraction
    return x, y, z


@device_function
def sample_quaternion(clip: ClipView, track: int, time: Scalar) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """The x, y, z and w of a track of rotations at `time`, which is in seconds. The result is not normalised."""
    start, end, fraction = _find_keys(clip, track, time)
    dot = start[0] * end[0] + start[1] * end[1] + start[2] * end[2] + start[3] * end[3]
    cosine = abs(dot)

    if cosine > _TINY_ANGLE_COSINE:
        term_count = _TINY_ANGLE_TERMS
    elif cosine > _SMALL_ANGLE_COSINE:
        term_count = _SMALL_ANGLE_TERMS
    else:
        term_count = MAX_SLERP_TERMS
    start_weight, end_weight = slerp_weights(cosine, fraction, term_count)
    if dot < ZERO:
        end_weight = -end_weight  # q and -q are the same rotation, and the nearer of them gives the shorter arc

    x = start[0] * start_weight + end[0] * end_weight
    y = start[1] * start_weight + end[1] * end_weight
    z = start[2] * start_weight + end[2] * end_weight
    w = start[3] * start_weight + end[3] * end_weight
    return x, y, z, w
