"""What a bake does when the card is slow to open, wrong, full, or never answers."""

import os
import signal
import subprocess
import sys
import threading

import pytest

import gpubake
from gpubake import devices
from gpubake.cli import main
from gpubake.errors import DeviceUnavailable
from gpubake.kernels.cuda import connection, cubins
from gpubake.selftest.quick import JOBS
from tests.devices.sample_art import ART, always_worth_a_gpu
from tests.support import fake_card, surfaces
from tests.support.files import DOT, write_tree
from tests.support.game import ROOT, wait_for

needs_signals = pytest.mark.skipif(os.name == "nt", reason="Windows cannot send a process these signals")


def has_ended(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return status.read().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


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
    wait_for(lambda: has_ended((card.folder / "server.pid").read_text()))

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
        wait_for((card.folder / "hanging").exists)
        os.killpg(process.pid, getattr(signal, signal_name))
        said = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == (-signal.SIGKILL if signal_name == "SIGKILL" else 130)
    assert "Traceback" not in said
    wait_for(lambda: has_ended((card.folder / "server.pid").read_text()))


@pytest.mark.parametrize("subject", JOBS)
def test_cancel_ends_a_wait_for_the_card(card, tmp_path, monkeypatch, subject):
    write_tree(tmp_path, ART)
    low = surfaces.save("low.obj", surfaces.cube())
    devices.open_cuda(subject)
    card.behave("hangs")
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 120)
    cancel = threading.Event()
    watcher = threading.Thread(target=lambda: (wait_for((card.folder / "hanging").exists), cancel.set()))
    watcher.start()
    with pytest.raises(gpubake.Cancelled):
        if subject == "bakers":
            gpubake.bake("Art", device="cuda", cancel=cancel)
        else:
            gpubake.bake_mesh_maps(low, device="cuda", cancel=cancel)
    watcher.join()


def test_a_compiler_that_was_killed_is_tried_again(card, art, monkeypatch):
    def killed(request):
        raise DeviceUnavailable("the compiler was killed")

    with monkeypatch.context() as patch:
        patch.setattr(cubins, "compile_kernel", killed)
        assert "the compiler was killed" in art("cuda").err
    assert art("cuda").code == 0
