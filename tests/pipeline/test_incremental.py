"""Edit, bake, and compare with a clean bake. The first tests are the everyday edits that the engine gets wrong."""

import os
import shutil

import pytest

from gpubake.bakers.image.baker import ImageBaker
from gpubake.bakers.raw_copy import RawCopyBaker
from gpubake.cli import main
from gpubake.errors import ConfigError
from gpubake.files import stamps
from gpubake.formats.sprite_info import read_index
from gpubake.pipeline.output_tree.blocks import encode_block
from gpubake.pipeline.planning import recipe
from gpubake.project import mounts
from tests.support.files import DOT, PACK, frm, png, rgba, tga
from tests.support.game import pack, picture, posix_only
from tests.support.shapes import SLIVER

INDEX = "Art/SpriteInfo/Art.foinfo"
WALK = {"Art/a/walk.fofrm": "frm=0.png", "Art/a/0.png": picture(0), "Art/other.png": picture(1)}
TEXTS = {"Texts/Game.engl.fotxt": "{1}{}{one}\n{2}{}{two}", "Texts/Game.russ.fotxt": "{1}{}{odin}"}
LATER = 4_000_000_000


def languages(names):
    return {"Game.fomain": f"Baking.BakeLanguages = {names}\n" + pack("Texts", "Text")}


def dates(game):
    return {name: ((status := (game.output / name).stat()).st_mtime_ns, status.st_ino) for name in game.tree()}


def test_nothing_changed_bakes_and_writes_nothing(game):
    game.bake(WALK)
    before = dates(game)
    result = game.bake()
    assert (result.baked, result.up_to_date, dates(game)) == ({}, 4, before)


def test_editing_a_frame_rebakes_what_read_it(game):
    game.bake(WALK)
    baked = game.rebake({"Art/a/0.png": png(rgba([[1, 2]]))}).baked
    assert baked.keys() == {"Art/a/0.png", "Art/a/walk.fofrm", INDEX}
    assert baked["Art/a/walk.fofrm"] == "a/0.png changed"


def test_deleting_a_frame_fails_as_a_clean_bake_does_until_it_is_back(game):
    game.bake(WALK)
    good = game.tree()
    for _ in range(2):
        assert "walk.fofrm: line 1" in game.rebake({"Art/a/0.png": None} if _ == 0 else {}).failures[0]
    assert game.tree()["Art/a/walk.fofrm"] == good["Art/a/walk.fofrm"]
    assert [entry.name for entry in read_index(game.tree()["Art/SpriteInfo/Art.foinfo"])] == [
        "a/walk.fofrm",
        "other.png",
    ]
    assert "Art/other.png" not in game.rebake(WALK).baked


@pytest.mark.parametrize(("before", "after"), [(b"\1" * 768, b"\2" * 768), (None, b"\2" * 768), (b"\1" * 768, None)])
def test_a_palette_that_changes_comes_or_goes_rebakes_its_frm(game, before, after):
    game.bake({"Art/a.frm": frm([[[[1]]]]), "Art/b.frm": frm([[[[1]]]])} | ({"Art/a.pal": before} if before else {}))
    assert game.rebake({"Art/a.pal": after}).baked.keys() == {"Art/a.frm"}


@pytest.mark.parametrize("years_back", [10, pytest.param(0, marks=posix_only)])
def test_another_source_of_the_same_size_is_noticed_whatever_its_date(game, years_back):
    game.bake({"Art/a.json": "1"})
    date = (game.root / "Art/a.json").stat().st_mtime_ns - years_back * 31_536_000 * 10**9
    game.write({"Art/a.json": "2"})
    os.utime(game.root / "Art/a.json", ns=(date, date))
    assert game.rebake().baked == {"Art/a.json": "a.json changed"}


def test_settings_are_inputs_only_where_they_count(game):
    game.bake({"Art/a.png": png(rgba(SLIVER)), "Art/b.json": ""})
    assert game.rebake(settings={"SpriteMesh.MaxTriangles": "1"}).baked == {}
    assert game.rebake(settings={"Baking.RawCopyFileExtensions": "json png2"}).baked == {}
    meshes = {"SpriteMesh.Enabled": "True"}
    assert game.rebake(settings=meshes).baked.keys() == {"Art/a.png", INDEX}
    assert game.rebake(settings={**meshes, "SpriteMesh.AreaSavingsWeight": "32.0"}).baked == {}
    for name, value in (("SpriteMesh.MaxTriangles", "1"), ("SpriteMesh.AreaSavingsWeight", "0")):
        meshes[name] = value
        assert game.rebake(settings=meshes).baked["Art/a.png"] == f"{name} changed"


def test_a_new_language_is_written_from_the_base(game):
    game.bake(TEXTS | languages("engl russ"))
    assert game.rebake(languages("engl russ germ")).baked.keys() == {"Texts/Texts.Game.germ.fotxt-bin"}
    assert game.tree()["Texts/Texts.Game.germ.fotxt-bin"] == game.tree()["Texts/Texts.Game.engl.fotxt-bin"]


