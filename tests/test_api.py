"""The library, and bakers added through an entry point."""

import json
import re
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import gpubake
from gpubake.pipeline.planning import assignments
from tests.support.files import DOT, PACK, png, rgba
from tests.support.game import ROOT, pack
from tests.support.shapes import SLIVER

EXAMPLE = ROOT / "examples/table_baker"
TABLES = {"Game.fomain": pack("Data", "Table") + PACK, "Data/items.csv": "name,icon\nbox,Art/a.png", "Art/a.png": DOT}


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Makes entry points visible as an installed package's are."""

    def declare(points):
        folder = tmp_path_factory.mktemp("site") / "added-1.0.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text("Name: added\nVersion: 1.0")
        (folder / "entry_points.txt").write_text(
            "[gpubake.bakers]\n" + "".join(f"{k} = {v}\n" for k, v in points.items())
        )
        monkeypatch.syspath_prepend(folder.parent)

    return declare


@pytest.fixture
def tables(game, install, monkeypatch):
    install(tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]["gpubake.bakers"])
    monkeypatch.syspath_prepend(EXAMPLE)
    game.write(TABLES)
    yield game
    sys.modules.pop("table_baker", None)


def test_every_exported_name_is_there():
    assert [getattr(gpubake, name).__name__ for name in gpubake.__all__] == gpubake.__all__
    assert not hasattr(gpubake, "nothing")


def run_python(code):
    """In a new process, where no name has been imported yet. Returns what it printed."""
    return subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout


def test_every_name_in_all_can_be_imported():
    names = ", ".join(gpubake.__all__)
    printed = run_python(f"from gpubake import {names}\nprint(*(value.__name__ for value in [{names}]))")
    assert printed.split() == gpubake.__all__


def test_a_name_is_imported_only_when_it_is_used():
    show = "print('gpubake.api' in sys.modules, 'numpy' in sys.modules)"
    printed = run_python(f"import sys, gpubake\n{show}\ngpubake.bake, gpubake.Baker\n{show}")
    assert printed.splitlines() == ["False False", "True False"]


def test_the_manuals_examples_run(game):
    game.write({"Art/a.png": png(rgba(SLIVER))})
    names = {}
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    for block in blocks:
        exec(block, names)
    assert len(blocks) >= 3
    assert names["content"] == game.tree()["Art/a.png"]


def test_bake_reports_progress_and_raises_with_the_result(game):
    game.write({f"Art/{number}.json": "" for number in range(20)} | {"Art/bad.png": ""})
    seen = []
    with pytest.raises(gpubake.BakeFailed, match=r"bad\.png: is empty") as caught:
        gpubake.bake(game.root, progress=lambda *counts: seen.append(counts))
    assert (seen == sorted(seen), len(seen) > 1, seen[-1]) == (True, True, (21, 21))
    assert len(caught.value.result.baked) == 20


def test_mesh_sprite_gives_what_a_bake_stores(game):
    game.bake({"Art/a.png": png(rgba(SLIVER))}, settings={"SpriteMesh.Enabled": "1", "SpriteMesh.MaxTriangles": "2"})
    [stored] = gpubake.read_sprite(game.output / "Art/a.png").frames()
    frame = gpubake.mesh_sprite(np.asfortranarray(rgba(SLIVER)), max_triangles=2)
    np.testing.assert_equal(tuple(frame), tuple(stored))
    assert gpubake.mesh_sprite(rgba([[255]])).mesh is None


@pytest.mark.parametrize("pixels", [np.zeros((2, 2, 3), np.uint8), np.zeros((2, 2, 4)), np.zeros((0, 2, 4), np.uint8)])
def test_mesh_sprite_refuses_other_arrays(pixels):
    with pytest.raises(ValueError, match="pixels"):
        gpubake.mesh_sprite(pixels)


def test_read_sprite_names_a_file_that_is_not_one(game):
    with pytest.raises(gpubake.BakeError, match=r"Game\.fomain: is not a sound baked sprite"):
        gpubake.read_sprite("Game.fomain")


