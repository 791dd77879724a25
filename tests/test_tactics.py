"""Fallout Tactics' formats: ZAR, TIL and SPR."""

import random
import struct
import zlib
from contextlib import suppress

import pytest

from gpubake.errors import BakeError
from gpubake.formats.spr import decode_spr
from gpubake.formats.sprite import encode_sprite
from gpubake.formats.zar import decode_til, decode_zar

PALETTE = struct.pack("<I", 2) + bytes([1, 2, 3, 0, 4, 5, 6, 0])
RUNS = bytes([1 << 2, 2 << 2 | 1, 0, 1, 1 << 2 | 2, 0, 70, 1 << 2 | 3, 80])


def sized(data):
    return struct.pack("<I", len(data)) + data


def zar(runs=RUNS, size=(3, 2), palette=b"\1" + PALETTE + b"\1"):
    return b"<zar>\x004\0" + struct.pack("<II", *size) + palette + sized(runs)


def til(*pictures):
    return b"<tile>\x0010\0" + bytes(20) + b"<tiledata>\x001\0" + struct.pack("<I", len(pictures)) + b"".join(pictures)


def spr(sequences, packed):
    """Two frames in eight facings. The first layer's alpha tells which; the second adds an opaque pixel beside it."""

    def layer(frame, facing, number):
        runs = bytes([1 << 2 | 2, 1, 255 if number else 10 * frame + facing])
        return b"\1" + struct.pack("<II", number, 0) + zar(runs, (1, 1), b"\0") if number < 2 else b"\0"

    slots = [(frame, facing, number) for frame in range(2) for facing in range(8) for number in range(4)]
    pictures = 4 * PALETTE + b"".join(layer(*slot) for slot in sorted(slots, key=lambda s: s[::-1] if packed else s))
    head = b"<sprite>\x004\0" + struct.pack("<3Bii3xI", 0, 0, 0, 5, 7, len(sequences))
    for name, items in sequences.items():
        head += struct.pack(f"<I{len(items)}h{4 * len(items)}x", len(items), *items) + sized(name) + bytes(2)
    table = sized(b"all") + struct.pack("<II", 2, 8) + struct.pack("<4i", 20, 30, 0, 0) * 16
    head += b"<spranim>\x001\0" + struct.pack("<I", len(head) + 16 + len(table)) + table
    block = b"2\0" + struct.pack("<I", len(pictures)) + zlib.compress(pictures) if packed else b"1\0" + pictures
    return head + b"<spranim_img>\0" + block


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


@pytest.mark.parametrize("packed", [None, False, True], ids=["til", "plain spr", "packed spr"])
def test_damage_gives_a_named_error_or_a_sprite(packed):
    data, chance, refused = til(zar(), zar()) if packed is None else spr(SEQUENCES, packed), random.Random(0), 600
    for _ in range(refused):
        at = chance.randrange(len(data))
        damaged = data[:at] + chance.choice([b"", bytes([chance.randrange(256)]) + data[at + 1 :]])
        with suppress(BakeError):
            encode_sprite(decode_til(damaged) if packed is None else decode_spr(damaged, "", 6))
            refused -= 1
    assert 150 < refused < 600
