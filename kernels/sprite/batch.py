"""The host's side of sprite meshing: packs frames into batches, and launches the four kernels on each.

A frame is given as its *alpha plane*, a contiguous (height, width) uint8 array. Its row of the *plan* tells the kernels
its size and limits, and its row of the *facts* tells the host what they have found; `layout` names the columns of both.
The kernels pass their work on to one another in the *store*, and leave each frame's chosen mesh in the *winners*.

Two settings recur. A pixel is visible if its alpha is above `threshold`, and `weight` is how many triangles a frame's
whole area is worth. A frame's result depends neither on the device nor on the other frames of its batch.
"""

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
from gpubake.kernels.sprite.workspace import workspace_words

STAGES = (mask_frame, outline_frame, search_frame, select_frame)
"""The kernels, in the order in which they run."""

_STAGES_BY_SIZE = (search_frame, outline_frame, select_frame, mask_frame)

AlphaPlanes = Sequence[NDArray[np.uint8]]

_MAX_TRIANGLES = 0xFFFF // 3  # vertex numbers have 16 bits, and at worst no two triangles share a vertex
_MIN_WEIGHT = 1e-9  # stands in for a weight of 0, which cannot be divided by
_WINNER_WORDS_PER_TRIANGLE = 7  # at worst each triangle is a ring, with six coordinates and an end

_ELEMENT_BYTES = (1, 8, 4)  # in `alpha`, `store` and `winners`
_ROW_BYTES = 8 * (layout.PLAN_COLUMNS + layout.FACT_COLUMNS)  # of a frame's int64 plan and facts


class SpriteLaunch(NamedTuple):
    """A batch of frames on a device, in the order in which `Device.launch` takes its parts."""

    frame_count: int
    batch: layout.SpriteBatch
    scratch: Scratch  # of the search; the other kernels need none


class SpriteBatchResults(NamedTuple):
    """What the kernels have found for the frames of one batch."""

    frame_indices: NDArray[np.intp]  # (frames,): their places among all that were asked for
    plan: NDArray[np.int64]  # (frames, PLAN_COLUMNS), with the offsets filled in
    facts: NDArray[np.int64]  # (frames, FACT_COLUMNS)
    winners: NDArray[np.int32]  # flat. For a frame: each vertex's x and y, then each ring's end, negated if a hole


def plan_frames(alphas: AlphaPlanes, max_triangles: int, weight: float, may_overhang: bool = True) -> NDArray[np.int64]:
    """The (frames, PLAN_COLUMNS) plan, without the offsets that place each frame in its batch's arrays.

    Without `may_overhang`, no vertex lies outside its frame.
    """
    plan = np.zeros((len(alphas), layout.PLAN_COLUMNS), np.int64)
    sides = chain.from_iterable(map(attrgetter("shape"), alphas))  # quicker than an array made from a list of tuples
    plan[:, [layout.HEIGHT, layout.WIDTH]] = np.fromiter(sides, np.int64, 2 * len(alphas)).reshape(-1, 2)
    width = plan[:, layout.WIDTH]
    height = plan[:, layout.HEIGHT]
    plan[:, layout.OVERHANG] = layout.PADDING if may_overhang else 0

    # The price is the doubled area that one triangle is worth. One far above the padded frame's area is as good as any
    # higher one, and cannot overflow.
    max_price = 8 * (width + 2 * layout.PADDING) * (height + 2 * layout.PADDING)
    price = np.minimum(2 * width * height / max(weight, _MIN_WEIGHT), max_price)
    plan[:, layout.TRIANGLE_PRICE] = np.maximum(price * (1 << layout.COST_FRACTION_BITS), 1)

    # A mesh of more than `weight + 2` triangles cannot beat the quad, even with no area at all. The last bound keeps a
    # small frame's memory small.
    budget = min(max_triangles, int(weight) + 2, _MAX_TRIANGLES)
    plan[:, layout.TRIANGLE_BUDGET] = np.minimum(budget, 2 * (width + height))
    return plan


def _element_counts(plan: NDArray[np.int64]) -> NDArray[np.int64]:
    """A (frames, 3) array of the elements that each frame takes in `alpha`, `store` and `winners`."""
    width = plan[:, layout.WIDTH]
    height = plan[:, layout.HEIGHT]
    budget = plan[:, layout.TRIANGLE_BUDGET]
    store_words = layout.store_layout(width, height, budget).end  # type: ignore[arg-type]
    return np.stack([width * height, store_words, _WINNER_WORDS_PER_TRIANGLE * budget], axis=1)


