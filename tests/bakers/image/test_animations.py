"""FRM, FR0 to FR5 and FOFRM, through the Image baker."""

import pytest

from tests.support.files import DOT, frm, png, rgba

SIX = [[[[direction + 1] * 2], [[9], [9], [9]]] for direction in range(6)]
PAL = bytes(value for index in range(256) for value in (index % 64, 1, 2))


def test_frm_keeps_directions_offsets_steps_and_timing(bake):
    result = bake({"Art/a.frm": frm(SIX, rate=7, offset=(-4, 5)), "Art/a.pal": PAL})
    sprite = result.sprite("a.frm")
    assert sprite.duration == 142 * 2
    assert [frames[0].pixels[0, 0].tolist() for frames in sprite.directions] == [
        [4 * i, 4, 8, 255] for i in range(1, 7)
    ]
    assert [(frame.pixels.shape, frame.offset, frame.step) for frame in sprite.directions[5]] == [
        ((1, 2, 4), (-4, 5), (0, 0)),
        ((3, 1, 4), (-4, 5), (1, -1)),
    ]


def test_direction_files_give_the_whole_frm_and_critters_get_lower_case_names(bake):
    parts = {f"Art/art/critters/SET.FR{at}": frm([frames], split=True) for at, frames in enumerate(SIX)}
    result = bake({**parts, "Art/art/critters/HM.FRM": frm(SIX), "Art/Other.fr0": frm(SIX[:1])})
    assert result.tree["Art/art/critters/set.fofrm"] == result.tree["Art/art/critters/hm.frm"]
    assert len(result.sprite("Other.frm").directions) == 1
    assert b"[art/critters/hm.frm]\nSourcePath = art/critters/HM.FRM\n" in result.tree["Art/SpriteInfo/Art.foinfo"]


def test_palette_is_found_in_capitals(bake):
    result = bake({"Art/A.FRM": frm([[[[0, 3]]]]), "Art/A.PAL": PAL})
    assert result.sprite("A.FRM").frames()[0].pixels.tolist() == [[[0, 0, 0, 0], [12, 4, 8, 255]]]


def test_cycling_colours_animate_a_still_picture(bake):
    sprite = bake({"Art/a.frm": frm([[[[229, 230, 243]]]])}).sprite("a.frm")
    frames = [frame.pixels[0].tolist() for frame in sprite.frames()]
    assert (len(frames), sprite.duration) == (20, 20 * 142)
    assert frames[1][1] == frames[0][0] == frames[4][0] != frames[1][0]


def test_fofrm_flattens_children_and_carries_offsets_on(bake):
    sections = "".join(f"[dir_{at}]\nfrm_0 = a.frm\nfrm_1 = sub/../b.png\nnext_x_0 = 10\n" for at in range(6))
    text = "fps = 4\ncount = 2\noffs_x = 3\n" + sections.replace("[dir_2]", "[Dir_2]\nOffsetY = -8")
    sprite = bake({"Art/x.fofrm": text, "Art/a.frm": frm(SIX, offset=(50, 50)), "Art/b.png": DOT}).sprite("x.fofrm")
    assert sprite.duration == 500
    assert [frame.step for frame in sprite.directions[0]] == [(10, 0), (11, -1), (0, 0)]
    assert [frames[0].offset for frames in sprite.directions] == [(3, 0)] * 2 + [(3, -8)] * 4


@pytest.mark.parametrize(
    "text",
    [
        "\ufefffps=2\nfrm=sub/b.PNG",
        "fps\t=\t2  \r\n\r\nfrm = sub\\b.PNG # comment\r\n",
        "Fps = 2.0\rFrm_0 = ./sub/b.png\r",
        "fps=2\nfrm=sub/b$option.PNG",
    ],
)
def test_fofrm_as_people_save_it(bake, text):
    result = bake({"Art/clean.fofrm": "fps=2\nfrm=sub/b.PNG\n", "Art/x.fofrm": text, "Art/sub/b.PNG": DOT})
    assert result.tree["Art/x.fofrm"] == result.tree["Art/clean.fofrm"]
    assert result.sprite("x.fofrm").duration == 500


def chain(length, references):
    lines = "".join(f"frm_{at}={{0}}.fofrm\n" for at in range(references))
    files = {f"{at}.fofrm": f"count={references}\n" + lines.format(at + 1) for at in range(length)}
    return {**files, f"{length}.fofrm": "frm=ok.png", "bad.fofrm": "frm=0.fofrm"}


BAD = {
    "cycle": ({"bad.fofrm": "frm=b.fofrm", "b.fofrm": "frm=bad.fofrm"}, "bad.fofrm -> b.fofrm -> bad.fofrm"),
    "deep": (chain(40, 1), "limit of 32"),
    "doubling": (chain(30, 2), "limit of 65535 frames"),
    "missing child": ({"bad.fofrm": "\nfrm=gone.png"}, "line 2: gone.png: the pack has no gone.png"),
    "outside the pack": ({"bad.fofrm": "frm=../Art/ok.png"}, "the pack has no ../Art/ok.png"),
    "damaged child": ({"bad.fofrm": "frm=b.png", "b.png": DOT[:-2]}, "b.png: is cut short"),
    "huge count": ({"bad.fofrm": "count=2000000000\nfrm=ok.png"}, "no frm_1"),
    "not a number": ({"bad.fofrm": "frm=ok.png\nfps=ten"}, "line 2: fps is 'ten'"),
    "offset": ({"bad.fofrm": "frm=ok.png\noffs_x=40000"}, "-32768 to 32767"),
    "two directions": ({"bad.fofrm": "[dir_0]\nfrm=ok.png\n[dir_1]\nfrm=ok.png"}, "1 or 6 directions"),
    "UTF-16": ({"bad.fofrm": "frm=ok.png".encode("utf-16")}, "UTF-16"),
    "too long": ({"bad.frm": frm([[[[1]]] * 70], rate=1)}, "70000 ms"),
    "cut short": ({"bad.frm": frm(SIX)[:-1]}, "frame 1 of direction 5"),
    "three directions": ({"bad.frm": frm(SIX[:3])}, "has 3 directions"),
    "short palette": ({"bad.frm": frm(SIX), "bad.pal": PAL[:30]}, "bad.pal: has 10 colours"),
    "half a set": ({"bad.fr0": frm(SIX[:1]), "bad.fr1": frm(SIX[:1])}, "bad.fr2 is missing"),
    "huge header": ({"bad.png": png(rgba([[1]]), claim=(60000, 60000))}, "60000x60000"),
    "unread format": ({"bad.fofrm": "frm=a.gif", "a.gif": "GIF89a"}, "cannot read"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_is_named_with_its_cause_and_leaves_no_output(bake, name):
    files, cause = BAD[name]
    result = bake({"Art/ok.png": DOT, **{f"Art/{file}": content for file, content in files.items()}})
    assert result.code == 1
    assert any(line.startswith("error: Art/bad.") and cause in line for line in result.err.splitlines()), result.err
    assert "Art/ok.png" in result.tree
    assert not [output for output in result.tree if "bad" in output or output.endswith((".foinfo", ".tmp"))]
