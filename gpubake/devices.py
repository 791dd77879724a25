"""Chooses where kernels run, and keeps a GPU that fails from failing more than it must."""

import logging
import os
from collections.abc import Callable
from importlib.util import find_spec
from threading import RLock
from typing import TYPE_CHECKING, TypeVar

from gpubake.errors import DeviceError, DeviceUnavailable, DeviceUntested, UsageError
from gpubake.kernels.device import Device

if TYPE_CHECKING:
    from gpubake.kernels.cuda.connection import ServerProcess
    from gpubake.kernels.cuda.gpu import Gpu

GPU_WORTHWHILE = {"bakers": 0.2, "mesh maps": 0.04}
"""Seconds that the kernels would take on the CPU, from which `auto` takes the GPU. docs/benchmarks.md has its basis.

It is less for mesh maps, whose card opens while the libraries are imported and the meshes read.
"""

WORTH_SETTING_UP = 3.0
"""The same while no card has passed the self-test, for which the kernels must first be compiled."""

SUBJECTS = ("bakers", "mesh maps")
"""The kinds of work, each with a self-test of its own."""

_T = TypeVar("_T")
_log = logging.getLogger("gpubake")
_announced: dict[str, object] = {}


def _say_compiling(target: str) -> None:
    """Once for each target, though several threads may come here together."""
    token = object()
    if _announced.setdefault(target, token) is token:
        _log.info("Compiling the kernels for %s. This takes up to half a minute, and only the first time.", target)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads() -> int:
    return min(usable_cores(), 12)  # more would take a bake with meshes past 500 MB, for little speed


def open_cpu() -> Device:
    from gpubake.cpu_fallback.launcher import Cpu

    return Cpu(lambda: _say_compiling("the CPU"))


def _is_simulated() -> bool:
    return os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


def _find_cuda() -> None:
    """Raise `DeviceUnavailable` if the driver or the compiler is missing. It starts neither."""
    import ctypes

    from gpubake.kernels.cuda.driver import LIBRARY

    if _is_simulated():
        return
    try:
        ctypes.CDLL(LIBRARY)
    except OSError:
        raise DeviceUnavailable(f"no NVIDIA driver is installed ({LIBRARY} cannot be loaded)") from None
    if find_spec("numba_cuda") is None:
        raise DeviceUnavailable("numba-cuda is not installed; install gpubake with its cuda extra")


class _Cuda:
    """This process's use of the GPU, from one bake to the next."""

    def __init__(self) -> None:
        self.has_failed = False  # so `auto` has said why, and does not try again
        self._server: ServerProcess | None = None
        self._gpu: Gpu | None = None
        self._passed: set[str] = set()  # the subjects for which the open card is known to be sound
        self._lock = RLock()

    def start(self) -> "ServerProcess":
        """Begin to open the card, unless it is open. This returns at once."""
        with self._lock:
            if self._server is None or self._server.has_ended():
                from gpubake.kernels.cuda.connection import ServerProcess

                _find_cuda()
                self.stop()
                self._server = ServerProcess()
            return self._server

    def stop(self) -> None:
        """Kill the server, whose card may hang. The next use starts another."""
        with self._lock:
            if self._server:
                self._server.stop()
            self._server = self._gpu = None
            self._passed.clear()

    def untested(self) -> "Gpu":
        """The GPU, whose card may still be opening."""
        server = self.start()
        from gpubake.kernels.cuda.gpu import Gpu

        self._gpu = self._gpu or Gpu(server, open_cpu(), lambda: _say_compiling("CUDA"))
        return self._gpu

    def tested(self, subject: str, afresh: bool = False) -> Device:
        """The GPU, once it is open and has passed the self-test, now or in an earlier run. Raises `DeviceError`."""
        with self._lock:
            if _is_simulated():
                return self._simulator(subject)
            gpu = self.untested()
            if afresh or subject not in self._passed:
                try:
                    _require_pass(gpu, subject, afresh)
                except DeviceError:
                    self.stop()
                    raise
                self._passed.add(subject)
            return gpu

    def presumed(self, subject: str) -> Device:
        """As `tested`, but without waiting if some card has passed before. Using another raises `DeviceUntested`."""
        with self._lock:
            if _is_simulated() or subject in self._passed:
                return self.tested(subject)
            gpu = self.untested()
            from gpubake.kernels.cuda.verdicts import sound_cards

            sound = sound_cards(subject)
            return gpu.only_if(sound) if sound else self.tested(subject)

    def _simulator(self, subject: str) -> Device:
        from gpubake.kernels.cuda.simulator import Simulator
        from gpubake.selftest.quick import quick_test

        simulator = Simulator(open_cpu())
        if subject not in self._passed:
            quick_test(simulator, open_cpu(), subject)
            self._passed.add(subject)
        return simulator


