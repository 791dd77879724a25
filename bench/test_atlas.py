"""`gpubake atlas` as a whole process, and `make_atlas` in a warm one."""

import shutil

import pytest

import gpubake
from bench.test_command import GPUBAKE, make_project, time_command
from tests.support.atlases import figures, image_file

SETS = {"one sprite": (1, 48), "300 sprites": (300, 96), "20000 tiny sprites": (20_000, 12), "40 large": (40, 1000)}


@pytest.fixture(scope="module", params=[*SETS, "real art"])
def project(request, tmp_path_factory):
    def files():
        return ((name, image_file(pixels, compress_level=1)) for name, pixels in figures(*SETS[request.param]).items())

    folder = make_project(request, tmp_path_factory, files)
    yield request.param, folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("options", ["", "--interlock", "--format=cocos", "--format=godot"])
def test_command(benchmark, project, options):
    name, folder = project
    benchmark.group = f"atlas: {name}"
    time_command(benchmark, [*GPUBAKE, "atlas", "Art", "--output=Atlas", *options.split()], folder, "Atlas")
    assert (folder / "Atlas/atlas-0.png").exists()


@pytest.mark.parametrize("state", ["clean", "up to date"])
def test_library(benchmark, project, state):
    name, folder = project
    benchmark.group = f"atlas: {name}"

    def prepare():
        if state == "clean":
            shutil.rmtree(folder / "Library", ignore_errors=True)

    def make():
        return gpubake.make_atlas(folder / "Art", folder / "Library")

    atlas = benchmark.pedantic(make, setup=prepare, rounds=3, warmup_rounds=1)
    benchmark.extra_info["pixels in the pages"] = sum(page.width * page.height for page in atlas.pages)
    assert bool(atlas.written) == (state == "clean")
