"""What every team of a launch does: it takes the next item that nobody has, until none is left or time is up.

So the card balances the load whatever the items cost, and a launch is short however slow the card is. The host
launches again for the items that are left. Windows resets a card that spends 2 s in one launch.
"""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from gpubake.kernels.device import Body
from gpubake.kernels.dsl import Ints, Team, barrier, clock, device, share, tail

_TICKETS, _STARTED = range(2)  # the cells of `LaunchQueue.queue`
_simulated_atomics = Lock()


class LaunchQueue(NamedTuple):
    """The first parameter of every kernel."""

    queue: Any  # two int64, both 0 at first: how many tickets were taken, and the clock when the first team started
    scratch: Any  # of all teams, side by side
    scratch_size: int  # elements for each team
    first: int  # the item that ticket 0 stands for
    end: int
    launch_nanoseconds: int  # after which no item is begun
    item_nanoseconds: int  # after which an item may give up


def take_ticket(counter: Ints) -> int:
    """A primitive. Add 1 to a cell, atomically, and return what it held."""
    with _simulated_atomics:
        counter[0] += 1
        return counter[0] - 1


def set_once(cell: Ints, value: int) -> int:
    """A primitive. Store `value` in a cell that holds 0, atomically, and return what the cell held."""
    with _simulated_atomics:
        before = cell[0]
        cell[0] = before or value
        return before


@cache
def make_worker(body: Body) -> Callable[..., None]:
    """A device function that runs `body` as one lane of a team. Its `number` counts the teams of the launch."""

    def run_items(work: LaunchQueue, args: Any, number: int, lane: int, lanes: int, board: Ints) -> None:
        scratch = tail(work.scratch, number * work.scratch_size)
        while True:
            now = clock()
            item = work.end
            if lane == 0:
                started = set_once(tail(work.queue, _STARTED), now)
                if started == 0 or max(now - started, 0) < work.launch_nanoseconds:
                    item = work.first + take_ticket(tail(work.queue, _TICKETS))
            team = Team(lane, lanes, board, scratch, now + work.item_nanoseconds)
            item = share(team, item)
            if item >= work.end:
                return
            body(item, team, args)
            barrier()

    return device(run_items)
