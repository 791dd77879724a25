"""The fake card, and a bake to run on it."""

import sys
from types import SimpleNamespace

import pytest

from gpubake import devices
from gpubake.cli import main
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.kernels.cuda import connection
from gpubake.selftest.quick import JOBS
from tests.devices.sample_art import ART, always_worth_a_gpu
from tests.support import fake_card
from tests.support.files import read_tree, write_tree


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
