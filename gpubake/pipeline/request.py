"""What a caller asks of a bake, and what it gets back."""

from collections.abc import Callable, Collection
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from gpubake.errors import BakeError, Cancelled


class Request(NamedTuple):
    """docs/api.md describes each field."""

    device: str = "auto"
    jobs: int | None = None
    force: bool = False
    only: Collection[str] = ()
    skip: Collection[str] = ()
    targets: Collection[str] = ()
    hand_over: Collection[str] = ()
    engine_baker: Path | None = None
    engine_timeout: float = 3600
    build_hash: str | None = None
    progress: Callable[[int, int], None] | None = None
    cancel: Event | None = None

    def check_cancel(self) -> None:
        if self.cancel and self.cancel.is_set():
            raise Cancelled("the bake was cancelled")


class Result(NamedTuple):
    """Paths are `<Pack>/<path>`."""

    output: Path
    baked: dict[str, str]  # each output that was made again, and why
    up_to_date: int
    removed: list[str]
    failures: list[str]
    device: str
    threads: int
    notes: list[str]  # the bakers' summaries
    report: dict[str, Any]  # as in Baking.report.json


class BakeFailed(BakeError):
    """Something could not be baked. All else was."""

    def __init__(self, result: Result) -> None:
        super().__init__("\n".join(result.failures))
        self.result = result
