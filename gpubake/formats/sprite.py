"""The engine's sprite container, version 2. docs/sprites.md has the layout."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError

Pixels = NDArray[np.uint8]
"""(height, width, 4): red, green, blue, alpha."""

MAX_SIDE = MAX_FRAMES = MAX_DURATION = 0xFFFF
MAX_PIXELS = 16384 * 16384
"""In all frames of one sprite."""

STILL_DURATION = 100

ATLAS_SIDES = 2046, 4094, 8190
"""The most pixels that a frame's side can have in each of the game's atlases. The device and the use choose one."""

_MAGIC, _VERSION = 43, 2
_QUAD, _EMPTY, _MESH = range(3)
_HEADER = struct.Struct("<BBHHB")
_FRAME = struct.Struct("<BhhHHhh")
_SHARED = struct.Struct("<BH")
_GEOMETRY = struct.Struct("<BHIHHii")


class Mesh(NamedTuple):
    """Triangles that span a frame's stored pixels exactly. With none, the frame draws nothing."""

    vertices: NDArray[np.uint16]  # (count, 2): x, y
    indices: NDArray[np.uint16]  # three a triangle
    source_size: tuple[int, int]  # width, height of the frame as it was drawn
    origin: tuple[int, int]  # of the stored pixels in that frame; negative where they are padded


EMPTY_MESH = Mesh(np.empty((0, 2), np.uint16), np.empty(0, np.uint16), (0, 0), (0, 0))


class Frame(NamedTuple):
    pixels: Pixels
    offset: tuple[int, int] = (0, 0)
    step: tuple[int, int] = (0, 0)  # the engine's NextX, NextY
    mesh: Mesh | None = None  # None for the plain quad


@dataclass
class Sprite:
    directions: list[list[Frame | int]]  # a number repeats that earlier frame of the direction
    duration: int = STILL_DURATION  # of the whole animation, in milliseconds

    def frames(self) -> list[Frame]:
        return [frame for frames in self.directions for frame in frames if not isinstance(frame, int)]


def check_size(width: int, height: int, frames: int = 1) -> None:
    """Refuse a size before any memory is spent on it."""
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise BakeError(f"is {width}x{height}; each side of a frame must be from 1 to {MAX_SIDE} pixels")
    if width * height * frames > MAX_PIXELS:
        raise BakeError(f"is {width}x{height}, which takes it past the limit of {MAX_PIXELS:,} pixels in a sprite")


def take_room(room: int, width: int, height: int) -> int:
    """The same for one more frame of a sprite that has `room` pixels left. Returns what is left then."""
    check_size(width, height)
    if width * height > room:
        raise BakeError(f"is past the limit of {MAX_PIXELS:,} pixels in a sprite")
    return room - width * height


def check_frames(sizes: Iterable[tuple[int, int]], count: int) -> None:
    """The same for the frames of a whole sprite, which has `count` in each direction."""
    if count > MAX_FRAMES:
        raise BakeError(f"is past a sprite's limit of {MAX_FRAMES} frames")
    room = MAX_PIXELS
    for width, height in sizes:
        room = take_room(room, width, height)


def encode_sprite(sprite: Sprite) -> bytes:
    count = len(sprite.directions[0])
    if not 0 <= sprite.duration <= MAX_DURATION:
        raise BakeError(f"lasts {sprite.duration} ms; a sprite can last from 0 to {MAX_DURATION} ms")
    parts: list[bytes | memoryview] = [_HEADER.pack(_MAGIC, _VERSION, count, sprite.duration, len(sprite.directions))]
    for frames in sprite.directions:
        for frame in frames:
            if isinstance(frame, int):
                parts.append(_SHARED.pack(1, frame))
                continue
            pixels, offset, step, mesh = frame
            try:
                parts += _FRAME.pack(0, *offset, pixels.shape[1], pixels.shape[0], *step), pixels.data
            except struct.error:
                raise BakeError(f"has the offset {offset} and step {step}; each must be -32768 to 32767") from None
            if mesh is None or not len(mesh.indices):
                parts.append(b"\0" if mesh is None else b"\1")
            else:
                head = _GEOMETRY.pack(_MESH, len(mesh.vertices), len(mesh.indices), *mesh.source_size, *mesh.origin)
                parts.append(head + mesh.vertices.tobytes() + mesh.indices.tobytes())
    parts.append(bytes([_MAGIC]))
    return b"".join(parts)


