"""Kills, signals, a full disk, and two bakes at once."""

import errno
import os
import signal
import threading

import pytest

import gpubake
from tests.support.game import picture, posix_only, wait_for

COUNT = 4000
MANY = {f"Art/{number % 16}/{number}.png": picture(number) for number in range(COUNT)}


def is_under_way(game):
    """Some work is finished and recorded."""
    journal = game.output / ".gpubake/journal"
    data = journal.read_bytes() if journal.exists() else b""
    return len(data) >= 20 + int.from_bytes(data[4:12], "little")  # its first entry is whole


@posix_only
@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT", "SIGTERM"])
def test_a_signal_stops_it_soon_tears_nothing_and_keeps_the_finished_work(game, name, jobs):
    game.write(MANY)
    process = game.start("--jobs", jobs, "--build-hash", "A")
    wait_for(lambda: is_under_way(game))
    process.send_signal(getattr(signal, name))
    _, errors = process.communicate()  # returns only when its workers have gone too
    assert (process.returncode, errors) == ((-9, "") if name == "SIGKILL" else (130, "Interrupted.\n"))
    assert not (game.output / "Resources.build-hash").exists()
    assert name == "SIGKILL" or game.report()["status"] == "failed"

    left = game.tree()
    result = game.rebake(build_hash="A")
    assert left.items() < game.tree().items()
    assert result.up_to_date == len(left) if name != "SIGKILL" else 0 < result.up_to_date <= len(left)


@pytest.mark.parametrize("writes", range(6))
def test_a_disk_that_fills_at_any_write_tears_nothing(game, monkeypatch, writes):
    files = ["Art/a.json", "Art/b.json", "Art/c.png"]
    game.bake(dict(zip(files, ["old", "old", picture(0)], strict=True)))
    before, write, left = game.tree(), os.write, iter(range(writes))
    game.write(dict(zip(files, ["new", "new", picture(1)], strict=True)) | {"Art/d.png": picture(2)})

    def half_then_full(handle, data):
        if next(left, None) is None:
            write(handle, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(handle, data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", half_then_full)
        failed = game.try_bake(jobs=1)
    assert "cannot be written: No space left" in failed.failures[0]
    assert not os.listdir(game.output / ".gpubake/drafts")
    between = game.tree()
    assert game.rebake().baked.keys().isdisjoint(failed.baked)
    assert all(content in (before.get(name), game.tree()[name]) for name, content in between.items())


@posix_only
def test_a_journal_that_cannot_grow_fails_the_bake_cleanly(game):
    import resource

    game.write(MANY)
    process = game.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    _, errors = process.communicate()
    assert (process.returncode, "journal cannot be written" in errors, "Traceback" in errors) == (1, True, False)
    assert game.rebake().up_to_date > 0


def test_a_second_bake_waits_and_then_sees_the_sources_as_they_are(game):
    game.write({"Art/a.json": "1"})
    second = []

    def start_another(*_):
        second.append(game.start())
        assert "Waiting for another bake" in second[0].stderr.readline()
        game.write({"Art/b.json": "2"})

    game.bake(progress=start_another)
    assert "Baked 1 file into" in second[0].communicate()[0]
    assert game.tree() == {"Art/a.json": b"1", "Art/b.json": b"2"}


def test_cancel_keeps_the_finished_work(game):
    cancel = threading.Event()
    with pytest.raises(gpubake.Cancelled):
        game.bake(MANY, jobs=1, cancel=cancel, progress=lambda *_: cancel.set())
    assert 0 < game.rebake().up_to_date < COUNT


def test_cancel_ends_the_wait_for_another_bake(game):
    cancel, cancelled = threading.Event(), []
    cancel.set()

    def start_another(*_):
        with pytest.raises(gpubake.Cancelled) as caught:
            game.bake(cancel=cancel)
        cancelled.append(caught)

    game.bake({"Art/a.json": ""}, progress=start_another)
    assert len(cancelled) == 1
