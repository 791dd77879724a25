"""Effects where a compiler is missing, or where gpubake cannot write what the settings ask for."""

import pytest

from gpubake.bakers.effect import glslang
from tests.support.effects import EFFECT, need_compilers
from tests.support.files import DOT
from tests.support.game import pack

SKIP = "Gpubake.SkipShaderFlavors"


@pytest.fixture(autouse=True)
def game(game, monkeypatch):
    monkeypatch.setenv("GPUBAKE_VKD3D", "no-such-library")
    game.write({"Game.fomain": pack("Art", "Image Effect"), "Art/a.png": DOT, "Art/a.fofx": EFFECT})
    return game


def test_one_error_says_what_to_install_and_earlier_outputs_stay(game, monkeypatch):
    monkeypatch.setenv("GPUBAKE_SPIRV_CROSS", "no-such-library")
    monkeypatch.setattr(glslang, "find_spec", lambda name: None)
    glslang._open.cache_clear()
    game.try_bake()
    game.write({"Baking/Art/a.fofx-1-info": "from before"})
    [failure] = game.try_bake().failures
    for advice in ("--engine-baker", "--skip Effect", ".[shaders]", "libspirv-cross-c-shared0", "vkd3d-shader 2.1"):
        assert advice in failure
    assert f'--set "{SKIP}+=dxbc"' in failure
    assert game.tree().keys() == {"Art/a.png", "Art/SpriteInfo/Art.foinfo", "Art/a.fofx-1-info"}


def test_a_pack_without_effects_needs_no_compiler(game):
    assert "Art/a.png" in game.bake({"Art/a.fofx": None}).baked


def test_flavours_left_out_on_purpose_need_no_compiler(game, monkeypatch):
    need_compilers()
    assert len(game.bake(settings={SKIP: "dxbc"}).baked) == 2 + 1 + 2 * 13
    monkeypatch.setenv("GPUBAKE_SPIRV_CROSS", "no-such-library")
    game.bake(settings={SKIP: "dxbc glsl glsl_es msl_mac msl_ios"})
    assert {name.rpartition("-")[2] for name in game.tree() if "-" in name} == {"info", "spv", "spv_sdl"}


def test_a_misspelt_flavour_is_refused(bake):
    result = bake({}, f"--set={SKIP}=metal", config=None)
    assert (result.code, "has 'metal'; the flavours are spv" in result.err) == (2, True)


def test_level_9_code_is_never_just_missing(game):
    [failure] = game.try_bake(settings={"Baking.Direct3DLevel9Shaders": "True"}).failures
    assert "writes no Direct3D 9 code" in failure


def test_the_engines_baker_steps_in_only_where_it_must(game, fake_baker):
    need = {SKIP: "dxbc"}
    assert "by the engine's baker" in game.bake(engine_baker=fake_baker.path, settings=need).baked["Art/a.fofx"]
    fake_baker.calls()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GPUBAKE_SPIRV_CROSS")
        need_compilers()
        game.rebake(engine_baker=fake_baker.path, settings=need)
    assert (fake_baker.calls(), game.tree()["Art/a.fofx"]) == ([], EFFECT.encode())
