"""Every baker and command at three sizes: as a process, as a call in a running program, and by its peer.

It needs the 2026.08 engine's sources, in GPUBAKE_TEST_ENGINE_DIR.
"""

import os
import shutil
import subprocess
import sys
import time

import pytest

import gpubake
from bench.test_command import GPUBAKE, time_call, time_command
from bench.test_formats import oggenc
from bench.test_mesh_maps import save_rings
from bench.test_pack import ZIPFILE
from bench.workloads import SIZES, WORKLOADS, project_files
from gpubake.metadata.engine_sources import EngineSources
from gpubake.project.settings import ProjectFolders
from tests.support.files import write_tree
from tests.support.game import picture

ROUNDS = 3
WAYS = ["command", "library", "peer"]


def make(tmp_path_factory, name, size):
    engine = os.environ.get("GPUBAKE_TEST_ENGINE_DIR") or pytest.skip("GPUBAKE_TEST_ENGINE_DIR is not set")
    folder = tmp_path_factory.mktemp("project")
    if name != "Audio":  # which only 2026.10 has
        (folder / "Engine").symlink_to(os.path.abspath(engine))
    built_ins = EngineSources(ProjectFolders(folder, folder / "Engine", folder / "Baking"), 1).built_ins
    write_tree(folder, project_files(name, size, built_ins and built_ins.settings))
    return folder


@pytest.fixture(scope="module", params=[(name, size) for name in WORKLOADS for size in SIZES], ids="-".join)
def project(request, tmp_path_factory):
    yield *request.param, (folder := make(tmp_path_factory, *request.param))
    shutil.rmtree(folder)


@pytest.mark.parametrize("way", WAYS)
def test_baker(benchmark, request, project, way):
    name, size, folder = project
    benchmark.group, command = f"{name}: {size}", [*GPUBAKE, "--skip", "AngelScript"]
    if way == "library":
        return time_call(benchmark, lambda: gpubake.bake(folder, skip="AngelScript"), folder / "Baking", ROUNDS)
    if way == "peer" and name == "Audio":
        command = oggenc(folder)
    elif way == "peer":
        engine = request.config.getoption("--engine-baker") or pytest.skip("no --engine-baker")
        command = [os.path.join(request.config.invocation_params.dir, engine), "-ApplyConfig", "Game.fomain"]
        if name == "Image, meshes" and size != "one":
            pytest.skip("the engine would take many minutes")
    time_command(benchmark, command, folder, rounds=ROUNDS)


@pytest.fixture(scope="module", params=SIZES)
def baked(request, tmp_path_factory):
    """The sprites with meshes, and their pack."""
    gpubake.bake(folder := make(tmp_path_factory, "Image, meshes", request.param))
    gpubake.pack(folder, "client")
    yield request.param, folder
    shutil.rmtree(folder)


PACKED = "Baking-client/Resources/Art.zip"
COMMANDS = {  # its arguments, its call, and its peer
    "nothing to bake": ([], gpubake.bake, None),
    "pack": (
        ["pack", "--side=client", "--to=Packs"],
        lambda folder: gpubake.pack(folder, "client", to=folder / "Packs"),
        [sys.executable, "-c", ZIPFILE, "1"],
    ),
    "inspect": (
        ["inspect", PACKED],
        lambda folder: gpubake.inspect(folder / PACKED),
        [sys.executable, "-m", "zipfile", "-t", PACKED],
    ),
    "verify": (["verify"], gpubake.verify, None),
    "preview": (["preview"], gpubake.preview, None),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", COMMANDS)
def test_command(benchmark, baked, name, way):
    (size, folder), (arguments, call, peer) = baked, COMMANDS[name]
    benchmark.group = f"{name}: {size}"
    if way == "library":
        return time_call(benchmark, lambda: call(folder), folder / "Packs", ROUNDS)
    command = [*GPUBAKE, *arguments] if way == "command" else peer or pytest.skip("it has no peer")
    time_command(benchmark, command, folder, "Packs", ROUNDS)


def test_watch(benchmark, baked):
    """From saving a sprite until its output is there."""
    (size, folder), seeds = baked, iter(range(99))
    benchmark.group, output = f"watch: {size}", folder / "Baking/Art/0/0.png"

    def save():
        before = output.stat().st_mtime_ns
        (folder / "Art/0/0.png").write_bytes(picture(next(seeds)))
        while output.stat().st_mtime_ns == before:
            time.sleep(0.002)

    with subprocess.Popen([*GPUBAKE, "--watch", "--quiet"], cwd=folder) as process:
        try:
            time.sleep(3)
            benchmark.pedantic(save, setup=lambda: time.sleep(1), rounds=7)
        finally:
            process.terminate()


@pytest.mark.parametrize("way", WAYS[:2])
@pytest.mark.parametrize(("size", "rings", "side"), [("one", 24, 128), ("usual", 400, 1024), ("tenfold", 1265, 3238)])
def test_mesh_maps(benchmark, tmp_path, size, rings, side, way):
    benchmark.group, (low, high) = f"mesh-maps bake: {size}", save_rings(tmp_path, 48, rings)
    if way == "library":
        settings = gpubake.MeshMapSettings(resolution=side, maps=["ao"])
        write = lambda: gpubake.write_mesh_maps(gpubake.bake_mesh_maps(low, high, settings), tmp_path)  # noqa: E731
        return time_call(benchmark, write, tmp_path / "Assets", ROUNDS)
    command = [*GPUBAKE, "mesh-maps", "bake", low, "--high", high, "--maps=ao", f"--resolution={side}"]
    time_command(benchmark, command, tmp_path, "Assets", 1 if size == "tenfold" else ROUNDS)
