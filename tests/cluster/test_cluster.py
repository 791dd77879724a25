"""Rebakes on a real Dask cluster: a scheduler and two worker processes on the loopback address."""

import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gpubake
from gpubake import ConfigError, MeshMapSettings, rebake_mesh_maps
from gpubake.cli import main
from gpubake.cluster import client
from tests.support.farm import Farm
from tests.support.game import ROOT
from tests.support.map_projects import MAPS, everything
from tests.support.surfaces import ball, cube, floor, save


@pytest.fixture
def farm(tmp_path_factory):
    farm = Farm(tmp_path_factory.mktemp("farm"))
    yield farm
    farm.close()


def write(low, high=None, settings=None, **options):
    files = save(f"Assets/{len(list(Path().glob('Assets/*.obj')))}.obj", low), save("high.obj", high)
    gpubake.write_mesh_maps(gpubake.bake_mesh_maps(*files, MeshMapSettings(**settings or {"resolution": 8}), **options))


def without_pictures():
    """Delete the maps, and return all files as they were."""
    before = everything()
    for path in MAPS.iterdir():
        if path.suffix != ".meta":
            path.unlink()
    return before


def test_a_cluster_gives_the_bytes_of_one_machine(farm, monkeypatch):
    monkeypatch.setattr(client, "_BAND_SECONDS", 1e-3)
    write(cube(name="Crate"), ball(1.2, 32), {"resolution": 100, "resolution_y": 70, "supersampling": 2})
    write(ball(name="Tiles").at((0, 0), (2, 1)), settings={"resolution": 40, "format": "tiff"}, udim=True)
    write([cube(name="A"), ball(3, name="B").moved(9, 0, 0)], settings={"resolution": 64, "shared_scale": True})
    write(floor(name="Broken"))
    alone = without_pictures()
    save("Assets/3.obj", "v 0 0 0")
    farm.add_workers(2)
    result = rebake_mesh_maps(scheduler=farm.address)
    assert (sorted(result.baked), list(result.failures)) == (["A", "B", "Crate", "Tiles"], ["Broken"])
    assert all(path.read_bytes() == alone[path] for path in MAPS.iterdir())
    assert len(list(MAPS.iterdir())) == 6 * 18 - 9
    assert [path.name for path in farm.folder.iterdir()] == ["at.json"]


def test_a_worker_that_is_killed_halfway_changes_no_byte(farm, monkeypatch):
    monkeypatch.setattr(client, "_BAND_SECONDS", 1e-3)
    write(ball(cuts=16), ball(1.02, 64), {"resolution": 512})
    alone = without_pictures()
    workers = farm.add_workers(2)
    with ThreadPoolExecutor(1) as pool:
        rebake = pool.submit(rebake_mesh_maps, scheduler=farm.address)
        farm.wait_for_measured_bands(6)
        workers[0].kill()
        assert not rebake.done()
        assert list(rebake.result().baked) == ["Thing"]
    assert everything() == alone


@pytest.mark.parametrize("lost", ["scheduler", "workers"])
def test_a_cluster_that_is_lost_ends_the_bake_and_changes_no_file(farm, lost, monkeypatch):
    monkeypatch.setattr(client, "_BAND_SECONDS", 1e-3)
    monkeypatch.setattr(client, "NO_WORKER_SECONDS", 0.5)
    write(ball(cuts=16))
    before = everything()
    [worker] = farm.add_workers(1)
    with ThreadPoolExecutor(1) as pool:
        rebake = pool.submit(rebake_mesh_maps, scheduler=farm.address, settings={"resolution": 1024})
        farm.wait_for_measured_bands(1)
        (worker if lost == "workers" else farm.processes[0]).kill()
        with pytest.raises(ConfigError, match="lost"):
            rebake.result()
    assert everything() == before


def test_a_cluster_that_is_unfit_is_refused_and_changes_no_file(farm, tmp_path_factory, monkeypatch, capsys):
    write(floor())
    before = everything()

    def refusal(address):
        with monkeypatch.context() as patch:
            patch.setattr(client, "CONNECT_SECONDS", 1.0)
            assert main(["mesh-maps", "rebake", "--force", "--gutter=1", "--scheduler", address]) == 2
        assert everything() == before
        return capsys.readouterr().err

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "cannot be reached" in refusal(f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert "cannot be reached" in refusal("nonsense://")
    assert "has no workers" in refusal(farm.address)

    other = tmp_path_factory.mktemp("other")
    for name in ("gpubake", "kernels", "cpu_fallback"):
        shutil.copytree(ROOT / name, other / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    (other / "gpubake/version.py").write_text('__version__ = "0.0.1"')
    [worker] = farm.add_workers(1, code=other)
    assert "has gpubake 0.0.1+" in refusal(farm.address)

    worker.kill()
    while farm.client.nthreads():
        time.sleep(0.05)
    (other / "gpubake/meshmaps/recipe.py").unlink()
    farm.add_workers(1, code=other)
    assert "another version of gpubake, or none" in refusal(farm.address)
