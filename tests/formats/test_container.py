"""The sprite container and the sprite index."""

import struct

import numpy as np
import pytest

from gpubake.errors import BakeError
from gpubake.formats.sprite import EMPTY_MESH, Frame, Mesh, Sprite, decode_sprite, encode_sprite
from gpubake.formats.sprite_info import encode_entry

PIXELS = np.arange(8, dtype=np.uint8).reshape(1, 2, 4)
MESH = Mesh(np.uint16([[0, 0], [2, 0], [2, 1], [0, 1]]), np.uint16([0, 1, 2, 0, 2, 3]), (5, 6), (-1, 2))
SPRITE = Sprite([[Frame(PIXELS, (-1, 2), (3, -4), MESH), 0, Frame(PIXELS, mesh=EMPTY_MESH), Frame(PIXELS)]], 400)


def encoded(sprite):
    return encode_sprite(sprite)


def test_layout():
    plain = struct.pack("<BhhHHhh", 0, 0, 0, 2, 1, 0, 0) + bytes(range(8))
    assert encoded(SPRITE) == b"".join(
        [
            struct.pack("<BBHHB", 43, 2, 4, 400, 1),
            struct.pack("<BhhHHhh", 0, -1, 2, 2, 1, 3, -4) + bytes(range(8)),
            struct.pack("<BHIHHii14H", 2, 4, 6, 5, 6, -1, 2, 0, 0, 2, 0, 2, 1, 0, 1, 0, 1, 2, 0, 2, 3),
            b"\1\0\0",
            plain + b"\1",
            plain + b"\0",
            b"\x2b",
        ]
    )
    assert encoded(decode_sprite(encoded(SPRITE))) == encoded(SPRITE)


def test_reader_refuses_any_other_length_or_version():
    data = encoded(SPRITE)
    for damaged in (*(data[:size] for size in range(len(data))), data + b"\x2b", b"\x2b\3" + data[2:]):
        with pytest.raises(BakeError):
            decode_sprite(damaged)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"indices": np.uint16([0, 1, 2, 0, 3, 2])}, "wound against"),
        ({"indices": np.uint16([0, 1, 1])}, "flat"),
        ({"indices": np.uint16([0, 1, 4])}, "vertex that it lacks"),
        ({"indices": np.uint16([0, 1, 2, 3])}, "impossible counts"),
        ({"vertices": MESH.vertices * np.uint16(2)}, "span"),
        ({"origin": (5, 0)}, "outside its source"),
    ],
)
def test_reader_refuses_an_unsound_mesh(change, cause):
    with pytest.raises(BakeError, match=cause):
        decode_sprite(encoded(Sprite([[Frame(PIXELS, mesh=MESH._replace(**change))]])))


def test_reader_refuses_a_repeat_of_a_later_frame():
    with pytest.raises(BakeError, match="does not come before"):
        decode_sprite(encoded(Sprite([[1, Frame(PIXELS)]])))


def test_index_entry():
    assert encode_entry("a.fr0", "a.frm", SPRITE) == (
        "[a.frm]\nSourcePath = a.fr0\nInfoVersion = 1\nFrameCount = 4\nDurationMs = 400\nDirectionCount = 1\n"
        "SharedFrameIndices = -1 0 -1 -1\nOffsetsX = -1 -1 0 0\nOffsetsY = 2 2 0 0\nWidths = 2 2 2 2\n"
        "Heights = 1 1 1 1\nNextOffsetsX = 3 3 0 0\nNextOffsetsY = -4 -4 0 0\n\n"
    )


def test_a_name_cannot_add_lines_to_the_index():
    with pytest.raises(BakeError, match="line break"):
        encode_entry("a\n[b].png", "a\n[b].png", SPRITE)
