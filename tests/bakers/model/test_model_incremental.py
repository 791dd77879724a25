"""What an edit to a model's files bakes again. Each result is also compared with a clean bake's."""

import os

import pytest

import gpubake
from gpubake.bakers.model import descriptions
from gpubake.fbx.parsers import ParserPool
from gpubake.formats.model_index import read_model_index
from tests.support.fbx import Node, Take, box, fbx
from tests.support.game import pack, picture
from tests.support.models import INDEX, PACK


def clip(far):
    return fbx([Node("Hip")], [Take("Go", 1, {("Hip", "T"): ([0, 1], [(0, 0, 0), (far, 0, 0)])})])


@pytest.fixture
def models(game):
    files = {"Art/body.fbx": fbx([Node("Hip"), box(parent="Hip")]), "Art/go.fbx": clip(1), "More/skin.png": picture(0)}
    files |= {"Art/TEMPLATE_All.fo3d": "Model body.fbx Anim 1 1 go.fbx Go", "Art/a.fo3d": "Include TEMPLATE_All.fo3d"}
    files |= {"Art/b.fo3d": "Model body.fbx Texture 0 skin.png Layer 1 Value 1 Attach hat.fo3d"}
    files |= {"More/hat.fo3d": "Model hat.fbx", "More/hat.fbx": fbx([box()])}
    game.bake({"Game.fomain": PACK + pack("More", "Image ModelMesh ModelInfo"), **files})
    return game


@pytest.mark.parametrize(
    ("edit", "baked"),
    [
        ({}, []),
        ({"Art/go.fbx": clip(2)}, ["Art/a.fo3d", "Art/go.fbx", f"Art/{INDEX}", f"More/{INDEX}"]),
        ({"Art/TEMPLATE_All.fo3d": "Model body.fbx Anim 1 1 go.fbx Go DisableShadow"}, ["Art/a.fo3d"]),
        ({"More/hat.fo3d": "Model hat.fbx Scale 2"}, ["Art/b.fo3d", "More/hat.fo3d"]),
        ({"More/hat.fbx": fbx([box(size=2)])}, ["Art/b.fo3d", "More/hat.fbx", "More/hat.fo3d", f"More/{INDEX}"]),
        ({"Art/hat.fo3d": "Model body.fbx"}, ["Art/b.fo3d", "Art/hat.fo3d", f"Art/{INDEX}"]),
        ({"More/skin.png": picture(1)}, ["More/skin.png"]),
        ({"Art/a.fo3d": None}, [f"Art/{INDEX}", f"More/{INDEX}"]),
    ],
    ids=["nothing", "clip", "template", "child", "child's mesh", "nearer child", "texture", "deleted"],
)
def test_an_edit_bakes_what_read_it(models, edit, baked):
    assert sorted(models.rebake(edit).baked) == sorted(baked)


@pytest.mark.parametrize("name", ["More/skin.png", "More/hat.fo3d", "Art/go.fbx", "Art/TEMPLATE_All.fo3d"])
def test_a_deleted_file_fails_what_needs_it_until_it_is_back(models, name):
    content, before = (models.root / name).read_bytes(), models.tree()
    assert name.rpartition("/")[2] in models.rebake({name: None}).failures[0]
    models.rebake({name: content})
    assert models.tree() == before


def test_bounds_are_those_of_the_mesh_that_the_game_loads(models):
    before = models.tree()[f"Art/{INDEX}"]
    models.rebake({"More/body.fbx": fbx([Node("Hip"), box(parent="Hip", size=5)])})
    assert b"ModelBoundsMinY = -2.51" in models.tree()[f"Art/{INDEX}"]
    models.rebake({"More/body.fbx": None})
    assert models.tree()[f"Art/{INDEX}"] == before


def test_the_bounds_setting_bakes_descriptions_alone(models):
    baked = models.rebake(settings={"Baking.PreciseModelBounds": "True"}).baked
    assert {name.rpartition(".")[2] for name in baked} == {"fo3d", "foinfo"}


