"""CMakeLists.txt, in a game's build, with the real cmake."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from gpubake.formats.sprite import decode_sprite
from tests.support.files import DOT, PACK, disc, frm, read_tree, write_tree
from tests.support.game import ROOT, pack

ENVIRONMENT = {**os.environ, "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
CONFIG = PACK + "[SubConfig]\nName = Public\nBaking.BakeOutput = Public\nBaking.RawCopyFileExtensions = txt\n"
VARIABLES = """
set(FO_MAIN_CONFIG "My Game.fomain")
set(FO_DEV_NAME Game)
set(FO_BUILD_HASH abc123)
set(FO_OUTPUT_PATH "${CMAKE_BINARY_DIR}/out put")
set(FO_GEOMETRY SQUARE)
set(FO_MODEL_MAX_BONES 70)
add_custom_target(BakeResources)
"""


def cmake(*arguments):
    command = ["cmake", *map(str, arguments)]
    run = subprocess.run(command, env=ENVIRONMENT, shell=os.name == "nt", capture_output=True, text=True)
    return run.returncode, " ".join((run.stdout + run.stderr).split())


@pytest.fixture
def configure(tmp_path):
    def run(after="", before=VARIABLES, options=(), files=()):
        script = f"cmake_minimum_required(VERSION 3.22)\nproject(Game NONE)\n{before}\n"
        script += f'add_subdirectory("{ROOT.as_posix()}" gpubake)\n'
        sources = {"CMakeLists.txt": script + after, "My Game.fomain": CONFIG, "Art/a.png": DOT, "Art/b.txt": ""}
        write_tree(tmp_path / "моя игра", sources | {"Art/c.frm": frm([[[[1]]]] * 6)} | dict(files))
        return cmake("-S", "моя игра", "-B", "build", "-G", "Ninja", *options)

    return run


def build(target):
    code, log = cmake("--build", "build", "--target", target)
    assert code == 0, log
    return log


def test_the_standard_targets_bake_with_the_builds_hash_and_limits(configure, tmp_path):
    assert configure()[0] == 0
    output, reasons = tmp_path / "build/out put/Baking", []
    for target in ("GpuBakeResources", "GpuBakeResources", "ForceGpuBakeResources"):
        build(target)
        reasons.append(json.loads((output / "Baking.report.json").read_text())["mode"]["rebuildReason"])
    assert reasons == ["missing_build_hash", "incremental", "requested"]
    assert (output / "Resources.build-hash").read_text() == "abc123"
    assert b"DirectionCount = 8" in read_tree(output)["Art/SpriteInfo/Art.foinfo"]


def test_a_target_of_the_games_own(configure, tmp_path):
    assert configure('gpubake_add_baking_target(Mine SUB_CONFIG Public FORCE COMMENT "Bake for all")')[0] == 0
    assert "Bake for all" in build("Mine")
    output = tmp_path / "build/out put/Public"
    assert "Art/b.txt" in read_tree(output)
    assert json.loads((output / "Baking.report.json").read_text())["mode"]["forceRequested"]


def test_the_games_baker_target_is_handed_what_gpubake_lacks(configure, fake_baker, tmp_path):
    target = "add_executable(Game_Baker IMPORTED GLOBAL)\n"
    target += f'set_target_properties(Game_Baker PROPERTIES IMPORTED_LOCATION "{fake_baker.path.as_posix()}")'
    files = {"My Game.fomain": pack("Art", "Image Dialog"), "Art/a.fodlg": "a.png"}
    assert configure(target, options=["-DGPUBAKE_OPTIONS=--hand-over;Dialog"], files=files)[0] == 0
    build("GpuBakeResources")
    assert "Art/a.fodlg" in read_tree(tmp_path / "build/out put/Baking")


def test_every_limit_is_passed_to_the_command_given(configure):
    options = [f"-DGPUBAKE_COMMAND={sys.executable};-c;print(__import__('sys').argv)", "-DFO_RENDER_32BIT_INDEX=ON"]
    assert configure(options=[*options, "-DGPUBAKE_DEVICE=cuda"])[0] == 0
    log = build("GpuBakeResources")
    assert all(word in log for word in ("'FO_MODEL_MAX_BONES=70'", "'FO_RENDER_32BIT_INDEX=1'", "'--device', 'cuda'"))
    assert "''" not in log


@pytest.mark.parametrize(
    ("after", "before", "message"),
    [
        ("gpubake_add_baking_target(Mine SUBCONFIG Public)", VARIABLES, "unknown arguments: SUBCONFIG;Public"),
        ("gpubake_add_baking_target(Mine SUB_CONFIG)", VARIABLES, "no value after SUB_CONFIG"),
        ("gpubake_add_baking_target(Mine COMMENT FORCE)", VARIABLES, "no value after COMMENT"),
        ("gpubake_add_baking_target(Mine PACK clients)", VARIABLES, "clients is not server, client or mapper"),
        ("", "", "needs FO_MAIN_CONFIG"),
    ],
    ids=range(5),
)
def test_a_wrong_argument_fails_at_configure_time(configure, after, before, message):
    code, log = configure(after, before)
    assert (code, message in log) == (1, True)


def test_the_pack_target_bakes_and_packs_after_the_engines_code_generation(configure, tmp_path):
    generation = 'add_custom_target(ForceCodeGeneration COMMAND ${CMAKE_COMMAND} -E echo "generating code")'
    assert configure(generation)[0] == 0
    log = build("GpuPackResources")
    assert log.index("generating code") < log.index("Baked ")
    assert (tmp_path / "build/out put/Baking-client/Resources/Art.fores").is_file()
    assert (tmp_path / "build/out put/Baking-server/ServerResources/Art.fores").is_file()


# It loads the library as the engine does: from beside the program, by name, for one call.
GAME_SOURCE = """
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
int main(int count, char** arguments) {
    char path[4096];
    snprintf(path, sizeof path, "%.*s/Game_BakerLib" SUFFIX, (int)(strrchr(*arguments, '/') - *arguments), *arguments);
    void* library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    bool (*bake)(void*) = library ? dlsym(library, "FO_BakeResources") : NULL;
    return bake == NULL ? 2 : !bake(&count);
}
"""
GAME_TARGET = """
enable_language(C)
add_executable(Game_Client game.c)
target_compile_definitions(Game_Client PRIVATE SUFFIX="${CMAKE_SHARED_LIBRARY_SUFFIX}")
target_link_libraries(Game_Client ${CMAKE_DL_LIBS})
gpubake_bake_on_start(Game_Client Game_NotInThisBuild)
"""


@pytest.fixture
def start_game(configure, tmp_path):
    if os.name == "nt" or not shutil.which("cc"):
        pytest.skip("needs a C compiler and dlopen")
    files = {"game.c": GAME_SOURCE, "My Game.fomain": "SpriteMesh.Enabled = True\n" + CONFIG, "Art/a.png": disc(19)}
    code, log = configure(GAME_TARGET, files=files)
    assert code == 0, log
    build("Game_Client")
    command = [tmp_path / "build/Game_Client"]
    return lambda *arguments: subprocess.run([*command, *arguments], cwd=tmp_path / "build/out put").returncode


def test_a_game_that_loads_the_library_gets_the_tree_of_the_baking_target(start_game, tmp_path):
    output = tmp_path / "build/out put/Baking"
    assert start_game() == 0
    assert decode_sprite(read_tree(output)["Art/a.png"]).directions[0][0].mesh is not None
    assert (output / "Resources.build-hash").read_text() == "abc123"
    assert "Baked 0 files" in build("GpuBakeResources")

    assert start_game("--help", "-Client.Name", "a;b", "-ApplySubConfig", "Public") == 0
    assert "Art/b.txt" in read_tree(output.with_name("Public"))


def test_the_library_fails_when_the_bake_does_and_leaves_a_log(start_game, tmp_path):
    (tmp_path / "моя игра/Art/a.png").write_bytes(b"no picture")
    assert start_game() == 1
    assert "a.png" in (tmp_path / "build/out put/Game_BakerLib.log").read_text()
