"""Where a stage's nodes are at one time of a clip."""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.bounds.layout import ONE, TWO, ZERO
from gpubake.kernels.dsl import FloatPointer, IntPointer, device_function, pointer_at
from gpubake.kernels.float3 import Float3, add, load, make_float3, multiply, store

MOST_TERMS = 24
"""Enough for `slerp_weights` at any angle."""

_CLOSE, _NEAR = np.float32(0.995), np.float32(0.9)


class Tracks(NamedTuple):
    starts: IntPointer
    times: FloatPointer
    values: FloatPointer
    overshoot: int


@device_function
def slerp_weights(cosine: Any, share: Any, terms: int) -> tuple[Any, Any]:
    """sin((1 - share) a) / sin(a) and sin(share a) / sin(a), for the angle with this cosine, which is not negative.

    The series is from Eberly, "A Fast and Accurate Algorithm for Computing SLERP" (2011). It takes arrays too.
    """
    rest, count = ONE - share, ZERO
    early, late, early_term, late_term = rest, share, rest, share
    for _ in range(terms):
        count += ONE
        step = (cosine - ONE) / (count * (TWO * count + ONE))
        early_term = early_term * (rest * rest - count * count) * step
        late_term = late_term * (share * share - count * count) * step
        early, late = early + early_term, late + late_term
    return early, late


@device_function
def _locate(tracks: Tracks, track: int, time: Any) -> tuple[FloatPointer, FloatPointer, Any]:
    """Two keys' values, and how far from the first to the second `time` lies. Outside its keys a track holds the last.

    With `overshoot` it is as the 2026.08 baker has it for a reversed clip: from the later key, it goes away from the
    earlier one, and outside its keys a track holds the first.
    """
    keys, values, low, high = tracks.times, tracks.values, tracks.starts[track] + 0, tracks.starts[track + 1] - 1
    if tracks.overshoot:
        if time <= keys[low] or time > keys[high]:
            return pointer_at(values, 4 * low), pointer_at(values, 4 * low), ZERO
    elif time < keys[low] or time >= keys[high]:
        return pointer_at(values, 4 * high), pointer_at(values, 4 * high), ZERO
    while high - low > 1:
        middle = (low + high) >> 1
        if keys[middle] < time or (keys[middle] == time and not tracks.overshoot):
            low = middle
        else:
            high = middle
    start, other = (high, low) if tracks.overshoot else (low, high)
    return pointer_at(values, 4 * start), pointer_at(values, 4 * other), (time - keys[start]) / (keys[high] - keys[low])


@device_function
def _vector(tracks: Tracks, track: int, time: Any) -> tuple[Any, Any, Any]:
    a, b, share = _locate(tracks, track, time)
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@device_function
def _quaternion(tracks: Tracks, track: int, time: Any) -> tuple[Any, Any, Any, Any]:
    a, b, share = _locate(tracks, track, time)
    dot = a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
    cosine = abs(dot)
    of_a, of_b = slerp_weights(cosine, share, 2 if cosine > _CLOSE else 5 if cosine > _NEAR else MOST_TERMS)
    of_b = -of_b if dot < ZERO else of_b
    return a[0] * of_a + b[0] * of_b, a[1] * of_a + b[1] * of_b, a[2] * of_a + b[2] * of_b, a[3] * of_a + b[3] * of_b


@device_function
def _animated(tracks: Tracks, track: int, time: Any) -> tuple[Any, ...]:
    """Translation x rotation x scale, as four columns of three."""
    tx, ty, tz = _vector(tracks, track, time)
    x, y, z, w = _quaternion(tracks, track + 1, time)
    sx, sy, sz = _vector(tracks, track + 2, time)
    k = TWO / (x * x + y * y + z * z + w * w)
    return (
        (ONE - k * (y * y + z * z)) * sx, k * (x * y + z * w) * sx, k * (x * z - y * w) * sx,
        k * (x * y - z * w) * sy, (ONE - k * (x * x + z * z)) * sy, k * (y * z + x * w) * sy,
        k * (x * z + y * w) * sz, k * (y * z - x * w) * sz, (ONE - k * (x * x + y * y)) * sz,
        tx, ty, tz,
    )  # fmt: skip


@device_function
def columns(world: FloatPointer, node: int, lanes: int) -> tuple[Float3, Float3, Float3, Float3]:
    at = 4 * node
    return load(world, at, lanes), load(world, at + 1, lanes), load(world, at + 2, lanes), load(world, at + 3, lanes)


@device_function
def mixed(a: Float3, b: Float3, c: Float3, of_a: Any, of_b: Any, of_c: Any) -> Float3:
    return add(add(multiply(a, of_a), multiply(b, of_b)), multiply(c, of_c))


@device_function
def pose(
    stage: IntPointer,
    rests: FloatPointer,
    first_tracks: IntPointer,
    tracks: Tracks,
    time: Any,
    world: FloatPointer,
    lanes: int,
) -> None:
    """Fill `world` with four float3s for each node, the columns of its matrix. Parents come before their children."""
    for node in range(stage[0]):
        if first_tracks[node] >= 0:
            m = _animated(tracks, first_tracks[node] + 0, time)
        else:
            r = pointer_at(rests, 12 * node)
            m = r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9], r[10], r[11]
        x, y, z = make_float3(ONE, ZERO, ZERO), make_float3(ZERO, ONE, ZERO), make_float3(ZERO, ZERO, ONE)
        shift = make_float3(ZERO, ZERO, ZERO)
        if stage[2 + node] >= 0:
            x, y, z, shift = columns(world, stage[2 + node], lanes)
        store(world, 4 * node, lanes, mixed(x, y, z, m[0], m[1], m[2]))
        store(world, 4 * node + 1, lanes, mixed(x, y, z, m[3], m[4], m[5]))
        store(world, 4 * node + 2, lanes, mixed(x, y, z, m[6], m[7], m[8]))
        store(world, 4 * node + 3, lanes, add(mixed(x, y, z, m[9], m[10], m[11]), shift))
