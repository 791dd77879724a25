"""Handing bakers over, with the fake baker standing in for the engine's. test_real_engine.py has the real one.

There are no engine sources, so Metadata is handed over too. tests/pipeline/handover/test_metadata_handover.py has them.
"""

import os
import shutil
import threading

import pytest

import gpubake
from gpubake.pipeline.handover import arguments, process
from tests.support.files import DOT
from tests.support.game import pack, picture, posix_only, wait_for

CONFIG = (
    "Game.Version = $FILE{VERSION}\n"
    + pack("Meta", "Metadata", "Scripts")
    + pack("Configs", "Config", "", "ServerOnly = True\n")
    + pack("Art", "Image \\\n Effect")
    + pack("Data", "RawCopy", more="ClientOnly = True\n")
    + pack("Protos", "Proto")
    + "[SubConfig]\nName = S\n"
)
FILES = {
    "Game.fomain": CONFIG,
    "VERSION": "1",
    "Scripts/a.fos": "script",
    "Art/icon.png": DOT,
    "Art/glow.fofx": "one\ntwo",
    "Data/a.json": "1",
    "Protos/items.fopro": "icon.png a.json glow.fofx",
}


@pytest.fixture
def game(game, fake_baker):
    game.options["engine_baker"] = fake_baker.path
    game.write(FILES)
    return game


@pytest.fixture
def baked(game, fake_baker):
    game.bake()
    fake_baker.calls()
    return game


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(process, "PATIENCE", 0.5)


def test_one_tree_one_report_and_the_engines_marker(game, fake_baker):
    report = game.bake().report
    assert sorted(game.tree()) == [
        "Art/SpriteInfo/Art.foinfo", "Art/glow.fofx", "Art/glow.fofx-0", "Art/glow.fofx-1", "Art/icon.png",
        "Configs/root.fomain-server", "Data/a.json", "Meta/Meta.Metadata", "Protos/Protos.fopro-bin-server",
    ]  # fmt: skip
    assert game.tree()["Configs/root.fomain-server"].endswith(b"Meta Configs Art Data Protos")
    assert (game.output / "Resources.build-hash").read_text() == report["buildHash"] == "fake-1"
    theirs = {baker["name"] for baker in report["bakers"] if "fake" in baker["details"]["counters"]}
    assert theirs == {"Config", "Effect", "Metadata", "Proto"}
    assert (report["totals"]["filesChanged"], report["totals"]["bakers"]) == (9, 6)
    [call] = fake_baker.calls()
    assert "Bakers = RawCopy\nName = Data\nClientOnly = True\n" in call["config"]
    assert "Image" not in call["config"]
    assert not list(game.root.glob(".*.fomain"))


def test_sub_configs_and_overrides_are_passed_on(game, fake_baker, bake):
    arguments = "--sub-config S --set A.B=c --set SpriteMesh.MaxTriangles=9 --force -Baking.BakeOutput Out"
    assert bake({}, "--engine-baker", str(fake_baker.path), *arguments.split(), config=None).code == 0
    options = fake_baker.calls()[0]["options"]
    assert options.pop("-Baking.BakeOutput") == str(game.root / "Out/.engine")
    assert options.pop("-ApplyConfig").startswith(str(game.root))
    assert options == {"-ApplySubConfig": "S", "-A.B": "c", "-Baking.ForceBaking": "False"}


@pytest.mark.parametrize(
    "edit",
    [
        {},
        {"Art/icon.png": picture(3)},
        {"Scripts/a.fos": "script", "Scripts/notes.txt": ""},
        {"Game.fomain": CONFIG + "# a comment"},
        {"Baking/Art/glow.fofx-0": "damaged", "Baking/Meta/Meta.Metadata": None, "Baking/Resources.build-hash": None},
    ],
)
def test_it_is_not_started_when_nothing_that_it_reads_has_changed(baked, fake_baker, edit):
    result = baked.bake(edit)
    assert fake_baker.calls() == []
    assert {baker["status"] for baker in result.report["bakers"]} == {"success"}
    assert (baked.output / "Resources.build-hash").read_text() == "fake-1"
    baked.check(result)


def test_a_touched_source_has_its_outputs_dates_refreshed(baked, fake_baker):
    os.utime(baked.root / "Art/glow.fofx", (4e9, 4e9))
    baked.bake()
    assert (fake_baker.calls(), (baked.output / "Art/glow.fofx-1").stat().st_mtime) == ([], 4e9)


