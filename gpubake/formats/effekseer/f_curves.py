"""Samples an *F-curve*: a value over time, which the editor keeps as keys, and an `.efk` as evenly spaced samples.

Between two keys the curve is a line, or a cubic Bézier curve in both time and value. So a sample needs the root of a
cubic, by Cardano's formula. That formula loses digits in 32-bit floats, and the game's bytes have those losses. Every
step is therefore rounded to 32 bits, by `single` or by `_multiply_add`.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from gpubake.errors import BakeError
from gpubake.formats.effekseer.arc_cosine import arc_cosine
from gpubake.formats.effekseer.elements import find, float_at, integer_at, single

MAX_SAMPLES = 100_000

_HOLDS = 0  # what a curve does beyond an end. The third kind goes back and forth
_LOOPS = 1
_LOWEST_ROOT = single(-1e-8)
_HIGHEST_ROOT = single(1.000001)


class _CurveKey(NamedTuple):
    frame: int
    value: float
    incoming: tuple[float, float]  # the frame and the value of a Bézier handle
    outgoing: tuple[float, float]
    is_linear: bool  # up to the next key


def _read_key(element: Element) -> _CurveKey:
    frame = integer_at(element, "Frame")
    value = float_at(element, "Value")
    incoming, outgoing = (
        (float_at(element, f"{side}X", single(frame)), float_at(element, f"{side}Y", value))
        for side in ("Left", "Right")
    )
    return _CurveKey(frame, value, incoming, outgoing, integer_at(element, "InterpolationType") == 1)


def _read_keys(channel: Element | None) -> list[_CurveKey]:
    holder = find(channel, "Keys")
    holder = channel if holder is None else holder
    elements = [] if holder is None else [element for element in holder if element.tag.startswith("Key")]
    return sorted(map(_read_key, elements), key=lambda key: (key.frame, key.value))


def _multiply_add(first: float, second: float, addend: float) -> float:
    """first x second + addend, with both the product and the sum rounded."""
    return single(single(first * second) + addend)


def _cube_root(value: float) -> float:
    return math.copysign(single(abs(value) ** (1 / 3)), value)


def _cubic_roots(square: float, linear: float, constant: float) -> Iterator[float]:
    """Yield the real roots of t³ + square t² + linear t + constant."""
    shift = single(square / 3)
    squared = single(square * square)
    p = single(single(linear / 3) - single(squared / 9))
    q = single(_multiply_add(-shift, linear, single(single(2 * squared * square) / 27)) + constant) / 2
    p_cubed = single(single(p * p) * p)
    discriminant = _multiply_add(q, q, p_cubed)
    if discriminant > 0:
        root = single(math.sqrt(discriminant))
        yield single(single(_cube_root(single(root - q)) + _cube_root(single(-q - root))) - shift)
    elif discriminant == 0:
        yield from (single(factor * _cube_root(-q) - shift) for factor in (2, -2))
    elif discriminant < 0:
        angle = arc_cosine(single(-q / single(math.sqrt(-p_cubed))))
        amplitude = 2 * single(math.sqrt(-p))
        for turn in range(3):
            yield _multiply_add(amplitude, single(math.cos(angle / 3 + turn * math.tau / 3)), -shift)


def _roots(cube: float, square: float, linear: float, constant: float) -> Iterator[float]:
    """Yield the real roots of a polynomial of the third degree or less."""
    if cube:
        yield from _cubic_roots(single(square / cube), single(linear / cube), single(constant / cube))
    elif square:
        discriminant = _multiply_add(linear, linear, -single(4 * square * constant))
        if discriminant >= 0:
            root = single(math.sqrt(discriminant))
            yield from (single(single(sign * root - linear) / (2 * square)) for sign in (-1, 1))
    elif linear:
        yield single(-constant / linear)
    elif not constant:
        yield 0.0


def _power_basis(start: float, first: float, second: float, end: float) -> tuple[float, float, float]:
    """The coefficients of t³, t² and t of a Bézier curve with these control values."""
    cube = _multiply_add(3, single(first - second), single(end - start))
    square = single(3 * single(single(start - 2 * first) + second))
    return cube, square, single(3 * single(first - start))


def _shortened(key: _CurveKey, handle: tuple[float, float], factor: float) -> tuple[float, float]:
    frame, value = handle
    new_frame = _multiply_add(factor, single(frame - key.frame), key.frame)
    return new_frame, _multiply_add(factor, single(value - key.value), key.value)


def _between(left: _CurveKey, right: _CurveKey, frame: int) -> float:
    """The value at a frame between two neighbouring keys."""
    length = right.frame - left.frame
    if left.is_linear and length:
        return _multiply_add(single(single(right.value - left.value) / length), frame - left.frame, left.value)
    if frame == left.frame:
        return left.value

    first, second = left.outgoing, right.incoming
    reach = single(abs(single(left.frame - first[0])) + abs(single(right.frame - second[0])))
    if reach > length:  # else time could run backwards
        first = _shortened(left, first, single(length / reach))
        second = _shortened(right, second, single(length / reach))

    roots = _roots(*_power_basis(left.frame, first[0], second[0], right.frame), single(left.frame - frame))
    t = next((root for root in roots if _LOWEST_ROOT <= root <= _HIGHEST_ROOT), None)
    if t is None:
        return 0.0
    cube, square, linear = _power_basis(left.value, first[1], second[1], right.value)
    t_squared = single(t * t)
    value = _multiply_add(t, linear, left.value)
    value = _multiply_add(t_squared, square, value)
    return _multiply_add(single(t_squared * t), cube, value)


def _value_at(keys: Sequence[_CurveKey], frame: int, before: int, after: int) -> float:
    """The value at a frame from the first key to the last. At those two, the curve is already beyond its end."""
    first, last = keys[0], keys[-1]
    if first.frame == last.frame:
        return first.value
    if frame == last.frame and after == _HOLDS:
        return last.value
    if frame == last.frame and after == _LOOPS:
        frame = first.frame
    if frame == first.frame and before == _HOLDS:
        return first.value
    if frame == first.frame and before != _LOOPS:
        frame = last.frame
    right = bisect_right(keys, frame, 1, len(keys) - 1, key=lambda key: key.frame)
    return _between(keys[right - 1], keys[right], frame)


def curve_span(channel: Element | None) -> tuple[int, int, int]:
    """A curve's first frame, its length in frames, and the frames between samples. All are 0 without keys."""
    keys = _read_keys(channel)
    if not keys:
        return 0, 0, 0
    spacing = integer_at(channel, "Sampling", 10)
    if spacing < 1:
        raise BakeError(f"Sampling is {spacing}, but must be at least 1")
    length = keys[-1].frame - keys[0].frame
    if length > spacing * MAX_SAMPLES:
        raise BakeError(f"Sampling is {spacing}, which is past the limit of {MAX_SAMPLES:,} samples for a curve")
    return keys[0].frame, length, spacing


def curve_samples(channel: Element | None, scale: float) -> list[float]:
    """A curve's samples, times `scale`. The last one is at the last key. Raises `BakeError`."""
    start, length, spacing = curve_span(channel)
    if not spacing:
        return []
    keys = _read_keys(channel)
    before = integer_at(channel, "StartType")
    after = integer_at(channel, "EndType")
    frames = (*range(start, start + length, spacing), start + length)
    return [single(_value_at(keys, frame, before, after) * scale) for frame in frames]
