"""`gpubake --watch`, in a process of its own. Each test waits for what it expects; none is timed."""

import os
import shutil
import signal
import subprocess
import threading
import time
import zipfile

import pytest

from tests.support.files import PACK
from tests.support.game import pack, picture, posix_only, wait_for


@pytest.fixture
def watch(game):
    """Gives the process, with all that it has `said`."""
    running = []

    def start(*arguments):
        process = game.start("--watch", *arguments)
        process.said = []
        readers = [threading.Thread(target=process.said.extend, args=[own]) for own in (process.stdout, process.stderr)]
        running.append((process, readers))
        for reader in readers:
            reader.start()
        process.wait_for = lambda text, times=1: wait_for(lambda: "".join(process.said).count(text) >= times)
        process.wait_for("Watching")
        return process

    yield start
    for process, readers in running:
        process.kill()
        for reader in readers:
            reader.join()
        subprocess.Popen.__exit__(process, None, None, None)


def becomes(game, name, content):
    def read():
        try:
            return (game.output / name).read_bytes()
        except (FileNotFoundError, PermissionError):
            return None

    wait_for(lambda: read() == content)


def test_files_that_are_saved_replaced_added_and_removed(game, watch):
    game.write({"Art/a.json": "1", "Art/b.png": picture(0)})
    process = watch("--force", "--explain")
    game.write({"Art/a.json": "2", "Art/новая папка/deep/c.json": "3", "~draft": picture(1)})
    becomes(game, "Art/a.json", b"2")
    becomes(game, "Art/новая папка/deep/c.json", b"3")
    os.replace(game.root / "~draft", game.root / "Art/b.png")
    process.wait_for("Art/b.png: b.png changed")
    game.write({"Art/a.json": None})
    process.wait_for("Art/a.json: removed")
    game.check(game.bake())


def test_no_error_ends_it(game, watch):
    game.write({"Art/a.png": "damaged"})
    process = watch()
    game.write({"Art/a.png": picture(0)})
    wait_for((game.output / "Art/a.png").exists)
    game.write({"Game.fomain": "[Broken"})
    process.wait_for("a section header must look like")
    game.write({"Game.fomain": PACK + pack("Later", "RawCopy", "Not/Yet")})
    process.wait_for("pack Later")
    game.write({"Not/Yet/b.json": "1"})
    becomes(game, "Later/b.json", b"1")
    if os.name != "nt":  # which holds on to a folder that is watched
        shutil.rmtree(game.root / "Not")
    game.write({"Not/Yet/b.json": "2"})
    becomes(game, "Later/b.json", b"2")
    game.write({"Not/Yet/b.json": "3"})
    becomes(game, "Later/b.json", b"3")
    assert process.poll() is None


def test_archives_and_the_files_of_settings(game, watch):
    def save(content):
        with zipfile.ZipFile(game.root / "draft", "w") as archive:
            archive.writestr("a.json", content)
            archive.writestr("b.txt", content)
        os.replace(game.root / "draft", game.root / "Data/a.zip")

    config = "Baking.RawCopyFileExtensions = $FILE{Options/kinds}\n" + pack(
        "Zip", "RawCopy", "", "InputFiles = Data/a.zip"
    )
    game.write({"Game.fomain": config, "Options/kinds": "json", "Data/other": ""})
    save("1")
    process = watch()
    save("2")
    process.wait_for("Baked", 2)
    game.write({"Options/kinds": "json txt"})
    becomes(game, "Zip/b.txt", b"2")


def test_what_a_failing_bake_writes_among_the_sources_does_not_start_another(game, watch):
    game.write({"Game.fomain": pack("All", "Image", "."), "a.png": "damaged"})
    process = watch()
    time.sleep(0.5)  # for a bake that must not come
    assert "".join(process.said).count("The bake failed") == 1


@posix_only
def test_an_interruption_ends_it(game, watch):
    game.write({"Art/a.json": "1"})
    (process := watch()).send_signal(signal.SIGINT)
    assert process.wait() == 130


@posix_only
def test_sources_behind_links_are_watched(game, watch):
    game.write({"Art/a.json": "1", "Elsewhere/file.json": "1", "Shared/b.json": "1"})
    (game.root / "Art/linked.json").symlink_to(game.root / "Elsewhere/file.json")
    (game.root / "Art/shared").symlink_to(game.root / "Shared")
    watch()
    game.write({"Elsewhere/file.json": "2"})
    becomes(game, "Art/linked.json", b"2")
    game.write({"Shared/b.json": "3"})
    becomes(game, "Art/shared/b.json", b"3")
