"""`gpubake init`."""

import os
import shutil
import tomllib

import pytest

from gpubake.cli import main
from tests.support.files import DOT
from tests.support.game import pack

BAKER_SOURCE = """
class TalkBaker : public BaseBaker { NAME = "Dialog"; };
if (strex(file_header.GetPath()).get_file_extension() != "fodlg") continue;
if (!strex(target_path).get_file_extension().starts_with("fotxt")) return;
"""
FILES = {
    "Game.fomain": pack("Art", "Image Dialog"),
    "CMakeLists.txt": 'SetOptionValues(FO_MAIN_CONFIG "Game.fomain"\nFO_DEV_NAME "Game")',
    "SourceExt/Talk.cpp": BAKER_SOURCE,
    "Art/a.png": DOT,
    "Art/a.fodlg": "a.png",
    ".gitignore": "Baking",
}


@pytest.fixture
def game(game, fake_baker):
    game.write(FILES)
    folder = game.root / "Binaries/Baker-Some-x64"
    folder.mkdir(parents=True)
    shutil.copy(fake_baker.path, folder / f"Game_Baker{fake_baker.path.suffix}")
    return game


def stored(game, name="gpubake.toml"):
    return tomllib.loads((game.root / name).read_text())


def test_after_it_a_bare_command_bakes_the_whole_game(game, capsys):
    assert main(["init"]) == 0
    assert stored(game) == {
        "engine-baker": "Binaries/Baker-*/Game_Baker",
        "hand-over": ["Dialog"],
        "extensions": {"Dialog": ["fodlg"]},
        "engine-limits": {"FO_ENABLE_3D": "OFF", "FO_SPARK_PARTICLES": "OFF", "FO_EFFEKSEER_PARTICLES": "OFF"},
    }
    assert 'hand-over = ["Dialog"]' in capsys.readouterr().out
    assert (game.root / ".gitignore").read_text() == "Baking\n/gpubake.local.toml\n"
    assert main([]) == 0
    assert "Art/a.fodlg" in game.tree()


def test_a_dry_run_shows_all_and_stores_nothing(game, capsys):
    before = sorted(os.listdir(game.root))
    assert main(["init", "--dry-run"]) == 0
    assert "Game_Baker" in capsys.readouterr().out
    assert sorted(os.listdir(game.root)) == before


def test_what_a_user_has_written_stays(game):
    mine = "# why we wait\nengine-timeout = 9  # seconds\n\n[engine-limits]\nFO_ENABLE_3D = 'ON'\n"
    game.write({"gpubake.toml": mine})
    assert main(["init"]) == 0
    once = (game.root / "gpubake.toml").read_text()
    assert all(line in once for line in mine.splitlines())
    assert stored(game)["hand-over"] == ["Dialog"]
    assert main(["init"]) == 0
    assert (game.root / "gpubake.toml").read_text() == once


def test_a_baker_that_may_read_other_files_gets_no_extensions(game):
    game.write({"SourceExt/Talk.cpp": BAKER_SOURCE + 'files.FindFileByName("names.txt");'})
    assert main(["init"]) == 0
    assert "extensions" not in stored(game)


def test_what_holds_for_one_user_is_not_committed(game):
    variables = f"CMAKE_HOME_DIRECTORY:INTERNAL={game.root}\nFO_ENABLE_3D:BOOL=ON\nFO_MODEL_MAX_BONES:STRING=54\n"
    game.write({"Build/CMakeCache.txt": variables})
    assert main(["init", "--cache", "ftp://me:hunter2@files.example/bakes"]) == 0
    assert stored(game, "gpubake.local.toml") == {
        "cache": "ftp://me:hunter2@files.example/bakes",
        "engine-limits": {"FO_ENABLE_3D": "ON"},
    }
    assert "hunter2" not in (game.root / "gpubake.toml").read_text()


def test_a_typo_is_not_taken_for_a_baker_of_the_games_own(game, capsys):
    game.write({"Game.fomain": pack("Art", "Imgae")})
    assert main(["init"]) == 2
    assert "Image" in capsys.readouterr().err
    assert not (game.root / "gpubake.toml").exists()