def _require_pass(gpu: "Gpu", subject: str, afresh: bool) -> None:
    from gpubake.kernels.cuda.verdicts import PASSED, read_verdicts, write_verdict

    card = gpu.identity
    verdict = None if afresh else read_verdicts(subject).get(card)
    if verdict == PASSED:
        return
    if verdict is not None:
        raise DeviceError(f"{card.name} failed its self-test before: {verdict}; `gpubake devices` tests it again")
    from gpubake.selftest.quick import quick_test

    try:
        quick_test(gpu, open_cpu(), subject, usable_cores())
    except DeviceUnavailable:
        raise
    except DeviceError as error:
        write_verdict(subject, card, str(error))
        raise DeviceError(f"{card.name} failed its self-test: {error}") from None
    write_verdict(subject, card, PASSED)


_cuda = _Cuda()


def open_cuda(*subjects: str, afresh: bool = False) -> Device:
    """The GPU, once it has passed the self-test for these SUBJECTS, or for all. Raises `DeviceError` with the reason.

    With `afresh`, it is tested even if its verdict is remembered.
    """
    return [_cuda.tested(subject, afresh) for subject in subjects or SUBJECTS][-1]


def describe_card() -> dict[str, object]:
    """The card and its driver, whether or not they pass the self-test. Raises `DeviceError` if it cannot be opened."""
    if _is_simulated():
        return {"name": "the CUDA simulator"}
    fields = _cuda.untested().identity._asdict()
    del fields["uuid"]
    return fields


def check_device(name: str) -> None:
    """Refuse at once what `run_on_device` is sure to refuse, so that a bake with nothing to do need not open a GPU."""
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"unknown device {name!r}; the devices are auto, cpu and cuda")
    if name == "cuda":
        try:
            _find_cuda()
        except DeviceError as error:
            raise DeviceError(f"CUDA cannot be used: {error}") from None


def _wants_gpu(name: str, subject: str, cpu_seconds: float) -> bool:
    if name != "auto":
        return name == "cuda"
    if cpu_seconds < GPU_WORTHWHILE[subject] or _cuda.has_failed:
        return False
    if cpu_seconds >= WORTH_SETTING_UP:
        return True
    try:
        _find_cuda()
    except DeviceError:  # as on most machines, so it is not worth a line in every bake
        return False
    from gpubake.kernels.cuda.verdicts import sound_cards

    return bool(sound_cards(subject))


def start_early(name: str, subject: str, cpu_seconds: float) -> None:
    """If `run_on_device` is going to take the GPU, have the card opened while the caller reads its sources."""
    if _wants_gpu(name, subject, cpu_seconds) and not _is_simulated():
        try:
            _cuda.start()
        except DeviceError:
            return  # `run_on_device` meets it again, and says so


def run_on_device(name: str, subject: str, work: Callable[[Device], _T], cpu_seconds: float = 0) -> _T:
    """Call `work` with the device that `name` asks for. `cpu_seconds` is what its kernels would take on the CPU.

    If the GPU cannot be used, or fails in the middle, `cuda` raises `DeviceError`, and `auto` says so and takes the
    CPU. So `work` may be called again after it has raised `DeviceError`.
    """
    if _wants_gpu(name, subject, cpu_seconds):
        try:
            try:
                return work(_cuda.presumed(subject))
            except DeviceUntested:
                return work(_cuda.tested(subject))
        except DeviceError as error:
            _cuda.stop()
            if name == "cuda":
                raise DeviceError(f"CUDA cannot be used: {error}") from None
            _cuda.has_failed = True
            _log.info("Using the CPU, as CUDA cannot be used: %s", error)
    return work(open_cpu())
