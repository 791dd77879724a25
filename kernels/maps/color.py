"""Reads the colour of the high mesh at a point: that of its corners, times that of its texture, in linear light.

A texture is filtered bilinearly, after its sRGB bytes are decoded. v = 1 is the top of its picture.
"""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import device_function, pointer_at
from gpubake.kernels.maps.barycentric import SurfacePoint, interpolate, interpolate_attribute
from gpubake.kernels.maps.layout import NO_TEXTURE, Colors
from gpubake.kernels.maps.vector_math import HALF, ONE, ZERO, Float32, Vector, add, clamp, scale, sub

# What a texture does beyond its edges.
REPEAT = 0
CLAMP = 1
MIRROR = 2

_MAX_COORDINATE = np.float32(1e12)  # in pixels; an int64 holds it


class TextureLayout(NamedTuple):
    """One row of `Colors.textures`."""

    first_pixel: int  # in `Colors.pixels`
    width: int
    height: int
    wrap_u: int  # REPEAT, CLAMP or MIRROR
    wrap_v: int


_TEXTURE_FIELDS = len(TextureLayout._fields)


@device_function
def _wrapped(index: int, size: int, wrap: int) -> int:
    """The row or column of a picture that stands for one which may lie beyond it."""
    if wrap == CLAMP:
        return min(max(index, 0), size - 1)
    if wrap == MIRROR:
        index %= 2 * size
        return min(index, 2 * size - 1 - index)
    return index % size


@device_function
def _floor_and_fraction(coordinate: Float32) -> tuple[int, Float32]:
    """Split a number into the whole number at or below it, and the rest."""
    coordinate = clamp(coordinate, -_MAX_COORDINATE, _MAX_COORDINATE)
    whole = int(coordinate)
    whole -= int(np.float32(whole) > coordinate)  # `int` rounds towards 0
    return whole, coordinate - np.float32(whole)


@device_function
def _pixel(colors: Colors, texture: TextureLayout, column: int, row: int) -> Vector:
    """The linear colour of one pixel."""
    row_start = texture.first_pixel + _wrapped(row, texture.height, texture.wrap_v) * texture.width
    pixel = pointer_at(colors.pixels, 4 * (row_start + _wrapped(column, texture.width, texture.wrap_u)))
    return colors.to_linear[pixel[0]], colors.to_linear[pixel[1]], colors.to_linear[pixel[2]]


@device_function
def _mix(start: Vector, end: Vector, fraction: Float32) -> Vector:
    """The colour that is `fraction` of the way from `start` to `end`."""
    return add(start, scale(sub(end, start), fraction))


@device_function
def color_at(colors: Colors, point: SurfacePoint) -> Vector:
    """The linear red, green and blue at a point of the high mesh."""
    tint = interpolate_attribute(colors.at_corners, point)
    texture_index = colors.triangle_textures[point.triangle]
    if texture_index == NO_TEXTURE:
        return tint

    fields = pointer_at(colors.textures, _TEXTURE_FIELDS * texture_index)
    texture = TextureLayout(fields[0], fields[1], fields[2], fields[3], fields[4])
    uvs = pointer_at(colors.corner_uvs, 3 * 2 * point.triangle)
    u, v, _ = interpolate((uvs[0], uvs[1], ZERO), (uvs[2], uvs[3], ZERO), (uvs[4], uvs[5], ZERO), point.u, point.v)
    column, across = _floor_and_fraction(u * np.float32(texture.width) - HALF)
    row, down = _floor_and_fraction((ONE - v) * np.float32(texture.height) - HALF)

    upper = _mix(_pixel(colors, texture, column, row), _pixel(colors, texture, column + 1, row), across)
    lower = _mix(_pixel(colors, texture, column, row + 1), _pixel(colors, texture, column + 1, row + 1), across)
    red, green, blue = _mix(upper, lower, down)
    return tint[0] * red, tint[1] * green, tint[2] * blue