def count_slots(head: bytes) -> int:
    """A container's frames, with the repeats, by its first bytes. At least 1, whatever they are."""
    _, _, count, _, directions = _HEADER.unpack_from(head.ljust(_HEADER.size))
    return int(count * directions) or 1


def triangle_areas(vertices: NDArray[np.integer], indices: NDArray[np.integer]) -> NDArray[np.int64]:
    """Twice the signed area of each triangle."""
    a, b, c = vertices.astype(np.int64)[indices.reshape(-1, 3).T]
    areas: NDArray[np.int64] = (b - a)[:, 0] * (c - a)[:, 1] - (b - a)[:, 1] * (c - a)[:, 0]
    return areas


class _SpriteCursor:
    def __init__(self, data: bytes) -> None:
        self.rest = memoryview(data)
        self.size = len(data)

    def take(self, size: int) -> memoryview:
        self.require(size <= len(self.rest), f"{size} more bytes are needed, but {len(self.rest)} remain")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def read(self, layout: struct.Struct) -> tuple[int, ...]:
        return layout.unpack(self.take(layout.size))

    def flag(self, values: int, name: str) -> int:
        """The next byte, which stays unread."""
        self.require(len(self.rest) > 0 and self.rest[0] < values, f"the {name} is missing or unknown")
        return self.rest[0]

    def require(self, condition: object, fault: str) -> None:
        if not condition:
            raise BakeError(f"is not a sound baked sprite: at byte {self.size - len(self.rest)}, {fault}")


def _decode_mesh(cursor: _SpriteCursor, width: int, height: int) -> Mesh | None:
    if cursor.flag(3, "mesh kind") != _MESH:
        return None if cursor.take(1)[0] == _QUAD else EMPTY_MESH
    _, points, corners, source_width, source_height, left, top = cursor.read(_GEOMETRY)
    cursor.require(points >= 3 and 3 <= corners <= 6 * points and corners % 3 == 0, "a mesh has impossible counts")
    inside = -width < left < source_width and -height < top < source_height
    cursor.require(inside and source_width and source_height, "a mesh lies outside its source frame")
    vertices = np.frombuffer(cursor.take(4 * points), "<u2").reshape(-1, 2)
    indices = np.frombuffer(cursor.take(2 * corners), "<u2")
    bounds = [*vertices.min(0), *vertices.max(0)]
    cursor.require(bounds == [0, 0, width, height], "a mesh does not span its frame exactly")
    cursor.require(indices.max() < points, "a mesh refers to a vertex that it lacks")
    areas = triangle_areas(vertices, indices)
    cursor.require((areas > 0).all() or (areas < 0).all(), "a triangle is flat, or wound against the others")
    return Mesh(vertices, indices, (source_width, source_height), (left, top))


def _decode_frame(cursor: _SpriteCursor, index: int) -> Frame | int:
    if cursor.flag(2, "frame kind"):
        earlier = cursor.read(_SHARED)[1]
        cursor.require(earlier < index, f"frame {index} repeats frame {earlier}, which does not come before it")
        return earlier
    _, x, y, width, height, step_x, step_y = cursor.read(_FRAME)
    cursor.require(width and height, "a frame has no pixels")
    pixels = np.frombuffer(cursor.take(4 * width * height), np.uint8).reshape(height, width, 4)
    return Frame(pixels, (x, y), (step_x, step_y), _decode_mesh(cursor, width, height))


def decode_sprite(data: bytes) -> Sprite:
    """Read a container, refusing all that the engine's loader refuses."""
    cursor = _SpriteCursor(data)
    magic, version, count, duration, directions = cursor.read(_HEADER)
    cursor.require((magic, version) == (_MAGIC, _VERSION), "the signature or version is wrong")
    cursor.require(count and directions, "there are no frames")
    sprite = Sprite([[_decode_frame(cursor, index) for index in range(count)] for _ in range(directions)], duration)
    cursor.require(cursor.rest == bytes([_MAGIC]), "the footer is wrong, or more bytes follow it")
    return sprite
