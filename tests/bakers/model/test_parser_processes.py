"""The processes that parse models end with the work that started them, and do not wait for the garbage collector."""

import gc
import subprocess
from threading import Event

import pytest

import gpubake
from tests.support.fbx import box, character, fbx
from tests.support.models import PACK


@pytest.fixture
def started(monkeypatch):
    """Every process that is started from now on. The garbage collector is off, so it cannot end any."""
    processes, start = [], subprocess.Popen

    def noting_start(*arguments, **options):
        processes.append(start(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", noting_start)
    gc.disable()
    yield processes
    gc.enable()


@pytest.fixture
def project(game):
    game.write({"Game.fomain": PACK, "Art/a.fbx": fbx(*character()), "Art/b.fbx": fbx([box()])})
    game.write({"Art/b.fo3d": "Model b.fbx"})
    return gpubake.load_project(game.root)


def assert_all_ended(processes):
    assert processes
    assert [process.args for process in processes if process.poll() is None] == []


def test_after_a_bake(project, started):
    result = gpubake.bake(project)
    assert_all_ended(started)
    assert "Art/b.fo3d" in result.baked


def test_after_a_failed_bake_whose_error_is_kept(game, project, started):
    game.write({"Art/c.fbx": b"no model"})
    with pytest.raises(gpubake.BakeFailed) as kept:
        gpubake.bake(project)
    assert_all_ended(started)
    assert "c.fbx" in str(kept.value)


def test_after_a_cancelled_bake_whose_error_is_kept(project, started):
    cancel = Event()
    with pytest.raises(gpubake.Cancelled) as kept:
        gpubake.bake(project, cancel=cancel, progress=lambda *_: cancel.set(), jobs=1)
    assert_all_ended(started)
    assert kept.traceback


def test_after_a_catalog_is_closed(project, started):
    with gpubake.Catalog(project) as catalog:
        catalog.bake("Art/b.fo3d")
        catalog.reindex()
        catalog.bake("Art/a.fbx")
    assert_all_ended(started)


def test_a_catalog_goes_on_after_a_bake_beside_it_has_ended(game, project, started):
    with gpubake.Catalog(project) as catalog:
        catalog.bake("Art/b.fbx")
        gpubake.bake(project)
        assert catalog.bake("Art/a.fbx") == game.tree()["Art/a.fbx"]
    assert_all_ended(started)


def test_after_mesh_maps_have_failed_and_the_error_is_kept(tmp_path, started):
    (tmp_path / "a.fbx").write_bytes(b"no model")
    with pytest.raises(gpubake.BakeError) as kept:
        gpubake.bake_mesh_maps(tmp_path / "a.fbx", device="cpu")
    assert_all_ended(started)
    assert "a.fbx" in str(kept.value)
