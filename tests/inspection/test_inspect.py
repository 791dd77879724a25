"""`gpubake inspect`. Packs and models are with their own tests, and damaged files in test_damage.py."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpubake
from gpubake.cli import main
from tests.support.effects import EFFECT, need_compilers
from tests.support.files import PACK, frm, png, rgba
from tests.support.game import pack
from tests.support.sounds import tune, wav
from tests.support.world import World, item, placed
from tests.verification.test_verify import DISC, MESHES

QUAD = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n"


@pytest.fixture
def inspect(capsys):
    """In both forms."""

    def run(name):
        capsys.readouterr()
        assert main(["inspect", str(name), "--json"]) == 0
        facts = json.loads(capsys.readouterr().out)
        assert main(["inspect", str(name)]) == 0
        assert capsys.readouterr().out.startswith(f"{Path(name)}: {facts['kind']}, and sound\n")
        return facts

    return run


def test_data(tmp_path, inspect):
    items, town = (
        item("Lamp", Tag="lit", Static=1) + "$Text engl Desc = Тусклая",
        "[ProtoMap]\n" + placed("Item", 7, "Lamp"),
    )
    World(tmp_path, "2026.10").bake({"Content/a.fopro": items, "Maps/Town.fomap": town}, build_hash="abc")
    protos = inspect("Baking/Protos/Protos.fopro-bin-server")
    assert ({(row["type"], row["name"]) for row in protos["prototypes"]}, protos["strings"]) == (
        {("Item", "Lamp"), ("Map", "Town")},
        ["lit"],
    )
    for side in ("server", "client"):
        [row] = inspect(f"Baking/Maps/Town.fomap-bin-{side}")["items"]
        assert (row["id"], row["prototype"]) == (7, "Lamp")
    config = inspect("Baking/Configs/(Root).fomain-client")
    assert config["settings"][-1] == {"name": "World.Size", "value": "10"}
    assert config["packs"][1] == {"Name": "Configs", "ServerOnly": "1"}
    [text] = inspect("Baking/Texts/Texts.Items.germ.fotxt-bin")["texts"]
    assert text == {"pack": "Items", "keys": ["Lamp", "Desc", ""], "text": "Тусклая"}
    assert inspect("Baking/Metadata/Metadata.fometa-mapper")["fileVersion"] == 5
    assert inspect("Baking/Resources.build-hash")["text"] == "abc"
    assert {row["name"]: row["scheduled"] for row in inspect("Baking/Baking.report.json")["bakers"]}["Map"] == 2


def test_sprites_and_sounds(game, inspect):
    files = {"Art/a.png": png(rgba(DISC)), "Sound/a.wav": wav(tune(4000, 2), rate=8000)}
    game.bake({"Game.fomain": MESHES + pack("Sound", "Audio"), **files})
    [frame] = inspect("Baking/Art/a.png")["frames"]
    assert (frame["form"], frame["sourceSize"]) == ("mesh", [40, 40])
    assert np.count_nonzero(DISC) < frame["area"] <= np.prod(frame["size"]) < DISC.size
    [entry] = inspect("Baking/Art/SpriteInfo/Art.foinfo")["sprites"]
    assert entry == {"name": "a.png", "source": "a.png", "frames": 1, "milliseconds": 100, "directions": 1}
    assert inspect("Baking/Sound/a.wav") == {"kind": "Vorbis sound", "channels": 2, "rate": 8000, "seconds": 0.5}


def test_effects(game, inspect):
    need_compilers()
    game.bake({"Game.fomain": "Gpubake.SkipShaderFlavors = dxbc\n" + pack("Art", "Effect"), "Art/a.fofx": EFFECT})
    facts = {name: inspect(game.output / name) for name in game.tree()}
    assert {own["kind"] for own in facts.values()} == {"effect", "effect bindings", "SPIR-V shader", "shader text"}
    bound = {row["name"] for row in facts["Art/a.fofx-1-info"]["EffectInfo"]}
    assert bound & {row["name"] for row in facts["Art/a.fofx-1-frag-spv"]["variables"]}


def test_mesh_maps(game, inspect):
    game.write({"Wall.obj": QUAD})
    assert main(["mesh-maps", "bake", "Wall.obj", "--resolution", "8", "--maps", "ao", "--bits", "16"]) == 0
    picture = inspect("Assets/MeshMaps/Wall_ao.png")
    assert (picture["size"], picture["bits"], picture["channels"][0]["most"]) == ([8, 8], 16, 255)
    assert inspect("Assets/MeshMaps/Wall_ao.png.meta")["guid"] == gpubake.MeshMapLibrary().resolve("Wall", "ao").guid
    assert inspect("ProjectSettings/MeshMapBake.vxsettings")["resolution"] == 8


def test_a_sprite_comes_back_as_pngs_of_its_sources_size(game, capsys):
    game.bake({"Game.fomain": MESHES, "Art/a.png": png(rgba(DISC)), "Art/b.frm": frm([[DISC // 255] * 11] * 6)})
    for _ in range(2):
        assert main(["inspect", "Baking/Art/a.png", "--png", "Out"]) == 0
    back = np.asarray(Image.open("Out/a.png"))
    assert np.array_equal(back[..., 3], DISC)
    assert np.array_equal(back[DISC > 0], rgba(DISC)[DISC > 0])
    assert main(["inspect", "Baking/Art/b.frm", "--png", "Out/b"]) == 0
    assert {path.name for path in Path("Out/b").iterdir()} == {
        f"b_d{d}_{n:02}.png" for d in range(6) for n in range(11)
    }

    assert main(["inspect", "Baking/Art/a.png", "--png", "Art"]) == 1
    assert "is there already" in capsys.readouterr().err
    assert Path("Art/a.png").read_bytes() == png(rgba(DISC))
    assert main(["inspect", "absent", "--png", "Out"]) == 1


def test_names_cannot_drive_the_terminal(game, capsys):
    game.bake({"Game.fomain": PACK.replace("Image", "Text"), "Art/T.engl.fotxt": "{a}{}{\x1b[2Jb}"})
    assert main(["inspect", "Baking/Art/Art.T.engl.fotxt-bin"]) == 0
    assert r"'\x1b[2Jb'" in capsys.readouterr().out


def test_dxbc_chunks(inspect, capsys):
    chunks = b"ISGN\4\0\0\0abcd" + b"SHDR\x08\0\0\0abcdefgh"
    data, path = b"DXBC" + struct.pack("<16x5I", 1, 40 + len(chunks), 2, 40, 52) + chunks, Path("a.fofx-1-frag-dxbc")
    path.write_bytes(data)
    assert inspect(path)["chunks"] == [{"name": "ISGN", "bytes": 4}, {"name": "SHDR", "bytes": 8}]
    for damaged in (data[:-1], data.replace(b"SHDR\x08", b"SHDR\x09")):
        path.write_bytes(damaged)
        assert main(["inspect", str(path)]) == 1
        assert path.name in capsys.readouterr().err
