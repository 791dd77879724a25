"""The progress bar. tqdm is slow to import, so it is imported only when there is progress to show."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def progress_bar(unit: str, quiet: bool) -> Iterator[Callable[[int, int], None] | None]:
    """A context that gives a `progress(done, total)` callback, which draws a bar on standard error.

    It gives None if `quiet` is set, or if standard error is not a terminal. `unit` follows the numbers, as " files"
    does. The bar is erased when the context ends.
    """
    if quiet or not sys.stderr.isatty():
        yield None
        return

    with ExitStack() as closing:
        bar = None

        def show_progress(done: int, total: int) -> None:
            nonlocal bar
            if bar is None:  # the bar appears no sooner, so that it does not share a line with notices
                from tqdm import tqdm

                bar = closing.enter_context(tqdm(total=total, initial=done, unit=unit, leave=False))
            bar.total = total
            bar.update(done - bar.n)

        yield show_progress