def test_catalog_lists_bakes_on_demand_and_reindexes(game):
    game.write(
        {"Game.fomain": PACK + pack("Mod", "Image Effect"), "Art/a.png": DOT, "Art/b.json": "1", "Mod/a.png": ""}
    )
    with gpubake.Catalog(gpubake.load_project()) as catalog:
        assert catalog.outputs()[:3] == ["Art/SpriteInfo/Art.foinfo", "Art/a.png", "Art/b.json"]
        assert [catalog.find(name) for name in ("a.png", "b.json", "c")] == ["Mod/a.png", "Art/b.json", None]
        with pytest.raises(gpubake.BakeError, match=r"Mod/a\.png: is empty"):
            catalog.bake("Mod/a.png")
        assert not catalog.reindex()
        game.write({"Mod/a.png": None, "Art/c.png": DOT})
        assert (catalog.reindex(), catalog.reindex(), catalog.find("a.png")) == (True, False, "Art/a.png")
        game.write({"Art/b.json": "22"})
        assert (catalog.bake("Art/b.json"), catalog.reindex()) == (b"22", True)
        on_demand = {name: catalog.bake(name) for name in catalog.outputs()}
    assert not game.output.exists()
    game.bake(skip=["Effect"])
    assert game.tree() == on_demand


def test_the_example_baker_has_its_order_counters_and_histograms(tables):
    entry = tables.bake().report["bakers"][-1]
    assert json.loads(tables.tree()["Data/items.json"]) == [{"name": "box", "icon": "Art/a.png", "icon_width": 1}]
    assert (entry["name"], entry["order"], entry["details"]["counters"]) == ("Table", 5, {"rows": 1})
    assert entry["details"]["histograms"] == {"rowsPerTable": [{"value": "1", "count": 1, "percent": 100.0}]}
    with gpubake.Catalog(gpubake.load_project()) as catalog:
        assert catalog.bake("Data/items.json") == tables.tree()["Data/items.json"]


def test_an_added_baker_is_never_stale_either(tables):
    tables.bake()
    assert tables.bake().baked == tables.bake(only=["Table"]).baked == {}
    assert tables.rebake({"Art/a.png": png(rgba([[1, 2]]))}).baked["Data/items.json"] == "the output Art/a.png changed"
    assert tables.rebake(settings={"Table.Indent": "2"}).baked == {"Data/items.json": "Table.Indent changed"}
    tables.bake({"Art/a.png": png(rgba([[1, 2, 3]]))}, targets=["items.json"])
    assert b'"icon_width": 3' in tables.tree()["Data/items.json"]
    assert "items.csv: no pack has the icon Art/a.png" in tables.rebake({"Art/a.png": None}).failures[0]


class Late(gpubake.Baker):
    order = 9

    def __init__(self, settings):
        self.settings = settings

    def jobs(self, pack, names):
        return [gpubake.Job(name, name.replace("up", "../..")) for name in names]

    def bake(self, job, reader):
        return gpubake.Baked(job, reader.read_baked("Art/a.fofx-0") + self.settings.text("Late.Text").encode())


def test_a_late_baker_reads_the_engines_outputs_and_cannot_write_outside(game, fake_baker, monkeypatch):
    monkeypatch.setattr(assignments, "load_added", {"Late": Late}.get)
    game.write({"Game.fomain": pack("Art", "Effect") + pack("L", "Late"), "Art/a.fofx": "fx", "L/a": "", "L/up/b": ""})
    for text in "12":  # a setting that is read only while baking counts too
        [failure] = game.try_bake(engine_baker=fake_baker.path, settings={"Late.Text": text}).failures
        assert game.tree()["L/a"] == b"fx" + text.encode()
    assert "'../../b' is no path inside a pack" in failure


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ({"Table": "nowhere:Baker"}, "cannot be loaded: ModuleNotFoundError"),
        ({"Table": "json:JSONDecoder"}, "must be a subclass of gpubake.Baker"),
        ({"Tables": "json:JSONDecoder"}, "did you mean Tables?"),
    ],
)
def test_a_broken_entry_point_is_named(bake, install, points, message):
    install(points)
    result = bake(TABLES)
    assert (result.code, message in result.err) == (2, True)
