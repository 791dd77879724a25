"""What a team pays from day to day, as whole processes: a new build hash, a second checkout, and packing again."""

import itertools
import shutil
import subprocess

import pytest

from bench.sources import named_sources
from bench.test_command import GPUBAKE, make_project, time_command

MESHES = ["--set=SpriteMesh.Enabled=True", "--set=SpriteMesh.AreaSavingsWeight=128"]


@pytest.fixture(scope="module", params=["many", "large", "real art"])
def project(request, tmp_path_factory):
    folder = make_project(request, tmp_path_factory, lambda: named_sources("zar", request.param))
    yield request.param, folder
    shutil.rmtree(folder)


def run(folder, *arguments):
    return subprocess.run(
        [*GPUBAKE, *arguments, *MESHES], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


@pytest.mark.parametrize("cache", ["--no-cache", "--cache=Cache"])
def test_clean_bake(benchmark, project, cache):
    benchmark.group = f"a team: {project[0]}"
    run(project[1], cache, "--output=First")
    time_command(benchmark, [*GPUBAKE, *MESHES, cache], project[1], rounds=3)
    assert (project[1] / "Baking/Art/SpriteInfo/Art.foinfo").exists()


def test_new_build_hash(benchmark, project):
    benchmark.group = f"a team: {project[0]}"
    hashes = (f"--build-hash={number}" for number in itertools.count())
    run(project[1], next(hashes))
    assert "Baked 0 files" in benchmark(lambda: run(project[1], next(hashes)))


def test_packing_again(benchmark, project):
    benchmark.group = f"a team: {project[0]}"
    run(project[1])
    run(project[1], "pack", "--side=client")
    assert "read back 0 packs" in benchmark(lambda: run(project[1], "pack", "--side=client"))
