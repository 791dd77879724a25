"""Arcanum's ART."""

import numpy as np
import pytest

from gpubake.errors import BakeError
from gpubake.formats.art import decode_art
from tests.support.legacy import COLOURS, art, painted

PICTURE = np.array([[0, 0, 0, 0, 5], [6, 7, 0, 0, 0], [0, 0, 0, 0, 8]])


def marks(frames):
    return [frame.pixels[0, 0, 0] for frame in frames]


@pytest.mark.parametrize("packed", [False, True])
def test_a_still_takes_the_first_entry_and_the_pixels_after_the_table(packed):
    [[frame]] = (sprite := decode_art(art([[PICTURE]], packed=packed), "", 6)).directions
    assert np.array_equal(frame.pixels, painted(PICTURE))
    assert (frame.step, sprite.duration) == ((1, 1), 125)


@pytest.mark.parametrize(("directions", "turns"), [(6, [1, 2, 3, 5, 6, 7]), (8, [1, 2, 3, 4, 5, 6, 7, 0])])
def test_each_rotation_has_its_own_pixels(directions, turns):
    data = art([[np.full((1 + turn, 2), 10 * turn + frame) for frame in (1, 2)] for turn in range(8)])
    assert list(map(marks, decode_art(data, "", directions).directions)) == [[10 * t + 1, 10 * t + 2] for t in turns]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [1, 2, 3, 4]),
        ("f2", [3]),
        ("F1-2", [2, 3]),
        ("f9-2", [4, 3]),
        ("f2-", [3, 4]),
        ("f0xf3", [4]),
        ("f", [1, 2, 3, 4]),
    ],
)
def test_frame_ranges(options, expected):
    assert marks(decode_art(art([[[[mark]] for mark in (1, 2, 3, 4)]]), options, 6).frames()) == expected


def test_palette_glow_and_mirrors():
    data, other = art([[PICTURE]], palettes=(COLOURS, COLOURS // 2)), COLOURS // 2
    [frame] = decode_art(data, "0f0H1Tv", 6).frames()
    expected = painted(PICTURE[::-1, ::-1], other)
    expected[..., 3] = expected[..., :3].max(axis=2)
    assert np.array_equal(frame.pixels, expected)
    assert frame.step == (-1, -1)
    assert np.array_equal(decode_art(data, "3", 6).frames()[0].pixels, painted(PICTURE))


def test_runs_that_overrun_their_frame_are_refused():
    data = bytearray(art([[PICTURE]]))
    data[132 + 1024 + 28] = 100
    with pytest.raises(BakeError, match="do not fit their frame of 5x3"):
        decode_art(bytes(data), "", 6)
