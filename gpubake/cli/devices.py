"""`gpubake devices`: what kernels can run on, and the check that CUDA gives the CPU's bytes."""

import argparse
import json
import platform
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from gpubake import devices
from gpubake.cli.options import positive
from gpubake.errors import DeviceError
from gpubake.kernels.device import Device
from gpubake.version import __version__

if TYPE_CHECKING:
    from gpubake.selftest.check import DeviceComparison, Timing

_Report = dict[str, Any]


def _describe_machine() -> _Report:
    """Nothing in it names the user, a path or the card's serial number."""
    from gpubake.kernels.cuda.cubins import tool_versions
    from gpubake.kernels.dsl import source_digest

    return {
        "gpubake": __version__,
        "kernels": source_digest(),
        "python": platform.python_version(),
        "system": platform.platform(),
        "threads": devices.usable_cores(),
        "compilers": tool_versions(),
    }


def _describe_comparison(comparison: "DeviceComparison") -> str:
    verdict = f"{comparison.differing:,} DIFFER" if comparison.differing else "the same bytes"
    return f"{comparison.name}: {verdict} in {comparison.compared:,} {comparison.unit}"


def _describe_timing(timing: "Timing", gpu: str, threads: int) -> str:
    line = (
        f"{timing.name}: {timing.cpu_seconds:.3f} s on the CPU ({threads} threads), "
        f"{timing.gpu_seconds:.3f} s on {gpu} ({timing.cpu_seconds / timing.gpu_seconds:.1f} times as fast)"
    )
    return f"{line}; {timing.rays / timing.gpu_seconds / 1e6:,.0f} million rays a second" if timing.rays else line


def _check(frames: int, gpu: Device, report: _Report, say: Callable[[str], None]) -> None:
    from gpubake.selftest.check import Check

    check = Check(frames, gpu, devices.open_cpu())
    threads = devices.usable_cores()
    for comparison in check.comparisons():
        report["comparisons"].append(comparison._asdict())
        say(_describe_comparison(comparison))
    for timing in check.timings(threads):
        report["timings"].append(timing._asdict())
        say(_describe_timing(timing, gpu.name, threads))


def _examine(options: argparse.Namespace, report: _Report, say: Callable[[str], None]) -> None:
    """Fill in the report as far as the GPU allows. Raises `DeviceError`."""
    report["card"] = devices.describe_card()
    gpu = devices.open_cuda(afresh=True)
    report["self_test_passed"] = True
    say(f"cuda: usable, {gpu.name}; it gives the CPU's bytes in the self-test")
    if options.check:
        _check(options.frames, gpu, report, say)


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("gpubake devices", description="Says what kernels can run on, and why not.")
    add = parser.add_argument
    add("--check", action="store_true", help="compare CUDA's bytes with the CPU's, and time both")
    add("--frames", type=positive, default=100_000, metavar="N", help="the check's size (default: 100000)")
    add("--json", action="store_true", help="print a report to attach to a bug; the results go to standard error")
    options = parser.parse_args(arguments)

    say = partial(print, file=sys.stderr if options.json else sys.stdout, flush=True)
    report: _Report = _describe_machine() | {
        "card": None,
        "self_test_passed": False,
        "comparisons": [],
        "timings": [],
        "error": None,
    }
    say(f"cpu:  usable, {devices.usable_cores()} threads")
    try:
        _examine(options, report, say)
    except DeviceError as error:
        report["error"] = str(error)
        if options.check:
            raise DeviceError(f"CUDA cannot be used: {error}") from None
        say(f"cuda: not usable: {error}")
    except KeyboardInterrupt:
        report["error"] = "interrupted"
        raise
    finally:
        if options.json:
            print(json.dumps(report, indent=2))
    return int(any(comparison["differing"] for comparison in report["comparisons"]))
