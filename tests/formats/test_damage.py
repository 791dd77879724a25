"""Every parser, on files cut short or with a byte changed: a named error or a sound result, in little memory."""

import io
import random
import struct
import tempfile
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import gpubake
from gpubake.bakers.effect.build import EffectBuilder
from gpubake.bakers.image.load import load_sprite
from gpubake.errors import BakeError
from gpubake.formats import fores, ozz, sprite, vorbis, zip_pack
from gpubake.formats.fo3d import parse_fo3d
from gpubake.formats.fofx import parse_fofx
from gpubake.formats.fotxt import parse_fotxt
from gpubake.formats.ini import parse_ini
from gpubake.formats.model_info import read_model_info
from gpubake.formats.pack import PackMember
from gpubake.formats.sprite_info import encode_entry
from gpubake.formats.text_pack import encode_texts
from gpubake.formats.wav import decode_wav
from gpubake.inspection.summary import summarize
from gpubake.metadata.enums import Enums
from gpubake.packing.reading import read_pack_bytes
from gpubake.project.archives import open_archive
from gpubake.project.profile import EngineLimits
from tests.support import fbx, legacy, models
from tests.support.effects import EFFECT, need_compilers
from tests.support.files import DOT, frm, png, rgba, tga, write_tree
from tests.support.sounds import tune, wav
from tests.support.world import World, item, placed

ROUNDS = 400
PICTURE = np.random.default_rng(0).integers(0, 256, (5, 9)) * (np.arange(9) > 3)


def inspected(name):
    return lambda data: summarize(name, data)


def baked_shader():
    need_compilers()
    return EffectBuilder(["spv"], EngineLimits()).build(EFFECT.encode(), print)["-1-frag-spv"]


@cache
def baked_data():
    with tempfile.TemporaryDirectory() as folder:
        world, lamp = World(Path(folder)), item("Lamp", Price=3, Motto="lit", Tag="t") + "$Text = Lamp"
        world.bake({"Content/a.fopro": lamp, "Maps/M.fomap": "[ProtoMap]\n" + placed("Item", 1, "Lamp", Hex="1 2") * 2})
        return world.tree()


class Files(dict):
    """As much of a `Reader` as images need."""

    def find(self, *names):
        return next((name for name in names if name in self), None)

    def read(self, name):
        return self[name]

    def warn(self, name, text):
        print(name, text)


def image(kind):
    def parse(data):
        baked = sprite.encode_sprite(load_sprite(f"a.{kind}", Files({f"a.{kind}": data, "b.png": DOT}), 6))
        return sprite.decode_sprite(baked) and baked

    return parse


def packed(kind):
    contents = [b"", b"short", b"long " * 40]
    rows = zip("abc", contents, kind.hash_each(contents), strict=True)
    kind.write(file := io.BytesIO(), [PackMember(n, len(c), h, *kind.compress(c, 1, 5)) for n, c, h in rows], 1, 5)
    return file.getvalue()


def read_pack(data):
    with ThreadPoolExecutor(1) as pool:
        return read_pack_bytes(data, pool)


def archive(name):
    def parse(data):
        opened = open_archive(Path(name), io.BytesIO(data))
        return [opened.read(member) for member in opened.sizes]

    return parse


def dat():
    content, stored = b"long " * 40, zlib.compress(b"long " * 40)
    tree = struct.pack("<II", 1, 5) + b"a\\b.c" + struct.pack("<B3I", 1, len(content), len(stored), 0)
    return stored + tree + struct.pack("<II", len(tree), len(stored) + len(tree) + 8)


def spr(packed):
    return legacy.spr(lambda *slot: slot[2] < 2 and legacy.zar(PICTURE, b"\0"), 1, {b"a": [0, 0]}, packed, bytes(4))


ZAR = legacy.zar_of(bytes([4, 9, 0, 1, 6, 0, 70, 7, 80]), (3, 2), b"\1\2\0\0\0" + bytes(9))
LOOPED = {
    "fotxt": (
        lambda data: encode_texts(b"T", [parse_fotxt(data, print), parse_fotxt(data[9:], print)]),
        b"{a}{b}{one\ntwo}\n# note\n{c}{}{three}",
    ),
    "art": (image("art"), legacy.art([[PICTURE]] * 8)),
    "still art": (image("art"), legacy.art([[PICTURE, PICTURE.T]])),
    "mos": (image("mos"), legacy.mos(np.tile(PICTURE, 8))),
    "mosc": (image("mos"), legacy.compressed(legacy.mos(PICTURE))),
    "bam": (image("bam"), legacy.bam([PICTURE, PICTURE.T], [[1, 0]])),
    "bamc": (image("bam"), legacy.compressed(legacy.bam([PICTURE], [[0]], packed=False))),
    "zar": (image("zar"), ZAR),
    "til": (image("til"), legacy.til(ZAR, ZAR)),
    "plain spr": (image("spr"), spr(False)),
    "packed spr": (image("spr"), spr(True)),
}
FO3D = "Model a.fbx Anim 1 1 ModelFile ~Base\nLayer 1 Value 2 Attach b.fbx Link Bone1 Scale* 1.5 DisableLayer 2-3"


