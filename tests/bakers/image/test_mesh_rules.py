"""Mesh settings for a pack or a pattern."""

import pytest

import gpubake
from gpubake.cli import main
from tests.support.files import disc, read_tree
from tests.support.game import pack

PACKS = pack("Art", "Image") + pack("Fonts", "Image")
SPRITES = ("Art/tree.png", "Art/gui/button.png", "Fonts/big.png")


@pytest.fixture
def game(game):
    game.bake({"Game.fomain": "SpriteMesh.Enabled = True\n" + PACKS} | dict.fromkeys(SPRITES, disc(19)))
    return game


def bake_apart(game, setting, value):
    """The tree of a bake that has one setting changed for all sprites, and no rules."""
    game.try_bake(output=game.root / "Apart", settings=[(f"SpriteMesh.{setting}", value)])
    return read_tree(game.root / "Apart")


@pytest.mark.parametrize(
    ("rule", "matched"),
    [
        ("pack = 'Fonts'", ["Fonts/big.png"]),
        ("match = 'gui/**'", ["Art/gui/button.png"]),
        ("match = ['gui/*', 'big.*']", ["Art/gui/button.png", "Fonts/big.png"]),
        ("pack = 'Art'\nmatch = 'big.*'", []),
    ],
)
@pytest.mark.parametrize(
    ("line", "setting", "value"), [("enabled = false", "Enabled", "False"), ("max-triangles = 3", "MaxTriangles", "3")]
)
def test_a_rule_gives_just_its_sprites_what_the_setting_would(game, rule, matched, line, setting, value):
    usual, changed = game.tree(), bake_apart(game, setting, value)
    assert all(usual[path] != changed[path] for path in SPRITES)
    result = game.rebake({"gpubake.toml": f"[[sprite-mesh]]\n{rule}\n{line}"})
    assert sorted(path for path in result.baked if path in SPRITES) == matched
    assert all(game.tree()[path] == (changed if path in matched else usual)[path] for path in SPRITES)
    assert gpubake.verify(game.root).faults == []
    game.rebake({"gpubake.toml": None})
    assert game.tree() == usual


def test_a_later_rule_wins_and_can_turn_meshes_on(game):
    meshed, plain = game.tree(), bake_apart(game, "Enabled", "False")
    rules = "[[sprite-mesh]]\npack = 'Art'\nenabled = true\n[[sprite-mesh]]\nmatch = 'gui/**'\nenabled = false"
    game.rebake({"Game.fomain": PACKS, "gpubake.toml": rules})
    assert [game.tree()[path] for path in SPRITES] == [meshed[SPRITES[0]], plain[SPRITES[1]], plain[SPRITES[2]]]


def test_explain_names_the_rule(game, capsys):
    game.write({"gpubake.toml": "[[sprite-mesh]]\npack = 'Fonts'\nenabled = false"})
    assert main(["--explain", "--force"]) == 0
    [line] = [line for line in capsys.readouterr().out.splitlines() if "sprite-mesh" in line]
    assert line.startswith("Fonts/big.png: ")
    assert "gpubake.toml: sprite-mesh 1 sets enabled = false" in line


def test_a_rule_for_a_pack_that_is_not_there_is_pointed_out(game, caplog):
    game.bake({"gpubake.toml": "[[sprite-mesh]]\npack = 'Fnots'\nenabled = false"})
    assert "no pack called 'Fnots'" in caplog.text


def test_rules_that_the_engines_baker_would_ignore_are_pointed_out(game, fake_baker, caplog):
    game.bake({"gpubake.toml": "[[sprite-mesh]]\nenabled = false"}, engine_baker=fake_baker.path, hand_over=["Image"])
    assert "has no effect, since Image is handed over" in caplog.text
