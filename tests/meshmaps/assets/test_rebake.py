"""A set remembers its recipe, and `rebake` bakes those that are stale."""

import os
import re
import shutil
from pathlib import Path

import pytest

import gpubake
from gpubake import MeshMapLibrary, rebake_mesh_maps
from tests.support.map_projects import MAPS, SETTINGS, edit, everything, guids, meta
from tests.support.surfaces import bake, cube, floor, obj, save

FORMAT_1 = Path(__file__).with_name("format_1")
"""A project as gpubake 0.5.0 (e82cbec) baked it. `listing.txt` is what its `mesh-maps list` printed."""


@pytest.fixture
def project(run):
    """Crate has a high mesh, and Rock has none."""
    save("Source/high.obj", cube(1.05))
    run("Assets/crate.obj", cube(name="Crate"), "--high", "Source/high.obj", "--maps", "ao")
    run("Assets/rock.obj", cube(name="Rock"))


def pictures(folder=MAPS):
    return {path.name: path.read_bytes() for path in folder.glob("*.png")}


def stale():
    return rebake_mesh_maps(dry_run=True).baked


def test_nothing_is_touched_until_the_content_of_a_file_changes(project, run):
    before, old_guids = everything(), guids()
    Path("Source/high.obj").touch()
    assert run.command("rebake").out.endswith("; 2 up to date.\n")
    assert everything() == before

    save("Source/high.obj", cube(1.05).scaled((1, 1, 0.97)))
    assert run.command("rebake", "--dry-run").out == "Crate: Source/high.obj changed\nWould bake 1 set; 1 up to date.\n"
    assert run.command("rebake").out.startswith("Crate: Source/high.obj changed\nBaked 1 set in ")
    rebaked = everything()
    assert (guids(), stale()) == (old_guids, {})
    assert rebaked[MAPS / "Crate_height.png"] != before[MAPS / "Crate_height.png"]
    run("Assets/crate.obj", None, "--high", "Source/high.obj")
    assert everything() == rebaked


def test_a_recipe_holds_in_another_checkout_and_from_another_folder(project, tmp_path, monkeypatch):
    shutil.copytree(tmp_path, tmp_path / "Elsewhere/Копия", ignore=shutil.ignore_patterns("Elsewhere"))
    shutil.rmtree("Source")
    monkeypatch.chdir("Elsewhere")
    assert rebake_mesh_maps("Копия").up_to_date == ["Crate", "Rock"]
    assert rebake_mesh_maps("Копия", force=True, sets="Crate").baked == {"Crate": ["it was forced"]}
    assert pictures(Path("Копия", MAPS)) == pictures(tmp_path / MAPS)


def test_every_option_is_remembered(run):
    low = [floor(name="a_low").at((0, 0), (2, 1)), floor(name="b_low")]
    save("one.obj", floor(z=0.02, name="a_high"))
    save("two.obj", floor(z=0.04, name="b_high"))
    save("cage.obj", floor(z=0.1))
    options = "--high one.obj --high two.obj --cage cage.obj --mesh a_low --name Mine --merge --match-names --udim"
    run("low.obj", low, *options.split(), "--uv-set=0", "--sets=mesh", "--ids=object", "--occluders=own", "--ground=y")
    recipe, before = MeshMapLibrary().recipe("Mine.1002"), everything()
    assert all(getattr(recipe, name) != default for name, default in recipe._field_defaults.items())
    assert list(rebake_mesh_maps(force=True).baked) == ["Mine"]
    assert everything() == before
    assert "last baked with --high two.obj --cage cage.obj --uv-set 0 --ids object" in (
        run("low.obj", None, "--high=one.obj", "--mesh=a_low", "--name=Mine", "--udim").err.replace("--udim ", "")
    )