def test_the_index_stays_newer_than_a_touched_clip(models):
    later = (models.output / "Art" / INDEX).stat().st_mtime + 50
    os.utime(models.root / "Art/go.fbx", (later, later))
    assert not models.bake().baked
    assert (models.output / "Art" / INDEX).stat().st_mtime >= later


@pytest.mark.parametrize("only", [(), ["ModelInfo"]])
def test_each_source_is_parsed_once_a_bake(models, monkeypatch, only):
    models.bake({f"Art/{number}.fo3d": "Include TEMPLATE_All.fo3d" for number in range(30)})
    parsed, parse, before = [], ParserPool.parse, models.tree()
    monkeypatch.setattr(ParserPool, "parse", lambda self, data, **how: parsed.append(data) or parse(self, data, **how))
    models.bake(force=True, jobs=4, only=only)
    assert len(parsed) == len(set(parsed)) == 3
    assert models.tree() == before


def test_a_child_is_parsed_once_for_all_links_and_each_parent_notes_what_it_reads(models, monkeypatch):
    parents = {f"Art/{n}.fo3d": "Model body.fbx Layer 1 Value 1 Attach hat.fo3d Value 2 Attach hat.fo3d" for n in "xyz"}
    models.bake({**parents, "More/hat.fo3d": "Include TEMPLATE_Hat.fo3d", "More/TEMPLATE_Hat.fo3d": "Model hat.fbx"})
    parsed, parse = [], descriptions.parse_fo3d
    monkeypatch.setattr(descriptions, "parse_fo3d", lambda path, *rest: parsed.append(path) or parse(path, *rest))
    models.bake(force=True, jobs=1)
    assert parsed.count("hat.fo3d") == 2  # once as a child, once for its own output
    baked = models.rebake({"More/TEMPLATE_Hat.fo3d": "Model hat.fbx Scale 2"}).baked
    assert sorted(baked) == ["Art/b.fo3d", *parents, "More/hat.fo3d"]


def test_a_child_takes_the_includes_of_its_parent_s_pack(models):
    files = {"More/hat.fo3d": "Include TEMPLATE_Hat.fo3d", "More/TEMPLATE_Hat.fo3d": "Model hat.fbx"}
    parent = "Model body.fbx Layer 1 Value 1 Attach hat.fo3d"
    models.bake({**files, "Art/c.fo3d": parent, "More/c.fo3d": parent}, jobs=1)
    before = models.tree()
    models.bake({"Art/TEMPLATE_Hat.fo3d": "Model hat.fbx Scale 2"}, jobs=1, force=True)
    assert models.tree()["Art/c.fo3d"] != before["Art/c.fo3d"]
    assert models.tree()["More/c.fo3d"] == before["More/c.fo3d"]


def test_a_catalog_bakes_the_same_and_sees_edits(models):
    with gpubake.Catalog(gpubake.load_project(models.root)) as catalog:
        assert {name: catalog.bake(name) for name in catalog.outputs()} == models.tree()
        models.write({"Art/go.fbx": clip(3)})
        fresh = catalog.bake("Art/a.fo3d")
    models.bake()
    assert fresh == models.tree()["Art/a.fo3d"]


def test_a_target_in_an_empty_tree(models):
    result = models.bake(output=models.root / "Other", targets=["b.fo3d"])
    assert (result.output / "Art/b.fo3d").read_bytes() == models.tree()["Art/b.fo3d"]


def test_the_index_that_the_game_reads_lists_the_models_of_every_pack(models):
    def listed(pack):
        return read_model_index(models.tree()[f"{pack}/{INDEX}"])

    assert list(listed("More")) == ["a.fo3d", "b.fo3d", "hat.fo3d"]
    models.bake({"Art/go.fbx": clip(3)}, targets=["Art/a.fo3d"])
    assert listed("More")["a.fo3d"] == listed("Art")["a.fo3d"]
    with gpubake.Catalog(gpubake.load_project(models.root)) as catalog:
        assert catalog.bake(f"More/{INDEX}") == models.tree()[f"More/{INDEX}"]
    models.rebake({"More/a.fo3d": "Model hat.fbx"})
    assert listed("More")["a.fo3d"] == listed("More")["hat.fo3d"]
