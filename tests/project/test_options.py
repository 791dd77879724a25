"""`gpubake.toml`, `gpubake.local.toml`, and the trust that some of their options need."""

import shutil

import pytest

import gpubake
from gpubake.cli import main
from gpubake.project.options import read_options
from tests.support.files import DOT, disc
from tests.support.game import Game, pack

FILES = {"Game.fomain": pack("Art", "Image Dialog"), "Art/a.png": DOT, "Art/a.fodlg": "a.png"}


@pytest.fixture
def clone(game, fake_baker):
    """A project whose committed options name a program."""
    game.write(FILES | {"gpubake.toml": f"engine-baker = '{fake_baker.path.as_posix()}'\nhand-over = 'Dialog'\n"})
    return game


def test_a_clone_starts_nothing_until_it_is_trusted(clone, fake_baker, capsys):
    assert main([]) == 1
    assert "gpubake trust" in capsys.readouterr().err
    assert clone.try_bake().failures
    assert fake_baker.calls() == []

    assert (main(["trust"]), main([])) == (0, 0)
    assert "Art/a.fodlg" in clone.tree()
    assert clone.bake().baked == {}  # the API agrees with the command line


@pytest.mark.parametrize("change", ["revoked", "another program", "another folder", "local file"])
def test_trust_is_for_one_value_in_one_folder(clone, fake_baker, tmp_path, change):
    assert main(["trust"]) == 0
    other = shutil.copy(fake_baker.path, fake_baker.path.with_stem("other")).as_posix()
    if change == "revoked":
        assert main(["trust", "--revoke"]) == 0
    elif change == "another folder":
        text = (clone.root / "gpubake.toml").read_text()
        clone = Game(tmp_path / "copy")
        clone.write(FILES | {"gpubake.toml": text})
    else:
        name = "gpubake.local.toml" if change == "local file" else "gpubake.toml"
        clone.write({name: f"engine-baker = '{other}'\nhand-over = 'Dialog'"})
    assert "gpubake trust" in " ".join(clone.try_bake().failures)
    assert not list(tmp_path.rglob("engine.calls"))


def test_init_does_not_trust_what_only_came_with_the_clone(clone, fake_baker, capsys):
    assert main(["init"]) == 0
    assert "Not trusted yet" in capsys.readouterr().out
    assert (main([]), fake_baker.calls()) == (1, [])


def test_a_program_on_the_command_line_needs_no_trust(clone, fake_baker):
    assert main(["--engine-baker", str(fake_baker.path)]) == 0


def test_a_stored_url_is_not_opened_until_it_is_trusted(game, caplog):
    options = "cache = 'memory://team'\n[[sprite-mesh]]\nenabled = true"
    assert game.bake({"Art/a.png": disc(9), "gpubake.toml": options}).report["gpubake"]["cache"] is None
    assert "gpubake trust" in caplog.text
    assert main(["trust"]) == 0
    assert game.bake(force=True).report["gpubake"]["cache"]["stored"] == 1


def test_the_command_line_overrides_the_user_who_overrides_the_team(game):
    game.write({"gpubake.toml": "output-root = 'team'\n[engine-limits]\nFO_MODEL_MAX_BONES = 60\nFO_ENABLE_3D = false"})
    game.write({"gpubake.local.toml": "output-root = 'my\\out'\n[engine-limits]\nFO_MODEL_MAX_BONES = 70"})
    project = gpubake.load_project(game.root)
    assert project.output == game.root / "my/out/Baking"
    assert (project.profile.limits.model_max_bones, project.profile.limits.enable_3d) == (70, 0)
    given = gpubake.load_project(game.root, engine_limits={"FO_MODEL_MAX_BONES": "80"})
    assert given.profile.limits.model_max_bones == 80


def test_a_file_as_windows_saves_it(game):
    game.write({"gpubake.toml": "\ufeff# ours\r\ncache = 'кэш'\r\n"})
    assert read_options(game.root).cache == "кэш"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("engine_baker = 'x'", "did you mean engine-baker?"),
        ('engine-dir = "C:\\tools"', "forward slashes"),
        ('engine-dir = "C:\\Games"', "forward slashes"),
        ("cache-read-only = 'no'", "must be true or false"),
        ("engine-timeout = true", "must be a whole number"),
        ("[engine-limits]\ncache = 'x'", "move it above the first header"),
        ("[engine-limits]\nFO_BONES = 3", "FO_BONES"),
        ("[sprite-mesh]\nenabled = false", "two brackets"),
        ("[[sprite-mesh]]\nmatch = '*.png'", "sets none of"),
        ("[[sprite-mesh]]\nmax-triangles = 0", "MaxTriangles"),
        ("cache = 'c'\ncache-size = 'large'", "not a size"),
        ("<<<<<<< HEAD\ncache = 'a'", "merge conflict"),
        ("cache = 'a'".encode("utf-16"), "is not UTF-8"),
        ("cache = " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(14),
)
def test_a_mistake_is_named_with_its_file(bake, text, message):
    result = bake({"gpubake.toml": text, "Art/a.png": DOT})
    assert result.code == 2
    assert "gpubake.toml" in result.err
    assert message in result.err
