"""`Device.launch` of a per-lane kernel on every kind of device, and the key of compiled kernels."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pytest

from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import Cancelled
from gpubake.kernels.cuda.simulator import Simulator
from gpubake.kernels.device import should_stop
from gpubake.kernels.per_lane import per_lane
from tests.support.game import ROOT


class Tally(NamedTuple):
    counts: Any


@per_lane
def count_visit(item, scratch, tally):
    tally.counts[item] += 1


@pytest.fixture(params=["one thread", "a pool", "the simulator"])
def device(request):
    with ThreadPoolExecutor(2) as pool:
        devices = {"one thread": Cpu(), "a pool": Cpu().with_threads(pool), "the simulator": Simulator(Cpu())}
        yield devices[request.param]


@pytest.mark.parametrize(("item_count", "batch_size"), [(0, 5), (1, None), (100, None), (100, 33), (100, 0)])
def test_every_item_is_run_once_and_progress_rises_to_the_end(device, item_count, batch_size):
    tally = Tally(np.zeros(item_count + 40, np.int64))
    progress = [0]
    device.launch(count_visit, item_count, tally, batch_size=batch_size, on_progress=progress.append)
    assert tally.counts.tolist() == [1] * item_count + [0] * 40
    assert (progress, progress[-1]) == (sorted(progress), item_count)


def test_should_stop_ends_a_launch(device):
    progress = []
    outer = should_stop.set(lambda: progress)
    try:
        with pytest.raises(Cancelled):
            device.launch(count_visit, 100, Tally(np.zeros(100, np.int64)), batch_size=10, on_progress=progress.append)
    finally:
        should_stop.reset(outer)
    assert len(progress) == 1


@pytest.mark.parametrize("parent", ["gpubake", "."], ids=["installed", "a checkout without links"])
def test_the_digest_covers_both_folders_in_every_layout(tmp_path, parent):
    unwanted = shutil.ignore_patterns("__pycache__", "kernels", "cpu_fallback")
    shutil.copytree(ROOT / "gpubake", tmp_path / "gpubake", ignore=unwanted)
    for folder in ("kernels", "cpu_fallback"):
        shutil.copytree(ROOT / folder, tmp_path / parent / folder, ignore=unwanted)

    def ask(module, expression):
        code = f"from gpubake.kernels.{module} import *; print({expression})"
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()

    digests = {ask("cache", "source_digest()")}
    for name in ("kernels/sprite/mask.py", "cpu_fallback/vectors.py"):
        (tmp_path / parent / name).write_text("")
        digests.add(ask("cache", "source_digest()"))
    assert len(digests) == 3
    assert tmp_path.samefile(ask("cuda.processes", "IMPORT_ROOT"))
