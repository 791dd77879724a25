"""What a baker is: it lists jobs, reads through a `Reader`, and returns outputs. It never writes or starts a thread."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from gpubake.errors import BakeError
from gpubake.kernels.device import Device
from gpubake.project.sources import Source

Parts = Sequence[bytes | memoryview]
"""A file's content, in pieces, so that pixels are not copied just to be joined."""


class Job(NamedTuple):
    source: str  # both are paths inside the pack
    output: str


class Reader:
    """One job's view of its pack. It notes each path asked for, and what was found there, if anything."""

    def __init__(self, files: Mapping[str, Source]) -> None:
        self._files = files
        self.reads: dict[str, Source | None] = {}

    def find(self, *names: str) -> str | None:
        """The first of `names` that the pack has."""
        for name in names:
            self.reads[name] = self._files.get(name)
            if self.reads[name]:
                return name
        return None

    def read(self, name: str) -> bytes:
        source = self.reads[name] = self._files[name]
        try:
            return source.mount.read(name)
        except OSError as error:
            raise BakeError(f"cannot be read: {error.strerror}") from None


class Baked(NamedTuple):
    job: Job
    content: Parts
    counts: Counter[str]  # added up for the summary
    entry: bytes = b""  # for the pack's index


class Failed(NamedTuple):
    job: Job
    cause: str


class Baker(Protocol):
    """Made from the settings, which it checks, once a bake. Several threads call `bake` at once."""

    uses_kernels: bool

    def jobs(self, names: Iterable[str]) -> Iterator[Job]:
        """The work for a pack with these files."""

    def bake(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """One result a job, in any order."""

    def index_name(self, pack: str) -> str | None:
        """The output that sums up all of a pack's jobs, if there is one."""

    def index(self, entries: Mapping[str, bytes]) -> Parts:
        """That output, from the entry of every job's output."""
