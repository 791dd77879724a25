"""The self-test: a small job that a card must do exactly as the CPU does, before it is trusted with a bake."""

from collections.abc import Callable
from typing import Any

from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import BakeError, DeviceError
from gpubake.kernels.cuda.cubins import CompileRequest
from gpubake.kernels.cuda.gpu import Gpu, without_data
from gpubake.kernels.device import Body, Device, Scratch


def _bakers(device: Device) -> list[object]:
    """The meshes of three small frames, and the bounds of two small clips."""
    from gpubake.bakers.image.facts import MeshSettings
    from gpubake.selftest import bounds, sprites

    meshes = sprites.results(sprites.sample_frames(3, side=20), MeshSettings(weight=64), device)
    return [*meshes, *bounds.results(bounds.sample_tasks(1, 80, 3, 2, 0.1), device)]


def _mesh_maps(device: Device) -> list[object]:
    """All nine maps of a small mesh."""
    from gpubake.selftest import maps

    _, bake = next(maps.sample_bakes(6, 8))
    return [*bake.run(device).maps]


JOBS: dict[str, Callable[[Device], list[object]]] = {"bakers": _bakers, "mesh maps": _mesh_maps}
"""By subject. Each gives results that can be compared."""


class RecordingCpu(Cpu):
    """Notes how each kernel was launched, which is what a compiler for a card needs to know."""

    def __init__(self, cpu: Device) -> None:
        super().__init__()
        self._cpu = cpu
        self._launches: dict[Body, tuple[type, Any]] = {}

    def launch(
        self, body: Body, items: int, scratch: Scratch, args: tuple[Any, ...], done: Callable[[int], None] | None = None
    ) -> None:
        self._launches[body] = scratch.dtype, without_data(args)
        self._cpu.launch(body, items, scratch, args, done)

    def recipes(self, capability: tuple[int, int]) -> list[CompileRequest]:
        return [CompileRequest(body, dtype, args, capability) for body, (dtype, args) in self._launches.items()]


def quick_test(device: Device, cpu: Device, subject: str, processes: int = 1) -> None:
    """Raise `DeviceError` unless `device` gives exactly the CPU's results for one of JOBS.

    A card's kernels are compiled first if need be, in so many processes at once.
    """
    recording = RecordingCpu(cpu)
    expected = JOBS[subject](recording)
    if isinstance(device, Gpu):
        device.cubins.prepare(recording.recipes(device.identity.capability), processes)
    try:
        found = JOBS[subject](device)
    except (
        ArithmeticError,
        BakeError,
        LookupError,
        ValueError,
    ) as error:
        raise DeviceError(f"its results make no sense ({type(error).__name__}: {error})") from None
    differing = sum(ours != theirs for ours, theirs in zip(found, expected, strict=True))
    if differing:
        raise DeviceError(f"{differing} of {len(expected)} results differ from the CPU's")
