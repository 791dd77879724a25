"""The host's side of a launch: packs frames into a batch, and runs the stages on a device."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import Device, Launch
from gpubake.kernels.sprite import layout
from gpubake.kernels.sprite.mask import mask_frame
from gpubake.kernels.sprite.outline import outline_frame
from gpubake.kernels.sprite.search import search_frame
from gpubake.kernels.sprite.select import select_frame
from gpubake.kernels.sprite.workspace import carve

STAGES = (mask_frame, outline_frame, search_frame, select_frame)

_MOST_TRIANGLES = 0xFFFF // 3  # vertex numbers have 16 bits


def plan_frames(alphas: Sequence[NDArray[np.uint8]], max_triangles: int, weight: float) -> NDArray[np.int64]:
    """The rows of `Batch.plan`, without their offsets. Each depends on its own frame alone."""
    plan = np.zeros((len(alphas), layout.PLAN_COLUMNS), np.int64)
    plan[:, [layout.HEIGHT, layout.WIDTH]] = np.reshape([alpha.shape for alpha in alphas], (-1, 2))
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
    device: Device, memory: int, alphas: Sequence[NDArray[np.uint8]], plan: NDArray[np.int64], threshold: int,
    weight: float,
) -> Launch:  # fmt: skip
    """Fill in the offsets of `plan`, and put the batch on the device."""
    sizes = _sizes(plan)
    ends = np.cumsum(sizes, axis=0)
    plan[:, [layout.ALPHA_AT, layout.STORE_AT, layout.OUT_AT]] = ends - sizes
    _, store, out = ends[-1].tolist()
    batch = layout.Batch(
        device.upload(np.frombuffer(bytearray().join(alpha.data for alpha in alphas), np.uint8)),
        device.upload(plan.ravel()),
        device.empty(store, np.int64),
        device.upload(np.zeros(len(plan) * layout.FACT_COLUMNS, np.int64)),
        device.empty(out, np.int32),
        threshold,
        float(weight),
    )
    span = int((plan[:, layout.WIDTH] + plan[:, layout.HEIGHT]).max())
    scratch = carve(memoryview(b""), span, 0, int(plan[:, layout.BUDGET].max()), device.lanes).size
    teams = max(min(len(plan), device.teams, memory // 2 // (8 * scratch)), 1)
    return Launch(len(plan), device.empty(teams * scratch, np.int64), teams, batch)


def run_stages(device: Device, launch: Launch) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Run every stage, with no copy in between. Returns the facts, a row a frame, and `out`."""
    for stage in STAGES:
        device.launch(stage, *launch)
    return device.download(launch.batch.facts).reshape(launch.items, -1), device.download(launch.batch.out)


def run_batches(
    device: Device, alphas: Sequence[NDArray[np.uint8]], plan: NDArray[np.int64], threshold: int, weight: float
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int32]]]:
    """Run the frames in order, in batches that fit the device. Yields each batch's rows of `plan`, facts and `out`.

    A batch has at least one frame, and leaves half of the memory for scratch.
    """
    needed = _sizes(plan) @ (1, 8, 4) + 8 * (layout.PLAN_COLUMNS + layout.FACT_COLUMNS)
    ends, first = np.cumsum(needed), 0
    while first < len(plan):
        with device.reserve() as memory:
            last = max(int(np.searchsorted(ends, ends[first] - needed[first] + memory // 2, side="right")), first + 1)
            part = plan[first:last]
            facts, out = run_stages(device, upload(device, memory, alphas[first:last], part, threshold, weight))
        yield part, facts, out
        first = last
