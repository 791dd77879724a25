"""Mesh maps of a bumpy ring, or of the pair given with --meshes: the whole command, and rays on one thread."""

import subprocess
import time

import pytest

import gpubake
from bench.test_command import GPUBAKE
from gpubake.selftest.maps import torus
from tests.support.surfaces import Maps, Shape, obj, stl

BAKES = {
    "normal": ["--maps=normal"],
    "normal and ao": ["--maps=ao"],
    "all nine": ["--maps=all"],
    "normal and ao, supersampled": ["--maps=ao", "--supersampling=4"],
}


def save_rings(folder, low_steps, high_steps):
    low, high = torus(low_steps), torus(high_steps, 0.06)
    corners = low.points[low.triangles].reshape(-1, 3)
    (folder / "low.obj").write_text(
        obj(Shape(corners, [range(at, at + 3) for at in range(0, len(corners), 3)], low.uvs.reshape(-1, 2)))
    )
    (folder / "high.stl").write_bytes(stl(Shape(high.points, high.triangles)))
    return folder / "low.obj", folder / "high.stl"


@pytest.fixture(scope="module", params=["ring", "given"])
def meshes(request, tmp_path_factory):
    if request.param == "given":
        return request.config.getoption("--meshes") or pytest.skip("no --meshes")
    return save_rings(tmp_path_factory.mktemp("meshes"), 64, 768)


@pytest.mark.parametrize("kind", BAKES)
def test_command(benchmark, backend, meshes, kind, tmp_path):
    benchmark.group = f"mesh maps: {meshes[0]}"
    command = [*GPUBAKE, "mesh-maps", "bake", meshes[0], "--high", meshes[1], "--project", tmp_path, *BAKES[kind]]
    options = {"check": True, "capture_output": True}
    benchmark.pedantic(subprocess.run, ([*command, "--device", backend[0]],), options, rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("usage", ["ao", "thickness"])
def test_rays(benchmark, backend, meshes, usage):
    """The rate is for the time that the map adds between the first texel and the last."""
    benchmark.group = f"mesh maps, one thread: {meshes[0]}"

    def measure(*maps):
        times, settings = [], gpubake.MeshMapSettings(maps=maps, gutter=0, background="plain", search_radius=0.02)
        note = {"progress": lambda *_: times.append(time.perf_counter()), "device": backend[0], "jobs": 1}
        return Maps(gpubake.bake_mesh_maps(*meshes, settings, **note)), times[-1] - times[0]

    measure("id")
    (maps, without), (_, seconds) = measure("id"), benchmark.pedantic(measure, ("id", usage))
    rays_per_texel = 32 if usage == "thickness" else 64
    benchmark.extra_info["rays a second"] = rate = round(rays_per_texel * maps.covered.sum() / (seconds - without))
    print(f"\n{usage}: {rate:,} rays a second on {backend[0]}")
