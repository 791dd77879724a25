"""The CPU time that a local Dask cluster of two workers adds to `mesh-maps rebake`."""

import subprocess

import psutil
import pytest

from bench.test_command import GPUBAKE
from bench.test_mesh_maps import meshes  # noqa: F401
from tests.support.farm import Farm

PROJECTS = {"one set of 2048 px": (1, 2048), "8 sets of 512 px": (8, 512)}


def cpu_seconds(processes):
    """All that some processes have used so far, with their children that have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


@pytest.mark.parametrize("kind", PROJECTS)
def test_rebake(benchmark, meshes, kind, tmp_path):  # noqa: F811
    benchmark.group = f"mesh maps on a cluster: {meshes[0]}"
    set_count, resolution = PROJECTS[kind]
    common = ["--project", tmp_path, "--device=cpu", "--quiet"]
    for number in range(set_count):
        low = tmp_path / f"prop{number}{meshes[0].suffix}"
        low.write_bytes(meshes[0].read_bytes())
        bake = [*GPUBAKE, "mesh-maps", "bake", low, "--high", meshes[1], f"--name={low.stem}", "--resolution=16"]
        subprocess.run([*bake, "--search-radius=0.02", *common], check=True, capture_output=True)

    def rebake(*options, servers=()):
        processes = [psutil.Process(), *(psutil.Process(server.pid) for server in servers)]
        before = cpu_seconds(processes)
        command = [*GPUBAKE, "mesh-maps", "rebake", "--force", f"--resolution={resolution}", *common, *options]
        subprocess.run(command, check=True, capture_output=True)
        return cpu_seconds(processes) - before

    alone = rebake("--jobs=2")
    farm = Farm(tmp_path)
    try:
        farm.add_workers(2)
        arguments = (f"--scheduler={farm.address}",)
        on_cluster = benchmark.pedantic(rebake, arguments, {"servers": farm.processes})
    finally:
        farm.close()
    benchmark.extra_info["CPU time, as a share of that alone"] = on_cluster / alone
    print(f"\n{kind}: {alone:.1f} s of CPU time alone, {on_cluster:.1f} s on the cluster: {on_cluster / alone:.3f}")
