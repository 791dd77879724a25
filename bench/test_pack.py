"""`gpubake pack` as a whole process, beside Python's zipfile, which reads nothing back, at the same level."""

import shutil
import subprocess
import sys

import pytest

from bench.sources import named_sources
from bench.test_command import GPUBAKE, make_project, time_command

ZIPFILE = """
import pathlib, sys, zipfile
pathlib.Path("Packs").mkdir()
with zipfile.ZipFile("Packs/Art.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=int(sys.argv[1])) as archive:
    for path in sorted(pathlib.Path("Baking/Art").rglob("*.*")):
        archive.write(path)
"""


@pytest.fixture(scope="module", params=["one", "many", "large", "real art"])
def project(request, tmp_path_factory):
    folder = make_project(request, tmp_path_factory, lambda: named_sources("zar", request.param))
    yield request.param, folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("level", ["1", "6"])
@pytest.mark.parametrize("packer", ["fores", "zip", "zipfile"])
def test_pack(benchmark, project, packer, level):
    benchmark.group = f"pack: {project[0]}, level {level}"
    profile = f"--engine-profile={'2026.08' if packer == 'zip' else '2026.10'}"
    subprocess.run([*GPUBAKE, profile], cwd=project[1], check=True, capture_output=True)
    command = [*GPUBAKE, "pack", "--side=client", "--to=Packs", profile]
    command += [f"--set=Baking.{name}CompressLevel={level}" for name in ("ResourcePack", "Zip")]
    time_command(
        benchmark, [sys.executable, "-c", ZIPFILE, level] if packer == "zipfile" else command, project[1], "Packs"
    )
    assert list(project[1].glob("Packs/**/Art.*"))
