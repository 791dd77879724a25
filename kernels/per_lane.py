"""Kernels whose lanes do not cooperate: every lane works on an item of its own, as in an ordinary CUDA kernel."""

from collections.abc import Callable
from typing import Any

from gpubake.kernels.device import GPU_WARP_SIZE, PerLaneArgs, PerLaneKernel
from gpubake.kernels.dsl import IntPointer, Warp, device_function, pointer_at


def per_lane(run_item: Callable[[int, IntPointer, Any], None]) -> PerLaneKernel:
    """Make a kernel of `run_item(item, scratch, args)`. The scratch is the lane's own int64 words, 16-byte aligned."""
    device_function(run_item)

    def run_group(group: int, warp: Warp, launch: PerLaneArgs) -> None:
        """Run GPU_WARP_SIZE consecutive items: side by side on a GPU, and one after another on the CPU."""
        scratch = pointer_at(warp.scratch, warp.lane * launch.scratch_words)
        first_item = launch.first_item + group * GPU_WARP_SIZE
        for item in range(first_item + warp.lane, min(first_item + GPU_WARP_SIZE, launch.end_item), warp.size):
            run_item(item, scratch, launch.args)

    # Messages and caches go by `__name__`. CUDA's compiler gets the function by pickle, which goes by the other two.
    run_group.__name__ = run_item.__name__
    run_group.__module__ = run_item.__module__
    run_group.__qualname__ = f"{run_item.__name__}.run_group"
    return PerLaneKernel(device_function(run_group))
