"""Each source format as a whole process, meshes off, beside the engine's baker or, for sounds, Vorbis's tools."""

import os
import shutil

import pytest

from bench.sources import FORMATS, SOUNDS, named_sources
from bench.test_command import GPUBAKE, make_project, time_command
from gpubake.devices import usable_cores


@pytest.fixture(
    scope="module", params=[(kind, size) for kind in FORMATS for size in ("one", "many", "large")], ids="-".join
)
def project(request, tmp_path_factory):
    kind, size = request.param
    baker = "Audio" if kind in SOUNDS else "Effect" if kind == "fofx" else "Image"
    folder = make_project(request, tmp_path_factory, lambda: named_sources(kind, size), baker)
    yield kind, f"format: {kind}, {size}", folder
    shutil.rmtree(folder)


def test_gpubake(benchmark, project):
    kind, benchmark.group, folder = project
    time_command(benchmark, [*GPUBAKE, "--engine-profile", "2026.10" if kind in SOUNDS else "2026.08"], folder)
    assert (folder / f"Baking/Art/0.{kind}").exists()


def oggenc(folder):
    """The same libvorbis, a process a core. The engine's baker of 2026.08 does not encode."""
    program = shutil.which("oggenc") or pytest.skip("no oggenc")
    share = -(-len(list(folder.glob("Art/*.wav"))) // usable_cores())
    return ["sh", "-c", f"ls Art/*.wav | xargs -P 0 -n {share} {program} -Q -q 5"]


def test_peer(benchmark, project, request):
    kind, benchmark.group, folder = project
    if kind == "wav":
        command = oggenc(folder)
    elif kind == "ogg":
        command = ["sh", "-c", f"{shutil.which('ogginfo') or pytest.skip('no ogginfo')} -q Art/* && cp -r Art Baking"]
    else:
        engine = request.config.getoption("--engine-baker") or pytest.skip("no --engine-baker")
        command = [os.path.join(request.config.invocation_params.dir, engine), "-ApplyConfig", "Game.fomain"]
    time_command(benchmark, command, folder)