@pytest.mark.parametrize(
    "edit",
    [
        {"Art/glow.fofx": "fewer passes"},
        {"Scripts/a.fos": "edited"},
        {"Scripts/a.fos": None},
        {"VERSION": "2"},
        {"Game.fomain": CONFIG.replace("Name = Meta", "Name = Facts")},
        {"Game.fomain": CONFIG.replace("Metadata", "AngelScript")},
        {"Baking/Art/glow.fofx-0": None, "Baking/.engine/Art/glow.fofx-0": "damaged"},
    ],
)
def test_an_edit_gives_a_clean_bakes_tree_even_with_an_old_date(baked, edit):
    before = baked.tree()
    baked.write(edit)
    for name in (name for name, content in edit.items() if content):
        os.utime(baked.root / name, (1, 1))
    assert baked.rebake().failures == []
    assert (baked.tree() != before) == ("Baking/Art/glow.fofx-0" not in edit)


def test_an_empty_output_that_is_lost_from_the_stage_too_is_baked_again(game):
    game.bake({"Scripts/a.fos": ""})
    assert game.rebake({"Baking/Meta/Meta.Metadata": None, "Baking/.engine/Meta/Meta.Metadata": None}).failures == []


@pytest.mark.parametrize("gone", ["Art/icon.png", "Art/glow.fofx"], ids=["ours", "the engine's"])
def test_a_resource_that_has_gone_fails_what_refers_to_it(baked, gone):
    baked.write({gone: None})
    for _ in range(2):
        assert f"items.fopro: resource {gone[4:]} not found" in baked.try_bake().failures[0]
        assert baked.report()["status"] == "failed"
    assert baked.rebake(FILES).failures == []


def test_a_games_own_baker_is_named_and_sees_the_content_of_our_outputs(game):
    game.write({"Game.fomain": CONFIG + pack("Talk", "Dialog"), "Talk/a.fodlg": "a.json"})
    with pytest.raises(gpubake.ConfigError, match="--hand-over Dialog"):
        game.bake()
    game.bake(hand_over=["Dialog"])
    game.bake({"Data/a.json": "2"}, hand_over=["Dialog"])
    assert game.tree()["Talk/a.fodlg"] == b"2"


def test_a_native_baker_can_be_handed_over_and_taken_back(baked):
    baked.rebake(hand_over=["Image"])
    assert baked.tree()["Art/icon.png"] == b"sprite" + DOT
    assert baked.rebake().baked["Art/icon.png"] == "another baker made the output"


def test_without_the_engine_all_else_is_baked_and_its_outputs_stay(baked):
    before = baked.tree()
    baked.write({"Data/a.json": "2"})
    failures = baked.try_bake(engine_baker=None, hand_over=["Metadata", "Config", "Proto"]).failures
    assert baked.tree() == before | {"Data/a.json": b"2"}
    assert len(failures) == 4
    assert "Proto is handed over, so its files in Protos are not baked; give the engine's baker with" in failures[2]


def test_only_brings_earlier_orders_along_and_the_rest_catches_up_later(baked, fake_baker):
    baked.bake({"Scripts/a.fos": "new", "Protos/items.fopro": "a.json"}, only=["Effect"])
    assert "Bakers = Proto" not in fake_baker.calls()[0]["config"]
    assert baked.tree()["Meta/Meta.Metadata"] == b"new"
    assert baked.tree()["Protos/Protos.fopro-bin-server"] != b"a.json"
    baked.rebake()


def test_a_target_starts_it_only_if_it_is_not_ours(baked, fake_baker):
    baked.bake({"Art/glow.fofx": "new"}, targets=["icon.png"])
    assert fake_baker.calls() == []
    baked.bake(targets=["Art/glow.fofx"])
    assert baked.tree()["Art/glow.fofx-0"] == b"new"
    with pytest.raises(gpubake.ConfigError, match="is no source or output"):
        baked.bake(targets=["nothing"])


def test_a_new_engine_that_wipes_the_stage_is_run_again(baked, fake_baker, monkeypatch):
    monkeypatch.setenv("FAKE_BUILD_HASH", "fake-2")
    baked.bake({"Scripts/a.fos": "new"})
    assert len(fake_baker.calls()) == 2
    assert (baked.output / "Resources.build-hash").read_text() == "fake-2"


def test_force_or_another_program_bakes_everything_again(baked, fake_baker):
    assert "forced" in baked.bake(force=True).baked["Art/glow.fofx"]
    fake_baker.path.write_text(fake_baker.path.read_text() + "\n")
    assert "the engine's baker changed" in baked.bake().baked["Art/glow.fofx"]


