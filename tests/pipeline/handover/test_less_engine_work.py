"""The two ways in which the engine's baker costs less: the scripts' head start, and dialogs that an edit spares."""

import os
import threading

import pytest

import gpubake
from gpubake.pipeline.baking import scheduler
from tests.support.game import pack, wait_for
from tests.support.world import PACKS, SETTINGS, World, item

CONFIG = SETTINGS + PACKS + pack("Code", "AngelScript") + pack("Talk", "Dialog")
DIALOGS = {"Talk/a.fodlg": "box.icon", "Talk/b.fodlg": "box.icon", "Talk/c.fodlg": "box.icon"}


def make_world(folder, fake_baker):
    world = World(folder)
    world.options |= {"engine_baker": fake_baker.path, "hand_over": ["Dialog"]}
    world.write({"Game.fomain": CONFIG, "Code/a.fos": "code", "Content/a.fopro": item("A"), "Art/bag.icon": "bag"})
    world.write(DIALOGS)
    return world


@pytest.fixture
def world(tmp_path, fake_baker):
    return make_world(tmp_path, fake_baker)


@pytest.fixture
def all_work_is_long(monkeypatch):
    monkeypatch.setattr(scheduler, "_LONG_WORK_SECONDS", 0)


def head_starts(fake_baker):
    return [call for call in fake_baker.calls() if "Dialog" not in call["config"]]


@pytest.mark.usefixtures("all_work_is_long")
class TestHeadStart:
    def test_it_gives_the_same_tree_and_report(self, world, fake_baker, monkeypatch):
        early_report = world.bake().report
        early_tree = world.tree()
        assert len(head_starts(fake_baker)) == 1
        assert early_tree["Code/Code.AngelScript"].startswith(b"code")
        assert not (world.output / ".gpubake/scripts").exists()

        monkeypatch.setattr(scheduler, "_LONG_WORK_SECONDS", 100)
        late_report = world.bake(force=True).report
        assert head_starts(fake_baker) == []
        assert world.tree() == early_tree
        assert [baker["name"] for baker in early_report["bakers"]] == [baker["name"] for baker in late_report["bakers"]]

    def test_only_stale_scripts_get_one(self, world, fake_baker):
        world.bake()
        fake_baker.calls()
        world.bake({"Art/box.icon": "new"})
        assert head_starts(fake_baker) == []
        world.bake({"Art/box.icon": "newer", "Code/a.fos": "edited"})
        assert len(head_starts(fake_baker)) == 1
        assert world.tree()["Code/Code.AngelScript"].startswith(b"edited")
        assert world.tree()["Talk/a.fodlg"] == b"newer"

    def test_a_failure_is_told_once_and_keeps_the_last_scripts(self, world, monkeypatch):
        monkeypatch.setattr("gpubake.pipeline.handover.process.PATIENCE", 0.5)
        world.bake()
        scripts = world.tree()["Code/Code.AngelScript"]
        [failure] = world.faults({"Art/box.icon": "new", "Code/a.fos": "crash"})
        assert "FATAL ERROR" in failure
        assert world.tree()["Code/Code.AngelScript"] == scripts
        assert world.bake({"Code/a.fos": "mended"}).failures == []

    def test_cancelling_ends_it(self, world):
        world.write({"Code/a.fos": "hang"})
        cancel = threading.Event()

        def cancel_once_it_hangs():
            wait_for((world.root / "engine.spins").exists)
            cancel.set()

        threading.Thread(target=cancel_once_it_hangs).start()
        with pytest.raises(gpubake.Cancelled):
            world.bake(cancel=cancel)
        assert not (world.output / ".gpubake/scripts").exists()
        assert not list(world.root.glob(".*.fomain"))


def dialogs_baked(world, files, date=None):
    """Which dialogs the engine's baker makes after an edit. They must be what a clean bake gives."""
    world.bake()
    staged = {name: world.output / ".engine" / name for name in DIALOGS}
    dates = {name: path.stat().st_mtime_ns for name, path in staged.items()}
    world.write(files)
    for name in files:
        os.utime(world.root / name, ns=(date or max(dates.values()) + 10**9,) * 2)
    world.bake()
    redone = [name for name, path in staged.items() if path.stat().st_mtime_ns != dates[name]]
    tree = world.tree()
    world.bake(force=True)
    assert world.tree() == tree
    return redone


def test_an_edited_dialog_is_baked_alone(world):
    assert dialogs_baked(world, {"Talk/b.fodlg": "bag.icon"}) == ["Talk/b.fodlg"]
    assert world.tree()["Talk/b.fodlg"] == b"bag"


def test_an_edit_with_an_old_date_spares_nothing(world):
    assert dialogs_baked(world, {"Talk/b.fodlg": "bag.icon"}, date=10**9) == list(DIALOGS)


@pytest.mark.parametrize("other", ["Talk/shared.txt", "Art/box.icon", "Code/a.fos"])
def test_a_change_of_what_any_dialog_might_read_spares_nothing(world, other):
    assert dialogs_baked(world, {"Talk/b.fodlg": "bag.icon", other: "new"}) == list(DIALOGS)
