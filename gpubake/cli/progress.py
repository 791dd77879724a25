"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def progress_bar(unit: str, quiet: bool) -> Iterator[Callable[[int, int], None] | None]:
    """Shown only on a terminal."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with ExitStack() as stack:
        bars: list[Any] = []

        def show(done: int, total: int) -> None:
            if not bars:  # not before, so that it does not share a line with notices
                bars.append(stack.enter_context(tqdm(total=total, initial=done, unit=unit, leave=False)))
            bars[0].total = total
            bars[0].update(done - bars[0].n)

        yield show
