"""Whole processes on a pack of scripts with a large game's tags: gpubake, and the engine's baker."""

import itertools
import os
import shutil
import subprocess

import pytest

from bench.test_command import GPUBAKE
from tests.support.files import write_tree
from tests.support.natives import CONFIG, engine_files, script

SCRIPTS, CODE = 400, "void Work()\n{\n    Critter@ cr = Find(); // nothing to see\n}\n" * 250


def source(index):
    """Five tags and 15 kB of code."""
    tags = [f"Enum Kind{index // 20} Member{index}", f"RemoteCall Server Call{index}(int32 count, hstring[] names)"]
    tags += (f"Property Item Common int32 Value{index}_{at} Mutable OwnerSync Persistent" for at in range(3))
    return script(*tags) + CODE


@pytest.fixture(params=[SCRIPTS, 10 * SCRIPTS])
def project(request, tmp_path):
    """GPUBAKE_TEST_ENGINE_DIR names real sources, in place of the tests' small ones."""
    settings = "Baking.BakeOutput = Baking\nView.ScreenWidth = 1024\nView.ScreenHeight = 768\n"
    scripts = {f"Scripts/{index}.fos": source(index) for index in range(request.param)}
    write_tree(tmp_path, {"Game.fomain": settings + CONFIG, **engine_files(), **scripts})
    return request.param, tmp_path


@pytest.mark.parametrize("state", ["clean", "nothing changed", "one tag changed"])
@pytest.mark.parametrize("baker", ["gpubake", "engine"])
def test_metadata(benchmark, request, project, baker, state):
    (count, folder), edits = project, itertools.count()
    command = [*GPUBAKE, "--engine-dir", os.environ.get("GPUBAKE_TEST_ENGINE_DIR", "Engine")]
    if baker == "engine":
        engine = request.config.getoption("--engine-baker") or pytest.skip("no --engine-baker")
        command = [os.path.join(request.config.invocation_params.dir, engine)]

    def setup():
        if state == "clean":
            shutil.rmtree(folder / "Baking", ignore_errors=True)
        if state == "one tag changed":
            (folder / "Scripts/edited.fos").write_text(script(f"Enum Edit Number{next(edits)}"))

    def bake():
        subprocess.run(
            [*command, "-ApplyConfig", "Game.fomain"], cwd=folder, check=True, capture_output=True, timeout=60
        )

    benchmark.group = f"metadata, {state}: {count} scripts"
    benchmark.pedantic(bake, setup=setup, rounds=7, warmup_rounds=1)
    assert b"Value0_2" in (folder / "Baking/Metadata/Metadata.fometa-client").read_bytes()