def test_our_outputs_are_copied_where_they_cannot_be_linked(game, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    assert game.rebake().failures == []


def test_an_output_that_both_make_is_an_error(game):
    game.bake()
    game.write({"Game.fomain": CONFIG.replace("Image", "Image RawCopy")})
    for _ in range(2):
        failures = game.try_bake(settings={"Baking.RawCopyFileExtensions": "json fofx"}).failures
        assert "Art/glow.fofx: is made by both gpubake and the engine's Effect baker" in failures
    assert game.rebake().failures == []


def test_a_source_saved_while_it_runs_is_picked_up_even_if_put_back(game, monkeypatch):
    run = process.EngineBaker.run

    def run_on_other_text(*arguments):
        game.write({"Scripts/a.fos": "a draft"})
        outcome = run(*arguments)
        game.write({"Scripts/a.fos": "script"})
        return outcome

    with monkeypatch.context() as patch:
        patch.setattr(process.EngineBaker, "run", run_on_other_text)
        game.bake()
    game.rebake()


@pytest.mark.parametrize("bakers", ["Particle", "Effect Particle"], ids=["it would spin", "it would say nothing"])
def test_a_baker_that_the_engine_lacks_too_is_named(game, impatient, bakers):
    game.write({"Game.fomain": pack("Art", bakers)})
    assert "has no Particle baker" in game.try_bake(hand_over=["Particle"]).failures[0]


@pytest.mark.parametrize(("text", "message"), [("hang", "was stopped after 1 s"), ("crash", "hung at its end")])
def test_an_engine_that_hangs_is_stopped(game, impatient, text, message):
    game.write({"Scripts/a.fos": text})
    assert message in game.try_bake(engine_timeout=1 if text == "hang" else 600).failures[0]
    assert not (game.output / "Resources.build-hash").exists()


def is_running(game):
    """The fake baker holds a lock on this file while it spins."""
    import fcntl

    with (game.root / "engine.spins").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@posix_only
@pytest.mark.parametrize("how", ["kill", "terminate", "cancel"])
def test_the_engine_does_not_outlive_the_bake(game, fake_baker, how):
    game.write({"Scripts/a.fos": "hang"})
    if how == "cancel":
        cancel = threading.Event()
        threading.Thread(target=lambda: (wait_for(lambda: is_running(game)), cancel.set())).start()
        with pytest.raises(gpubake.Cancelled):
            game.bake(cancel=cancel)
    else:
        process = game.start("--engine-baker", fake_baker.path)
        wait_for(lambda: is_running(game))
        getattr(process, how)()
        process.communicate()
    wait_for(lambda: not is_running(game) and not list(game.root.glob(".*.fomain")))
    assert game.rebake({"Scripts/a.fos": "script"}).failures == []


@posix_only
@pytest.mark.parametrize("link", [".engine", ".engine/Art", ".engine/Art/sub"])
def test_the_engine_is_given_no_link_to_follow(baked, link):
    baked.write({"Outside/mine.txt": "", "Art/glow.fofx": "new"})
    shutil.rmtree(baked.output / link, ignore_errors=True)
    (baked.output / link).symlink_to(baked.root / "Outside")
    baked.rebake()
    assert os.listdir(baked.root / "Outside") == ["mine.txt"]


def test_a_wrong_program_or_name_is_refused(game):
    with pytest.raises(gpubake.ConfigError, match="is not there"):
        game.bake(engine_baker="nowhere")
    with pytest.raises(gpubake.ConfigError, match="did you mean Effect"):
        game.bake(hand_over=["Efect"])
    with pytest.raises(gpubake.ConfigError, match=r"holds no \.fomain"):
        gpubake.bake("Art", hand_over="Image", **game.options)


def test_a_negative_value_is_not_taken_for_an_option(game, fake_baker):
    game.bake(settings={"Game.Offset": "-5"})
    assert fake_baker.calls()[0]["options"]["-Game.Offset"] == " -5"


def test_an_output_path_has_no_backslash_for_the_engine_to_unescape(game, fake_baker):
    game.bake(output=game.root / "disk\\repos")
    assert (game.root / "disk\\repos/Art/glow.fofx").exists()
    assert not list(game.root.glob(".gpubake-*"))
    assert "\\" not in fake_baker.calls()[0]["options"]["-Baking.BakeOutput"]


def test_on_windows_other_letters_reach_the_engine_in_a_file(game, monkeypatch):
    monkeypatch.setattr(arguments, "ONLY_ASCII", True)
    kept = []
    project, folder = gpubake.load_project(game.root), game.root / "игра"
    words = arguments.engine_arguments(
        project, folder / "a.fomain", folder, [("Game.Name", "имя")], lambda text: kept.append(text) or "file"
    )
    assert all(map(str.isascii, words))
    assert kept == ["имя", folder.as_posix()]


def test_a_baker_without_files_needs_no_engine(bake):
    result = bake({"Art/a.png": DOT}, config=pack("Art", "Image Particle AngelScript"))
    assert (result.code, result.err) == (0, "")


def test_a_new_build_hash_alone_does_not_start_it(baked, fake_baker):
    assert baked.bake(build_hash="next").baked == {}
    assert fake_baker.calls() == []
    assert (baked.output / "Resources.build-hash").read_text() == "next"
