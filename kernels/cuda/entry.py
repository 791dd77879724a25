"""The loop that every warp of a launch runs: take the next item that nobody has, until none is left or time is up.

This is the "persistent threads" pattern (Aila and Laine, 2009), with a time limit. The card balances the load whatever
the items cost, and a launch is short however slow the card is; Windows resets a card that spends 2 s in one launch.
The host launches again for the items that are left.

A warp takes an item by drawing a *ticket*: the old value of a counter that it increments atomically. Every ticket for
an item is carried out, so after a launch the counter tells the host which items are finished.

A *primitive* is a function that the compiler replaces with an instruction of the card. Its Python body is for running a
kernel in simulation.
"""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from gpubake.kernels.device import WarpKernel
from gpubake.kernels.dsl import IntPointer, Warp, barrier, broadcast, clock, device_function, pointer_at

# The cells of `LaunchQueue.counters`.
TICKETS_DRAWN = 0
_START_TIME = 1  # the `clock` of the first warp that started
COUNTER_COUNT = 2

_simulated_atomics = Lock()


class LaunchQueue(NamedTuple):
    """The items of one launch on a card, and its time limits. It is the first parameter of every compiled kernel."""

    counters: Any  # COUNTER_COUNT int64, all 0 when the launch begins
    scratch: Any  # of all warps, one after another
    scratch_size: int  # elements for each warp
    first_item: int  # the item that ticket 0 stands for
    end_item: int
    launch_nanoseconds: int  # after so long, no more items are begun
    item_nanoseconds: int  # after so long, an item is overdue: its kernel may give up, and leave it to the CPU


def atomic_increment(cell: IntPointer) -> int:
    """A primitive that adds 1 to an int64 atomically, and returns what it held before."""
    with _simulated_atomics:
        cell[0] += 1
        return cell[0] - 1


def atomic_set_if_zero(cell: IntPointer, value: int) -> int:
    """A primitive that atomically stores `value` in an int64 if that holds 0, and returns what it held before."""
    with _simulated_atomics:
        old_value = cell[0]
        if old_value == 0:
            cell[0] = value
        return old_value


@cache
def make_item_loop(kernel: WarpKernel) -> Callable[..., None]:
    """Make the device function that each lane of a launch of `kernel` runs."""

    def run_items(
        queue: LaunchQueue, args: Any, warp_index: int, lane: int, warp_size: int, shuffle_buffer: IntPointer
    ) -> None:
        scratch = pointer_at(queue.scratch, warp_index * queue.scratch_size)
        while True:
            now = clock()
            item = queue.end_item
            if lane == 0:
                start_time = atomic_set_if_zero(pointer_at(queue.counters, _START_TIME), now)
                # The first warp of all always draws a ticket, so that every launch makes progress.
                if start_time == 0 or max(now - start_time, 0) < queue.launch_nanoseconds:
                    item = queue.first_item + atomic_increment(pointer_at(queue.counters, TICKETS_DRAWN))

            warp = Warp(lane, warp_size, shuffle_buffer, scratch, now + queue.item_nanoseconds)
            item = broadcast(warp, item)
            if item >= queue.end_item:
                return
            kernel(item, warp, args)
            barrier()  # the next item uses the same scratch

    return device_function(run_items)
