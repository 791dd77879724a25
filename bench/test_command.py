"""Whole processes, each into an empty folder, with the compiled kernels cached: gpubake, and the engine's baker."""

import io
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from bench.inputs import INPUTS, alphas

GPUBAKE = [sys.executable, "-m", "gpubake"]

# The engine applies no defaults, and does not start without a screen size.
CONFIG = """\
View.ScreenWidth = 1024
View.ScreenHeight = 768
Baking.BakeOutput = Baking
Baking.BakeLanguages = engl
SpriteMesh.AlphaThreshold = 0
SpriteMesh.MaxTriangles = 4096
SpriteMesh.AreaSavingsWeight = 32

[ResourcePack]
Name = Art
InputDirs = Art
Bakers = Image
"""


def make_project(request, tmp_path_factory, files, baker="Image"):
    """A folder with the names and contents of `files()`; or, for the parameter "real art", with those of --art."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "Game.fomain").write_text(CONFIG.replace("= Image", f"= {baker}"))
    if request.param == "real art":
        shutil.copytree(request.config.getoption("--art") or pytest.skip("no --art"), folder / "Art")
    else:
        (folder / "Art").mkdir()
        for name, content in files():
            (folder / "Art" / name).write_bytes(content)
    return folder


@pytest.fixture(scope="module", params=[*INPUTS, "real art"])
def project(request, tmp_path_factory):
    def files():
        for index, alpha in enumerate(alphas(request.param)):
            Image.fromarray(np.dstack([alpha // 2, alpha // 3, ~alpha, alpha])).save(file := io.BytesIO(), "PNG")
            yield f"{index}.png", file.getvalue()

    yield request.param, (folder := make_project(request, tmp_path_factory, files))
    shutil.rmtree(folder)


def time_call(benchmark, call, output, rounds):
    """Each round starts without the folder `output`."""

    def clear():
        shutil.rmtree(output, ignore_errors=True)
        getattr(os, "sync", int)()  # else writing back the last round slows this one

    benchmark.pedantic(call, setup=clear, rounds=rounds, warmup_rounds=int(rounds > 1))


def time_command(benchmark, command, folder, output="Baking", rounds=5):
    options = {"cwd": folder, "check": True, "capture_output": True, "timeout": 600}
    time_call(benchmark, lambda: subprocess.run(command, **options), folder / output, rounds)


def time_bake(benchmark, project, command, meshes):
    name, folder = project
    benchmark.group = f"command: {name}"
    time_command(benchmark, [*command, "-ApplyConfig", "Game.fomain", "-SpriteMesh.Enabled", str(meshes)], folder)
    assert (folder / "Baking/Art/SpriteInfo/Art.foinfo").exists()


@pytest.mark.parametrize("meshes", [False, True], ids=["quads", "meshes"])
def test_gpubake(benchmark, project, backend, meshes):
    time_bake(benchmark, project, [*GPUBAKE, "--device", backend[0]], meshes)


@pytest.mark.parametrize("meshes", [False, True], ids=["quads", "meshes"])
def test_engine(benchmark, project, request, meshes):
    engine = request.config.getoption("--engine-baker") or pytest.skip("no --engine-baker")
    if meshes and project[0] != "20 frames":
        pytest.skip("the engine would take many minutes")
    time_bake(benchmark, project, [os.path.join(request.config.invocation_params.dir, engine)], meshes)


def test_help(benchmark):
    benchmark.pedantic(subprocess.run, ([*GPUBAKE, "--help"],), {"check": True, "capture_output": True}, rounds=10)
