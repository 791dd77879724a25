"""Checks a baked tree: every file, every mesh against its source, and that two devices give its bytes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from gpubake.devices import check_device, open_cpu, run_on_device
from gpubake.errors import DeviceError
from gpubake.pipeline.baking.pool import map_batches, should_fork
from gpubake.pipeline.staleness.finished_bake import FinishedBake, lock_output_tree, require_success
from gpubake.project.loading import Project
from gpubake.verification.files import Checker
from gpubake.verification.rebake import rebake


class Verified(NamedTuple):
    files: int
    decoded: int  # the others are copies, or of a format that is not gpubake's
    frames: int  # compared with their sources
    rebaked: int  # on both devices
    devices: str  # their names; or why there is only one
    faults: list[str]


def _check_files(checker: Checker, paths: Sequence[str], threads: int) -> tuple[Counter[str], list[str]]:
    counts, faults = Counter[str](), list[str]()
    if fork := should_fork(len(paths), threads):
        checker.warm_up()
    for own_counts, own_faults in map_batches(checker.check, paths, threads, fork):
        counts += own_counts
        faults += own_faults
    return counts, faults


def _compare_devices(finished: FinishedBake, device: str, threads: int) -> tuple[int, str, list[str]]:
    if device == "cpu":
        return 0, "only the CPU was asked for", []
    try:
        name, on_gpu = run_on_device("cuda", "bakers", lambda gpu: (gpu.name, rebake(finished, gpu, threads)))
    except DeviceError as error:
        if device != "auto":
            raise
        return 0, str(error), []
    on_cpu = rebake(finished, open_cpu(), threads)
    faults = [
        f"{finished.root / path}: "
        + (f"the CPU and {name} give different bytes" if digest != on_gpu[path] else "both devices give other bytes")
        for path, digest in on_cpu.items()
        if not digest == on_gpu[path] == finished.records[path].digest
    ]
    return len(on_cpu), f"the CPU and {name}" if on_cpu else "no output needs a kernel", faults


def verify_tree(project: Project, device: str, threads: int) -> Verified:
    check_device(device)
    with ExitStack() as closing:
        lock_output_tree(project, closing)
        require_success(project)
        finished = FinishedBake(project, closing)
        finished.require_current()
        counts, faults = _check_files(checker := Checker(finished), checker.paths, threads)
        rebaked, devices, differences = _compare_devices(finished, device, threads)
    return Verified(
        len(checker.paths), counts["decoded"], counts["frames"], rebaked, devices, sorted(faults + differences)
    )
