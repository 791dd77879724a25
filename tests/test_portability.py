"""What differs on Windows and in an installed package. These run everywhere."""

import os
import shutil
import subprocess
import threading
import tomllib

import pytest

from gpubake.cli import main
from gpubake.files import replacing
from tests.inspection.test_inspect import QUAD
from tests.support.game import ROOT


def test_every_folder_of_code_is_packaged():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    files = (path for top in ("gpubake", "kernels", "cpu_fallback") for path in (ROOT / top).glob("**/__init__.py"))
    folders = {".".join(path.parent.relative_to(ROOT).parts).removeprefix("gpubake.") for path in files}
    assert {name.removeprefix("gpubake.") for name in listed} == folders


@pytest.mark.parametrize("encoding", ["ascii", "cp866", "cp1252"])
def test_every_command_with_spaces_and_cyrillic_on_a_narrow_console(game, monkeypatch, encoding):
    shutil.copytree(ROOT / "examples", folder := game.root / "Моя игра", ignore=shutil.ignore_patterns("Baking*"))
    (folder / "Resources/art/star.png").rename(folder / "Resources/art/ёж и 星.png")
    (folder / "Стена дома.obj").write_text(QUAD)
    monkeypatch.setenv("PYTHONIOENCODING", encoding)
    commands = [
        [folder, "--explain"],
        ["mesh-maps", "bake", folder / "Стена дома.obj", "--project", folder, "--resolution", 8],
        ["mesh-maps", "list", "--project", folder],
        *([name, folder] for name in ("verify", "preview")),
        ["pack", folder, "--side", "client"],
        ["inspect", folder / "Baking-client/Resources/Art.fores"],
        ["inspect", folder / "Baking/Art/art/ёж и 星.png", "--png", folder / "Кадры"],
    ]
    for command in commands:
        said = (process := game.start(*command, encoding=encoding)).communicate()
        assert process.returncode == 0, said
    assert (folder / "Кадры/ёж и 星.png").exists()
    process = game.start("inspect", folder / "нет", encoding=encoding, stdin=subprocess.DEVNULL)
    assert process.communicate()[1].startswith("error: ")


@pytest.fixture
def held(game, monkeypatch):
    """An output that is open in another program, until it is closed. Elsewhere Windows' refusal is acted."""
    game.bake({"Art/a.json": "old", "Art/b.json": "old"})
    with (path := game.output / "Art/a.json").open() as file:

        def replace(source, target, real=os.replace):
            if not file.closed and os.path.abspath(target) == str(path):
                raise PermissionError(13, "Access is denied", source, None, target)
            real(source, target)

        if os.name != "nt":
            monkeypatch.setattr(os, "replace", replace)
            monkeypatch.setattr(replacing, "PAUSES", (0.01,))
        game.write({"Art/a.json": "newer", "Art/b.json": "newer"})
        yield file


def test_an_output_that_is_open_for_a_moment_is_replaced(game, held, monkeypatch):
    monkeypatch.setattr(replacing, "PAUSES", (0.01,) * 6000)
    threading.Timer(0.3, held.close).start()
    game.bake()
    assert game.tree()["Art/a.json"] == b"newer"


def test_an_output_that_stays_open_is_named_and_baked_the_next_time(game, held, capsys):
    assert main([]) == 1
    assert "a.json cannot be written" in (said := capsys.readouterr().err)
    assert "another program may have it open" in said
    assert game.tree() == {"Art/a.json": b"old", "Art/b.json": b"newer"}
    held.close()
    assert list(game.bake().baked) == ["Art/a.json"]
