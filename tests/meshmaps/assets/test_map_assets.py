"""Mesh maps as a project's files: names, sidecars, owners, guards, settings and the library."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

import gpubake
from gpubake import MeshMapLibrary
from gpubake.meshmaps.assets import transaction
from gpubake.meshmaps.assets.names import file_name, parse_mesh_map_name, safe_name
from tests.support.game import ROOT
from tests.support.map_projects import MAPS, SETTINGS, edit, everything, guids, meta
from tests.support.surfaces import bake, ball, floor, ply, save

CUBE, OTHER = ball(cuts=8, name="Cube"), ball(2, 6, name="Cube")
GUID = "0123456789abcdef0123456789abcdef"


def strip_keys(name, keys):
    for path in MAPS.glob(f"{name}_*.meta"):
        edit(path, rf"  meshMap\.({keys}): .*\n")


def test_a_sidecar_is_as_the_editor_writes_it(run):
    save("high.obj", floor(z=0.0375))
    run("Assets/Crate.obj", floor(name="Crate"), "--high", "high.obj")
    assert len(list(MAPS.iterdir())) == 18
    model, own = meta("Crate.obj", Path("Assets")), meta("Crate_height.png")
    assert list(model) == ["guid", "metaVersion"]
    assert re.fullmatch("[0-9a-f]{12}4[0-9a-f]{19}", own["guid"])
    digest = hashlib.sha256((MAPS / "Crate_height.png").read_bytes()).hexdigest()
    expected = f"""\
guid: {own["guid"]}
metaVersion: 1
importer: !TextureImporter
  version: 1
  content: Linear
  compression: None
  generateMips: false
  alphaIsTransparency: false
  maxSize: 0
  spriteMode: None
  pixelsPerUnit: 100
  sprites: []
