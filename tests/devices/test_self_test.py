"""The self-test, its remembered verdict, and `gpubake devices --check`."""

import json

import pytest

from gpubake import devices
from gpubake.cli import main
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import DeviceError
from gpubake.kernels.sprite import layout
from gpubake.selftest.quick import self_test
from tests.support import fake_card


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


@pytest.mark.parametrize("faulty", [Wrong, Imprecise])
def test_gpu_check_fails_on_a_device_that_differs(faulty, monkeypatch, capsys):
    monkeypatch.setattr(devices, "describe_card", dict)
    monkeypatch.setattr(devices, "open_cuda", lambda **_: faulty())
    assert main(["devices", "--check", "--frames", "8"]) == 1
    assert "DIFFER" in capsys.readouterr().out
