"""The self-test: a small job that a GPU must do exactly as the CPU does, before it is trusted with a bake.

There is a job for each of two *subjects*: the bakers, and mesh maps. Each subject's kernels are imported only by its
own job, so that a bake does not load those of the other.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import BakeError, DeviceError
from gpubake.kernels.cuda.cubins import CompileRequest
from gpubake.kernels.cuda.gpu import Gpu
from gpubake.kernels.device import Device, ItemProgress, KernelArgs, Scratch, WarpKernel, without_data

# What host code raises when it is handed rubbish for a kernel's results.
_NONSENSE_ERRORS = (ArithmeticError, BakeError, LookupError, ValueError)


def _run_baker_kernels(device: Device) -> list[object]:
    """The meshes of three small frames, and the bounds of two small clips."""
    from gpubake.bakers.image.mesh_choice import MeshSettings
    from gpubake.selftest import bounds, sprites

    frames = sprites.sample_frames(3, side=20)
    meshes = sprites.comparable_meshes(frames, MeshSettings(area_savings_weight=64), device)
    tasks = bounds.sample_tasks(model_count=1, vertex_count=80, node_count=3, clip_count=2, seconds=0.1)
    return [*meshes, *bounds.comparable_boxes(tasks, device)]


def _run_mesh_map_kernels(device: Device) -> list[object]:
    """All maps of a small mesh."""
    from gpubake.meshmaps.local_bake import bake_plan_on
    from gpubake.selftest import maps

    _, plan = next(maps.sample_bakes(resolution=6, ray_count=8))
    return list(bake_plan_on(plan, device).maps)


JOBS: dict[str, Callable[[Device], list[object]]] = {"bakers": _run_baker_kernels, "mesh maps": _run_mesh_map_kernels}
"""By subject, a job that launches all its kernels, and returns results that can be compared with `==`."""


class _LaunchTypes(NamedTuple):
    """The types that a kernel was launched with."""

    scratch_dtype: Any
    args: KernelArgs  # with empty arrays


class RecordingCpu(Cpu):
    """A CPU that notes the types of each kernel's launch, so that all kernels can be compiled for a card at once."""

    def __init__(self) -> None:
        self._launches: dict[WarpKernel, _LaunchTypes] = {}

    def _run_warps(
        self, kernel: WarpKernel, item_count: int, args: KernelArgs, scratch: Scratch, on_progress: ItemProgress
    ) -> None:
        self._launches[kernel] = _LaunchTypes(scratch.dtype, without_data(args))
        super()._run_warps(kernel, item_count, args, scratch, on_progress)

    def compile_requests(self, capability: tuple[int, int]) -> list[CompileRequest]:
        """A request for each kernel that was launched, for a card of this compute capability."""
        return [
            CompileRequest(kernel, launch.scratch_dtype, launch.args, capability)
            for kernel, launch in self._launches.items()
        ]


def self_test(device: Device, subject: str, compiler_count: int = 1) -> None:
    """Raise `DeviceError` unless `device` gives exactly the CPU's results for the job of a subject.

    Kernels that a card lacks are compiled first, in up to `compiler_count` processes at once.
    """
    run_job = JOBS[subject]
    cpu = RecordingCpu()
    expected_results = run_job(cpu)
    if isinstance(device, Gpu):
        device.cubins.prepare(cpu.compile_requests(device.identity.capability), compiler_count)

    try:
        results = run_job(device)
    except _NONSENSE_ERRORS as error:
        raise DeviceError(f"its results make no sense ({type(error).__name__}: {error})") from None

    differing = sum(result != expected for result, expected in zip(results, expected_results, strict=True))
    if differing:
        raise DeviceError(f"{differing} of {len(expected_results)} results differ from the CPU's")
