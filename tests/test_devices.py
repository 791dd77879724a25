"""Choosing a device, and what a bake does when the card is slow to open, wrong, full, or never answers."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Client
from types import SimpleNamespace

import numpy as np
import pytest

import gpubake
from gpubake import devices
from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.cli import main
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import DeviceError, DeviceUnavailable
from gpubake.kernels.bounds import batch as bounds_batch
from gpubake.kernels.cuda import connection, cubins
from gpubake.kernels.cuda.card import Card
from gpubake.kernels.cuda.staging import STAGING_BYTES
from gpubake.kernels.sprite import layout
from gpubake.selftest import bounds, maps, sprites
from gpubake.selftest.quick import JOBS, self_test
from tests.support import fake_card, surfaces
from tests.support.files import DOT, png, read_tree, rgba, write_tree
from tests.support.game import ROOT

ART = {f"Art/{number}.png": png(rgba(alpha)) for number, alpha in enumerate(sprites.sample_frames(40, 24))}
needs_signals = pytest.mark.skipif(os.name == "nt", reason="Windows cannot send a process these signals")


def always_worth_a_gpu(monkeypatch):
    monkeypatch.setattr(devices, "GPU_WORTHWHILE_SECONDS", dict.fromkeys(devices.SUBJECTS, 0))
    monkeypatch.setattr(devices, "SELF_TEST_WORTHWHILE_SECONDS", 0)


@pytest.fixture(scope="module")
def _compiled():
    """Else the fake card would compile the CPU's kernels while its client waits."""
    for job in JOBS.values():
        job(Cpu())


@pytest.fixture
def card(_compiled, tmp_path_factory, monkeypatch):
    """The fake card. `behave` gives it a habit, and then acts as if gpubake were started anew."""
    if sys.platform == "darwin":
        pytest.skip("there is no CUDA for macOS")
    folder = tmp_path_factory.mktemp("card")
    fake_card.install(folder, monkeypatch)

    def behave(habit="", driver="1"):
        devices._cuda.stop()
        devices._cuda.auto_has_given_up = False
        for name, text in {"habit": habit, "driver": driver, "launches": ""}.items():
            (folder / name).write_text(text)
        monkeypatch.setattr(
            connection, "TIMEOUT_SECONDS", 3 if habit in ("hangs", "hangs later", "never opens") else 120
        )

    behave()
    yield SimpleNamespace(folder=folder, behave=behave, launches=lambda: (folder / "launches").read_text().split())
    devices._cuda.stop()


@pytest.fixture
def art(tmp_path, capsys, monkeypatch):
    """Bakes some sprites into a new folder. `auto` always finds them worth a GPU."""
    write_tree(tmp_path, ART)
    always_worth_a_gpu(monkeypatch)

    def run(device, *options):
        output = tmp_path / f"Out{len(list(tmp_path.glob('Out*')))}"
        code = main(["Art", "--device", device, "--output", str(output), *options])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, tree=read_tree(output))

    return run


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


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


def test_the_verdict_is_remembered_for_the_driver_and_the_code(card, art, monkeypatch):
    """Only the self-test has bounds to measure."""

    def is_tested(**behaviour):
        card.behave(**behaviour)
        assert art("cuda").tree == expected
        return "bound_samples" in card.launches()

    expected = art("cpu").tree
    assert [is_tested(), is_tested()] == [True, False]
    assert [is_tested(driver="2"), is_tested(driver="2"), is_tested()] == [True, False, False]
    monkeypatch.setattr("gpubake.kernels.cuda.verdicts.code_digest", lambda: "other")
    assert is_tested()


def test_a_new_driver_that_miscalculates_is_not_trusted_for_the_old_one(card, art):
    assert art("cuda").code == 0
    card.behave("miscalculates", driver="2")
    result = art("cuda")
    assert (result.code, result.tree) == (2, {})


