"""The plist and the Godot files say what the JSON says. test_real_loaders.py gives them to the engines."""

import plistlib
import re

import numpy as np

from tests.atlas.test_inputs import ONE_CELL, animation, aseprite
from tests.support.atlases import figures
from tests.support.browser import MARKUP
from tests.support.files import DOT, read_tree

FILES = {**figures(8), f"{MARKUP}.png": DOT, "sub/a.gif": animation("GIF", disposal=2)}


def numbers_in(text):
    return [float(number) for number in re.findall(r"(?<!\w)-?[\d.]+", text)]


def test_the_plist_has_the_same_frames_with_y_up(pack, tmp_path):
    atlas = pack(FILES, "--format=cocos", "--max-size=100")
    plists = [plistlib.loads((tmp_path / f"out/atlas-{n}.plist").read_bytes()) for n in range(len(atlas.pages))]
    for name, frame in atlas.frames.items():
        plist = plists[frame["page"]]
        fields = plist["frames"][name]
        assert numbers_in(plist["metadata"]["size"]) == list(atlas.pages[frame["page"]].shape[1::-1])
        assert numbers_in(fields["textureRect"]) == list(frame["frame"].values())
        for key in ("vertices", "verticesUV", "triangles"):
            assert list(map(int, fields[key].split(" "))) == np.ravel(frame[key]).tolist()

        size, source_size, offset = (
            np.array(numbers_in(fields[f"sprite{key}"])) for key in ("Size", "SourceSize", "Offset")
        )
        left, bottom = (source_size - size) / 2 + offset
        assert [left, source_size[1] - bottom - size[1], *size] == list(frame["spriteSourceSize"].values())

    listed = plistlib.loads((tmp_path / "out/atlas-animations.plist").read_bytes())["animations"]["sub/a.gif"]
    seconds = {frame["spriteframe"]: frame["delayUnits"] * listed["delayPerUnit"] for frame in listed["frames"]}
    assert seconds == dict(zip(atlas.animations["sub/a.gif"], [0.05, 0.05, 0.2, 0.05], strict=True))


def test_godots_files_have_the_same_frames(pack, tmp_path):
    atlas = pack({name: data for name, data in FILES.items() if MARKUP not in name}, "--format=godot", "--max-size=100")
    for name, frame in atlas.frames.items():
        texts = {}
        for kind in ("tres", "tscn"):
            path = tmp_path / f"out/atlas-frames/{name}.{kind}"
            texts |= dict(re.findall(r"^(\w+) = (.*)", path.read_text(), re.M))
            page = path.parent / re.search('path="(.*?)"', path.read_text())[1]
            assert page.samefile(tmp_path / f"out/atlas-{frame['page']}.png")
        assert numbers_in(texts["region"]) == list(frame["frame"].values())
        for godot_key, key in {"polygon": "vertices", "uv": "verticesUV", "polygons": "triangles"}.items():
            assert numbers_in(texts[godot_key]) == np.ravel(frame[key]).tolist()

    sprite_frames = (tmp_path / "out/atlas-animations/sub/a.gif.tres").read_text()
    assert re.findall(r"SubResource\( (\d)", sprite_frames) == list("1233334") and '"speed": 20.0' in sprite_frames


def test_no_name_gets_into_a_godot_file_or_leads_out_of_its_folder(pack, tmp_path):
    tags = [(name, 0, 0, "forward") for name in ("../../../x", '"]', "", "a:b", "a%3Ab", "a/", "run", "Run")]
    assert (
        pack({"hero.png": DOT, "hero.json": aseprite(ONE_CELL, tags=tags)}, "--format=godot", "--interlock").code == 0
    )
    files = read_tree(tmp_path / "out/atlas-animations")
    assert len(set(map(str.lower, files))) == 9 and all(
        name.endswith(".tscn") and b"hero" not in text for name, text in files.items()
    )
    assert "Up to date" in pack({}, "--format=godot", "--interlock").out
