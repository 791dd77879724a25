"""What a caller asks of a bake, and what it gets back."""

from collections.abc import Callable, Collection
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple

from gpubake.errors import BakeError, Cancelled
from gpubake.project.stored_engine import NO_ENGINE_ADVICE

if TYPE_CHECKING:
    from gpubake.cache.options import CacheOptions

DEFAULT_ENGINE_TIMEOUT = 3600


class BakeRequest(NamedTuple):
    """The options of one bake. They are those of the command line, and docs/api.md describes them."""

    device: str = "auto"
    jobs: int | None = None  # how many workers; None for the default
    force: bool = False  # bake every output again, stale or not
    only: Collection[str] = ()  # the names of the bakers to run; empty for all
    skip: Collection[str] = ()  # the names of bakers to leave out
    targets: Collection[str] = ()  # the paths of the sources, outputs or folders to bake; empty for all
    hand_over: Collection[str] = ()  # the names of bakers to hand over, though gpubake could run them
    engine_baker: Path | None = None  # the engine's own baking program
    engine_advice: str = NO_ENGINE_ADVICE  # how to get that program, if there is none
    engine_timeout: float = DEFAULT_ENGINE_TIMEOUT  # the seconds for which that program may run
    build_hash: str | None = None  # marks a complete output tree as baked for one build of the engine
    cache: "CacheOptions | None" = None
    progress: Callable[[int, int], None] | None = None  # is told how many stale jobs are done, and how many there are
    cancel: Event | None = None

    def check_cancel(self) -> None:
        """Raise `Cancelled` if the caller has set `cancel`."""
        if self.cancel and self.cancel.is_set():
            raise Cancelled("the bake was cancelled")


class Result(NamedTuple):
    """What a bake has done. Paths of outputs are `<Pack>/<path>`."""

    output: Path  # the root of the output tree
    baked: dict[str, str]  # each output that was made again, and why
    up_to_date: int  # how many outputs were not stale
    removed: list[str]
    failures: list[str]  # a message for each
    device: str
    threads: int
    notes: list[str]  # the bakers' summaries
    report: dict[str, Any]  # as in Baking.report.json
    from_cache: int = 0  # how many of those in `baked` were fetched from the cache


class BakeFailed(BakeError):
    """Something could not be baked. All else was, and `result` says what."""

    def __init__(self, result: Result) -> None:
        super().__init__("\n".join(result.failures))
        self.result = result
