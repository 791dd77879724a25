"""A sprite as the engine has it: its frames and meshes, its limits, and the container that it is baked into.

A sprite has a row of frames for each *direction* that its figure can face. The container is of version 2, and
little-endian:

    header     u8 43, u8 2, u16 frames in a direction, u16 duration in ms, u8 directions
    frames     direction by direction, each one a picture or a repeat
    footer     u8 43

    picture    u8 0, i16 offset x and y, u16 width and height, i16 step x and y, RGBA pixels,
               u8 shape: 0 for a quad, 1 for nothing to draw, 2 for the mesh that follows
    mesh       u16 vertices, u32 indices, u16 source width and height, i32 origin x and y,
               u16 x and y of each vertex, u16 each index
    repeat     u8 1, u16 index of an earlier frame of the direction

x runs to the right and y down, in pixels. The engine places a frame by its *root*, the middle of its bottom edge.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats.cursor import Cursor

Pixels = NDArray[np.uint8]
"""A picture, as (height, width, 4): red, green, blue, alpha."""

# The container has a u16 for each of these.
MAX_SIDE = 0xFFFF
MAX_FRAMES = 0xFFFF
_MAX_DURATION_MS = 0xFFFF

MAX_PIXELS = 16384 * 16384
"""The most pixels in all frames of one sprite together."""

ATLAS_SIDES = 2046, 4094, 8190
"""The most pixels that a frame's side can have in each of the game's atlases. The game chooses one as it runs."""

DEFAULT_FRAME_MS = 100
"""How long a frame lasts if its source does not say."""

_MAGIC = 43
_VERSION = 2
_FOOTER = bytes([_MAGIC])

_PICTURE_TAG = 0
_REPEAT_TAG = 1

_QUAD_TAG = 0
_EMPTY_TAG = 1
_MESH_TAG = 2
_QUAD_SHAPE = bytes([_QUAD_TAG])

# Little-endian layouts, as `struct` names them. The last three start with their tag.
_HEADER_LAYOUT = "BBHHB"
_PICTURE_LAYOUT = "BhhHHhh"
_REPEAT_LAYOUT = "BH"
_MESH_LAYOUT = "BHIHHii"

_HEADER = struct.Struct("<" + _HEADER_LAYOUT)
_PICTURE = struct.Struct("<" + _PICTURE_LAYOUT)
_REPEAT = struct.Struct("<" + _REPEAT_LAYOUT)
_MESH = struct.Struct("<" + _MESH_LAYOUT)

_MAX_INDICES_PER_VERTEX = 6  # triangles that do not overlap number fewer than twice their vertices


class Mesh(NamedTuple):
    """The triangles that draw a frame. Their bounds are exactly its stored pixels. With none, it draws nothing."""

    vertices: NDArray[np.uint16]  # (count, 2): x and y in the stored pixels
    indices: NDArray[np.uint16]  # flat, three for each triangle
    source_size: tuple[int, int]  # the width and height of the frame before it was cropped to the mesh
    origin: tuple[int, int]  # x and y of the stored pixels in that source; negative where they are padded


EMPTY_MESH = Mesh(np.empty((0, 2), np.uint16), np.empty(0, np.uint16), (0, 0), (0, 0))
"""The mesh of a frame that has no visible pixel."""


class Frame(NamedTuple):
    """One picture of a sprite."""

    pixels: Pixels
    offset: tuple[int, int] = (0, 0)  # x and y by which its root is moved when it is drawn
    step: tuple[int, int] = (0, 0)  # x and y by which an animation moves at this frame: the engine's NextX and NextY
    mesh: Mesh | None = None  # None if it is drawn as a quad


@dataclass
class Sprite:
    """A still picture or an animation, with equally many frames in each of its directions."""

    directions: list[list[Frame | int]]  # a number repeats the earlier frame of that index in the same direction
    duration: int = DEFAULT_FRAME_MS  # of the whole animation, in milliseconds

    def frames(self) -> list[Frame]:
        """The frames of all directions in order, without the repeats."""
        return [frame for frames in self.directions for frame in frames if not isinstance(frame, int)]


def doubled_triangle_areas(vertices: NDArray[np.integer], indices: NDArray[np.integer]) -> NDArray[np.int64]:
    """Twice the signed area of each triangle, from (count, 2) vertices and three indices for each triangle."""
    a, b, c = vertices.astype(np.int64)[indices.reshape(-1, 3).T]
    ab = b - a
    ac = c - a
    areas: NDArray[np.int64] = ab[:, 0] * ac[:, 1] - ab[:, 1] * ac[:, 0]
    return areas


# Limits. A decoder checks the sizes that a file claims before it spends any memory on them.


def check_size(width: int, height: int, frames: int = 1) -> None:
    """Raise `BakeError` unless a sprite can hold this many frames of this size."""
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise BakeError(f"is {width}x{height}; each side of a frame must be from 1 to {MAX_SIDE} pixels")
    if width * height * frames > MAX_PIXELS:
        raise BakeError(f"is {width}x{height}, which takes it past the limit of {MAX_PIXELS:,} pixels in a sprite")


def check_frame_count(frames_per_direction: int) -> None:
    """Raise `BakeError` if a direction has more frames than the container can count."""
    if frames_per_direction > MAX_FRAMES:
        raise BakeError(f"is past a sprite's limit of {MAX_FRAMES} frames")


class PixelBudget:
    """The pixels that one sprite may still take, for a decoder that learns the sizes of its frames one by one."""

    def __init__(self) -> None:
        self._pixels_left = MAX_PIXELS

    def spend(self, width: int, height: int) -> None:
        """Count one more frame. Raises `BakeError` if no frame can have its size, or the sprite has no room for it."""
        check_size(width, height)
        self._pixels_left -= width * height
        if self._pixels_left < 0:
            raise BakeError(f"is past the limit of {MAX_PIXELS:,} pixels in a sprite")


def check_frame_sizes(sizes: Iterable[tuple[int, int]], frames_per_direction: int) -> None:
    """Raise `BakeError` unless a sprite can hold frames of these widths and heights, which are of all directions."""
    check_frame_count(frames_per_direction)
    budget = PixelBudget()
    for width, height in sizes:
        budget.spend(width, height)


# Writing the container.


def encode_sprite(sprite: Sprite) -> bytes:
    """Encode a sprite's container. Raises `BakeError` if its duration, an offset or a step does not fit."""
    if not 0 <= sprite.duration <= _MAX_DURATION_MS:
        raise BakeError(f"lasts {sprite.duration} ms; a sprite can last from 0 to {_MAX_DURATION_MS} ms")

    header = _HEADER.pack(_MAGIC, _VERSION, len(sprite.directions[0]), sprite.duration, len(sprite.directions))
    parts: list[Any] = [header]  # bytes, and contiguous arrays
    for frames in sprite.directions:
        for frame in frames:
            if isinstance(frame, int):
                parts.append(_REPEAT.pack(_REPEAT_TAG, frame))
            else:
                parts += (_encode_picture_header(frame), frame.pixels, _encode_shape(frame.mesh))
    parts.append(_FOOTER)
    return b"".join(parts)


