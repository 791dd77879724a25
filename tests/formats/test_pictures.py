"""PNG, TGA and RIX."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

from gpubake.errors import BakeError
from gpubake.formats.png import decode_png
from gpubake.formats.rix import decode_rix
from gpubake.formats.tga import decode_tga
from tests.support.files import chunk, png, tga

NOISE = np.random.default_rng(0).integers(0, 256, (5, 7, 4), np.uint8)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("mode", ["RGBA", "RGB", "LA", "L", "P"])
def test_what_pillow_saves_reads_back(mode):
    image = Image.fromarray(NOISE).convert(mode) if mode != "P" else Image.fromarray(NOISE[..., :3]).quantize(9)
    expected = np.array(image.convert("RGBA"))
    assert np.array_equal(decode_png(saved(image, "PNG")), expected)
    for rle in (False, True):
        for orientation in (1, -1):
            assert np.array_equal(decode_tga(saved(image, "TGA", rle=rle, orientation=orientation)), expected)


@pytest.mark.parametrize("depth", [1, 2, 4, 8, 16])
def test_grey_png_is_copied_to_all_channels_and_keyed_at_full_depth(depth):
    top = 2**depth - 1
    data = png([[[0], [top - 1], [top]]], kind=0, depth=depth, extra=chunk(b"tRNS", struct.pack(">H", top)))
    below = 255 if depth == 16 else 255 - 255 // top
    assert decode_png(data).tolist() == [[[0, 0, 0, 255], [below] * 3 + [255], [255, 255, 255, 0]]]


def test_sixteen_bits_keep_the_high_byte():
    assert decode_png(png([[[0x12FF, 0x3400]]], kind=4, depth=16)).tolist() == [[[0x12, 0x12, 0x12, 0x34]]]
    key = chunk(b"tRNS", bytes([1, 2, 3, 4, 5, 6]))
    data = png([[[0x102, 0x304, 0x506], [0x102, 0x304, 0x507]]], kind=2, depth=16, extra=key)
    assert decode_png(data).tolist() == [[[1, 3, 5, 0], [1, 3, 5, 255]]]


def test_palette_alpha_may_be_shorter_than_the_palette():
    tables = chunk(b"PLTE", bytes(range(6))) + chunk(b"tRNS", b"\x09")
    assert decode_png(png([[[1], [0]]], kind=3, depth=2, extra=tables)).tolist() == [[[3, 4, 5, 255], [0, 1, 2, 9]]]


def test_bytes_after_the_last_row_or_the_last_chunk_do_no_harm():
    assert np.array_equal(decode_png(png(NOISE, surplus=b"more") + b"and more"), NOISE)


def test_tga_skips_its_id_and_obeys_both_origin_bits():
    body = bytes([1, 2, 3, 4])
    for flags, expected in {0: [3, 4, 1, 2], 0x20: [1, 2, 3, 4], 0x10: [4, 3, 2, 1], 0x30: [2, 1, 4, 3]}.items():
        assert decode_tga(tga(3, 8, (2, 2), body, flags, name=b"id"))[..., 0].ravel().tolist() == expected


def test_tga_run_may_cross_rows():
    assert decode_tga(tga(10, 24, (2, 3), b"\x85\3\2\1")).reshape(6, 4).tolist() == [[1, 2, 3, 255]] * 6


def test_sixteen_bit_tga_has_alpha_only_if_declared_and_used():
    def pixels(flags, *words):
        return decode_tga(tga(2, 16, (2, 1), struct.pack("<2H", *words), flags))[0].tolist()

    assert pixels(1, 0xFC00, 0x001F) == [[255, 0, 0, 255], [0, 0, 255, 0]]
    assert pixels(0, 0xFC00, 0x001F) == pixels(1, 0x7C00, 0x001F) == [[255, 0, 0, 255], [0, 0, 255, 255]]


def test_a_fourth_byte_of_zeros_is_padding_unless_it_is_declared_as_alpha():
    def alpha(flags, last=0, kind=None):
        data = tga(2, 32, (2, 1), bytes([1, 2, 3, 0, 4, 5, 6, last]), flags)
        if kind is not None:
            data += bytes(494) + struct.pack("<BI4x", kind, len(data)) + b"TRUEVISION-XFILE.\0"
        return decode_tga(data)[0, :, 3].tolist()

    assert alpha(0) == alpha(8, kind=2) == alpha(8, last=9, kind=0) == alpha(0, last=9, kind=1) == [255, 255]
    assert alpha(8) == alpha(8, kind=3) == [0, 0]
    assert alpha(0, last=9) == alpha(0, last=9, kind=3) == [0, 9]


def test_tga_colour_map_may_start_past_zero():
    data = tga(1, 8, (2, 1), bytes([3, 2, 1, 6, 5, 4, 11, 10]), colours=(10, 2, 24))
    assert decode_tga(data).tolist() == [[[4, 5, 6, 255], [1, 2, 3, 255]]]
    with pytest.raises(BakeError, match="outside its colour map"):
        decode_tga(data[:-1] + b"\x09")


RIX = b"RIX3\2\0\1\0\xaf\0" + bytes([63, 1, 2, 3, 4, 5]).ljust(768, b"\0") + b"\1\0"


def test_rix_palette_is_red_green_blue():
    assert decode_rix(RIX).tolist() == [[[12, 16, 20, 255], [252, 4, 8, 255]]]


SAMPLES = [
    (decode_png, png(NOISE)),
    (decode_tga, tga(2, 32, (7, 5), NOISE.tobytes())),
    (decode_tga, tga(10, 24, (2, 3), b"\x83abc\x01defghi")),
    (decode_tga, tga(9, 8, (2, 1), b"abcdef\x01\0\1", colours=(0, 2, 24))),
    (decode_rix, RIX),
]


@pytest.mark.parametrize(("decode", "data"), SAMPLES, ids=range(len(SAMPLES)))
def test_every_truncation_is_refused(decode, data):
    assert decode(data).size
    for size in range(len(data)):
        with pytest.raises(BakeError):
            decode(data[:size])


def test_every_damaged_byte_of_a_png_is_noticed():
    data = png(NOISE)
    for at in range(len(data) - 4):  # the end chunk's checksum guards nothing
        with pytest.raises(BakeError):
            decode_png(data[:at] + bytes([data[at] ^ 0x11]) + data[at + 1 :])


@pytest.mark.parametrize(("side", "cause"), [(60000, "past the limit"), (16000, "too short|cut short")])
def test_a_huge_claim_is_refused(side, cause):
    for decode, data in (
        (decode_png, png(NOISE, claim=(side, side))),
        (decode_tga, tga(2, 32, (side, side), b"abcd")),
        (decode_tga, tga(10, 32, (side, side), b"\xffabcd")),
    ):
        with pytest.raises(BakeError, match=cause):
            decode(data)