def test_a_set_follows_an_edit_of_the_settings_but_not_what_another_bake_saved(project, run):
    run("Assets/rock.obj", None, "--resolution", 16)
    assert stale() == {}
    edit(SETTINGS, "(?m)^gutter: 4", "gutter: 1")
    assert rebake_mesh_maps().baked == dict.fromkeys(["Crate", "Rock"], ["the setting gutter changed from 4 to 1"])  # noqa: RUF024
    assert [MeshMapLibrary().recipe(name).settings.resolution for name in ("Crate", "Rock")] == [8, 16]

    for before, after in ((16, 12), (12, 16)):
        edit(SETTINGS, f"(?m)^resolution: {before}", f"resolution: {after}")
        assert list(rebake_mesh_maps().baked) == ["Crate", "Rock"]
        assert gpubake.inspect(MAPS / "Crate_ao.png")["size"] == (after, after)
    assert stale() == {}


def test_settings_given_to_rebake_change_the_chosen_sets_for_good(project, run):
    settings = SETTINGS.read_bytes()
    said = run.command("rebake", "Rock", "--resolution", "4x2").out
    assert said.startswith(
        "Rock: the setting resolution changed from 8 to 4; the setting resolution-y changed from 0 to 2"
    )
    assert (gpubake.inspect(MAPS / "Rock_ao.png")["size"], stale(), SETTINGS.read_bytes()) == ((4, 2), {}, settings)
    assert run.command("rebake", "Stone").code == run.command("rebake", "--samples", 0).code == 2


def test_another_baker_an_edited_recipe_and_a_missing_map_are_reasons(project, monkeypatch):
    (MAPS / "Rock_ao.png").unlink()
    edit(MAPS / "Crate_normal.png.meta", '"samples": 64', '"samples": 7')
    assert rebake_mesh_maps().baked == {"Crate": ["its recipe was edited"], "Rock": ["its ao map is missing"]}
    assert (MeshMapLibrary().recipe("Crate").settings.samples, stale()) == (7, {})
    monkeypatch.setattr("gpubake.meshmaps.assets.staleness.baker_identity", lambda: "9.9")
    assert stale() == {"Crate": ["gpubake changed"], "Rock": ["gpubake changed"]}


def test_the_files_that_a_model_names_count_too(run):
    run("a.obj", "mtllib a.mtl\n" + obj(floor(material="Red")), "--maps", "color")
    for text in ("newmtl Red\nKd 1 0 0\n", "newmtl Red\nKd 0.5 0 0\n"):
        save("a.mtl", text)
        assert rebake_mesh_maps().baked == {"Thing": ["a.mtl changed"]}
    assert gpubake.inspect(MAPS / "Thing_color.png")["channels"][0]["most"] == 128


def test_maps_that_a_bake_left_out_are_brought_up_to_date_with_their_set(project, run):
    run("Assets/rock.obj", None, "--maps", "id")
    before = guids()
    save("Assets/rock.obj", cube(2, name="Rock"))
    assert rebake_mesh_maps().warnings == []
    assert guids() == before


def test_only_the_stale_set_of_a_model_is_written_and_a_shared_scale_still_holds(run):
    run("Assets/a.obj", [cube(name="A"), cube(3, name="B").moved(9, 0, 0)], "--shared-scale")
    before = everything()
    (MAPS / "A_thickness.png").unlink()
    assert list(rebake_mesh_maps().baked) == ["A"]
    assert everything() == before


def test_a_model_that_has_moved_is_found_by_its_guid(project):
    os.mkdir("Assets/Props")
    for suffix in ("", ".meta"):
        os.rename(f"Assets/crate.obj{suffix}", f"Assets/Props/box.obj{suffix}")
    before = guids()
    assert rebake_mesh_maps().baked == {"Crate": ["its model has moved to Assets/Props/box.obj"]}
    assert (guids(), stale()) == (before, {})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: os.remove("Source/high.obj"), "high.obj: No such file"),
        (lambda: save("Assets/crate.obj", cube(name="Box")), "no longer gives 'Crate', but 'Box'"),
        (lambda: save(MAPS / "Crate_ao.png", b"painted"), "painted"),
        (lambda: edit(MAPS / "Crate_normal.png.meta", '"low"', '"future": 1, "low"'), "no option 'future'"),
        (lambda: edit(MAPS / "Crate_normal.png.meta", r'\["Source/high.obj"\]', "[7]"), "high cannot be 7"),
        (lambda: edit(MAPS / "Crate_normal.png.meta", '{"low"', '["low"'), "Crate_normal.png.meta: its meshMap.recipe"),
    ],
)
def test_a_set_that_cannot_be_baked_is_named_and_kept_while_the_others_go_on(project, run, spoil, cause):
    spoil()
    kept = {path: path.read_bytes() for path in MAPS.glob("Crate*")}
    result = run.command("rebake", "--force")
    assert (result.code, "Baked 1 set" in result.out) == (1, True)
    assert re.search(f"error: the set Crate: .*{cause}", result.err)
    assert {path: path.read_bytes() for path in MAPS.glob("Crate*")} == kept


