"""Chooses the device that kernels run on, and keeps a GPU that fails from failing more than it must.

A user names the device "cpu", "cuda" or "auto". `auto` takes the GPU if the work is long enough to repay opening it,
and goes on with the CPU if the GPU fails. No card is used before it has passed the *self-test*, a small job in which
it must give the CPU's bytes. Each kind of work, called a *subject*, has its own, whose verdict is kept in the cache.

The card is opened by a helper process, the *server*, which can be killed if the card hangs.

A bake with nothing to do imports this module, so each device's own modules are imported only when it is opened.
"""

import logging
import os
from collections.abc import Callable
from importlib.util import find_spec
from threading import RLock
from typing import TYPE_CHECKING, TypeVar

from gpubake.cpu_fallback.cores import usable_cores as usable_cores
from gpubake.errors import DeviceError, DeviceUnavailable, DeviceUntested, UsageError
from gpubake.kernels.device import Device

if TYPE_CHECKING:
    from gpubake.kernels.cuda.connection import ServerProcess
    from gpubake.kernels.cuda.gpu import Gpu

SUBJECTS = ("bakers", "mesh maps")
"""The kinds of work that have kernels."""

GPU_WORTHWHILE_SECONDS = {"bakers": 0.2, "mesh maps": 0.04}
"""By subject, how long the kernels must take on the CPU for `auto` to take the GPU. docs/benchmarks.md has the basis.

It is less for mesh maps, whose card opens while the libraries are imported and the meshes read.
"""

SELF_TEST_WORTHWHILE_SECONDS = 3.0
"""How long the kernels must take on the CPU for `auto` to try a GPU while no card has passed the self-test.

It is higher, since the kernels must then be compiled for the card first.
"""

_MOST_DEFAULT_THREADS = 12  # more would take a bake with sprite meshes past 500 MB, for little speed

_T = TypeVar("_T")
_log = logging.getLogger("gpubake")


def default_threads() -> int:
    """How many workers a bake has unless the user says otherwise."""
    return min(usable_cores(), _MOST_DEFAULT_THREADS)


def open_cpu() -> Device:
    """The CPU as a device, which is always available."""
    from gpubake.cpu_fallback.launcher import Cpu

    return Cpu()


def _is_simulated() -> bool:
    return os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


def _require_cuda_installed() -> None:
    """Raise `DeviceUnavailable` if NVIDIA's driver or numba-cuda is missing. Neither is started."""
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


def _run_self_test(gpu: "Gpu", subject: str) -> None:
    """Test the card and remember its verdict. Raises `DeviceError` if it fails."""
    from gpubake.kernels.cuda.verdicts import SelfTestVerdict, write_verdict
    from gpubake.selftest.quick import self_test

    card = gpu.identity
    try:
        self_test(gpu, subject, compiler_count=usable_cores())
    except DeviceUnavailable:
        raise  # it says nothing about whether the card computes correctly, so there is no verdict
    except DeviceError as error:
        write_verdict(subject, card, SelfTestVerdict(failure=str(error)))
        raise DeviceError(f"{card.name} failed its self-test: {error}") from None
    write_verdict(subject, card, SelfTestVerdict(failure=None))


def _require_passed_self_test(gpu: "Gpu", subject: str) -> None:
    """Raise `DeviceError` unless the card has passed the self-test, which is run now if it has no verdict yet."""
    from gpubake.kernels.cuda.verdicts import read_verdicts

    card = gpu.identity
    verdict = read_verdicts(subject).get(card)
    if verdict is None:
        _run_self_test(gpu, subject)
    elif verdict.failure is not None:
        raise DeviceError(
            f"{card.name} failed its self-test before: {verdict.failure}; `gpubake devices` tests it again"
        )


