"""Bakes again, in memory, all that kernels have a part in."""

from collections.abc import Sequence
from functools import partial

from gpubake.bakers.base import Baked, Job
from gpubake.bakers.reader import Reader
from gpubake.files.stamps import digest_of
from gpubake.kernels.device import Device
from gpubake.pipeline.baking.pool import map_batches
from gpubake.pipeline.planning.listing import make_plan
from gpubake.pipeline.planning.plan import Step
from gpubake.pipeline.planning.resources import BakedResources
from gpubake.pipeline.staleness.finished_bake import FinishedBake


def _digests(step: Step, earlier: BakedResources, device: Device, jobs: Sequence[Job]) -> dict[str, str]:
    results = step.baker.bake_batch([(job, Reader(step.pack, step.files, earlier.views)) for job in jobs], device)
    return {
        f"{step.pack}/{one.job.output}": digest_of(one.content) if isinstance(one, Baked) else "" for one in results
    }


def rebake(finished: FinishedBake, device: Device, threads: int) -> dict[str, str]:
    """The digest of each output. The bakers are new, so that they remember nothing of another device."""
    plan, digests = make_plan(finished.project, finished.plan.assignments, finished.plan.mounts), dict[str, str]()
    for step in (step for step in plan.steps if step.baker.uses_kernels):
        earlier = BakedResources(plan, finished.records, finished.files, step.order)
        jobs = [job for job in step.jobs if f"{step.pack}/{job.output}" in finished.records]
        for share in map_batches(partial(_digests, step, earlier, device), jobs, threads, fork=False):
            digests |= share
    return digests
