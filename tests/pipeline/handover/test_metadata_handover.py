"""The engine's bakers, on top of gpubake's metadata and meshes."""

import pytest

from tests.support.game import pack
from tests.support.natives import CONFIG, KINDS, LIST, engine_files, script

SERVER = "Metadata/Metadata.fometa-server"
PACKS = CONFIG + pack("Configs", "Config", "") + pack("Code", "AngelScript")


@pytest.fixture
def game(game, fake_baker):
    game.options |= {"engine_baker": fake_baker.path, "hand_over": ["Config"]}
    game.write({"Game.fomain": PACKS, **engine_files(), "Scripts/a.fos": script("Enum A B"), "Code/a.fos": "code"})
    return game


def has_read_the_metadata(game):
    tree = game.tree()
    return all(tree[path].endswith(tree[SERVER]) for path in ("Configs/root.fomain-server", "Code/Code.AngelScript"))


def test_they_follow_the_content_of_the_metadata(game, fake_baker):
    game.bake()
    assert has_read_the_metadata(game)
    fake_baker.calls()
    assert SERVER in game.bake({"Scripts/a.fos": script("Enum A B // a comment")}).baked
    assert fake_baker.calls() == []
    game.rebake({"Scripts/a.fos": script("Enum A C")})
    assert has_read_the_metadata(game)


def test_a_baker_that_does_not_read_it_is_not_started(game, fake_baker):
    game.bake({"Game.fomain": CONFIG + pack("Art", "Effect"), "Art/a.fofx": "one"})
    fake_baker.calls()
    game.bake({"Scripts/a.fos": script("Enum A C")})
    assert fake_baker.calls() == []


def test_a_faulty_tag_keeps_the_engine_from_starting(game, fake_baker):
    game.bake()
    fake_baker.calls()
    game.write({"Scripts/a.fos": script("Bad")})
    assert "the engine's baker was not started, as it needs the metadata" in game.try_bake().failures
    assert fake_baker.calls() == []
    assert game.rebake({"Scripts/a.fos": script("Enum A C")}).failures == []


def test_only_brings_the_metadata_along(game):
    game.bake(only=["AngelScript"])
    assert has_read_the_metadata(game)


@pytest.mark.parametrize("edit", [{LIST: None}, {KINDS: "///@ ExportGadget"}], ids=["absent", "not understood"])
def test_without_usable_sources_it_goes_to_the_engine_with_the_models_that_read_it(game, edit):
    game.bake()
    game.rebake({**edit, "Game.fomain": PACKS + pack("Models", "ModelInfo"), "Models/a.fo3d": "Metadata.Metadata"})
    assert SERVER not in game.tree()
    assert game.tree()["Models/a.fo3d"] == game.tree()["Metadata/Metadata.Metadata"]
    game.rebake({**engine_files(), "Game.fomain": PACKS})
    assert has_read_the_metadata(game)


@pytest.mark.parametrize("own_pack", [True, False])
def test_model_info_sees_the_meshes_and_follows_their_content(game, own_pack):
    """They are copied, since the engine's baker cannot tell who made them."""
    packs = pack("Models", "RawCopy ModelInfo") if own_pack else pack("Meshes", "RawCopy") + pack("Models", "ModelInfo")
    mesh = "Models/a.obj" if own_pack else "Meshes/a.obj"
    game.options["hand_over"] = ["ModelInfo"]
    game.bake({"Game.fomain": "Baking.RawCopyFileExtensions = obj\n" + packs, "Models/a.fo3d": "a.obj", mesh: "one"})
    game.bake({mesh: "two"})
    assert game.tree()["Models/a.fo3d"] == b"two"
