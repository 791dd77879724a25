"""Checks that the CPU and a GPU both give an output tree's bytes.

Every output that a kernel has a part in is baked again on each device. That is done in memory, and only digests are
kept, so the tree does not change.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from gpubake.bakers.base import Baked, Job
from gpubake.bakers.reader import Reader
from gpubake.devices import open_cpu, run_on_device
from gpubake.errors import DeviceError
from gpubake.files.stamps import digest_of
from gpubake.kernels.device import Device
from gpubake.pipeline.planning.listing import make_plan
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.planning.resources import BakedResources
from gpubake.pipeline.staleness.finished_bake import FinishedBake
from gpubake.workers.pool import map_batches

_RebakedDigests = dict[str, str | None]
"""The digests of outputs that were baked again, by `<Pack>/<path>`. None where the job made nothing."""


class RebakeFindings(NamedTuple):
    """The result of baking a tree's outputs again on two devices."""

    rebaked_count: int
    description: str  # for the user: the devices' names, or why nothing was baked again
    faults: list[str]  # one for each output that differs, starting with its path


def compare_devices(finished: FinishedBake, device_name: str, threads: int) -> RebakeFindings:
    """Bake again on a GPU and on the CPU, and compare the results with each other and with the journal.

    `device_name` is the value of `--device`. With "cpu" nothing is baked. If no GPU can be used, "auto" gives the
    reason in the result, and "cuda" raises `DeviceError`.
    """
    if device_name == "cpu":
        return RebakeFindings(0, "only the CPU was asked for", [])

    def rebake_on_gpu(gpu: Device) -> tuple[str, _RebakedDigests]:
        return gpu.name, _rebake(finished, gpu, threads)

    try:
        gpu_name, gpu_digests = run_on_device("cuda", "bakers", rebake_on_gpu)
    except DeviceError as error:
        if device_name != "auto":
            raise
        return RebakeFindings(0, str(error), [])

    cpu_digests = _rebake(finished, open_cpu(), threads)
    if not cpu_digests:
        return RebakeFindings(0, "no output needs a kernel", [])

    faults = []
    for path, cpu_digest in cpu_digests.items():
        if cpu_digest != gpu_digests[path]:
            faults.append(f"{finished.root / path}: the CPU and {gpu_name} give different bytes")
        elif cpu_digest != finished.records[path].digest:
            faults.append(f"{finished.root / path}: both devices give other bytes")
    return RebakeFindings(len(cpu_digests), f"the CPU and {gpu_name}", faults)


def _rebake(finished: FinishedBake, device: Device, threads: int) -> _RebakedDigests:
    """Bake again, on one device, every recorded output of the bakers that use kernels."""
    # A new plan has new bakers, which remember no result from the other device.
    plan = make_plan(finished.project, finished.plan.assignments, finished.plan.mounts)

    digests: _RebakedDigests = {}
    for step in plan.steps:
        if not step.baker.uses_kernels:
            continue
        resources = BakedResources(plan, finished.records, finished.files, step.order)
        jobs = [job for job in step.jobs if step.path_of(job) in finished.records]
        rebake_batch = partial(_rebake_batch, step, resources, device)
        for batch_digests in map_batches(rebake_batch, jobs, threads):
            digests |= batch_digests
    return digests


def _rebake_batch(step: Step, resources: BakedResources, device: Device, jobs: Sequence[Job]) -> _RebakedDigests:
    """Run some jobs of one step. `resources` has the tree's outputs of lower orders, which the jobs may read."""
    jobs_with_readers = [(job, Reader(step.pack, step.files, resources.views)) for job in jobs]
    digests: _RebakedDigests = {}
    for result in step.baker.bake_batch(jobs_with_readers, device):
        digests[step.path_of(result.job)] = digest_of(result.content) if isinstance(result, Baked) else None
    return digests
