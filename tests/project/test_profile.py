"""Choosing the engine profile, its version guard, and the engine's compile-time limits."""

import pytest

from gpubake import load_project
from tests.support.files import DOT, frm

SIX = frm([[[[number + 1]]] for number in range(6)])


def engine(folder="Engine", metadata=1, sprites=2):
    header = f"constexpr uint16_t METADATA_FILE_VERSION = {metadata};\n"
    header += f"constexpr uint8_t SPRITE_RESOURCE_VERSION = {sprites};"
    return {f"{folder}/Source/Common/Formats.h": header}


def test_the_option_beats_the_variable_which_beats_the_sources(game, monkeypatch):
    assert load_project().profile.name == "2026.10"
    game.write(engine() | engine("New", metadata=5))
    assert (load_project().profile.name, load_project(engine_dir="New").profile.name) == ("2026.08", "2026.10")
    monkeypatch.setenv("GPUBAKE_ENGINE_PROFILE", "2026.10")
    assert (load_project().profile.name, load_project(engine_profile="2026.08").profile.name) == ("2026.10", "2026.08")


@pytest.mark.parametrize("arguments", [[], ["--engine-profile", "2026.08"]])
def test_a_format_version_that_gpubake_does_not_write_is_never_baked(bake, arguments):
    result = bake({"Art/a.png": DOT, "Art/b.json": ""} | engine(sprites=3), *arguments)
    assert (result.code, list(result.tree)) == (1, ["Art/b.json"])
    assert "SPRITE_RESOURCE_VERSION is 3, and gpubake writes 2" in result.err


def test_such_a_baker_goes_to_the_engine_if_there_is_one(game, fake_baker):
    game.bake({"Art/a.png": DOT})
    game.bake(engine(sprites=3), engine_baker=fake_baker.path)
    assert game.tree() == {"Art/a.png": b"sprite" + DOT}


@pytest.mark.parametrize(
    ("files", "arguments"),
    [({}, ["--engine-limit", "FO_GEOMETRY=SQUARE"]), ({"CMakeLists.txt": "Set(\n  FO_GEOMETRY SQUARE)"}, [])],
)
def test_a_square_grid_has_eight_directions(bake, files, arguments):
    eight = "".join(f"[dir_{number}]\nfrm=c.png\n" for number in range(8))
    six = bake({"Art/a.frm": SIX, "Art/b.fofrm": eight, "Art/c.png": DOT, "CMakeLists.txt": "# FO_GEOMETRY SQUARE"})
    result = bake(files, *arguments)
    before, after = ([frame.pixels.tobytes() for frame in run.sprite("a.frm").frames()] for run in (six, result))
    assert after == [before[index] for index in (0, 1, 2, 2, 3, 4, 5, 5)]
    assert [len(run.sprite("b.fofrm").directions) for run in (six, result)] == [6, 8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--engine-limit", "FO_BONES=3"], "FO_MODEL_MAX_BONES"),
        (["--engine-limit", "FO_GEOMETRY=ROUND"], "HEXAGONAL or SQUARE"),
        (["--engine-limit", "FO_MODEL_MAX_BONES=many"], "a whole number"),
        (["--engine-dir", "Art"], "not the engine's folder"),
    ],
)
def test_a_wrong_limit_or_folder_is_refused(bake, arguments, message):
    result = bake({"Art/a.png": DOT}, *arguments)
    assert (result.code, message in result.err) == (2, True)
