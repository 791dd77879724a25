"""The Infinity Engine's MOS and BAM."""

import numpy as np
import pytest

from gpubake.errors import BakeError
from gpubake.formats.infinity import decode_bam, decode_mos
from tests.support.legacy import COLOURS, bam, compressed, mos, painted

NOISE = np.random.default_rng(0).integers(0, 256, (70, 130))
DOTS = [[[mark]] for mark in (1, 2, 3)]


def with_green(index):
    colours = COLOURS.copy()
    colours[0], colours[index] = (255, 0, 9), (0, 255, 0)
    return colours


@pytest.mark.parametrize("wrap", [bytes, compressed])
def test_mos_blocks_have_their_own_palettes_and_green_is_clear(wrap):
    pixels = decode_mos(wrap(mos(NOISE, lambda block: with_green(block + 1))))
    for block, (y, x) in enumerate((y, x) for y in (0, 64) for x in (0, 64, 128)):
        part = np.s_[y : y + 64, x : x + 64]
        assert np.array_equal(pixels[part], painted(NOISE[part], with_green(block + 1), block + 1))


@pytest.mark.parametrize("wrap", [bytes, compressed])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(("colours", "clear"), [(with_green(7), 7), (COLOURS, 0)], ids=["green", "no green"])
def test_bam_pixels_and_a_centre_outside_the_frame(wrap, packed, colours, clear):
    picture = NOISE * (np.arange(70) % 9 > 3)[:, None]
    [frame] = decode_bam(wrap(bam([picture], [[0]], colours, (-3, -4), packed)), "").frames()
    assert np.array_equal(frame.pixels, painted(picture, colours, clear))
    assert frame.step == (68, 74)


@pytest.mark.parametrize(
    ("options", "expected"),
    [("", [3, 1]), ("2", [2, 2, 3]), ("2-2", [3]), ("2-3", [2]), ("9", [3, 1]), ("2--1", [2, 2, 3])],
)
def test_bam_cycles(options, expected):
    assert [
        frame.pixels[0, 0, 0] for frame in decode_bam(bam(DOTS, [[], [2, 0], [1, 1, 2]]), options).frames()
    ] == expected


def test_a_bam_without_cycles_gives_all_its_frames_and_an_empty_frame_is_a_clear_pixel():
    frames = decode_bam(bam([*DOTS, np.zeros((0, 0))], [[]]), "").frames()
    assert [frame.pixels[..., 3].tolist() for frame in frames] == [[[255]]] * 3 + [[[0]]]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (bam(DOTS, [[], [0]]), "0", "no frames in cycle 0"),
        (bam(DOTS, [[3]]), "", "too few for the cycle"),
        (bam([NOISE], [[0]])[:-1], "", "do not fill a frame of 130x70"),
        (b"BAM V2  " + bytes(40), "", "PVRZ"),
        (b"BAMCV1  \xff\xff\xff\x7f" + bytes(40), "", "past the limit"),
        (compressed(compressed(bam(DOTS, [[0]]))), "", "lacks the signature"),
    ],
    ids=range(6),
)
def test_a_bad_bam_is_refused(data, options, message):
    with pytest.raises(BakeError, match=message):
        decode_bam(data, options)