def _encode_picture_header(frame: Frame) -> bytes:
    height, width, _ = frame.pixels.shape
    try:
        return _PICTURE.pack(_PICTURE_TAG, *frame.offset, width, height, *frame.step)
    except struct.error:
        raise BakeError(f"has the offset {frame.offset} and step {frame.step}; each must be -32768 to 32767") from None


def _encode_shape(mesh: Mesh | None) -> bytes:
    if mesh is None:
        return _QUAD_SHAPE
    if len(mesh.indices) == 0:
        return _EMPTY_TAG.to_bytes()
    header = _MESH.pack(_MESH_TAG, len(mesh.vertices), len(mesh.indices), *mesh.source_size, *mesh.origin)
    return header + mesh.vertices.tobytes() + mesh.indices.tobytes()


# Reading the container.


class _ContainerHeader(NamedTuple):
    magic: int
    version: int
    frames_per_direction: int
    duration_ms: int
    direction_count: int


class _PictureHeader(NamedTuple):
    tag: int
    offset_x: int
    offset_y: int
    width: int
    height: int
    step_x: int
    step_y: int


class _SpriteMeshHeader(NamedTuple):
    tag: int
    vertex_count: int
    index_count: int
    source_width: int
    source_height: int
    origin_x: int
    origin_y: int


def _describe_fault(offset: int, fault: str) -> str:
    return f"is not a sound baked sprite: at byte {offset}, {fault}"