def upload_frames(
    device: Device, alphas: AlphaPlanes, plan: NDArray[np.int64], threshold: int, weight: float
) -> SpriteLaunch:
    """Put frames on a device as one batch, and fill in the offsets of `plan`. Call it inside `device.reserve`."""
    counts = _element_counts(plan)
    ends = np.cumsum(counts, axis=0)
    plan[:, [layout.ALPHA_OFFSET, layout.STORE_OFFSET, layout.WINNER_OFFSET]] = ends - counts
    _, store_words, winner_words = ends[-1].tolist()
    batch = layout.SpriteBatch(
        alpha=device.upload_joined(alphas),
        plan=device.upload(plan.ravel()),
        store=device.empty(store_words, np.int64),
        facts=device.upload(np.zeros(len(plan) * layout.FACT_COLUMNS, np.int64)),
        winners=device.empty(winner_words, np.int32),
        threshold=threshold,
        weight=float(weight),
    )

    max_span = int((plan[:, layout.WIDTH] + plan[:, layout.HEIGHT]).max())
    max_budget = int(plan[:, layout.TRIANGLE_BUDGET].max())
    return SpriteLaunch(len(plan), batch, Scratch(np.int64, workspace_words(max_span, max_budget)))


def run_stages(device: Device, launch: SpriteLaunch) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Launch all four kernels, with no copy in between. Returns the (frames, FACT_COLUMNS) facts, and the winners."""
    scratches = dict.fromkeys(STAGES, NO_SCRATCH) | {search_frame: launch.scratch}
    device.prepare([(stage, launch.batch, scratches[stage]) for stage in _STAGES_BY_SIZE])
    for stage, scratch in scratches.items():
        device.launch(stage, launch.frame_count, launch.batch, scratch)
    facts = device.download(launch.batch.facts).reshape(launch.frame_count, -1)
    return facts, device.download(launch.batch.winners)


def _run_on_device(
    device: Device, alphas: AlphaPlanes, plan: NDArray[np.int64], threshold: int, weight: float
) -> Iterator[SpriteBatchResults]:
    """Mesh frames in order, in batches that fit the device's memory. A frame that does not fit is a batch by itself."""
    frame_bytes = _element_counts(plan) @ _ELEMENT_BYTES + _ROW_BYTES
    end_bytes = np.cumsum(frame_bytes)
    first = 0
    while first < len(plan):
        with device.reserve() as batch_bytes:
            bytes_before = end_bytes[first] - frame_bytes[first]
            end = int(np.searchsorted(end_bytes, bytes_before + batch_bytes, side="right"))
            end = max(end, first + 1)
            batch_plan = plan[first:end]
            facts, winners = run_stages(device, upload_frames(device, alphas[first:end], batch_plan, threshold, weight))
        yield SpriteBatchResults(np.arange(first, end), batch_plan, facts, winners)
        first = end


def run_batches(
    device: Device, alphas: AlphaPlanes, plan: NDArray[np.int64], threshold: int, weight: float
) -> Iterator[SpriteBatchResults]:
    """Mesh frames by their plan from `plan_frames`. Each frame is in exactly one of the results, in no fixed order.

    A GPU has one warp for a frame, so it leaves to the CPU the frames that are large, or that turn out to take long.
    """
    cpu = device.cpu_for_long_items
    if cpu is None:
        yield from _run_on_device(device, alphas, plan, threshold, weight)
        return

    def run_subset(target: Device, indices: NDArray[np.intp]) -> Iterator[SpriteBatchResults]:
        subset = alphas if len(indices) == len(alphas) else [alphas[index] for index in indices.tolist()]
        for results in _run_on_device(target, subset, plan[indices], threshold, weight):
            yield results._replace(frame_indices=indices[results.frame_indices])

    is_large = plan[:, layout.WIDTH] + plan[:, layout.HEIGHT] > layout.GPU_SPAN
    yield from run_subset(cpu, np.flatnonzero(is_large))  # first, as the card may still be opening
    for results in run_subset(device, np.flatnonzero(~is_large)):
        is_done = results.facts[:, layout.ORIGIN] != layout.ABANDONED
        indices = results.frame_indices
        yield SpriteBatchResults(indices[is_done], results.plan[is_done], results.facts[is_done], results.winners)
        yield from run_subset(cpu, indices[~is_done])
