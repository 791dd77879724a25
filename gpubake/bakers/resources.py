"""What a job may learn of the project beyond the sources of its own pack.

A *resource* is an output as the game finds it: by its path without the pack, in the last pack that has that path.
"""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from gpubake.files.stamps import digest_of
from gpubake.project.sources import PackFiles

MISSING = ""
"""In place of a digest: there is no such file."""

UNSTEADY = "unsteady"
"""In place of a digest: the file cannot be read, or it changed between two readings. No file has this digest."""


def digest_or_missing(content: bytes | None) -> str:
    """The digest of a file's content, or MISSING for None."""
    return MISSING if content is None else digest_of(content)


class ForeignWork(NamedTuple):
    """The bakers of one pack that gpubake does not run itself, and the sources that they have."""

    bakers: list[str]
    files: PackFiles


class Resources(Protocol):
    """The other packs, and the outputs of the orders below the asking job's. The pipeline implements it."""

    def outputs(self) -> Iterable[str]:
        """The `<Pack>/<path>` of every output of a lower order."""

    def read_output(self, path: str) -> bytes | None:
        """The content of the output `<Pack>/<path>`. None unless a baker of a lower order makes it."""

    def output_digest(self, path: str) -> str:
        """The digest of what `read_output` gives, or MISSING. A bake knows it without reading the file."""

    def find_resource(self, path: str) -> str:
        """The `<Pack>/<path>` of a resource. Empty, which is no output's path, unless a lower order makes it."""

    def will_have_resource(self, path: str, baker: str, source: str) -> bool:
        """Whether a resource is baked; or some pack has its `source`, for a `baker` that gpubake does not run."""

    def last_pack_with(self, baker: str, source: str) -> PackFiles | None:
        """The files of the last pack that lists a baker and has a source."""

    def is_overridden(self, baker: str, pack: str, source: str) -> bool:
        """Whether the last pack that lists `baker` and has `source` takes it from another place than `pack` does."""

    def packs_of(self, baker: str) -> list[tuple[str, PackFiles]]:
        """The name and the files of each pack that lists a baker."""

    def foreign_work(self) -> list[ForeignWork]:
        """An entry for each pack with bakers that are handed over or left out."""