class _SpriteCursor(Cursor):
    """A `Cursor` whose errors all say that the file is no sound baked sprite, and at which byte."""

    def _describe_shortage(self, start: int, size: int) -> str:
        return _describe_fault(start, f"{size} more bytes are needed, but {len(self.data) - start} remain")

    def require(self, condition: object, fault: str) -> None:
        """Raise `BakeError` with `fault` and the cursor's offset, unless the condition holds."""
        if not condition:
            raise BakeError(_describe_fault(self.offset, fault))

    def peek_tag(self, highest_tag: int, name: str) -> int:
        """The next byte, which stays unread. Raises `BakeError`, calling it `name`, if it is missing or too high."""
        if self.offset == len(self.data) or self.data[self.offset] > highest_tag:
            raise BakeError(_describe_fault(self.offset, f"the {name} is missing or unknown"))
        return self.data[self.offset]


def count_frames_with_repeats(head: bytes) -> int:
    """How many frames a container has, with the repeats, by its first seven bytes. At least 1, whatever they are."""
    header = _ContainerHeader._make(_HEADER.unpack_from(head.ljust(_HEADER.size)))
    return max(header.frames_per_direction * header.direction_count, 1)


def decode_sprite(data: bytes) -> Sprite:
    """Decode a container, as arrays that are views of `data`. Raises `BakeError` for all that the engine refuses."""
    cursor = _SpriteCursor(data)
    header = _ContainerHeader._make(cursor.read(_HEADER_LAYOUT))
    cursor.require(header.magic == _MAGIC and header.version == _VERSION, "the signature or version is wrong")
    cursor.require(header.frames_per_direction and header.direction_count, "there are no frames")

    directions = []
    for _ in range(header.direction_count):
        directions.append([_read_frame(cursor, index) for index in range(header.frames_per_direction)])

    cursor.require(memoryview(data)[cursor.offset :] == _FOOTER, "the footer is wrong, or more bytes follow it")
    return Sprite(directions, header.duration_ms)


def _read_frame(cursor: _SpriteCursor, index: int) -> Frame | int:
    """Read the frame of this index in its direction. A repeat is returned as the index of the frame that it repeats."""
    if cursor.peek_tag(_REPEAT_TAG, "frame kind") == _REPEAT_TAG:
        _, repeated = cursor.read(_REPEAT_LAYOUT)
        cursor.require(repeated < index, f"frame {index} repeats frame {repeated}, which does not come before it")
        return int(repeated)

    header = _PictureHeader._make(cursor.read(_PICTURE_LAYOUT))
    cursor.require(header.width and header.height, "a frame has no pixels")
    pixels = cursor.read_array(np.uint8, header.height * header.width * 4).reshape(header.height, header.width, 4)
    mesh = _read_shape(cursor, header.width, header.height)
    return Frame(pixels, (header.offset_x, header.offset_y), (header.step_x, header.step_y), mesh)


def _read_shape(cursor: _SpriteCursor, width: int, height: int) -> Mesh | None:
    tag = cursor.peek_tag(_MESH_TAG, "mesh kind")
    if tag == _MESH_TAG:
        return _read_mesh(cursor, width, height)
    cursor.skip(1)
    return None if tag == _QUAD_TAG else EMPTY_MESH


def _read_mesh(cursor: _SpriteCursor, width: int, height: int) -> Mesh:
    """Read and check the mesh of a frame whose stored pixels have this size."""
    header = _SpriteMeshHeader._make(cursor.read(_MESH_LAYOUT))
    has_possible_counts = (
        header.vertex_count >= 3
        and 3 <= header.index_count <= _MAX_INDICES_PER_VERTEX * header.vertex_count
        and header.index_count % 3 == 0
    )
    cursor.require(has_possible_counts, "a mesh has impossible counts")
    has_source = header.source_width > 0 and header.source_height > 0
    meets_source = -width < header.origin_x < header.source_width and -height < header.origin_y < header.source_height
    cursor.require(has_source and meets_source, "a mesh lies outside its source frame")

    vertices = cursor.read_array("<u2", 2 * header.vertex_count).reshape(-1, 2)
    indices = cursor.read_array("<u2", header.index_count)
    bounds = [*vertices.min(axis=0), *vertices.max(axis=0)]
    cursor.require(bounds == [0, 0, width, height], "a mesh does not span its frame exactly")
    cursor.require(indices.max() < header.vertex_count, "a mesh refers to a vertex that it lacks")
    areas = doubled_triangle_areas(vertices, indices)
    cursor.require((areas > 0).all() or (areas < 0).all(), "a triangle is flat, or wound against the others")

    return Mesh(vertices, indices, (header.source_width, header.source_height), (header.origin_x, header.origin_y))
