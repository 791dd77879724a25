"""The formats that an atlas reads, the names of their frames, and what is said of the other files."""

import json
import os

import numpy as np
import pytest
from PIL import Image

from gpubake.atlas import pictures
from gpubake.atlas.sequences import find_sequences
from tests.support.atlases import check_atlas, draw_back, image_file
from tests.support.files import DOT, frm, rgba, tga

PICTURE = rgba(255 * (np.indices((6, 10)).sum(axis=0) > 2))
PICTURE[..., :3] *= 64  # few colours, far apart, which a GIF keeps exactly
STEPS = [np.roll(PICTURE, shift, axis=1) for shift in range(4)]


def animation(kind, **options):
    later = [Image.fromarray(step) for step in STEPS[1:]]
    return image_file(STEPS[0], kind, save_all=True, append_images=later, duration=[50, 50, 200, 50], **options)


def aseprite(cells, image="C:\\export\\hero.png", tags=(), as_hash=True):
    frames = [
        {
            "frame": dict(zip("xywh", box, strict=True)),
            "rotated": rotated,
            "spriteSourceSize": {"x": 1, "y": 2, "w": box[2], "h": box[3]},
            "sourceSize": {"w": 12, "h": 8},
            "duration": 70,
        }
        for box, rotated in cells
    ]
    listed = {f"hero {9 - index}.aseprite": frame for index, frame in enumerate(frames)} if as_hash else frames
    tags = [dict(zip(("name", "from", "to", "direction"), tag, strict=True)) for tag in tags]
    return json.dumps({"frames": listed, "meta": {"image": image, "frameTags": tags}})


def test_still_formats_give_the_same_frame(pack):
    files = {
        "a.PNG": image_file(PICTURE),
        "картинка 絵.WebP": image_file(PICTURE, "WEBP", lossless=True),
        "a.gif": image_file(PICTURE, "GIF"),
        "a.tiff": image_file(PICTURE, "TIFF"),
        "a.qoi": image_file(PICTURE, "QOI"),
        "a.dds": image_file(PICTURE, "DDS"),
        "a.tga": tga(2, 32, (10, 6), PICTURE[::-1, :, [2, 1, 0, 3]].tobytes(), flags=8),
    }
    atlas = pack(files)
    check_atlas(atlas, dict.fromkeys(files, PICTURE))
    assert "(1 distinct)" in atlas.out and "warning" not in atlas.err


def test_pictures_as_cameras_and_print_shops_save_them(pack):
    upright = np.zeros((32, 16, 3), np.uint8)
    upright[:16] = (200, 40, 40)
    on_its_side = Image.fromarray(np.rot90(upright))
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    files = {
        "turned.JPG": image_file(on_its_side, "JPEG", exif=exif, quality=100, subsampling=0),
        "turned.png": image_file(on_its_side, exif=exif),
        "turned.tif": image_file(on_its_side, "TIFF", exif=exif),
        "cmyk.jpeg": image_file(Image.fromarray(upright).convert("CMYK"), "JPEG", quality=100),
        "palette.bmp": image_file(Image.fromarray(upright).quantize(), "BMP"),
        "really a png.jpg": image_file(upright),
    }
    atlas = pack({**files, "deep.tif": image_file(np.full((2, 2), 0x80FF, np.uint16), "TIFF")})
    for name in files:
        assert abs(draw_back(atlas, name)[..., :3].astype(int) - upright).max() <= 3, name
    assert draw_back(atlas, "deep.tif")[0, 0].tolist() == [128, 128, 128, 255]


@pytest.mark.parametrize(
    ("name", "options"), [("a.gif", {"disposal": 2}), ("a.webp", {"lossless": True}), ("a.png", {})]
)
def test_an_animated_file_gives_frames_and_their_durations(pack, name, options):
    atlas = pack({name: animation(name[2:], **options)})
    sources = {f"{name}/{index}": step for index, step in enumerate(STEPS)}
    check_atlas(atlas, sources)
    assert atlas.animations == {name: list(sources)}
    assert [frame["duration"] for frame in atlas.frames.values()] == [50, 50, 200, 50]


