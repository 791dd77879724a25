"""Effects where a compiler is missing, or where gpubake cannot write what the settings ask for."""

import logging
import os
import platform
import re
import sys
import tomllib

import pytest

from gpubake.bakers.effect import glslang, remedies
from tests.support.effects import EFFECT, need_compilers
from tests.support.files import DOT
from tests.support.game import ROOT, pack

SKIP = "Gpubake.SkipShaderFlavors"


@pytest.fixture(autouse=True)
def game(game, monkeypatch):
    monkeypatch.setenv("GPUBAKE_VKD3D", "no-such-library")
    game.write({"Game.fomain": pack("Art", "Image Effect"), "Art/a.png": DOT, "Art/a.fofx": EFFECT})
    return game


def test_one_error_says_what_to_install_and_earlier_outputs_stay(game, monkeypatch):
    monkeypatch.setenv("GPUBAKE_SPIRV_CROSS", "no-such-library")
    monkeypatch.setattr(glslang, "find_spec", lambda name: None)
    glslang._load.cache_clear()
    game.try_bake()
    game.write({"Baking/Art/a.fofx-1-info": "from before"})
    [failure] = game.try_bake().failures
    for advice in ("--engine-baker", "--skip Effect", ".[shaders]", "libspirv-cross-c-shared0", "vkd3d-shader 2.1"):
        assert advice in failure
    assert f'--set "{SKIP}+=dxbc"' in failure
    assert game.tree().keys() == {"Art/a.png", "Art/SpriteInfo/Art.foinfo", "Art/a.fofx-1-info"}


APT = "sudo apt-get update && sudo apt-get install"
SPIRV_CROSS_PACKAGE = f"{APT} libspirv-cross-c-shared0\n"
VKD3D_BUILD = "| tar -xJ && cd vkd3d-2.1\n      ./configure --disable-tests && make && sudo make install"
VKD3D_PACKAGE = f"{APT} libvkd3d-shader1\n"
SYSTEMS = {  # its /etc/os-release, and the commands that it is given
    "Debian 12": ({"ID": "debian", "VERSION_ID": "12"}, {SPIRV_CROSS_PACKAGE, VKD3D_BUILD}),
    "Debian 14": ({"ID": "debian", "VERSION_ID": "14"}, {SPIRV_CROSS_PACKAGE, VKD3D_PACKAGE}),
    "Debian unstable": ({"ID": "debian"}, {SPIRV_CROSS_PACKAGE, VKD3D_PACKAGE}),
    "Mint": ({"ID": "linuxmint", "ID_LIKE": "ubuntu", "VERSION_ID": "22"}, {SPIRV_CROSS_PACKAGE, VKD3D_BUILD}),
    "Fedora": ({"ID": "fedora", "VERSION_ID": "43"}, set()),
    "nameless": (None, set()),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the commands are for Linux")
@pytest.mark.parametrize("name", SYSTEMS)
def test_the_commands_are_those_of_this_system(game, monkeypatch, name):
    release, commands = SYSTEMS[name]

    def read_release():
        if release is None:
            raise FileNotFoundError
        return release

    monkeypatch.setattr(platform, "freedesktop_os_release", read_release)
    monkeypatch.setenv("GPUBAKE_SPIRV_CROSS", "no-such-library")
    [failure] = game.try_bake().failures
    assert "GPUBAKE_SPIRV_CROSS is set to no-such-library" in failure
    assert "libspirv-cross-c-shared0" in failure
    assert "vkd3d-shader 2.1" in failure

    for user, sudo in ((1000, "sudo "), (0, "")):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "geteuid", lambda user=user: user)
            advice = "\n    ".join([*remedies.how_to_install_spirv_cross(), *remedies.how_to_install_vkd3d(), ""])
        known = (SPIRV_CROSS_PACKAGE, VKD3D_BUILD, VKD3D_PACKAGE)
        assert {command for command in known if command.replace("sudo ", sudo) in advice} == commands
        assert ("sudo" in advice) == bool(sudo and commands)


@pytest.mark.skipif(sys.platform == "darwin", reason="there is nothing to install")
def test_the_command_for_glslang_installs_the_shaders_extra_into_this_python():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    command = remedies.how_to_install_glslang()[-1].strip().replace('"', "")
    assert command == f"{sys.executable} -m pip install {' '.join(extras['shaders'])}"


@pytest.mark.parametrize("lacks_spirv_cross", [False, True])
def test_the_first_setting_that_the_error_offers_makes_the_effects_bake(bake, game, monkeypatch, lacks_spirv_cross):
    need_compilers()
    if lacks_spirv_cross:
        monkeypatch.setenv("GPUBAKE_SPIRV_CROSS", "no-such-library")
    error = bake({}, config=None).err
    option = re.search(r'--set "(.*?)"', error)[1]
    line = re.search(rf"^ +({SKIP} .*)", error, re.MULTILINE)[1]

    by_option = bake({}, "--set", option, config=None)
    by_line = bake({}, "--force", config=f"{line}\n{pack('Art', 'Image Effect')}")
    assert (by_option.code, by_line.code) == (0, 0)
    assert by_option.tree == by_line.tree
    assert "Art/a.fofx-2-frag-spv" in by_line.tree


def test_what_is_missing_is_the_first_message_and_comes_before_any_work(bake, game, monkeypatch):
    messages = []

    def note(record):
        messages.append((record.getMessage(), os.path.exists("Baking/Art/a.png")))
        return True

    monkeypatch.setattr(logging.getLogger("gpubake"), "filters", [note])
    assert bake({}, config=None).code == 1
    first_message, has_baked = messages[0]
    assert f"{SKIP} += " in first_message
    assert not has_baked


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
