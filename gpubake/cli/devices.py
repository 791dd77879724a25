"""`gpubake devices`: what kernels can run on, and the check that CUDA gives the CPU's bytes.

The check needs NumPy and every kernel, so it is imported only when it is asked for.
"""

import argparse
import json
import platform
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TextIO

from gpubake import devices
from gpubake.cli.options import positive_integer
from gpubake.errors import DeviceError
from gpubake.kernels.device import Device
from gpubake.version import __version__

if TYPE_CHECKING:
    from gpubake.selftest.check import DeviceComparison, DeviceTiming


def _describe_comparison(comparison: "DeviceComparison") -> str:
    verdict = f"{comparison.differing:,} DIFFER" if comparison.differing else "the same bytes"
    return f"{comparison.name}: {verdict} in {comparison.compared:,} {comparison.unit}"


def _describe_timing(timing: "DeviceTiming", gpu_name: str, thread_count: int) -> str:
    line = (
        f"{timing.name}: {timing.cpu_seconds:.3f} s on the CPU ({thread_count} threads), "
        f"{timing.gpu_seconds:.3f} s on {gpu_name} ({timing.cpu_seconds / timing.gpu_seconds:.1f} times as fast)"
    )
    if timing.rays:
        line += f"; {timing.rays / timing.gpu_seconds / 1e6:,.0f} million rays a second"
    return line


class _DeviceReport:
    """Examines the devices. It prints each finding at once, and keeps it, so that a failure leaves a partial report."""

    def __init__(self, output: TextIO) -> None:
        self.card: dict[str, object] | None = None
        self.self_test_passed = False
        self.comparisons: list[DeviceComparison] = []
        self.timings: list[DeviceTiming] = []
        self.error: str | None = None
        self._output = output

    def say(self, line: str) -> None:
        """Print a finding for the user."""
        print(line, file=self._output, flush=True)

    def open_gpu(self) -> Device:
        """Open the GPU and run the *self-test*, a short comparison with the CPU, even if its verdict is remembered.

        Raises `DeviceError`.
        """
        self.card = devices.describe_card()
        gpu = devices.open_cuda(retest=True)
        self.self_test_passed = True
        self.say(f"cuda: usable, {gpu.name}; it gives the CPU's bytes in the self-test")
        return gpu

    def check_gpu(self, gpu: Device, frame_count: int) -> None:
        """Compare the GPU with the CPU on large jobs, and time both. Raises `DeviceError`."""
        from gpubake.selftest.check import GpuCheck

        check = GpuCheck(frame_count, gpu, devices.open_cpu())
        for comparison in check.comparisons():
            self.comparisons.append(comparison)
            self.say(_describe_comparison(comparison))

        thread_count = devices.usable_cores()
        for timing in check.timings(thread_count):
            self.timings.append(timing)
            self.say(_describe_timing(timing, gpu.name, thread_count))

    def to_json(self) -> str:
        """The report to attach to a bug. Nothing in it names the user, a path or the card's serial number."""
        from gpubake.kernels.cache import source_digest
        from gpubake.kernels.cuda.cubins import tool_versions

        report = {
            "gpubake": __version__,
            "kernels": source_digest(),
            "python": platform.python_version(),
            "system": platform.platform(),
            "threads": devices.usable_cores(),
            "compilers": tool_versions(),
            "card": self.card,
            "self_test_passed": self.self_test_passed,
            "comparisons": [comparison._asdict() for comparison in self.comparisons],
            "timings": [timing._asdict() for timing in self.timings],
            "error": self.error,
        }
        return json.dumps(report, indent=2)


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("gpubake devices", description="Says what kernels can run on, and why not.")
    add = parser.add_argument
    add("--check", action="store_true", help="compare CUDA's bytes with the CPU's, and time both")
    add("--frames", type=positive_integer, default=100_000, metavar="N", help="the check's size (default: 100000)")
    add("--json", action="store_true", help="print a report to attach to a bug; the results go to standard error")
    return parser.parse_args(arguments)


def run(arguments: Sequence[str]) -> int:
    """Run the command. Returns 1 if the check finds that the devices differ, and else 0.

    A GPU that cannot be used is only reported, unless `--check` was given: then it raises `DeviceError`.
    """
    options = _parse_options(arguments)
    report = _DeviceReport(sys.stderr if options.json else sys.stdout)
    report.say(f"cpu:  usable, {devices.usable_cores()} threads")
    try:
        gpu = report.open_gpu()
        if options.check:
            report.check_gpu(gpu, options.frames)
    except DeviceError as error:
        report.error = str(error)
        if options.check:
            raise DeviceError(f"CUDA cannot be used: {error}") from None
        report.say(f"cuda: not usable: {error}")
    except KeyboardInterrupt:
        report.error = "interrupted"
        raise
    finally:
        if options.json:
            print(report.to_json())

    devices_differ = any(comparison.differing for comparison in report.comparisons)
    return 1 if devices_differ else 0
