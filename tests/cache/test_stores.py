"""Folders and URLs as caches: reading only, being out of reach, and pruning."""

import os
import threading

import pytest

import gpubake
from gpubake import CacheOptions
from gpubake.cache import shared, stores
from gpubake.cli import main
from tests.cache.conftest import SHARED_OUTPUTS
from tests.support.files import disc


@pytest.fixture
def ftp_url(tmp_path):
    """A real FTP server on the loopback address, with an empty folder."""
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.servers import FTPServer

    (tmp_path / "served").mkdir()
    authorizer = DummyAuthorizer()
    authorizer.add_user("team", "hunter2", str(tmp_path / "served"), perm="elradfmw")
    server = FTPServer(("127.0.0.1", 0), type("Handler", (FTPHandler,), {"authorizer": authorizer}))
    stopping = threading.Event()

    def serve():
        while not stopping.is_set():
            server.serve_forever(timeout=0.01, blocking=False, handle_exit=False)
        server.close_all()

    thread = threading.Thread(target=serve)
    thread.start()
    yield f"ftp://team:hunter2@127.0.0.1:{server.address[1]}/bakes"
    stopping.set()
    thread.join()


def test_a_server_behind_a_url(team, ftp_url, tmp_path, caplog):
    first, second = team.checkout(cache=ftp_url), team.checkout(cache=ftp_url)
    assert (first.bake().from_cache, second.bake().from_cache) == (0, SHARED_OUTPUTS)
    assert second.tree() == first.tree()
    assert "warning" not in caplog.text
    assert team.checkout(cache=tmp_path / "served/bakes").bake().from_cache == SHARED_OUTPUTS
    assert gpubake.prune_cache(ftp_url, 0).removed_entries == SHARED_OUTPUTS
    assert gpubake.prune_cache(ftp_url, None).entries == 0


def test_a_refused_login_is_told_once_and_without_the_password(team, ftp_url, caplog):
    game = team.checkout(cache=ftp_url.replace("hunter2", "hunter3"))
    game.bake()
    assert caplog.text.count("cannot be read") == 1
    assert "hunter" not in caplog.text + (game.output / "Baking.report.json").read_text()
    team.assert_as_without_cache(game)


@pytest.mark.parametrize("location", ["a file", "no-such-protocol://x"])
def test_a_cache_that_cannot_be_used_fails_nothing(team, tmp_path, location, caplog):
    (tmp_path / "a file").write_text("mine")
    game = team.checkout(cache=location)
    game.bake()
    assert caplog.text.count("the bake goes on without that") == 1
    assert (tmp_path / "a file").read_text() == "mine"
    team.assert_as_without_cache(game)


def test_a_store_that_never_answers_is_left_alone(team, monkeypatch, caplog):
    released = threading.Event()
    monkeypatch.setattr(shared, "FIRST_ANSWER_SECONDS", 0.05)
    monkeypatch.setattr(stores.FolderStore, "read", lambda *_: released.wait() and None)
    game = team.checkout()
    game.bake()
    released.set()
    assert "gave no answer" in caplog.text
    team.assert_as_without_cache(game)


def test_reading_only_changes_nothing(team):
    team.checkout().bake()
    for path in team.entries():
        os.utime(path, (1, 1))
    game = team.checkout({"Art/new.png": disc(4)}, cache=CacheOptions(team.folder, read_only=True))
    assert game.bake().from_cache == SHARED_OUTPUTS
    assert [path.stat().st_mtime for path in team.entries()] == [1] * SHARED_OUTPUTS


def test_pruning_keeps_what_was_used_last_and_all_other_files(team, capsys):
    team.checkout({"Art/old.png": disc(4)}).bake()
    for path in team.entries():
        os.utime(path, (1, 1))
    team.checkout().bake()
    used = [path for path in team.entries() if path.stat().st_mtime > 1]
    limit = sum(path.stat().st_size for path in used)
    notes = used[0].with_name("notes.txt")
    notes.write_text("mine")

    assert main(["cache", "prune", "--cache", str(team.folder), "--cache-size", str(limit)]) == 0
    assert team.entries() == sorted([*used, notes])
    assert "Removed 1 entry" in capsys.readouterr().out


def test_a_bake_keeps_the_cache_within_its_size(team):
    team.checkout().bake()
    limit = sum(path.stat().st_size for path in team.entries())
    game = team.checkout({"Art/new.png": disc(4)})
    assert main([str(game.root), "--cache", str(team.folder), "--cache-size", str(limit)]) == 0
    assert limit / 2 < sum(path.stat().st_size for path in team.entries()) <= limit


@pytest.mark.parametrize("arguments", [["cache", "size"], ["cache", "prune", "--cache", "c"], ["--cache-read-only"]])
def test_an_option_that_is_missing_is_named(game, arguments, capsys):
    game.write({"Art/a.png": disc(3)})
    assert main(arguments) == 2
    assert "--cache" in capsys.readouterr().err