def test_an_frm_keeps_its_directions_palette_anchor_and_steps(pack):
    directions = [[np.full((4, 6), 1 + direction), np.full((2, 3), 9)] for direction in range(6)]
    atlas = pack({"man.FRM": frm(directions, rate=5, offset=(3, -2)), "man.pal": bytes([63, 0, 0] * 256)})
    assert atlas.animations == {f"man.FRM/dir_{n}": [f"man.FRM/dir_{n}/0", f"man.FRM/dir_{n}/1"] for n in range(6)}
    first, second = atlas.frames["man.FRM/dir_2/0"], atlas.frames["man.FRM/dir_2/1"]
    assert (first["anchor"], first["duration"], second["step"]) == ({"x": 0, "y": 1.5}, 200, {"x": 1, "y": -1})
    assert draw_back(atlas, "man.FRM/dir_2/0")[0, 0, 1:].tolist() == [0, 0, 255] and "warning" not in atlas.err


def test_a_grid_cuts_the_sheets_that_its_pattern_names(pack):
    cells = [*STEPS, STEPS[0], 0 * PICTURE]
    gapped = [np.pad(cell, ((0, 1), (0, 1), (0, 0)), constant_values=255) for cell in cells]
    sheet = np.vstack([np.hstack(gapped[:3]), np.hstack(gapped[3:])])[:-1]
    atlas = pack({"s/a.png": sheet, "b.png": PICTURE}, "--grid=s/*=3x3", "--grid=s/a.*=10x6+1")
    names = [f"s/a.png/{index}" for index in range(6)]
    check_atlas(atlas, {**dict(zip(names, cells, strict=True)), "b.png": PICTURE})
    assert atlas.animations == {"s/a.png": names[:5], "s/a.png/row_0": names[:3], "s/a.png/row_1": names[3:5]}

    assert "art/s/a.png: is 33x13, which cells of 10x6 do not fill" in pack({}, "--grid=10x6").err
    assert pack({}, "--grid=art/s/*=10x6").code == 2


@pytest.mark.parametrize(("as_hash", "encoding"), [(True, "utf-8"), (False, "utf-8-sig"), (True, "utf-16")])
def test_aseprites_json_cuts_its_sheet(pack, as_hash, encoding):
    sheet = np.zeros((16, 30, 4), np.uint8)
    sheet[:6] = np.hstack(STEPS[:3])
    sheet[6:, :6] = np.rot90(STEPS[3], -1)
    cells = [*(((10 * index, 0, 10, 6), False) for index in range(3)), ((0, 6, 10, 6), True)]
    tags = [("run", 1, 2, "forward"), ("run", 0, 2, "reverse"), ("bob", 0, 3, "pingpong")]
    atlas = pack({"a/hero.png": sheet, "a/data.JSON": aseprite(cells, tags=tags, as_hash=as_hash).encode(encoding)})

    check_atlas(atlas, {f"a/hero.png/{n}": np.pad(step, ((2, 0), (1, 1), (0, 0))) for n, step in enumerate(STEPS)})
    played = {
        name.removeprefix("a/hero.png"): "".join(n[-1] for n in names) for name, names in atlas.animations.items()
    }
    assert played == {"": "0123", "/run": "12", "/run (2)": "210", "/bob": "012321"}
    assert atlas.frames["a/hero.png/0"]["duration"] == 70 and "warning" not in atlas.err


def test_numbered_files_are_animations():
    names = ["walk_10.png", "walk_9.PNG", "mill/0.png", "mill/1.png", "lone_1.png", "1.png", "2.png"]
    clashing = ["a1.png", "a2.png", "a-1.png", "a-2.png", "b.gif1.png", "b.gif2.png"]
    assert find_sequences([*names, *clashing], {"b.gif"}) == {
        "walk": ["walk_9.PNG", "walk_10.png"],
        "mill": ["mill/0.png", "mill/1.png"],
        "#.png": ["1.png", "2.png"],
        "a#.png": ["a1.png", "a2.png"],
        "a-#.png": ["a-1.png", "a-2.png"],
        "b.gif#.png": ["b.gif1.png", "b.gif2.png"],
    }


PASSED_OVER = {"notes.txt": "", "b/level.json": "{}", "lost.fr3": "", "~old.png": DOT, "_drafts/a.png": DOT}


