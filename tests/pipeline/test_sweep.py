"""What a bake removes, and what it must never touch."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from gpubake.errors import ConfigError
from tests.support.files import DOT, PACK, read_tree
from tests.support.game import ROOT, pack, posix_only

STRAY = {"Baking/Art/old/stray.bin": "x"}


def test_a_bake_tree_sets_aside_the_strays_in_its_pack_folders_and_nothing_else(game, caplog):
    game.bake({"Art/a.json": ""})
    spared = ["notes.txt", "My.report.json", "Mine/a.json", "Art/.gitkeep", "Art/_notes/a.txt"]
    game.bake({f"Baking/{name}": "mine" for name in spared} | STRAY | {"Baking/Art/x.report.json": ""})
    assert game.displaced() == {"1/Art/old/stray.bin": b"x", "1/Art/x.report.json": b""}
    assert "stray.bin" in caplog.text
    assert all((game.output / name).exists() for name in spared)
    assert not (game.output / "Art/old").exists()


def test_of_the_engines_tree_only_the_outputs_that_it_wrote_are_replaced(game):
    """It wrote those whose dates lie in a run that one of its reports tells of. That outlasts the reports."""
    dates = {"Art/full.json": 1000, "Art/last.json": 2000, "Art/between.json": 1500, "Art/stray.json": 2000}
    dates |= {"Baking.full.report.json": 1005, "Baking.report.json": 2005}
    for name, date in dates.items():
        game.write({f"Baking/{name}": '{"schemaVersion": 1, "durationMs": 9000}'})
        os.utime(game.output / name, (date, date))
    game.bake({"Art/full.json": "1", "Art/last.json": "2", "Art/between.json": "3"}, only=["Image"])
    game.rebake()
    assert game.displaced().keys() == {"1/Art/between.json", "1/Art/stray.json"}


@pytest.mark.parametrize("source", ["edited", "deleted", "untouched"])
def test_an_output_that_was_edited_by_hand_is_set_aside_once(game, source):
    game.bake({"Art/a.json": "1"})
    for _ in range(2):
        game.write({"Art/a.json": "2"} if source != "untouched" else {})
        game.rebake({"Baking/Art/a.json": "9"} | ({"Art/a.json": None} if source == "deleted" else {}))
    assert game.displaced() == {"1/Art/a.json": b"9"}


@pytest.mark.parametrize(
    "damage", ["", "[]", '{"ownsPackFolders": 7, "packs": 5, "boot": "x", "engineRuns": [[1], 2]}']
)
def test_damaged_state_and_report_do_not_make_a_users_folder_a_bake_tree(game, damage):
    game.bake({"Art/a.json": "1", **STRAY})
    game.bake(
        dict.fromkeys(["Baking/.gpubake/tree.json", "Baking/.gpubake/journal", "Baking/Baking.report.json"], damage)
    )
    assert game.tree() == {"Art/a.json": b"1", "Art/old/stray.bin": b"x"}


def test_a_file_in_place_of_the_state_is_set_aside(game):
    game.bake({"Art/a.json": "1", "Baking/.gpubake": "mine"})
    assert game.displaced() == {"1/.gpubake": b"mine"}


@pytest.mark.parametrize("lost", [None, ".gpubake", "Baking.report.json"])
def test_any_other_folder_loses_only_what_gpubake_wrote_and_nobody_changed(game, lost):
    game.bake({"Art/a.json": "1", "Art/sub/b.json": "1", **STRAY})
    if lost:
        shutil.rmtree(game.output / lost) if lost == ".gpubake" else (game.output / lost).write_text("rubbish")
    game.bake()
    game.bake({"Art/a.json": None, "Art/sub/b.json": None, "Baking/Art/a.json": "edited by hand"})
    assert game.tree() == {"Art/old/stray.bin": b"x", "Art/a.json": b"edited by hand"}
    assert not (game.output / "Art/sub").exists()


def test_in_any_other_folder_a_file_with_an_outputs_name_is_moved_aside(game):
    game.bake({"Art/a.json": "1", "Baking/Art/a.json": "mine", "Baking/.displaced/1/Art/a.json": "older"})
    game.bake({"Art/a.json": "2"})
    assert game.tree() == {"Art/a.json": b"2"}
    assert game.displaced() == {"1/Art/a.json": b"older", "2/Art/a.json": b"mine"}


def test_a_pack_that_is_renamed_or_dropped_goes_but_another_projects_stays(game, bake):
    game.bake({"Art/a.png": DOT, "Game.fomain": PACK + pack("Gui", "Image", "Art")})
    game.rebake({"Game.fomain": pack("Ui", "Image", "Art")})
    assert (
        bake({"Loose/b.png": DOT}, "Loose", "--output", "Baking", "--set", "SpriteMesh.Enabled=0", config=None).code
        == 0
    )
    assert game.bake().baked == {}
    assert {name.partition("/")[0] for name in game.tree()} == {"Ui", "Loose"}


@pytest.mark.parametrize("options", [{"skip": ["Image"]}, {"only": ["RawCopy"]}])
def test_outputs_of_bakers_that_did_not_run_are_kept(game, options):
    game.bake({"Art/a.png": DOT, "Art/b.json": ""})
    result = game.bake({"Art/a.png": None, "Art/b.json": None, **STRAY}, **options)
    assert result.removed == ["Art/b.json"]
    assert len(game.rebake().removed) == 2


def test_what_the_engine_baked_is_kept_when_gpubake_lacks_its_baker(game):
    game.write({"Game.fomain": pack("Art", "Image AngelScript"), "Art/a.png": DOT, "Art/a.fos": ""})
    game.try_bake()
    game.write({"Baking/Art/Art.fos-bin-client": "the engine's"})
    assert "no AngelScript baker" in game.try_bake().failures[0]
    assert "Art/Art.fos-bin-client" in game.tree()


def test_a_damaged_archive_keeps_its_packs_outputs(game):
    with zipfile.ZipFile(game.root / "a.zip", "w") as archive:
        archive.writestr("./_x/.a.json", "1")
    game.bake({"Game.fomain": pack("Art", "RawCopy", "", "InputFiles = a.zip")})
    assert game.bake().up_to_date == 1
    game.write({"a.zip": "half copied"})
    assert "a.zip" in game.try_bake().failures[0]
    assert game.tree() == {"Art/_x/.a.json": b"1"}


def test_case_only_renames_of_files_folders_and_packs_are_repaired_in_place(game):
    game.bake({"Art/ui/deep/a.json": "1"})
    inode = (game.output / "Art/ui/deep/a.json").stat().st_ino
    for old, new in (("ui/deep/a.json", "ui/deep/A.json"), ("ui/deep", "ui/Deep"), ("ui", "UI")):
        (game.root / "Art" / old).rename(game.root / "Art" / new)
    game.rebake({"Game.fomain": PACK.replace("Name = Art", "Name = ART")})
    assert (game.output / "ART/UI/Deep/A.json").stat().st_ino == inode
    assert game.bake().baked == {}


def test_a_file_and_a_folder_can_change_places(game):
    game.bake({"Art/a.json": "1", "Art/b.json/c.json": "2"})
    (game.root / "Art/a.json").unlink()
    shutil.rmtree(game.root / "Art/b.json")
    assert game.rebake({"Art/a.json/c.json": "1", "Art/b.json": "2"}).failures == []


@posix_only
@pytest.mark.parametrize("link", ["Art/stray", "Art/ui", "Art/ui/a.json", "Art", ".gpubake", ".gpubake/drafts"])
def test_no_link_is_followed_out_of_the_tree(game, link):
    outside = {"a.json": b"mine", "b.bin": b"mine", "ui/a.json": b"mine"}
    game.bake({"Art/ui/a.json": "1"} | {f"Outside/{name}": content for name, content in outside.items()})
    path = game.output / link
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    path.symlink_to(game.root / ("Outside/a.json" if link.endswith("json") else "Outside"))
    result = game.try_bake()
    assert read_tree(game.root / "Outside") == outside
    if link == "Art":
        assert "Baking/Art cannot be written: a link" in result.failures[0]
    else:
        game.check(result)


@posix_only
def test_an_output_folder_that_a_linked_source_lies_in_is_refused(game):
    game.bake({"Art/a.json": ""})
    game.write({"Baking/Art/kept/b.json": "the only copy"})
    (game.root / "Art/more").symlink_to(game.output / "Art/kept")
    with pytest.raises(ConfigError, match="a link in the input"):
        game.bake()
    assert "Art/kept/b.json" in game.tree()


def test_an_output_folder_above_the_project_is_refused(bake):
    result = bake(
        {"Top/Art/Game.fomain": pack("Art", "RawCopy", "../../Src"), "Src/a.json": ""}, "Top/Art", "--output", "Top"
    )
    assert (result.code, "holds the project" in result.err) == (2, True)


@pytest.mark.parametrize("name", ["../Out", "/tmp/Out", "C:Out", "..", ".gpubake", ".engine", "Baking.report.json"])
def test_a_pack_name_cannot_lead_elsewhere(bake, name):
    result = bake({"Art/a.json": ""}, config=pack(name, "RawCopy", "Art"))
    assert (result.code, "plain folder name" in result.err) == (2, True)


@pytest.mark.parametrize("member", ["../a.json", "x/../../a.json", "/a.json", "C:/a.json", "..\\a.json", ".. /a.json"])
def test_an_archive_member_cannot_lead_elsewhere(game, member):
    with zipfile.ZipFile(game.root / "a.zip", "w") as archive:
        archive.writestr(member, "1")
    game.write({"Game.fomain": pack("Art", "RawCopy", "", "InputFiles = a.zip")})
    assert "leads out of the pack" in game.try_bake().failures[0]
    assert not list(game.root.rglob("a.json"))


def test_a_fofrm_cannot_refer_outside_its_pack(game):
    assert "the pack has no ../x.png" in game.rebake({"Art/a.fofrm": "frm=../x.png", "x.png": DOT}).failures[0]
    assert game.tree() == {}


def test_a_clash_names_both_sources_and_keeps_the_last_good_output(game):
    game.bake({"Game.fomain": pack("Art", "RawCopy", "One Two"), "One/a.json": "1", "Two/b.json": ""})
    [failure] = game.rebake({"Two/A.json": "2"}).failures
    assert "One/a.json and " in failure
    assert "Two/A.json: would be baked to one name" in failure
    assert game.tree()["Art/a.json"] == b"1"


@posix_only
@pytest.mark.parametrize("link", ["borrowed", "art.v2"])
def test_a_linked_folder_that_is_away_fails_its_pack_and_keeps_its_outputs(game, link):
    game.write({"Disk/a.json": "1", "Art/b.json": "2"})
    (game.root / "Art" / link).symlink_to(game.root / "Disk")
    game.bake()
    good = game.tree()
    (game.root / "Disk").rename(game.root / "Unplugged")
    assert f"Art/{link}: is a link that leads nowhere" in game.try_bake().failures[0]
    assert game.tree() == good
    game.rebake({"Game.fomain": PACK + f"ExcludePatterns = {link}/**\n"})
    assert list(game.tree()) == ["Art/b.json"]


@posix_only
def test_a_broken_link_to_a_file_that_nothing_reads_is_only_named(game, caplog):
    game.write({"Art/a.json": "1"})
    (game.root / "Art/notes.txt").symlink_to("gone")
    game.bake()
    assert "notes.txt: is a link that leads nowhere" in caplog.text


@posix_only
def test_sources_that_cannot_be_looked_at_are_not_deleted_ones(game):
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    game.bake({"Art/towns/a.json": "1"})
    (game.root / "Art/towns").chmod(0o444)
    try:
        probe = [*as_a_user, "ls", "-l", "Art/towns"]
        if not shutil.which(probe[0]) or b"a.json" not in subprocess.run(probe, capture_output=True).stderr:
            pytest.skip("permissions do not bind this user")
        command = [*as_a_user, sys.executable, "-m", "gpubake"]
        run = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    finally:
        (game.root / "Art/towns").chmod(0o755)
    assert (run.returncode, "towns" in run.stderr) == (2, True)
    assert list(game.tree()) == ["Art/towns/a.json"]
