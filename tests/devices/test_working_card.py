"""Baking on a card that works."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Client

import numpy as np
import pytest

import gpubake
from gpubake import devices
from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.kernels.bounds import batch as bounds_batch
from gpubake.kernels.cuda.card import Card
from gpubake.kernels.cuda.staging import STAGING_BYTES
from gpubake.selftest import bounds, maps, sprites
from tests.devices.sample_art import ART
from tests.support import fake_card, surfaces
from tests.support.files import write_tree
from tests.support.game import ROOT


def test_the_card_gives_the_cpu_bytes_over_several_launches(card, art):
    on_gpu = art("cuda")
    assert f"on {fake_card.NAME}" in on_gpu.out
    assert on_gpu.tree == art("cpu").tree
    assert len(on_gpu.tree) == 41


def test_helper_processes_share_the_card(card, art, use_helpers):
    expected = art("cpu").tree
    assert art("cuda").code == 0
    helpers = use_helpers()
    card.behave()
    assert art("cuda", "--jobs", "3").tree == expected
    assert helpers
    assert "search_frame" in card.launches()


def test_mesh_maps_in_passes_and_windows_are_the_cpu_bytes(card):
    gpu = devices.open_cuda("mesh maps")
    assert [maps.count_differences(bake, gpu, Cpu()) for _, bake in maps.sample_bakes(24, 700)] == [0, 0, 0]


def test_udim_tiles_share_their_scales_and_progress_rises_to_the_end(card):
    low = [surfaces.floor(name="a"), surfaces.floor(z=0.02, name="b").at((1, 0), (1.5, 0.5))]
    files = surfaces.save("low.obj", low), surfaces.save("high.obj", surfaces.floor(z=0.05))
    options = {"settings": gpubake.MeshMapSettings(resolution=40, samples=300), "merge": True, "udim": True}
    rows = []
    on_gpu = gpubake.bake_mesh_maps(*files, **options, device="cuda", progress=lambda done, _: rows.append(done))
    assert on_gpu.maps == gpubake.bake_mesh_maps(*files, **options, device="cpu").maps
    assert (on_gpu.device, len(on_gpu.maps)) == (fake_card.NAME, 18)
    assert (rows, rows[-1]) == (sorted(rows), 80)


def test_arrays_of_any_size_come_back_as_they_went(card):
    gpu = devices.open_cuda("bakers")

    def round_trip(seed):
        random = np.random.default_rng(seed)
        sizes = [0, 5, STAGING_BYTES // 4, STAGING_BYTES // 2 + 3, *random.integers(0, 40_000, 90), 0]
        arrays = [random.integers(0, 1 << 30, size, np.int32) for size in random.permutation(sizes)]
        with gpu.reserve():
            return (gpu.download(gpu.upload_joined(arrays)[7:]) == np.concatenate(arrays)[7:]).all()

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(round_trip, range(8)))


def test_large_frames_and_heavy_models_are_left_to_the_cpu(card, monkeypatch):
    gpu = devices.open_cuda("bakers")
    large, small = sprites.sample_frames(2, 800), sprites.sample_frames(3)
    launches = card.launches()
    assert sprites.count_differences(large, MeshSettings(), gpu, Cpu()) == 0
    monkeypatch.setattr(bounds_batch, "_MAX_GPU_ARMATURE_FLOATS", 1000)
    assert bounds.count_differences(bounds.sample_tasks(1, 500, 3, 2, 0.1), gpu, Cpu()) == 0
    assert card.launches() == launches
    assert sprites.count_differences([small[0], *large, *small[1:]], MeshSettings(), gpu, Cpu()) == 0
    assert bounds.count_differences(bounds.sample_tasks(2, 20, 3, 2, 3), gpu, Cpu()) == 0
    assert {"search_frame", "bound_samples"} <= set(card.launches()[len(launches) :])


def test_a_bake_with_warm_caches_does_not_import_numba(card, tmp_path):
    write_tree(tmp_path, ART)
    devices.open_cuda()
    arguments = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "tests.support.fake_card",
        card.folder,
        "Art",
        "--device=cuda",
    ]
    run = subprocess.run(arguments, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert f"on {fake_card.NAME}" in run.stdout
    imported = {line.rpartition("| ")[2].strip() for line in run.stderr.splitlines()}
    assert "numpy" in imported
    assert "numba" not in imported


HOST_PROGRAM = """
import sys
from pathlib import Path

import numpy
import pytest

import gpubake
from tests.support import fake_card

numpy_names = set(vars(numpy))
fake_card.install(Path(sys.argv[1]), pytest.MonkeyPatch())
gpubake.bake("Art", device="cuda")
gpubake.bake_mesh_maps("low.obj", settings=gpubake.MeshMapSettings(resolution=8), device="cuda")
print([name for name in sys.modules if name.startswith(("numba.cuda", "numba_cuda", "gpubake.kernels.cuda.compiler"))])
print("row_stack" in set(vars(numpy)) - numpy_names)
"""


def test_a_first_bake_on_the_card_leaves_the_host_programs_cuda_compiler_alone(card, tmp_path):
    """The patch that turns fused multiply-add off would change that program's own kernels."""
    write_tree(tmp_path, ART)
    surfaces.save("low.obj", surfaces.cube())
    arguments = [sys.executable, "-c", HOST_PROGRAM, card.folder]
    run = subprocess.run(arguments, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)
    assert run.stdout.split() == ["[]", "False"], run.stderr
    assert {"search_frame", "bound_samples", "measure_texel"} <= set(card.launches())


def test_the_server_does_not_answer_without_its_key(card):
    server = devices.open_cuda("bakers").server
    with Client(server.address) as stranger, pytest.raises((EOFError, OSError)):
        stranger.send_bytes(bytes(len(server.key)))
        stranger.recv_bytes()


def test_spare_memory_is_used_again_and_freed_when_idle(card):
    driver = fake_card.FakeDriver(card.folder)
    memory = Card(driver)
    memory.recycle([first := memory.allocate(1000)])
    assert memory.allocate(400) != first
    assert memory.allocate(600) == first
    memory.recycle([first])
    memory.free_idle_memory()
    assert first.address in driver.memory
    memory.free_idle_memory()
    assert first.address not in driver.memory
