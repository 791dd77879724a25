"""Which device `auto` and `cuda` take."""

import pytest

from gpubake import devices
from gpubake.cli import main
from gpubake.errors import DeviceUnavailable
from tests.support import fake_card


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
