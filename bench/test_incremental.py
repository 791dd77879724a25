"""Whole processes on a tree that is already baked, and many tiny files from clean: gpubake, and the engine's baker."""

import itertools
import os
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import gpubake
from bench.test_command import CONFIG, GPUBAKE

TINY = (2_000, 20_000, 200_000)


def draw(path, seed):
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 4, 4), np.uint8)).save(path)


@pytest.fixture(scope="module", params=[*TINY, "real art"])
def project(request, tmp_path_factory):
    """Meshes are off for the tiny files, so that the engine can be timed on them too."""
    folder, real = tmp_path_factory.mktemp("project"), request.param == "real art"
    (folder / "Game.fomain").write_text(f"SpriteMesh.Enabled = {real}\n{CONFIG}")
    if real:
        shutil.copytree(request.config.getoption("--art") or pytest.skip("no --art"), folder / "Art")
    for index in range(0 if real else request.param):
        (folder / f"Art/{index // 200}").mkdir(parents=True, exist_ok=True)
        draw(folder / f"Art/{index // 200}/{index}.png", index)
    yield request.param, folder
    shutil.rmtree(folder)


@pytest.fixture(params=["gpubake", "library", "engine"])
def bake(request, project):
    folder = project[1]
    shutil.rmtree(folder / "Baking", ignore_errors=True)
    if request.param == "library":
        return lambda: gpubake.bake(folder, device="cpu")
    command = [*GPUBAKE, "--device", "cpu"]
    if request.param == "engine":
        engine = request.config.getoption("--engine-baker") or pytest.skip("no --engine-baker")
        command = [os.path.join(request.config.invocation_params.dir, engine), "-SpriteMesh.Enabled", "False"]
    command += ["-ApplyConfig", "Game.fomain"]
    return lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=600)


def measure(benchmark, group, project, bake, change):
    def setup():
        change()
        getattr(os, "sync", int)()

    benchmark.group = f"{group}: {project[0]}"
    benchmark.pedantic(bake, setup=setup, rounds=3 if project[0] == TINY[-1] else 7, warmup_rounds=1)
    assert (project[1] / "Baking/Art/SpriteInfo/Art.foinfo").exists()


def test_clean(benchmark, project, bake):
    if project[0] not in TINY:
        pytest.skip("test_command.py has it")
    measure(benchmark, "clean", project, bake, lambda: shutil.rmtree(project[1] / "Baking", ignore_errors=True))


def test_nothing_changed(benchmark, project, bake):
    measure(benchmark, "nothing changed", project, bake, int)


def test_one_changed(benchmark, project, bake):
    seeds = itertools.count()
    measure(benchmark, "one changed", project, bake, lambda: draw(project[1] / "Art/new.png", next(seeds)))


def test_all_touched(benchmark, project, bake):
    sources = [path for path in (project[1] / "Art").rglob("*") if path.is_file()]
    measure(benchmark, "all touched", project, bake, lambda: list(map(os.utime, sources)))
