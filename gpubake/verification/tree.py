"""Checks a whole output tree: every file, every sprite against its source, and that two devices give its bytes."""

from contextlib import ExitStack
from typing import NamedTuple

from gpubake.devices import check_device
from gpubake.pipeline.staleness.finished_bake import FinishedBake, lock_output_tree, require_success
from gpubake.project.loading import Project
from gpubake.verification.files import check_files
from gpubake.verification.rebake import compare_devices


class Verified(NamedTuple):
    """What `verify` has checked in an output tree, and what it has found. The tree is sound if there are no faults."""

    files: int  # how many were checked
    decoded: int  # how many were read strictly and are sound; the rest are faulty, copies, or of a foreign format
    frames: int  # how many frames of sprites were compared with their sources
    rebaked: int  # how many outputs were baked again, on both devices
    devices: str  # the names of those devices; or, if `rebaked` is 0, why nothing was baked again
    faults: list[str]  # each starts with the path of its file; sorted


def verify_tree(project: Project, device_name: str, threads: int) -> Verified:
    """Check a project's output tree, and keep bakes out of it meanwhile. `device_name` is the value of `--device`.

    Raises `BakeError` if there is no tree, if its bake failed, or if it is out of date. Raises `DeviceError` if CUDA
    was insisted on, and cannot be used.
    """
    check_device(device_name)
    with ExitStack() as closing:
        lock_output_tree(project, closing)
        require_success(project)
        finished = FinishedBake(project, closing)
        finished.require_current()

        file_findings = check_files(finished, threads)
        rebake_findings = compare_devices(finished, device_name, threads)

    return Verified(
        files=file_findings.file_count,
        decoded=file_findings.decoded_count,
        frames=file_findings.frame_count,
        rebaked=rebake_findings.rebaked_count,
        devices=rebake_findings.description,
        faults=sorted(file_findings.faults + rebake_findings.faults),
    )