addressable: null
subAssets: []
extensions:
  meshMap.usage: height
  meshMap.mesh: Crate
  meshMap.model: {model["guid"]}
  meshMap.scale: '0.0375'
  meshMap.digest: sha256:{digest}
  meshMap.source: Crate
  meshMap.inputs: """
    assert re.sub(rb"(model: )'(.*)'", rb"\1\2", (MAPS / "Crate_height.png.meta").read_bytes()).startswith(
        expected.encode()
    )
    assert "meshMap.scale" not in meta("Crate_curvature.png")["extensions"]
    assert [meta(f"Crate_{u}.png")["importer"]["content"] for u in ("normal", "bent")] == ["NormalMap", "Linear"]
    run("Assets/Crate.obj", None, "--space", "object")
    assert meta("Crate_normal.png")["importer"]["content"] == "Linear"


def test_a_mesh_whose_name_ends_like_no_tile_keeps_its_set(run):
    assert run("Assets/Rock.obj", floor(name="Rock_v1.0")).sets == ["Rock_v1.0"]
    before = guids()
    assert run("Assets/Rock.obj").sets == ["Rock_v1.0"]
    assert guids() == before


@pytest.mark.parametrize(
    ("name", "expected"),
    [("Wall/2", "Wall_2"), ("../x", ".._x"), ("..", ".."), ('a\\b:c*?"<>|', "a_b_c______"), ("Бочка", "Бочка"),
     ("1e5", "1e5"), ("true", "true"), ("it's: [#1", "it's_ [#1"), ("- {a}", "- {a}"),
     ("я" * 200, "я" * 60), ("", "a")],
)  # fmt: skip
def test_a_meshs_name_is_made_safe_and_stays_text(name, expected, run):
    run("Assets/a.obj", CUBE.but(name=name.replace("#", "+")), *(["--name", name] if "#" in name else []))
    assert {path.parent for path in Path().rglob("*.png")} == {MAPS}
    text = (MAPS / f"{expected}_ao.png.meta").read_text("utf-8").replace("!TextureImporter", "")
    facts = yaml.safe_load(text)["extensions"]
    assert (facts["meshMap.mesh"], facts["meshMap.source"]) == (expected, name or "a")
    assert MeshMapLibrary().resolve(expected, "ao")


def test_file_names():
    assert [safe_name(name) for name in (" a\nb ", " ", "\ud800")] == ["a_b", "Mesh", "_"]
    assert (file_name("aux.001", "ao", ".png"), file_name("aux", "ao", ".png")) == ("aux_.001_ao.png", "aux_ao.png")
    assert parse_mesh_map_name("Old_Barrel_ao.PNG") == ("Old_Barrel", "ao")
    assert gpubake.parse_mesh_map_name(Path("a_b/Rock.1002_color.exr")).set == "Rock.1002"
    assert [parse_mesh_map_name(name) for name in ("_ao.png", "a_AO.png", "a_ao.tga", "ao.png")] == [None] * 4


def test_a_rebake_keeps_guids_and_what_others_wrote(run):
    run("Assets/a.obj", CUBE)
    before, path = guids(), MAPS / "Cube_ao.png.meta"
    edit(
        path,
        "addressable: null\nsubAssets: ..\nextensions:\n",
        "addressable: {key: 007}\nsubAssets:\n- !Sprite {a: '1'}\nlabels: [x]\nextensions:\n  other.tool: '1e3'\n",
    )
    edit(path, "  version: 1\n", "  version: 1\n  sourceHash: abc\n")
    edit(path, r"guid: (.{8})(.{4})(.{4})(.{4})", "\ufeff" + r"guid: \1-\2-\3-\4-")
    edit(path, "\n", " \r\n")
    assert run("Assets/a.obj", OTHER).err == ""
    text = path.read_text()
    assert guids() == before
    assert all(kept in text for kept in ("{key: 007}", "- !Sprite {a: '1'}", "labels: [x]", "other.tool: '1e3'"))
    assert "sourceHash" not in text


def test_an_unchanged_bake_touches_no_file(run):
    run("Assets/a.obj", CUBE)
    stamps = {path: path.stat().st_mtime_ns for path in Path().rglob("*.*")}
    run("Assets/a.obj")
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*.*")} == stamps


@pytest.mark.parametrize("folder", ["Assets", "Outside"])
def test_another_models_cube_lands_beside_it_and_stays_there(folder, run):
    run(f"{folder}/a/model.obj", CUBE)
    first = {path: path.read_bytes() for path in MAPS.iterdir()}
    second = run(f"{folder}/b/model.obj", OTHER.but(name="cube"))
    assert (second.sets, "so this one is cube_2" in second.err) == (["cube_2"], True)
    assert all(path.read_bytes() == content for path, content in first.items())
    assert not any(os.fsencode(Path.cwd().name) in content for content in first.values())
    for path in first:
        path.unlink()
    before, again = guids(), run(f"{folder}/b/model.obj")
    assert (again.sets, "belongs" in again.err, guids()) == (["cube_2"], False, before)


def test_a_moved_model_keeps_its_set(run):
    run("Assets/a.obj", CUBE)
    for suffix in ("", ".meta"):
        os.rename(f"Assets/a.obj{suffix}", f"Assets/b.obj{suffix}")
    assert run("Assets/b.obj").sets == ["Cube"]


@pytest.mark.parametrize("model", ["Assets/b.obj", "b.obj"])
def test_a_set_without_a_model_is_adopted(model, run):
    run("Assets/a.obj", CUBE)
    strip_keys("Cube", "model|source|inputs|digest")
    before, result = guids(), run(model, OTHER)
    assert (result.sets, "belongs" in result.err, guids()) == (["Cube"], False, before)
    again = run("Assets/a.obj")
    assert (again.sets, "outside the project" in again.err) == (
        (["Cube"], True) if model == "b.obj" else (["Cube_2"], False)
    )


@pytest.mark.parametrize("from_the_editor", [False, True])
def test_cube_does_not_take_the_set_of_its_own_models_cube_2(from_the_editor, run):
    run("Assets/a.obj", [CUBE, OTHER.but(name="Cube_2")], "--mesh", "Cube_2")
    if from_the_editor:
        strip_keys("Cube_2", "source|inputs")
    assert run("Assets/a.obj", None, "--mesh", "Cube").sets == ["Cube"]
    assert run("Assets/b.obj", [CUBE, CUBE.but(name="Cube_3"), CUBE.but(name="x/y"), CUBE.but(name="x:y")]).sets == [
        "Cube_4", "Cube_3", "x_y", "x_y_2"
    ]  # fmt: skip


def test_a_hundred_owners_are_the_most(run):
    for number, name in enumerate(["Cube", *(f"Cube_{n}" for n in range(2, 101))], 1):
        save(
            MAPS / f"{name}_normal.png.meta",
            f"guid: {GUID}\nextensions: {{meshMap.usage: normal, meshMap.model: {number:032}}}",
        )
    assert "all 100 sets" in run("Assets/a.obj", CUBE, code=1).err


def test_a_renamed_map_keeps_the_set_and_is_baked_where_it_lies(run):
    run("Assets/a.obj", CUBE)
    before, old = guids(), (MAPS / "Cube_position.png").read_bytes()
    for usage, new in (("normal", "Assets/bumps.png"), ("position", "Assets/MeshMaps/Crate_ao.png")):
        for suffix in ("", ".meta"):
            os.rename(f"{MAPS}/Cube_{usage}.png{suffix}", new + suffix)
    assert "Assets/bumps.png" in run("Assets/a.obj", OTHER).out
    assert (guids(), (MAPS / "Cube_normal.png").exists()) == (before, False)
    assert (MAPS / "Crate_ao.png").read_bytes() != old
    assert run("Assets/b.obj", [CUBE, CUBE.but(name="Crate")]).sets == ["Cube_2", "Crate_2"]


def test_a_copy_is_left_alone_and_a_deleted_map_comes_back(run):
    run("Assets/a.obj", CUBE)
    shutil.copytree(MAPS, "Assets/Backup")
    before, kept = guids(), Path("Assets/Backup/Cube_world.png").read_bytes()
    run("Assets/a.obj", OTHER)
    assert Path("Assets/Backup/Cube_world.png").read_bytes() == kept != (MAPS / "Cube_world.png").read_bytes()
    shutil.rmtree("Assets/Backup")
    (MAPS / "Cube_ao.png").unlink()
    assert len(guids()) == 8
    run("Assets/a.obj")
    assert guids() == before


def test_maps_that_are_not_baked_again_stay_only_while_they_fit(run):
    run("Assets/a.obj", CUBE)
    before = guids()
    run("Assets/a.obj", None, "--maps", "ao", "--samples", 9)
    assert guids() == before
    (MAPS / "Cube_id.png").write_bytes(b"painted")
    result = run("Assets/a.obj", OTHER)
    assert [usage for _, usage in guids()] == ["normal", "height", "ao", "id"]
    assert len(list(MAPS.iterdir())) == 8
    assert "Cube_bent.png was from another mesh or settings, and was moved" in result.err
    assert "Cube_id.png is from another mesh or settings, but was kept" in result.err
    assert Path("Library/StaleMeshMaps/Cube_bent.png").exists()
    run("Assets/a.obj", None, "--maps", "all", "--overwrite-painted")
    assert guids() == before


def test_udim_tiles_are_sets_of_one_owner(run):
    wide = floor(name="Cube").at((0, 0), (2, 1))
    assert run("Assets/a.obj", wide, "--udim").sets == ["Cube.1001", "Cube.1002"]
    assert run("Assets/b.obj", wide, "--udim").sets == ["Cube_2.1001", "Cube_2.1002"]
    run("Assets/a.obj", floor(name="Cube"), "--udim")
    assert MeshMapLibrary().sets_of("Assets/a.obj") == ["Cube.1001"]


def test_painted_maps_are_named_before_any_ray_and_the_override_is_not_saved(run, monkeypatch):
    run("Assets/a.obj", CUBE)
    for usage in ("ao", "curvature"):
        (MAPS / f"Cube_{usage}.png").write_bytes(b"painted")
    before = everything()
    with monkeypatch.context() as patch:
        patch.setattr("gpubake.mesh_map_bake.run_bake", None)
        refusal = run("Assets/a.obj", None, "--gutter", 1, code=1)
    assert re.search(r"Cube_ao\.png, .*Cube_curvature\.png.*--overwrite-painted", refusal.err)
    with pytest.raises(gpubake.BakeError, match="painted"):
        gpubake.write_mesh_maps(bake(Path("Assets/a.obj")).baked, save_settings=True)
    assert everything() == before
    assert run("Assets/a.obj", None, "--gutter", 1, "--overwrite-painted").err.count("a copy of it was kept") == 2
    assert [path.read_bytes() for path in Path("Library/ReplacedFiles").rglob("*.png")] == [b"painted"] * 2
    (MAPS / "Cube_ao.png").write_bytes(b"painted")
    run("Assets/a.obj", code=1)
    strip_keys("Cube", "digest")
    run("Assets/a.obj")


@pytest.mark.parametrize("sidecar", [None, f"guid: {GUID}\nmetaVersion: 1\n"])
def test_a_picture_that_was_never_a_map_is_not_overwritten(sidecar, run):
    save(MAPS / "Cube_normal.png", b"the artist's own")
    save(MAPS / "Cube_normal.png.meta", sidecar)
    save("Assets/a.obj", CUBE)
    before = everything()
    assert "Cube_normal.png" in run("Assets/a.obj", code=1).err
    assert everything() == before
    run("Assets/a.obj", None, "--overwrite-painted")
    assert (meta("Cube_normal.png")["guid"] == GUID) == bool(sidecar)
    (MAPS / "Cube_normal.png.meta").unlink()
    run("Assets/a.obj")


@pytest.mark.parametrize("path", [MAPS / "Cube_id.png.meta", Path("Assets/a.obj.meta")])
@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [("guid: .*", "guid: 12xyz", "GUID"), ("guid: .*", "guid: " + "0" * 32, "GUID"), ("(?s).+", "", "GUID"),
     ("guid: .*", rf"<<<<<<< ours\n\g<0>\n=======\nguid: {GUID}\n>>>>>>> theirs", "GUID"),
     ("metaVersion: 1", "metaVersion: 2", "metaVersion is 2")],
)  # fmt: skip
def test_an_unreadable_guid_or_a_newer_sidecar_changes_nothing(path, pattern, replacement, cause, run):
    run("Assets/a.obj", CUBE)
    edit(path, pattern, replacement)
    save("Assets/a.obj", OTHER)
    before = everything()
    assert re.search(f"{path.name}: its {cause}", run("Assets/a.obj", None, "--overwrite-painted", code=1).err)
    assert everything() == before


@pytest.mark.parametrize("damage", ["a: [\n", "a: " + "[" * 100_000, "\0"])
def test_a_damaged_sidecar_is_written_again_with_its_guid_and_still_guards(damage, run):
    run("Assets/a.obj", CUBE)
    before = guids()
    for usage in ("normal", "ao"):
        edit(MAPS / f"Cube_{usage}.png.meta", r"\Z", damage)
    assert len(guids()) == 7
    (MAPS / "Cube_ao.png").write_bytes(b"painted")
    assert "Cube_normal" not in run("Assets/a.obj", OTHER, code=1).err
    run("Assets/a.obj", None, "--overwrite-painted")
    assert guids() == before


@pytest.mark.parametrize("failure", [PermissionError(13, "In use", "x"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["replace", "_write"])
def test_a_write_that_fails_at_any_step_is_undone(step, failure, run, monkeypatch):
    run("Assets/a.obj", CUBE, "--maps", "ao")
    save("Assets/a.obj", OTHER)
    baked, before = bake(Path("Assets/a.obj"), maps="id", resolution=8).baked, everything()
    owner = os if step == "replace" else transaction
    real, calls = getattr(owner, step), []

    def failing(*arguments, **options):
        calls.append(1)
        if len(calls) == last:
            raise failure
        return real(*arguments, **options)

    monkeypatch.setattr(owner, step, failing)
    for last in range(1, 10):  # noqa: B007
        calls.clear()
        with pytest.raises((gpubake.BakeError, KeyboardInterrupt)):
            gpubake.write_mesh_maps(baked, save_settings=True)
        assert everything() == before


def test_bakes_at_the_same_time_get_a_set_each():
    baked = [bake(save(f"Assets/{number}.obj", CUBE), resolution=8).baked for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        written = list(pool.map(gpubake.write_mesh_maps, baked))
    assert sorted(one.maps[0].set for one in written) == ["Cube", "Cube_2", "Cube_3", "Cube_4"]
    assert not SETTINGS.exists()


def test_settings_are_the_projects_and_name_their_maps(run):
    save(SETTINGS, "\ufeffResolution: 16 \r\nmaps:\r\n- AmbientOcclusion\r\n- curvature\r\nfuture: {a: 010}\r\n")
    assert "Saved" not in run("Assets/a.obj", CUBE).out
    assert [usage for _, usage in guids()] == ["normal", "height", "ao", "curvature"]
    assert "Saved" in run("Assets/a.obj", None, "--samples", 5, "--search-radius", 0.25, "--green", "DirectX").out
    text = SETTINGS.read_text()
    assert text.startswith("resolution: 16\n") and "\nsearchRadius: 0.25\nocclusionSamples: 5\n" in text
    assert all(line in text for line in ("maps: [ao, curvature]\n", "green: directx\n", "future: {a: 010}\n"))
    run("Assets/a.obj", None, "--maps", "normal")
    assert gpubake.load_mesh_map_settings().maps == ("normal", "height")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("resolution: big", "resolution must be a whole number"), ("searchRadius: 0,05", "with a point"),
     ("gutter: -1", "from 0"), ("maps: 127", "no map called '127'"), ("a: 1\n\tb: 2", "line 2"),
     ("- 1", "not a YAML mapping"), (b"\xff\xfea\0", "UTF-8")],
)  # fmt: skip
def test_settings_that_cannot_be_read_stop_the_bake(text, cause, run):
    save(SETTINGS, text)
    assert re.search(f"MeshMapBake.vxsettings: .*{cause}", run("a.obj", CUBE, code=2).err)


def test_the_library_resolves_by_set_and_by_a_model_with_one_set(run):
    run("Assets/a.obj", CUBE, "--maps", "curvature")
    run("Assets/b.obj", [CUBE.but(name="Lid"), OTHER.but(name="Body")])
    run("c.obj", CUBE.but(name="Loose"))
    library, model = MeshMapLibrary(), meta("a.obj", Path("Assets"))["guid"]
    found = library.resolve("Cube", "curvature")
    assert (found.path, found.model, found.scale > 0) == ("Assets/MeshMaps/Cube_curvature.png", model, True)
    assert [library.resolve_model(name, "curvature") for name in (model, f"vx:{model}", "Assets/a.obj")] == [found] * 3
    assert library.resolve("Cube", "ao") is library.resolve_model(model, "ao") is None
    assert library.sets_of("Assets/b.obj") == ["Body", "Lid"]
    assert library.resolve_model("Assets/b.obj", "normal") is library.resolve_model("c.obj", "normal") is None
    run("Assets/a.obj", None, "--maps", "ao")
    assert library.resolve("Cube", "ao") is None


def test_the_manuals_example(capsys):
    save("Game/Assets/barrel.obj", CUBE)
    save("sculpt.ply", ply(ball(cuts=12)))
    manual = (ROOT / "docs/mesh-map-assets.md").read_text()
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert "Assets/MeshMaps/Cube_curvature.png" in capsys.readouterr().out


def test_list_prints_what_the_sidecars_say(run, monkeypatch):
    assert "no mesh maps" in run.command("list").err
    files = {"z/Old_Barrel_ao.PNG": "usage: height, meshMap.scale: 0.5", "b.png": "usage: id, meshMap.mesh: Old_Barrel",
             "a.png": "usage: ao, meshMap.mesh: apple", "c.png": "usage: shine", "d.png": "usage: ["}  # fmt: skip
    for name, facts in files.items():
        save(f"Assets/{name}", b"")
        save(f"Assets/{name}.meta", f"guid: {'1' * 32}\nextensions: {{meshMap.{facts}}}\n")
    lines = [
        f"Old_Barrel  height  {'1' * 32}  Assets/z/Old_Barrel_ao.PNG  scale=0.5\n",
        f"Old_Barrel  id  {'1' * 32}  Assets/b.png\n",
        f"apple  ao  {'1' * 32}  Assets/a.png\n",
    ]
    code, out, err = vars(run.command("list", "--project", ".")).values()
    assert (code, out, err.count("\n")) == (0, "".join(lines), 1)
    assert "d.png.meta: its map is left out: line 2" in err
    assert run.command("list", "--set", "Old_Barrel", "--usage", "id").out == lines[1]
    failures = [run.command("list", *more) for more in (["--set", "x"], ["--set=apple", "--usage=id"], ["--usage=x"])]
    assert [failure.code for failure in failures] == [1, 1, 2]
    assert "The sets are: Old_Barrel, apple" in failures[0].err
    assert "id map was not baked for apple" in failures[1].err
    monkeypatch.chdir("Assets/z")
    assert run.command("list").out == "".join(lines)


KILLED_AT = """
import os, sys
from gpubake.cli import main
left = int(sys.argv.pop(1))
def count(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove") and (".tmp" in str(arguments[0]) or "pending" in str(arguments[0])):
        left -= 1
        if not left:
            os._exit(9)
sys.addaudithook(count)
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize("step", [2, 9, 14, 17, 20, 24, 26])
def test_a_write_that_is_killed_is_finished_or_undone_by_the_next_run(run, step):
    run("Assets/a.obj", CUBE, "--maps", "ao")
    save("Assets/a.obj", OTHER)
    before = everything()
    command = [sys.executable, "-c", KILLED_AT, str(step), "mesh-maps", "bake", "Assets/a.obj", "--gutter", "1"]
    assert subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}).returncode == 9
    assert run.command("list").code == 0
    settled = everything()
    assert run("Assets/a.obj", None, "--gutter", 1).err == ""
    assert settled in (before, everything())