def test_a_deleted_translation_falls_back_to_the_base(game):
    game.bake(TEXTS | languages("engl russ"))
    assert game.rebake({"Texts/Game.russ.fotxt": None}).baked.keys() == {"Texts/Texts.Game.russ.fotxt-bin"}
    assert b"odin" not in game.tree()["Texts/Texts.Game.russ.fotxt-bin"]


def test_a_deleted_text_pack_is_removed(game):
    game.bake(TEXTS | languages("engl russ") | {"Texts/Quest.engl.fotxt": "{1}{}{q}"})
    result = game.rebake({"Texts/Quest.engl.fotxt": None})
    assert (result.baked, len(result.removed)) == ({}, 2)


def test_outputs_are_removed_by_their_exact_path(game):
    game.bake({"Art/foo.png": DOT, "Art/foo.tga": tga(2, 32, (1, 1), b"abcd")})
    result = game.rebake({"Art/foo.png": None})
    assert (result.baked.keys(), result.removed) == ({INDEX}, ["Art/foo.png"])


def test_when_an_override_goes_the_file_under_it_wins(game, monkeypatch):
    """With stamps as on Windows, where size and date are all there is."""
    monkeypatch.setattr(stamps, "_identity", lambda status: (status.st_size, status.st_mtime_ns))
    game.write({"Game.fomain": pack("Art", "RawCopy", "Base Mod"), "Base/a.json": "1", "Mod/a.json": "2"})
    for name in ("Base/a.json", "Mod/a.json"):
        os.utime(game.root / name, (1, 1))
    game.bake()
    game.rebake({"Mod/a.json": None})
    assert game.tree() == {"Art/a.json": b"1"}


@pytest.mark.parametrize("output", ["Art/other.png", INDEX])
@pytest.mark.parametrize("damage", [lambda data: data[:5], lambda data: data[::-1], lambda data: None])
def test_a_truncated_foreign_or_missing_output_is_rebuilt_alone(game, output, damage):
    game.bake(WALK)
    os.utime(game.output / output, (1, 1))  # so that the damage cannot fall in the same tick of the disk's clock
    game.write({f"Baking/{output}": damage(game.tree()[output])})
    assert game.rebake().baked.keys() == {output}


def test_touching_every_source_only_refreshes_dates(game):
    game.bake(WALK)
    before = dates(game)
    for name in WALK:
        os.utime(game.root / name, (LATER, LATER))
    assert game.bake().baked == {}
    assert dates(game) == {name: (LATER * 10**9, inode) for name, (_, inode) in before.items()}


def test_a_rebake_to_the_same_bytes_writes_nothing(game):
    game.bake(WALK)
    before = dates(game)
    assert len(game.bake(force=True).baked) == 4
    assert dates(game) == before


def test_settled_sources_and_outputs_are_not_read_again(game, monkeypatch):
    monkeypatch.setattr(mounts.time, "time_ns", lambda: LATER * 10**9)
    game.bake(WALK)
    monkeypatch.setattr(os, "read", None)
    assert game.bake().up_to_date == 4


def test_an_edit_within_one_tick_of_the_clock_is_noticed(game, monkeypatch):
    """On a disk that keeps whole seconds, a second save can leave size and date as they were."""
    second = mounts.time.time_ns() // 10**9 * 10**9
    monkeypatch.setattr(mounts.time, "time_ns", lambda: second + 10**9)
    monkeypatch.setattr(stamps, "_identity", lambda status: (status.st_size, second))
    game.bake({"Art/a.json": "1"})
    assert game.bake({"Art/a.json": "2"}).baked.keys() == {"Art/a.json"}


@pytest.mark.parametrize("saved_first", [False, True], ids=["after it was read", "before it was read"])
def test_a_source_saved_during_a_bake_is_picked_up_by_the_next(game, monkeypatch, saved_first):
    bake = RawCopyBaker.bake

    def bake_and_save(*arguments):
        game.write({"Art/a.json": "2"} if saved_first else {})
        baked = bake(*arguments)
        game.write({"Art/a.json": "3"})
        return baked

    with monkeypatch.context() as patch:
        patch.setattr(RawCopyBaker, "bake", bake_and_save)
        game.bake({"Art/a.json": "1"})
    game.rebake()
    assert game.tree() == {"Art/a.json": b"3"}


def test_a_new_baker_version_code_or_profile_rebakes(game, monkeypatch):
    game.bake({"Art/a.png": DOT, "Art/b.json": ""})
    monkeypatch.setattr(ImageBaker, "version", 2)
    assert game.bake().baked == {"Art/a.png": "the baker's version changed"}
    monkeypatch.setattr(recipe, "digest_of_package", lambda module: "edited")
    assert game.bake().baked.keys() == {"Art/a.png", "Art/b.json"}
    monkeypatch.setenv("GPUBAKE_ENGINE_PROFILE", "2026.08")
    assert game.bake().baked == {"Art/a.png": "the engine profile changed"}


