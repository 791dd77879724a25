"""CMakeLists.txt, in a game's build, with the real cmake."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest

from tests.support.files import DOT, PACK, frm, read_tree, write_tree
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
        ("", "", "needs FO_MAIN_CONFIG"),
    ],
    ids=range(4),
)
def test_a_wrong_argument_fails_at_configure_time(configure, after, before, message):
    code, log = configure(after, before)
    assert (code, message in log) == (1, True)