@pytest.mark.parametrize("cut_before", ["meshMap.digest", "Map.model", "extensions", "ha256"])
def test_a_painted_map_and_its_damaged_sidecar_are_never_lost(run, cut_before):
    run("Assets/a.obj", CUBE)
    picture, sidecar = MAPS / "Cube_normal.png", MAPS / "Cube_normal.png.meta"
    picture.write_bytes(b"painted")
    sidecar.write_text(sidecar.read_text().partition(cut_before)[0])
    assert "Cube_normal.png" in run.command("bake", "Assets/a.obj").err
    assert b"painted" in everything().values()


def test_comments_in_a_sidecar_or_the_settings_are_kept_in_a_copy(run):
    run("Assets/a.obj", CUBE)
    commented = [path.read_bytes() + b"# ask Ann first\n" for path in (MAPS / "Cube_normal.png.meta", SETTINGS)]
    (MAPS / "Cube_normal.png.meta").write_bytes(commented[0])
    SETTINGS.write_bytes(commented[1])
    assert run("Assets/a.obj", None, "--gutter", 1).err.count("had comments") == 2
    assert set(commented) <= set(everything().values())


def test_a_map_that_a_power_cut_has_zeroed_is_baked_again(run):
    run("Assets/a.obj", CUBE)
    before = everything()
    (MAPS / "Cube_normal.png").write_bytes(bytes(70))
    run("Assets/a.obj")
    assert everything() == before