@pytest.mark.parametrize("damage", [lambda d: d[:-3], lambda d: d[:30] + b"?" + d[31:], lambda d: b"\3" + d[1:], None])
def test_damaged_or_deleted_state_costs_only_time(game, damage):
    game.bake(WALK)
    before, journal = dates(game), game.output / ".gpubake/journal"
    journal.write_bytes(damage(journal.read_bytes())) if damage else shutil.rmtree(journal.parent)
    game.rebake({"Art/other.png": None})
    assert dates(game)["Art/a/0.png"] == before["Art/a/0.png"]
    assert game.bake().baked == {}


def test_the_journal_does_not_grow_without_end(game):
    game.bake({f"Art/{number}.json": "" for number in range(100)})
    size = (game.output / ".gpubake/journal").stat().st_size
    for _ in range(5):
        game.bake(force=True)
    assert (game.output / ".gpubake/journal").stat().st_size < 2 * size
    assert game.bake().baked == {}


def test_explain_says_why(game, capsys):
    game.bake(WALK | {"Art/b.json": "", "Art/c.json": ""})
    game.write({"Art/a/0.png": picture(7), "Art/other.png": None, "Art/new.json": "", "Baking/Art/b.json": None})
    assert main(["--explain", "--quiet"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        f"{INDEX}: it does not list the pack as it is now",
        "Art/a/0.png: a/0.png changed",
        "Art/a/walk.fofrm: a/0.png changed",
        "Art/b.json: the output is missing",
        "Art/new.json: it is new",
        "Art/other.png: removed, as a clean bake would not make it",
    ]


@pytest.mark.parametrize("target", ["a/0.png", "Art/a/0.png", "Baking/Art/a/0.png", "Src/a/0.png", "a\\0.png"])
def test_a_target_is_baked_alone_and_the_index_stays_true(game, target):
    files = {name.replace("Art", "Src"): content for name, content in WALK.items()}
    game.bake(files | {"Game.fomain": PACK.replace("Dirs = Art", "Dirs = Src")})
    result = game.bake({"Src/a/0.png": png(rgba([[1, 2, 3]])), "Src/other.png": None}, targets=[target])
    assert (result.baked.keys(), result.removed) == ({"Art/a/0.png", INDEX}, [])
    assert b"Widths = 3" in game.tree()[INDEX]
    assert "Art/a/walk.fofrm" in game.rebake().baked


def test_targets_on_an_empty_tree(game):
    assert game.bake(WALK, targets=["Art/a"]).baked.keys() == {"Art/a/0.png", "Art/a/walk.fofrm"}
    assert game.bake(targets=[INDEX]).baked.keys() == {"Art/other.png", INDEX}
    with pytest.raises(ConfigError, match=r"--target a/1\.png is no source or output"):
        game.bake(targets=["a/1.png"])


def test_the_rebuild_reasons_and_the_marker(game):
    marker = game.output / "Resources.build-hash"

    def outcome(**options):
        result = game.try_bake(**options)
        mode = result.report["mode"]
        return mode["rebuildReason"], mode["fullRebuild"], len(result.baked), marker.exists() and marker.read_text()

    game.write({"Art/a.json": ""})
    assert outcome() == ("missing_build_hash", True, 1, False)
    assert outcome() == ("incremental", False, 0, False)
    assert outcome(build_hash="A") == ("incremental", False, 0, "A")
    assert outcome(build_hash="A") == outcome() == ("incremental", False, 0, "A")
    assert outcome(force=True) == outcome(settings={"Baking.ForceBaking": "True"}) == ("requested", True, 1, "A")
    assert outcome(build_hash="B", skip=["Image"]) == ("incremental", False, 0, "A")
    assert outcome(build_hash="B") == ("incremental", False, 0, "B")
    assert (game.report()["buildHash"], game.report()["gpubake"]["previousBuildHash"]) == ("B", "A")
    game.write({"Art/bad.png": ""})
    assert outcome() == outcome(build_hash="B") == ("incremental", False, 0, False)
    game.write({"Art/bad.png": None})
    assert outcome(build_hash="B") == ("incremental", False, 0, "B")


def test_the_journal_of_version_0_5_still_says_whose_the_outputs_are(game):
    game.bake({"Art/a.json": "old", "Art/gone.json": "old"})
    paths = ["Art/a.json", "Art/gone.json", ".engine/"]
    row = ("RawCopy", 4, '{"code": 1}', "a.json", "", [("a.json", 1, "digest")], stamps.digest_of(b"old"), 1, "")
    (game.output / ".gpubake/journal").write_bytes(encode_block(1, (paths, [row] * 3, [])))
    result = game.rebake({"Art/a.json": "new", "Art/gone.json": None})
    assert result.baked == {"Art/a.json": "gpubake changed"}
    assert (result.removed, game.displaced()) == (["Art/gone.json"], {})
    assert game.bake().baked == {}