@pytest.mark.parametrize(
    ("habit", "reason", "is_remembered"),
    [
        ("hangs", "failed its self-test: the GPU gave no answer for 3 s while running the kernel mask_frame", True),
        ("miscalculates", "failed its self-test", True),
        ("does nothing", "mask_frame ended without having done anything", True),
        ("faults", "an illegal memory access", True),
        ("crashes", "ended while running the kernel mask_frame", True),
        ("never opens", "no answer for 3 s while opening the card", False),
        ("is absent", "no CUDA-capable device", False),
        ("is full", "ran out of memory", False),
    ],
)
def test_a_card_that_fails_stops_cuda_and_not_auto(card, art, habit, reason, is_remembered):
    card.behave(habit)
    result = art("cuda")
    assert (result.code, result.tree) == (2, {})
    assert reason in result.err
    wait_until(lambda: has_ended((card.folder / "server.pid").read_text()))

    card.behave(habit)
    first, second = art("auto"), art("auto")
    assert first.tree == second.tree == art("cpu").tree
    assert (first.err.count("Using the CPU"), second.err) == (1, "")
    assert ("self-test before" in first.err and not card.launches()) == is_remembered

    card.behave()
    assert art("cuda").code == (2 if is_remembered else 0)
    assert main(["devices"]) == 0  # which tests it again
    assert art("cuda").code == 0


@pytest.mark.parametrize("with_helpers", [False, True], ids=["threads", "processes"])
def test_a_card_that_hangs_in_the_middle_of_a_bake(card, art, use_helpers, with_helpers):
    assert art("cuda").code == 0
    if with_helpers:
        use_helpers()
    card.behave("hangs later")
    result = art("auto", "--jobs", "2")
    assert (result.code, result.tree) == (0, art("cpu").tree)
    assert "Baked 41 files" in result.out
    assert result.err.count("Using the CPU") == 1
    card.behave("hangs later")
    result = art("cuda", "--jobs", "2")
    assert result.code == 2
    assert "gave no answer" in result.err


def test_mesh_maps_go_on_on_the_cpu_when_the_card_fails(card, monkeypatch):
    always_worth_a_gpu(monkeypatch)
    low, settings = surfaces.save("low.obj", surfaces.cube()), gpubake.MeshMapSettings(resolution=16)
    on_gpu = gpubake.bake_mesh_maps(low, settings=settings)
    card.behave("faults")
    on_cpu = gpubake.bake_mesh_maps(low, settings=settings)
    assert (on_gpu.device, on_cpu.device) == (fake_card.NAME, "CPU")
    assert (on_cpu.maps, on_cpu.warnings) == (on_gpu.maps, on_gpu.warnings)


MAPS = ["mesh-maps", "bake", "low.obj", "--resolution=8"]