@cache
def baked_model():
    character = fbx.fbx(*fbx.character(vertices=12, bones=2, clips=1, keys=2))
    files = {"Art/a.fbx": character, "Art/b.fbx": fbx.fbx([fbx.box()]), "Art/a.fo3d": FO3D, "Game.fomain": models.PACK}
    with tempfile.TemporaryDirectory() as folder:
        write_tree(Path(folder), files)
        with gpubake.Catalog(gpubake.load_project(folder, engine_profile="2026.10")) as catalog:
            return {name: catalog.bake(name) for name in catalog.outputs()}


def rig():
    return read_model_info(baked_model()["Art/a.fo3d"])[2]


PARSERS = LOOPED | {
    "png": (image("png"), png(rgba(PICTURE))),
    "tga": (image("tga"), tga(9, 8, (3, 2), bytes(range(6)) + b"\x82\1\2\0\1\0", colours=(0, 2, 24))),
    "rix": (image("rix"), legacy.rix(PICTURE)),
    "frm": (image("frm"), frm([[PICTURE % 200]] * 6)),
    "fofrm": (image("fofrm"), b"fps=8\ncount=2\noffs_x=-3\nfrm_0=b.png\nfrm_1=b$1.png\nnext_x_1=2\n"),
    "sprite": (sprite.decode_sprite, image("frm")(frm([[PICTURE % 200]]))),
    "wav": (decode_wav, wav(tune(9, 2), bits=24, extensible=True)),
    "float wav": (lambda data: vorbis.encode_vorbis(*decode_wav(data), 0.5), wav(tune(4), bits=32, tag=3)),
    "ogg": (vorbis.check_vorbis, vorbis.encode_vorbis(tune(9000), 8000, 0.5)),
    "fofx": (lambda data: parse_fofx(data, 6), EFFECT.encode()),
    "ini": (parse_ini, b"a = 1\n[Section]\nb += 2 \\\n 3 # note\n"),
    "fores": (read_pack, packed(fores)),
    "zip pack": (read_pack, packed(zip_pack)),
    "zip input": (archive("a.zip"), packed(zip_pack)),
    "dat": (archive("a.dat"), dat()),
    "fo3d": (lambda data: parse_fo3d("a.fo3d", lambda _: data, Enums({}, set(), ""), 30, 8), FO3D.encode()),
    "model mesh": (inspected("a.fbx"), lambda: baked_model()["Art/a.fbx"]),
    "model description": (inspected("a.fo3d"), lambda: baked_model()["Art/a.fo3d"]),
    "model index": (inspected(models.INDEX), lambda: baked_model()[f"Art/{models.INDEX}"]),
    "sprite index": (
        inspected("a.foinfo"),
        encode_entry("a.png", "a.png", sprite.Sprite([[sprite.Frame(rgba(PICTURE)), 0]])).encode(),
    ),
    "whole ogg": (inspected("a.ogg"), vorbis.encode_vorbis(tune(9000), 8000, 0.5)),
    "spir-v": (inspected("a.fofx-1-frag-spv"), baked_shader),
    **{
        path: (inspected(path), lambda path=path: baked_data()[path])
        for path in ("Protos/Protos.fopro-bin-server", "Maps/M.fomap-bin-server", "Texts/Texts.Items.engl.fotxt-bin")
    },
    "ozz skeleton": (ozz.read_skeleton, lambda: ozz.encode_skeleton(rig().skeleton)),
    "ozz animation": (ozz.read_animation, lambda: ozz.encode_animation(rig().clips[0][1])),
}


def damaged(data, seed):
    """Most of the damage is near the ends, where the headers and the runs are."""
    chance = random.Random(seed)
    for _ in range(ROUNDS):
        at = chance.choice([1, -1]) * chance.randrange(min(len(data), chance.choice([48, 256, len(data)]))) % len(data)
        byte = chance.choice([0, 255, data[at] ^ 1 << chance.randrange(8), chance.randrange(256)])
        yield data[:at] + (bytes([byte]) + data[at + 1 :] if chance.random() < 0.7 else b"")


def sound(name):
    parse, data = PARSERS[name]
    return parse, data() if callable(data) else data


def outcomes(name):
    parse, data = sound(name)
    for variant in damaged(data, name):
        try:
            yield parse(variant)
        except BakeError as error:
            yield error


@pytest.fixture(autouse=True)
def small_sprites(monkeypatch):
    """A changed size is often a legal one, of a picture that is mostly clear."""
    monkeypatch.setattr(sprite, "MAX_PIXELS", 1 << 18)


@pytest.mark.parametrize("name", PARSERS)
def test_damage_gives_a_named_error_or_a_sound_result(name):
    parse, data = sound(name)
    parse(data)
    tracemalloc.start()
    try:
        refused = sum(isinstance(outcome, BakeError) for outcome in outcomes(name))
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()
    assert ROUNDS // 20 < refused < ROUNDS


def test_no_damage_to_a_fores_goes_unseen():
    data = PARSERS["fores"][1]
    for variant in {*damaged(data, 0)} - {data}:
        with pytest.raises(BakeError):
            read_pack(variant)


def test_a_damaged_effect_gives_a_named_error_or_all_its_outputs():
    need_compilers()
    builder = EffectBuilder(["spv", "spv_sdl", "glsl_es", "msl_ios"], EngineLimits())
    counts, refused = set(), 0
    for variant in damaged(EFFECT.encode(), 0):
        try:
            counts.add(len(builder.build(variant, print)))
        except BakeError as error:
            refused += str(error).startswith("line ")
    assert counts == {10, 19}
    assert refused > ROUNDS // 4