def test_a_file_that_is_passed_over_is_named(pack):
    atlas = pack({"a.png": DOT, ".hidden": "", **PASSED_OVER}, "--quiet")
    assert (list(atlas.frames), atlas.out) == (["a.png"], "")
    named = sorted(line.rpartition(": ")[2] for line in atlas.err.splitlines())
    assert named == ["_drafts/", "b/level.json", "lost.fr3", "notes.txt", "~old.png"]


def test_a_bake_of_a_plain_folder_names_what_it_passes_over(bake):
    read = {"a.png": DOT, "m.frm": frm([[[[1]]]]), "m.pal": bytes(768), "gpubake.toml": ""}
    assert "passed over" not in bake(read, config=None).err
    assert "format: a.webp\nerror: " in bake({"_web/a.webp": "", "_web/a.txt": ""}, "_web", config=None).err
    result = bake({"b.webp": "", "c.JPG": "", "d.jpg": "", "_drafts/a.png": DOT}, config=None)
    named = [line.rpartition(": ")[2] for line in result.err.splitlines() if "passed over" in line]
    assert (result.code, named) == (0, ["c.JPG, d.jpg", "b.webp", "_drafts/, _web/"])


ONE_CELL = [((0, 0, 1, 1), False)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.png", DOT[:40], "b.png: is cut short"),
        ("b.webp", b"", "b.webp: is empty"),
        ("b.jpg", b"hello", "b.jpg: is damaged, or is no image"),
        ("b.jpg", image_file(PICTURE[..., :3], "JPEG")[:-20], "b.jpg: cannot be decoded"),
        ("b.gif", b"version https://git-lfs.github.com/spec/v1", "b.gif: is a Git LFS pointer"),
        ("b.gif", b"GIF89a\xff\xff\xff\xff" + image_file(PICTURE, "GIF")[10:], "b.gif: cannot be decoded"),
        ("b.tif", image_file(np.ones((2, 2), np.float32), "TIFF"), "b.tif: has floating-point samples"),
        ("b.json", aseprite(ONE_CELL)[:-9], "b.json: is not valid JSON"),
        ("b.json", aseprite(ONE_CELL, "gone.png"), "b.json: describes the sheet 'gone.png', which is not beside it"),
        ("b.json", aseprite([((0, 0, 2, 1), False)]), "hero.png: is 1x1, but its JSON has frame 0 reach to 2, 1"),
        ("b.json", aseprite([((-1, 0, 1, 1), False)]), "b.json: has -1 where a whole number"),
        ("b.json", aseprite(ONE_CELL, tags=[("run", 0, 1, "forward")]), "b.json: has the tag 'run' from frame 0 to 1"),
        ("b.json", '{"frames": [{}], "meta": {}}', "b.json: has a frame or a tag without 'frame'"),
        ("b.json", '{"frames": 3, "meta": {}}', "b.json: has frames or tags that are not laid out"),
        ("b.json", aseprite(ONE_CELL, tags=[("\a", 0, 0, "forward")]), "has a control character"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_bad_file_is_named_and_nothing_is_written(pack, tmp_path, name, content, cause):
    result = pack({"hero.png": DOT, name: content})
    assert result.code == 1 and cause in result.err
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such name")
def test_a_name_that_no_description_can_hold_is_refused(pack):
    result = pack({"a\nb.png": DOT})
    assert result.code == 1 and "'a\\nb.png': has a control character" in result.err


@pytest.mark.parametrize("limit", ["MAX_ATLAS_FRAMES", "MAX_ATLAS_PIXELS"])
def test_an_atlas_past_a_limit_is_refused(pack, monkeypatch, limit):
    monkeypatch.setattr(pictures, limit, 3)
    result = pack({f"{index}.png": step for index, step in enumerate(STEPS)})
    assert result.code == 1 and "past an atlas's limit" in result.err


@pytest.mark.parametrize(
    "option", ["--max-size=0", "--max-size=16385", "--padding=-1", "--alpha-threshold=255", "--area-savings-weight=nan"]
)
def test_an_option_out_of_range_is_wrong_usage(pack, option):
    result = pack({"a.png": DOT}, option)
    assert result.code == 2 and "it must be" in result.err


def test_a_folder_without_images_is_wrong_usage(pack):
    result = pack({"a.txt": ""})
    assert result.code == 2 and "art holds no images" in result.err
