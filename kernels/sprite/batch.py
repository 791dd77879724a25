"""The host's side of a launch: packs frames into a batch, and runs the stages on a device."""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import NO_SCRATCH, Device, Scratch
from gpubake.kernels.sprite import layout
from gpubake.kernels.sprite.mask import mask_frame
from gpubake.kernels.sprite.outline import outline_frame
from gpubake.kernels.sprite.search import search_frame
from gpubake.kernels.sprite.select import select_frame
from gpubake.kernels.sprite.workspace import carve

STAGES = (mask_frame, outline_frame, search_frame, select_frame)

_MOST_TRIANGLES = 0xFFFF // 3  # vertex numbers have 16 bits


class SpriteLaunch(NamedTuple):
    """A batch of frames on a device, in the order in which `Device.launch` takes its parts."""

    frame_count: int
    batch: layout.SpriteBatch
    scratch: Scratch  # of the search; the other stages need none


class Results(NamedTuple):
    """Of one batch."""

    frames: NDArray[np.intp]  # their numbers among all that were asked for
    plan: NDArray[np.int64]  # a row a frame
    facts: NDArray[np.int64]  # a row a frame
    out: NDArray[np.int32]


def plan_frames(alphas: Sequence[NDArray[np.uint8]], max_triangles: int, weight: float) -> NDArray[np.int64]:
    """The rows of `Batch.plan`, without their offsets. Each depends on its own frame alone."""
    plan = np.zeros((len(alphas), layout.PLAN_COLUMNS), np.int64)
    sides = chain.from_iterable(map(attrgetter("shape"), alphas))
    plan[:, [layout.HEIGHT, layout.WIDTH]] = np.fromiter(sides, np.int64, 2 * len(alphas)).reshape(-1, 2)
    width, height = plan[:, layout.WIDTH], plan[:, layout.HEIGHT]
    # A price far above the padded frame's area is as good as any higher one.
    dearest = 8 * (width + 2 * layout.PADDING) * (height + 2 * layout.PADDING)
    price = np.minimum(2 * width * height / max(weight, 1e-9), dearest)
    plan[:, layout.PRICE] = np.maximum(price * (1 << layout.FINE), 1)
    # A mesh of `weight + 2` triangles cannot beat the quad, even with no area at all.
    budget = min(max_triangles, int(weight) + 2, _MOST_TRIANGLES)
    plan[:, layout.BUDGET] = np.minimum(budget, 2 * (width + height))
    return plan


def _sizes(plan: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each frame's elements in `alpha`, `store` and `out`."""
    width, height, budget = (plan[:, column] for column in (layout.WIDTH, layout.HEIGHT, layout.BUDGET))
    store = layout.store_layout(width, height, budget)[-1]  # type: ignore[arg-type]
    return np.stack([width * height, store, 7 * budget], axis=1)


def upload(
    device: Device, alphas: Sequence[NDArray[np.uint8]], plan: NDArray[np.int64], threshold: int, weight: float
) -> SpriteLaunch:
    """Fill in the offsets of `plan`, and put the batch on the device."""
    sizes = _sizes(plan)
    ends = np.cumsum(sizes, axis=0)
    plan[:, [layout.ALPHA_AT, layout.STORE_AT, layout.OUT_AT]] = ends - sizes
    _, store, out = ends[-1].tolist()
    batch = layout.SpriteBatch(
        device.upload_joined(alphas),
        device.upload(plan.ravel()),
        device.empty(store, np.int64),
        device.upload(np.zeros(len(plan) * layout.FACT_COLUMNS, np.int64)),
        device.empty(out, np.int32),
        threshold,
        float(weight),
    )
    span = int((plan[:, layout.WIDTH] + plan[:, layout.HEIGHT]).max())
    scratch = carve(memoryview(b""), span, 0, int(plan[:, layout.BUDGET].max())).size
    return SpriteLaunch(len(plan), batch, Scratch(np.int64, scratch))


def run_stages(device: Device, launch: SpriteLaunch) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Run every stage, with no copy in between. Returns the facts, a row a frame, and `out`."""
    for stage in STAGES:
        scratch = launch.scratch if stage is search_frame else NO_SCRATCH
        device.launch(stage, launch.frame_count, launch.batch, scratch)
    return device.download(launch.batch.facts).reshape(launch.frame_count, -1), device.download(launch.batch.out)


def _run_in_batches(
    device: Device, alphas: Sequence[NDArray[np.uint8]], plan: NDArray[np.int64], threshold: int, weight: float
) -> Iterator[Results]:
    """Run the frames in order, in batches that fit the device. A batch has at least one frame."""
    needed = _sizes(plan) @ (1, 8, 4) + 8 * (layout.PLAN_COLUMNS + layout.FACT_COLUMNS)
    ends = np.cumsum(needed)
    first = 0
    while first < len(plan):
        with device.reserve() as memory:
            end = max(int(np.searchsorted(ends, ends[first] - needed[first] + memory, side="right")), first + 1)
            part = plan[first:end]
            facts, out = run_stages(device, upload(device, alphas[first:end], part, threshold, weight))
        yield Results(np.arange(first, end), part, facts, out)
        first = end


def run_batches(
    device: Device, alphas: Sequence[NDArray[np.uint8]], plan: NDArray[np.int64], threshold: int, weight: float
) -> Iterator[Results]:
    """Mesh contiguous (height, width) alpha planes, by their rows of `plan_frames`. Each is in one of the results.

    A GPU has one warp for a frame, so it leaves to the CPU the frames that are large, or turn out to take long.
    """

    def run(on: Device, frames: NDArray[np.intp]) -> Iterator[Results]:
        chosen = alphas if len(frames) == len(alphas) else [*map(alphas.__getitem__, frames.tolist())]
        for results in _run_in_batches(on, chosen, plan[frames], threshold, weight):
            yield results._replace(frames=frames[results.frames])

    cpu = device.cpu_for_long_items
    if cpu is None:
        yield from _run_in_batches(device, alphas, plan, threshold, weight)
        return
    is_for_cpu = plan[:, layout.WIDTH] + plan[:, layout.HEIGHT] > layout.GPU_SPAN
    yield from run(cpu, np.flatnonzero(is_for_cpu))  # first, as the card may still be opening
    for frames, part, facts, out in run(device, np.flatnonzero(~is_for_cpu)):
        is_done = facts[:, layout.ORIGIN] != layout.ABANDONED
        yield Results(frames[is_done], part[is_done], facts[is_done], out)
        yield from run(cpu, frames[~is_done])
