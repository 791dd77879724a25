"""Fallout Tactics' formats: ZAR, TIL and SPR."""

import struct

import numpy as np
import pytest

from gpubake.errors import BakeError
from gpubake.formats.spr import decode_spr
from gpubake.formats.zar import decode_zar
from tests.support import legacy
from tests.support.legacy import til

PALETTE = struct.pack("<I", 2) + bytes([1, 2, 3, 0, 4, 5, 6, 0])
RUNS = bytes([1 << 2, 2 << 2 | 1, 0, 1, 1 << 2 | 2, 0, 70, 1 << 2 | 3, 80])


def zar(runs=RUNS, size=(3, 2), palette=b"\1" + PALETTE + b"\1"):
    return legacy.zar_of(runs, size, palette)


def spr(sequences, packed):
    """Two frames. The first layer's alpha tells frame and facing; the second adds an opaque pixel beside it."""

    def layer(frame, facing, number):
        return number < 2 and zar(bytes([1 << 2 | 2, 1, 255 if number else 10 * frame + facing]), (1, 1), b"\0")

    return legacy.spr(layer, 2, sequences, packed, PALETTE)


SEQUENCES = {b"Stand": [0], b"Walk": [1, -43, 0, 0, 0, -5, 9, 0, 1]}


def test_zar_has_four_kinds_of_run_and_a_blue_first_palette():
    assert decode_zar(zar()).reshape(-1, 4).tolist() == [
        [0, 0, 0, 0], [3, 2, 1, 255], [6, 5, 4, 255], [3, 2, 1, 70], [6, 5, 4, 80], [0, 0, 0, 0],
    ]  # fmt: skip


def test_til_is_a_list_of_zars(bake):
    sprite = bake({"Art/a.til": til(zar(), zar(b"", (1, 4)))}).sprite("a.til")
    assert (sprite.duration, [frame.pixels.shape for frame in sprite.frames()]) == (200, [(2, 3, 4), (4, 1, 4)])


@pytest.mark.parametrize("packed", [False, True])
def test_spr_sequence_facings_layers_and_tints(packed):
    sprite = decode_spr(spr(SEQUENCES, packed), "[1,300,0,-1]wALK", 6)
    assert [frames[0].pixels[0, 0, 3] for frames in sprite.directions] == [12, 13, 14, 16, 17, 10]
    _, second, repeat = sprite.directions[0]
    assert (second.pixels.tolist(), second.step, repeat) == ([[[6, 5, 4, 2], [255, 5, 3, 255]]], (16, 24), 0)


def test_a_fofrm_picks_a_sequence(bake):
    files = {f"Art/{name}.fofrm": f"frm=a${name}.spr" for name in ("stand", "walk", "run")}
    result = bake(files | {"Art/a.spr": spr(SEQUENCES, True)})
    assert len(result.sprite("stand.fofrm").frames()) == 1
    assert "has no sequence 'run'; it has Stand, Walk" in result.err
    assert "a$walk.spr: repeats a frame" in result.err


@pytest.mark.parametrize(
    ("data", "message"),
    [(zar(size=(2, 2)), "do not fit"), (zar(RUNS[:-1]), "do not fit"), (zar(size=(60000, 60000)), "past the limit")],
    ids=range(3),
)
def test_a_bad_zar_is_refused(data, message):
    with pytest.raises(BakeError, match=message):
        decode_zar(data)


def test_runs_cross_rows_and_a_later_layer_covers_only_where_it_is_solid():
    under, over = np.arange(1, 25).reshape(4, 6), np.array([[0, 0, 0], [0, 30, 31], [32, 33, 0]])
    faint = zar(bytes([2 << 2 | 2, 40, 127, 41, 128]), (2, 1), b"\0")
    layers = [legacy.zar(under, b"\0"), None, legacy.zar(over, b"\0"), faint]
    pixels = decode_spr(legacy.spr(lambda *slot: layers[slot[2]], 1, {b"a": [0]}), "", 6).frames()[0].pixels
    under[:3, 2:5], under[0, 4] = np.where(over, over, under[:3, 2:5]), 41
    expected = legacy.painted(under)
    expected[0, 4, 3] = 128
    assert np.array_equal(pixels, expected)
