"""`gpubake prebake`, which the baker library runs with the game's own arguments."""

import pytest

from gpubake.cli import main
from tests.support.files import DOT
from tests.support.game import pack

SUB_CONFIGS = "[SubConfig]\nName = Muted\nAudio.MusicVolume = 0\n[SubConfig]\nName = Apart\nBaking.BakeOutput = Apart\n"
CONFIG = pack("Art", "Image Effect") + SUB_CONFIGS


@pytest.mark.parametrize(
    ("unpackaged", "arguments", "folder"),
    [
        ("Apart", [], "Apart"),
        ("Apart", ["-ApplySubConfig", "NONE"], "Baking"),
        ("Apart", ["-ApplyConfig", "Game.fomain"], "Baking"),
        ("", ["--ApplySubConfig", "Apart", "-Server.Port", "-1"], "Apart"),
        ("", ["-Fullscreen", "-Baking.BakeOutput", "Mine"], "Mine"),
    ],
)
def test_it_bakes_where_the_game_will_look(game, unpackaged, arguments, folder):
    game.write({"Game.fomain": f"Common.UnpackagedSubConfig = {unpackaged}\n{CONFIG}", "Art/a.png": DOT})
    assert main(["prebake", "--", *arguments]) == 0
    assert [path.parts[-3] for path in game.root.glob("*/Art/a.png")] == [folder]


def test_what_no_baker_sees_does_not_start_the_engine_again(game, fake_baker):
    files = {"Game.fomain": f"Common.UnpackagedSubConfig = Muted\n{CONFIG}", "Art/a.fofx": "one"}
    game.bake(files, engine_baker=fake_baker.path)
    assert len(fake_baker.calls()) == 1
    assert main(["prebake", "--engine-baker", str(fake_baker.path), "--", "-Client.Login", "me"]) == 0
    assert fake_baker.calls() == []