def test_baking_again_keeps_the_high_mesh_unless_told_not_to(project, run):
    before = everything()
    assert "--high " + str(Path("Source/high.obj")) in run("Assets/crate.obj").err
    with pytest.raises(gpubake.BakeError, match="whose detail this bake would lose"):
        gpubake.write_mesh_maps(bake(Path("Assets/crate.obj")).baked)
    os.rename("Source", "Gone")
    assert "high mesh is missing" in run("Assets/crate.obj", code=1).err
    os.rename("Gone", "Source")
    assert everything() == before
    run("Assets/crate.obj", None, "--no-high")
    assert (MeshMapLibrary().recipe("Crate").high, run("Assets/crate.obj").err) == ((), "")


def test_sets_with_different_high_meshes_are_not_baked_from_a_guess(run):
    low = [floor(name="A"), floor(name="B").moved(3, 0, 0)]
    for shape in low:
        run("Assets/a.obj", low, "--mesh", shape.name, "--high", save(f"{shape.name}.obj", shape.moved(0, 0, 0.1)))
    assert "give --high, or --no-high" in run("Assets/a.obj", code=1).err
    assert "--high B.obj" in run("Assets/a.obj", None, "--mesh", "B").err


def test_the_last_bakes_warnings_are_kept_with_their_own_set(run):
    odd = 'it\'s: "#{1}" я'
    run("Assets/a.obj", [floor(name="Fine"), floor(name="Wide").at((0, 0), (2, 1))], "--maps", "ao")
    run("Assets/b.obj", floor().at((0, 0), (2, 1)), "--name", odd)
    library = MeshMapLibrary()
    assert library.warnings("Fine") == []
    assert library.warnings("Wide")[0].startswith("Wide: 2 of 2 triangles reach outside")
    assert library.warnings("it's_ _#{1}_ я")[0].startswith(odd)
    assert "\n  low: Assets/a.obj\n  warning: Wide: 2 of 2" in run.command("list", "--details").out

    save(MAPS / "Wide_ao.png", b"painted")
    run("Assets/a.obj", floor(name="Wide"), "--overwrite-painted")
    assert MeshMapLibrary().warnings("Wide") == ["Assets/MeshMaps/Wide_ao.png was changed by hand, and was overwritten"]


def test_a_project_of_format_1_opens_whole_and_has_no_recipes(run, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    before, old_guids = everything(), guids()
    assert run.command("list").out == Path("listing.txt").read_text()
    stored = gpubake.MeshMapSettings(resolution=16, maps=[], samples=8, gutter=2, green="directx")
    assert gpubake.load_mesh_map_settings() == stored
    assert run.command("list", "--details").out.count("  no recipe\n") == 4
    result = run.command("rebake", "--force")
    assert (result.code, result.err.count("has no recipe")) == (0, 3)
    assert "give --high, or --no-high" in run("Assets/crate.obj", code=1).err
    assert everything() == before

    assert run("Assets/other/crate.obj").sets == ["Crate_2"]
    assert run("Assets/crate.obj", None, "--high", "Source/crate_high.obj").sets == ["Crate"]
    assert run("Source/wall.obj", None, "--udim").sets == ["Wall.1001", "Wall.1002"]
    assert (guids(), gpubake.load_mesh_map_settings()) == (old_guids, stored)
    assert meta("Crate_2_normal.png")["extensions"]["meshMap.model"] == meta("crate.obj", Path("Assets/other"))["guid"]
    assert rebake_mesh_maps().baked == {name: ["its ao map is older than the rest"] for name in ("Crate", "Crate_2")}
    assert (guids(), stale()) == (old_guids, {})