@needs_signals
@pytest.mark.parametrize(
    ("command", "habit", "is_tested", "signal_name"),
    [
        (["Art"], "hangs", False, "SIGINT"),
        (["Art"], "never opens", True, "SIGTERM"),
        (["Art"], "hangs", True, "SIGINT"),
        (["Many", "--jobs=2"], "hangs", True, "SIGTERM"),
        (MAPS, "hangs", True, "SIGINT"),
        (MAPS, "hangs", True, "SIGKILL"),
    ],
)
def test_a_signal_ends_a_bake_that_waits_for_the_card(card, tmp_path, command, habit, is_tested, signal_name):
    """That bake would be patient for good, so nothing but the signal can end it."""
    write_tree(tmp_path, ART | {f"Many/{number}.png": DOT for number in range(500)})
    surfaces.save("low.obj", surfaces.cube())
    if is_tested:
        devices.open_cuda()
    card.behave(habit)
    arguments = [sys.executable, "-m", "tests.support.fake_card", card.folder, *command, "--device=cuda"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    process = subprocess.Popen(arguments, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        wait_until((card.folder / "hanging").exists)
        os.killpg(process.pid, getattr(signal, signal_name))
        said = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == (-signal.SIGKILL if signal_name == "SIGKILL" else 130)
    assert "Traceback" not in said
    wait_until(lambda: has_ended((card.folder / "server.pid").read_text()))


@pytest.mark.parametrize("subject", JOBS)
def test_cancel_ends_a_wait_for_the_card(card, tmp_path, monkeypatch, subject):
    write_tree(tmp_path, ART)
    low = surfaces.save("low.obj", surfaces.cube())
    devices.open_cuda(subject)
    card.behave("hangs")
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 120)
    cancel = threading.Event()
    watcher = threading.Thread(target=lambda: (wait_until((card.folder / "hanging").exists), cancel.set()))
    watcher.start()
    with pytest.raises(gpubake.Cancelled):
        if subject == "bakers":
            gpubake.bake("Art", device="cuda", cancel=cancel)
        else:
            gpubake.bake_mesh_maps(low, device="cuda", cancel=cancel)
    watcher.join()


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


def test_a_compiler_that_was_killed_is_tried_again(card, art, monkeypatch):
    def killed(request):
        raise DeviceUnavailable("the compiler was killed")

    with monkeypatch.context() as patch:
        patch.setattr(cubins, "compile_kernel", killed)
        assert "the compiler was killed" in art("cuda").err
    assert art("cuda").code == 0


def test_the_report_says_how_far_the_check_came(card, capsys):
    assert main(["devices", "--check", "--frames", "4", "--json"]) == 0
    out, err = capsys.readouterr()
    report = json.loads(out)
    assert (report["card"]["name"], report["self_test_passed"], report["error"]) == (fake_card.NAME, True, None)
    assert [one["differing"] for one in report["comparisons"]] == [0] * err.count("the same bytes") == [0] * 7
    assert len(report["timings"]) == 3

    card.behave("faults")
    assert main(["devices", "--check", "--json"]) == 2
    report = json.loads(capsys.readouterr().out)
    assert (report["card"]["name"], report["self_test_passed"]) == (fake_card.NAME, False)
    assert "illegal memory access" in report["error"]


class Wrong(Cpu):
    name = "a faulty GPU"

    def upload(self, array):
        return array[::-1].copy() if array.dtype == "uint8" else array


class Imprecise(Wrong):
    def upload(self, array):
        return array * array.dtype.type(1.000001) if array.dtype == "float32" else array


@pytest.mark.parametrize(("faulty", "subject"), [(Wrong, "bakers"), (Imprecise, "bakers"), (Imprecise, "mesh maps")])
def test_self_test_refuses_a_device_that_differs(faulty, subject):
    self_test(Cpu(), subject)
    with pytest.raises(DeviceError, match="results differ"):
        self_test(faulty(), subject)


class Stubborn(Cpu):
    """Gives every mesh an area that its triangles do not have, whichever candidates are ruled out."""

    def download(self, array):
        if array.dtype == "int64":
            facts = array.reshape(-1, layout.FACT_COLUMNS)
            facts[:, [layout.ORIGIN, layout.WINNER, layout.AREA]] = layout.CONVEX, layout.WHOLE, 1
        return array


def test_self_test_ends_on_a_device_that_keeps_giving_unsound_meshes():
    with pytest.raises(DeviceError, match="ruled out"):
        self_test(Stubborn(), "bakers")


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


@pytest.mark.parametrize("faulty", [Wrong, Imprecise])
def test_gpu_check_fails_on_a_device_that_differs(faulty, monkeypatch, capsys):
    monkeypatch.setattr(devices, "describe_card", dict)
    monkeypatch.setattr(devices, "open_cuda", lambda **_: faulty())
    assert main(["devices", "--check", "--frames", "8"]) == 1
    assert "DIFFER" in capsys.readouterr().out


@pytest.fixture
def no_gpu(monkeypatch):
    def refuse():
        raise DeviceUnavailable("the reason")

    monkeypatch.setattr(devices, "_require_cuda_installed", refuse)
    monkeypatch.setattr(devices, "_cuda", devices._CudaSession())


def test_cuda_never_falls_back(no_gpu, art):
    result = art("cuda")
    assert (result.code, result.tree) == (2, {})
    assert "the reason" in result.err


def test_devices_says_why_not(no_gpu, capsys):
    assert main(["devices"]) == 0
    assert "cuda: not usable: the reason" in capsys.readouterr().out


def test_auto_takes_a_working_gpu_only_for_enough_meshing(card, art, monkeypatch):
    assert f"on {fake_card.NAME}" in art("auto").out
    assert "on CPU" in art("auto", "--set", "SpriteMesh.Enabled=0").out
    monkeypatch.setitem(devices.GPU_WORTHWHILE_SECONDS, "bakers", 0.2)
    assert "on CPU" in art("auto").out


def test_auto_compiles_for_a_new_card_only_for_long_work(card, art, monkeypatch):
    monkeypatch.setattr(devices, "SELF_TEST_WORTHWHILE_SECONDS", 3)
    assert "on CPU" in art("auto").out
    assert main(["devices"]) == 0
    card.behave()
    assert f"on {fake_card.NAME}" in art("auto").out


def test_auto_names_a_missing_driver_only_for_long_work(no_gpu, art, monkeypatch):
    monkeypatch.setattr(devices, "SELF_TEST_WORTHWHILE_SECONDS", 3)
    assert "the reason" not in art("auto").err
    monkeypatch.setattr(devices, "SELF_TEST_WORTHWHILE_SECONDS", 0)
    result = art("auto")
    assert result.code == 0
    assert "the reason" in result.err
