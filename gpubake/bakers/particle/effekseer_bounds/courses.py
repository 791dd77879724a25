"""Values that change over an instance's life: by acceleration, by an easing or along an F-curve.

Each function draws the random parts once, and gives an `OverAge` of vectors with one, two or three components.
"""

from collections.abc import Sequence

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.lanes import (
    ZERO,
    LaneDraws,
    Lanes,
    OverAge,
    as_vector,
    length_of,
    stack_lanes,
)
from gpubake.bakers.particle.effekseer_bounds.refusal import unmeasurable
from gpubake.formats.effekseer.fields import RandomRange, Values

_CUBIC, _LINEAR = 0, 1
_BACK, _BOUNCE = 5, 6  # the tens of an easing's type. Those from 1 to 4 are the powers from 2 to 5
_HOLDS, _LOOPS, _MIRRORS = 0, 1, 2


def draw_range(draws: LaneDraws, ends: RandomRange, *, is_angle: bool = False) -> Lanes:
    """A vector (components, 1, lanes) from a range of numbers or of vectors."""
    low, high = (end if isinstance(end, tuple) else (end,) for end in (ends.low, ends.high))
    is_wide_angle = is_angle and any(abs(top - bottom) > 2.0 for bottom, top in zip(low, high, strict=True))
    return draws.between(low, high, gentle=is_wide_angle)


def draw_number(draws: LaneDraws, ends: RandomRange, *, is_angle: bool = False) -> Lanes:
    """A number (1, lanes) from a range."""
    number: Lanes = draw_range(draws, ends, is_angle=is_angle)[0]
    return number


def steady(value: Lanes) -> OverAge:
    """The same value at every age."""
    return lambda _: value


def accelerated(draws: LaneDraws, values: Values, start_key: str, *, is_angle: bool = False) -> OverAge:
    """A start, a velocity and an acceleration, per frame."""
    start = draw_range(draws, values[start_key], is_angle=is_angle)
    velocity = draw_range(draws, values["Velocity"])
    half_acceleration = draw_range(draws, values["Acceleration"]) / 2
    if half_acceleration.any():
        return lambda ages: start + (velocity + half_acceleration * ages) * ages
    return (lambda ages: start + velocity * ages) if velocity.any() else steady(start)


def _ease_in(family: int, time: Lanes) -> Lanes:
    if family == _BACK:
        return time * time * (2.8 * time - 1.8)
    if family != _BOUNCE:
        return time ** (family + 1)
    # In elevenths of the time that is left: a fall, and three ever lower arcs.
    left = 11.0 * (1.0 - time)
    arcs = [(half * half - (left - middle) ** 2) * 8 / 121 for middle, half in ((6, 2), (9, 1), (10.5, 0.5))]
    heights: Lanes = np.maximum.reduce([1.0 - left * left / 16, *arcs])
    return heights


def _progress(kind: int, easing: Values, time: Lanes) -> Lanes:
    """How far an easing has come, from 0 to 1 or a little beyond, at a time from 0 to 1."""
    if kind == _CUBIC and "Cubic" in easing:
        cube, square, linear = map(float, easing["Cubic"])
        return ((cube * time + square) * time + linear) * time
    if kind == _LINEAR:
        return time
    family, side = divmod(kind, 10)
    if not 1 <= family <= _BOUNCE or side > 2:
        raise unmeasurable(f"an easing of type {kind}")
    if side < 2:
        return 1.0 - _ease_in(family, 1.0 - time) if side else _ease_in(family, time)
    half = _ease_in(family, 1.0 - np.abs(2.0 * time - 1.0)) / 2
    return np.where(time <= 0.5, half, 1.0 - half)


def _through_middle(start: Lanes, middle: Lanes, end: Lanes, progress: Lanes) -> Lanes:
    """The natural cubic spline through three points, whose two parts share the progress by their lengths."""
    first = length_of(middle - start)
    split = first / np.maximum(first + length_of(end - middle), 1e-6)
    is_late = progress > split
    outer = np.where(is_late, end, start)
    inward = np.where(is_late, (1 - progress) / np.maximum(1 - split, 1e-6), progress / np.maximum(split, 1e-6))
    inward = np.clip(inward, 0.0, 1.0)
    bend = (start - 2 * middle + end) / 4 * (outer != middle).any(axis=0)
    point: Lanes = outer + (middle - outer + bend * (inward * inward - 1)) * inward
    return point


def eased(draws: LaneDraws, easing: Values, life: Lanes, *, is_angle: bool = False) -> OverAge:
    """From a start to an end over a life (1, lanes) in frames, perhaps by way of a middle."""
    groups = list(easing.get("RandomGroups", ()))

    def point(key: str) -> Lanes:
        if len(set(groups)) == len(groups):
            return draw_range(draws, easing[key], is_angle=is_angle)
        low = as_vector(easing[key].low)
        return low + (as_vector(easing[key].high) - low) * draws.fractions(3)[groups]

    start = point("Start")
    end = point("End")
    middle = point("Middle") if easing.get("IsMiddleEnabled") else None
    kinds = [easing.get("Type", _CUBIC)]
    if easing.get("IsIndividualTypeEnabled"):
        kinds = [easing[f"Type{axis}"] for axis in "XYZ"]

    def at(ages: Lanes) -> Lanes:
        time = np.minimum(ages / np.maximum(life, 1e-6), 1.0)
        progress = stack_lanes(*(_progress(kind, easing, time) for kind in kinds))
        if middle is None:
            return start + (end - start) * progress
        return _through_middle(start, middle, end, progress)

    return at


def _beyond(kind: int, excess: Lanes, length: int) -> Lanes:
    """How far in from an end of a curve it is read, some frames beyond that end."""
    if kind == _HOLDS:
        return ZERO
    if kind not in (_LOOPS, _MIRRORS):
        raise unmeasurable(f"an F-curve with an end of type {kind}")
    return length - excess % length if kind == _LOOPS else excess % length


def _sample(channel: Values, times: Lanes, default: float) -> Lanes:
    samples: Sequence[float] = channel["Samples"]
    first, length, spacing = channel["Span"]
    if not length:
        return ZERO + (samples[0] if samples else default)
    times = times - first
    if channel["StartType"] != _HOLDS:
        times = np.where(times < 0, _beyond(channel["StartType"], -times, length), times)
    if channel["EndType"] != _HOLDS:
        times = np.where(times > length, length - _beyond(channel["EndType"], times - length, length), times)
    values: Lanes = np.interp(times, np.minimum(np.arange(len(samples)) * spacing, length), samples)
    return values


def curved(draws: LaneDraws, curves: Values, life: Lanes, default: float = 0.0) -> OverAge:
    """F-curves over frames or over percent of the life, each with a random offset. One without keys is `default`."""
    channels = [channel for key, channel in curves.items() if key.startswith("Keys/")]
    offset = draws.between(*([channel[key] for channel in channels] for key in ("OffsetMin", "OffsetMax")))

    def at(ages: Lanes) -> Lanes:
        times = ages * 100.0 / np.maximum(life, 1e-6) if curves["Timeline"] else ages
        return offset + stack_lanes(*(_sample(channel, times, default) for channel in channels))

    return at
