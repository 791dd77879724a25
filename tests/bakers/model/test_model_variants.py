"""The same as test_variants.py, for OBJ, .fo3d, and mesh maps' sidecars and settings."""

from pathlib import Path

import pytest

import gpubake
from gpubake.cli import main
from tests.support.files import DOT, read_tree

NBSP = "\xa0"
OBJ = "# A Flag\no Flag\nv 0 0 0\nv 1 0 0\nv 1 1 1\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
OBJ += "f 1/1 2/2 3/3\nf 1/1 3/3 4/4\n"
FO3D = "Model a.obj\nScale 2\nLayer 1 Value 1 Root DisableMesh All\n"
SIDECAR, SETTINGS = Path("Assets/MeshMaps/Flag_normal.png.meta"), Path("ProjectSettings/MeshMapBake.vxsettings")
MAPS = ["mesh-maps", "bake", "a.obj"]
FORMS = {
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r", 3),
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
    "blank lines, and no last line end": lambda text: text.replace("\n", "\n\n").rstrip(),
}
TABS = {"tabs": lambda text: text.replace(" ", "\t")}


def edit(path, change):
    path.write_bytes(change(path.read_text()).encode())


@pytest.fixture
def maps(game):
    game.write({"a.obj": OBJ})
    assert main([*MAPS, "--resolution", "8", "--maps", "ao"]) == 0
    return lambda: {name: data for name, data in read_tree(game.root / "Assets").items() if name.endswith(".png")}


@pytest.mark.parametrize("form", FORMS | TABS)
def test_forms_of_a_model(bake_models, maps, form):
    change, clean, pictures = (FORMS | TABS)[form], bake_models({"a.obj": OBJ, "a.fo3d": FO3D}), maps()
    variant = bake_models({"a.obj": change(OBJ), "a.fo3d": change(FO3D)})
    assert (clean.code, variant.code, variant.tree) == (0, 0, clean.tree)
    edit(Path("a.obj"), change)
    assert (main(MAPS), maps()) == (0, pictures)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("v 1 0 0", "V 1 0 0", "line 4: letter case counts, so write v for V"),
        ("vt 1 0", " vT 1 0", "line 8: letter case counts, so write vt for vT"),
        ("f 1/1 3/3 4/4\n", "F 1/1 3/3 4/4", "line 12: letter case counts, so write f for F"),
        ("v 1 0 0", f"{NBSP}v 1 0 0", "line 4: has a no-break space"),
        ("v 1 0 0", f"v{NBSP}1 0 0", "line 4: has a no-break space"),
        ("2/2 3/3", f"2/2{NBSP}3/3", "line 11: has a no-break space"),
        ("vt 0 0", "\ufeffvt 0 0", "line 7: has a byte order mark"),
        ("v 1 0 0", f"{NBSP}\n# V{NBSP}\nv 1 0 0 # Über{NBSP}", None),
    ],
)
def test_an_obj_as_typed(bake_models, capsys, old, new, cause):
    result = bake_models({"a.obj": OBJ.replace(old, new)})
    assert (result.code, main(["mesh-maps", "bake", "Art/a.obj", "--resolution", "4"])) == (bool(cause),) * 2
    assert not cause or all(f"a.obj: {cause}" in said for said in (result.err, capsys.readouterr().err))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Scale", "scale", "line 2: letter case counts, so write Scale for scale"),
        ("All", "all", "line 3: letter case counts, so write All for all"),
        ("All", f"All{NBSP}", "line 3: has a no-break space"),
    ],
)
def test_a_fo3d_as_typed(bake_models, old, new, cause):
    assert f"a.fo3d: {cause}" in bake_models({"a.obj": OBJ, "a.fo3d": FO3D.replace(old, new)}).err


@pytest.mark.parametrize("form", [*FORMS, "capitals in a value"])
def test_forms_of_a_sidecar_and_the_settings(maps, form):
    assets, pictures = gpubake.MeshMapLibrary().maps, maps()
    for path in (SIDECAR, SETTINGS):
        edit(path, FORMS.get(form) or (lambda text: text.replace(": normal", ": Normal").replace("[ao", "[AO")))
    assert gpubake.MeshMapLibrary().maps == assets
    assert (main(MAPS), maps(), gpubake.MeshMapLibrary().maps) == (0, pictures, assets)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("meshMap.digest", "meshmap.digest").encode(), "write meshMap.digest for"),
        (lambda text: text.replace("digest:", f"digest{NBSP}:").encode(), "has a no-break space"),
        (lambda text: text.replace("\n  ", "\n\t").encode(), "found character that cannot start any token"),
        (lambda text: text.encode("utf-16"), "is not UTF-8 text"),
    ],
)
def test_a_sidecar_that_cannot_be_read_is_named_and_still_guards_a_painted_map(maps, capsys, change, cause):
    SIDECAR.write_bytes(change(SIDECAR.read_text()))
    SIDECAR.with_suffix("").write_bytes(DOT)
    assert main(["mesh-maps", "list"]) == 0
    assert [SIDECAR.name in line and cause in line for line in capsys.readouterr().err.splitlines()] == [True]
    assert (main(MAPS), maps()["MeshMaps/Flag_normal.png"]) == (1, DOT)


def test_a_setting_after_a_no_break_space_is_not_passed_over(maps, capsys):
    edit(SETTINGS, lambda text: NBSP + text)
    assert main(MAPS) == 2
    assert f"{SETTINGS}: line 1: has a no-break space" in capsys.readouterr().err
