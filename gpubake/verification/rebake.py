"""Bakes again, in memory, all that kernels have a part in."""

from collections.abc import Sequence
from functools import partial

from gpubake.bakers.base import Baked, Job
from gpubake.bakers.reader import Reader
from gpubake.files.stamps import digest_of
from gpubake.kernels.device import Device
from gpubake.pipeline.freshness import Earlier
from gpubake.pipeline.plan import Step, make_plan
from gpubake.pipeline.pool import map_shares
from gpubake.pipeline.readiness import Finished


def _digests(step: Step, earlier: Earlier, device: Device, jobs: Sequence[Job]) -> dict[str, str]:
    results = step.baker.bake_batch([(job, Reader(step.pack, step.files, earlier.views)) for job in jobs], device)
    return {
        f"{step.pack}/{one.job.output}": digest_of(one.content) if isinstance(one, Baked) else "" for one in results
    }


def rebake(finished: Finished, device: Device, threads: int) -> dict[str, str]:
    """The digest of each output. The bakers are new, so that they remember nothing of another device."""
    plan, digests = make_plan(finished.project, finished.plan.roster, finished.plan.mounts), dict[str, str]()
    for step in (step for step in plan.steps if step.baker.uses_kernels):
        earlier = Earlier(plan, finished.root, finished.records, finished.found, step.order)
        jobs = [job for job in step.jobs if f"{step.pack}/{job.output}" in finished.records]
        for share in map_shares(partial(_digests, step, earlier, device), jobs, threads, fork=False):
            digests |= share
    return digests
