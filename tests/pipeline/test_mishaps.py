"""What can happen to the machine: power cuts, upgrades, open files, lack of memory, a broken console."""

import os
import subprocess
import sys
import time

import pytest

from gpubake.bakers.image import baker as image
from gpubake.bakers.raw_copy import RawCopyBaker
from gpubake.files import replacing
from gpubake.files.stamps import FileStat
from gpubake.pipeline.output_tree import state, writer
from gpubake.pipeline.planning import recipe
from tests.support.files import DOT, PACK
from tests.support.game import ROOT, picture, posix_only

FILES = {"Art/a.json": "one", "Art/b.png": DOT}


def spoil_unseen(game, monkeypatch, content):
    """Damage an output as a disk does: its size, dates and inode stay. Here, the stamps leave out the dates."""
    monkeypatch.setattr(writer, "output_stat", lambda status: FileStat(status.st_size, status.st_mtime_ns, 1))
    monkeypatch.setattr("gpubake.pipeline.output_tree.disk.output_stat", writer.output_stat)
    game.bake(FILES)
    (game.output / "Art/a.json").write_bytes(content)
    assert game.bake().baked == {}, "the damage is invisible"


def test_after_a_power_cut_a_plain_bake_is_right(game, monkeypatch):
    spoil_unseen(game, monkeypatch, bytes(3))
    monkeypatch.setattr(state, "boot_time", time.time)
    assert list(game.rebake().baked) == ["Art/a.json"]
    assert game.displaced() == {}


def test_force_repairs_any_output(game, monkeypatch):
    spoil_unseen(game, monkeypatch, b"two")
    game.rebake(force=True)
    assert game.displaced() == {"1/Art/a.json": b"two"}


def test_an_edit_that_keeps_size_and_date_is_noticed(game):
    game.bake(FILES)
    source = game.root / "Art/a.json"
    time.sleep(0.1)  # so that the next bake gives the file a stamp
    game.bake()
    before = source.stat()
    with source.open("r+") as file:
        file.write("two")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    game.bake()
    assert game.tree()["Art/a.json"] == b"two"


@pytest.mark.parametrize(("module", "library"), [(recipe, "numpy"), (recipe, "numba"), (image, "PIL")])
def test_an_upgrade_of_a_library_bakes_again(game, monkeypatch, module, library):
    game.bake(FILES)
    installed = module.version_of
    monkeypatch.setattr(module, "version_of", lambda name: "newer" if name == library else installed(name))
    assert game.bake().baked["Art/b.png"] == f"{library} changed"


@pytest.mark.parametrize("held", ["old.json", "drafts"])
def test_a_file_that_cannot_be_removed_does_not_stop_other_writes(game, monkeypatch, held):
    game.bake({"Art/old.json": "", "Art/a.json": "one"})
    game.write({"Art/old.json": None, "Art/a.json": "two", f"Baking/.gpubake/drafts/{os.getpid()}-0": ""})
    remove = os.remove

    def refusing(path):
        if held in os.fspath(path):
            raise PermissionError(13, "Access is denied", path)
        remove(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "remove", refusing)
        patch.setattr(replacing, "PAUSES", (0.001,))
        failures = game.try_bake().failures
    assert game.tree()["Art/a.json"] == b"two"
    assert ["old.json cannot be removed" in failure for failure in failures] == [True] * (held == "old.json")
    game.rebake()


def test_a_job_without_enough_memory_fails_alone(game, monkeypatch):
    bake = RawCopyBaker.bake

    def hungry(self, job, reader):
        if job.source == "a.json":
            raise MemoryError
        return bake(self, job, reader)

    monkeypatch.setattr(RawCopyBaker, "bake", hungry)
    game.write({"Art/a.json": "", "Art/b.json": ""})
    (failure,) = game.try_bake(jobs=1).failures
    assert "a.json: there is not enough memory" in failure
    assert list(game.tree()) == ["Art/b.json"]


@pytest.mark.parametrize("config", ["SpriteMesh.Enable = 1\n" + PACK, PACK.replace("Image", "Imagine"), "[Resource"])
def test_a_refused_bake_leaves_no_report_of_success(bake, game, config):
    bake(FILES)
    assert bake({}, config=config).code == 2
    assert game.report()["status"] == "failed"


def test_a_wrong_target_spoils_nothing(bake, game):
    bake(FILES, "--build-hash", "A")
    report = game.report()
    assert bake({}, "--target", "none.png", "--build-hash", "A").code == 2
    assert (game.report(), (game.output / "Resources.build-hash").read_text()) == (report, "A")


def run_in_shell(redirection, **variables):
    command = f"'{sys.executable}' -m gpubake --explain {redirection}"
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(("redirection", "code"), [(">/dev/full", 1), (">&-", 0), ("2>&-", 0), ("| true", 0)])
def test_a_full_or_closed_console_does_not_stop_the_bake(game, redirection, code):
    game.write(FILES)
    run = run_in_shell(redirection)
    assert (run.returncode, "Traceback" in run.stderr) == (code, False)
    assert game.bake().baked == {}


@posix_only
def test_kernels_compile_although_numbas_jit_is_disabled(game, tmp_path):
    game.write({"Art/a.png": picture(0)})
    run = run_in_shell("", NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert (run.returncode, run.stderr) == (0, "")
    assert list((tmp_path / "cache").rglob("*.o")), "something was compiled"


TERMINATED_AT_START = """
import os, signal, subprocess, sys
from gpubake.cli import script
moment, start = sys.argv.pop(1), subprocess.Popen.__init__
def start_and_terminate(process, *arguments, **options):
    if moment == "before":
        os.kill(os.getpid(), signal.SIGTERM)
    start(process, *arguments, **options)
    if moment == "after":
        os.kill(process.pid, signal.SIGTERM)
        os.kill(os.getpid(), signal.SIGTERM)
subprocess.Popen.__init__ = start_and_terminate
script()
"""


@posix_only
@pytest.mark.parametrize("moment", ["before", "after"])
def test_sigterm_while_workers_start(game, moment):
    game.write({f"Art/{number}.png": picture(number) for number in range(1000)})
    command = [sys.executable, "-c", TERMINATED_AT_START, moment, "--jobs", "2"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, start_new_session=True, timeout=120)
    assert (run.returncode, run.stderr) == (130, "Interrupted.\n")
    game.rebake()