class _CudaSession:
    """This process's use of the GPU, which stays open from one bake to the next. Threads may share it."""

    def __init__(self) -> None:
        self.auto_has_given_up = False  # once the GPU has failed, `auto` has said why and does not try again
        self._server: ServerProcess | None = None
        self._gpu: Gpu | None = None
        self._passed_subjects: set[str] = set()  # those whose self-test the open card is known to have passed
        self._lock = RLock()

    def start(self) -> "ServerProcess":
        """Begin to open the card, unless it is open, and return at once. Raises `DeviceUnavailable`."""
        with self._lock:
            if self._server is None or self._server.has_ended():
                from gpubake.kernels.cuda.connection import ServerProcess

                _require_cuda_installed()
                self.stop()
                self._server = ServerProcess()
            return self._server

    def stop(self) -> None:
        """Kill the server, whose card may hang. The next use starts another."""
        with self._lock:
            if self._server:
                self._server.stop()
            self._server = None
            self._gpu = None
            self._passed_subjects.clear()

    def untested_gpu(self) -> "Gpu":
        """The GPU, whatever its verdicts. Its card may still be opening."""
        server = self.start()  # before the imports, so that the card opens meanwhile
        from gpubake.cpu_fallback.gather import JoinedArrays
        from gpubake.kernels.cache import announce_compiling
        from gpubake.kernels.cuda.gpu import Gpu
        from gpubake.workers.shared_cubins import SharedCubinStore

        if self._gpu is None:
            cubins = SharedCubinStore(on_compile=lambda: announce_compiling("CUDA"))
            self._gpu = Gpu(server, cubins, open_cpu(), JoinedArrays)
        return self._gpu

    def tested_gpu(self, subject: str, retest: bool = False) -> Device:
        """The GPU, once it is open and has passed the self-test, now or in an earlier run. Raises `DeviceError`."""
        with self._lock:
            if _is_simulated():
                return self._tested_simulator(subject)

            gpu = self.untested_gpu()
            try:
                if retest:
                    _run_self_test(gpu, subject)
                elif subject not in self._passed_subjects:
                    _require_passed_self_test(gpu, subject)
            except DeviceError:
                self.stop()
                raise
            self._passed_subjects.add(subject)
            return gpu

    def presumably_tested_gpu(self, subject: str) -> Device:
        """The GPU, without waiting for its card to open if any card has passed the self-test before.

        If the card then turns out to be another one, its first use raises `DeviceUntested`.
        """
        with self._lock:
            if _is_simulated() or subject in self._passed_subjects:
                return self.tested_gpu(subject)

            gpu = self.untested_gpu()
            from gpubake.kernels.cuda.verdicts import passed_cards

            cards = passed_cards(subject)
            return gpu.restricted_to(cards) if cards else self.tested_gpu(subject)

    def _tested_simulator(self, subject: str) -> Device:
        """The CUDA simulator. It takes the self-test once in each process, and its verdict is not kept."""
        from gpubake.kernels.cuda.simulator import Simulator
        from gpubake.selftest.quick import self_test

        simulator = Simulator(open_cpu())
        if subject not in self._passed_subjects:
            self_test(simulator, subject)
            self._passed_subjects.add(subject)
        return simulator


_cuda = _CudaSession()


def open_cuda(*subjects: str, retest: bool = False) -> Device:
    """The GPU, once it has passed the self-test of the given SUBJECTS, or of all. Raises `DeviceError` with the reason.

    With `retest`, the card is tested even if its verdict is remembered.
    """
    for subject in subjects or SUBJECTS:
        gpu = _cuda.tested_gpu(subject, retest)
    return gpu


def describe_card() -> dict[str, object]:
    """The card and its driver, whether or not they pass the self-test. Raises `DeviceError` if it cannot be opened."""
    if _is_simulated():
        return {"name": "the CUDA simulator"}
    fields = _cuda.untested_gpu().identity._asdict()
    del fields["uuid"]  # the description goes into bug reports
    return fields


def check_device(name: str) -> None:
    """Refuse at once what `run_on_device` is sure to refuse, so that a bake with nothing to do need not open a GPU.

    Raises `UsageError` for an unknown name, and `DeviceError` for "cuda" where CUDA is not installed.
    """
    if name not in ("auto", "cpu", "cuda"):
        raise UsageError(f"unknown device {name!r}; the devices are auto, cpu and cuda")
    if name == "cuda":
        try:
            _require_cuda_installed()
        except DeviceError as error:
            raise DeviceError(f"CUDA cannot be used: {error}") from None


def _should_try_gpu(name: str, subject: str, cpu_seconds: float) -> bool:
    """Whether the device `name` means the GPU, for work that would take the CPU so long."""
    if name != "auto":
        return name == "cuda"
    if cpu_seconds < GPU_WORTHWHILE_SECONDS[subject] or _cuda.auto_has_given_up:
        return False
    if cpu_seconds >= SELF_TEST_WORTHWHILE_SECONDS:
        return True

    # In between, only a card that is ready to use is worth it.
    try:
        _require_cuda_installed()
    except DeviceError:  # as on most machines, so it is not worth a line in every bake
        return False
    from gpubake.kernels.cuda.verdicts import passed_cards

    return bool(passed_cards(subject))


def start_early(name: str, subject: str, cpu_seconds: float) -> None:
    """If `run_on_device` is going to take the GPU, have the card opened while the caller reads its sources."""
    if _should_try_gpu(name, subject, cpu_seconds) and not _is_simulated():
        try:
            _cuda.start()
        except DeviceError:
            return  # `run_on_device` meets the same failure, and reports it


def _run_on_gpu(subject: str, work: Callable[[Device], _T]) -> _T:
    """Begin the work while the card opens. If that card has no verdict yet, test it and begin again."""
    try:
        return work(_cuda.presumably_tested_gpu(subject))
    except DeviceUntested:
        return work(_cuda.tested_gpu(subject))


def run_on_device(name: str, subject: str, work: Callable[[Device], _T], cpu_seconds: float = 0) -> _T:
    """Call `work` with the device that `name` asks for. `cpu_seconds` is how long its kernels would take on the CPU.

    If the GPU cannot be used, or fails in the middle, "cuda" raises `DeviceError`, and "auto" says so and takes the
    CPU. So `work` may be called again after it has raised `DeviceError`.
    """
    if _should_try_gpu(name, subject, cpu_seconds):
        try:
            return _run_on_gpu(subject, work)
        except DeviceError as error:
            _cuda.stop()
            if name == "cuda":
                raise DeviceError(f"CUDA cannot be used: {error}") from None
            _cuda.auto_has_given_up = True
            _log.info("Using the CPU, as CUDA cannot be used: %s", error)
    return work(open_cpu())
