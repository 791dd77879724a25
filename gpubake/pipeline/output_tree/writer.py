"""Puts outputs into the output tree's packs, on any thread or in a helper process.

Its invariant: no file is replaced unless a baker is known to have written its bytes. Any other file that is in the way
is *set aside*: moved to the tree's `.displaced` folder, with a warning.
"""

import errno
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpubake.files.replacing import patiently
from gpubake.files.set_aside import set_aside
from gpubake.files.stamps import ABSENT, FileStat, digest_of, output_stat, read_file, status_of_path
from gpubake.pipeline.output_tree.disk import NOT_A_FILE, is_folder, parent_of
from gpubake.pipeline.output_tree.drafts import Drafts
from gpubake.pipeline.output_tree.journal import Record
from gpubake.pipeline.output_tree.state import TreeState
from gpubake.workers.shared import Shared


class StoredOutput(NamedTuple):
    """An output that is now in place."""

    digest: str
    stamp: int
    was_written: bool  # false if the file had that content already


def is_disk_full(error: OSError) -> bool:
    """Whether a write failed for want of room, so that no other file would fare better."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def describe_write_error(error: OSError) -> str:
    """The message for a file that could not be written."""
    return f"{error.filename} cannot be written: {error.strerror}"


class OutputWriter:
    """What is known of some outputs of a locked tree, and the means to write them. A `path: str` is `<Pack>/<path>`."""

    def __init__(
        self, root: Path, drafts: Shared[Drafts], state: Shared[TreeState], records: Mapping[str, Record]
    ) -> None:
        self.root = root
        self.files: dict[str, FileStat] = {}  # those that are there. Each change keeps this true
        self.trusts_stamps = True  # a forced bake reads every output instead
        self._prefix = f"{root}/"
        self._drafts = drafts
        self._state = state
        self._records = records
        self._folders = Shared(set[str]())

    @property
    def folders(self) -> set[str]:
        """The folders that are known to be there."""
        return self._folders.get()

    def writer_for(self, paths: Collection[str]) -> "OutputWriter":
        """A writer that knows only of some paths, and so is quick to pickle. This one does not learn what it writes."""
        there = [path for path in paths if path in self.files]
        # A record's other fields say how the output was made, which a writer does not ask.
        recorded = {path: self._records[path] for path in there if path in self._records}
        records = {path: Record(old.baker, old.order, old.digest, old.stamp) for path, old in recorded.items()}
        writer = OutputWriter(self.root, self._drafts, self._state, records)
        writer.files = {path: self.files[path] for path in there}
        writer.trusts_stamps = self.trusts_stamps
        writer._folders = self._folders
        return writer

    def write_file(self, path: str | Path, content: bytes) -> None:
        """Put a file in place by its path on the disk, whatever was there. For an output, use `store`."""
        self._drafts.get().write(str(path), content)

    # Questions about a file in a pack.

    def has_content(self, path: str, digest: str) -> bool:
        """Whether an output is there with a digest. It is read only if its stamp is not the one in the journal."""
        stat = self.files.get(path, NOT_A_FILE)
        if stat == NOT_A_FILE:
            return False
        record = self._records.get(path)
        if record and record.stamp == stat.stamp and self.trusts_stamps:
            return record.digest == digest
        try:
            return digest_of(read_file(self._prefix + path)) == digest
        except OSError:
            return False

    def is_as_recorded(self, path: str, record: Record | None) -> bool:
        """Whether a file has the bytes that a record says were baked, or only the zeros that a power cut leaves.

        Someone's work may hang on the answer, so the file is read whatever its stamp.
        """
        if record is None or self.files[path] == NOT_A_FILE:
            return False
        try:
            content = read_file(self._prefix + path)
        except OSError:
            return False
        return digest_of(content) == record.digest or not content.strip(b"\0")

    def was_written_by_engine(self, path: str) -> bool:
        """Whether a file with an output's name was last written while the engine's baker was at work here."""
        stat = self.files[path]
        return stat != NOT_A_FILE and self._state.get().was_engine_baking(stat.modified)

    # Changes to the packs.

    def store(self, path: str, content: bytes, newest_source_date: int) -> StoredOutput:
        """Write an output, unless it has that content already, and see that it is no older than its sources.

        `newest_source_date` is in nanoseconds.
        """
        digest = digest_of(content)
        is_there = self.files.get(path, ABSENT).size == len(content) and self.has_content(path, digest)
        if not is_there:
            if path in self.files and not self._may_replace(path):
                self.set_aside(path)
            self.make_folder(parent_of(path))
            self.write_file(self._prefix + path, content)
            self.refresh_stat(path)
        return StoredOutput(digest, self.keep_newer(path, newest_source_date), not is_there)

    def _may_replace(self, path: str) -> bool:
        return self.is_as_recorded(path, self._records.get(path)) or self.was_written_by_engine(path)

    def keep_newer(self, path: str, date: int) -> int:
        """See that an output is no older than a date in nanoseconds, as the engine goes by dates. Returns its stamp."""
        if self.files[path].modified < date:
            os.utime(self._prefix + path)
            self.refresh_stat(path)
        if self.files[path].modified < date:  # a source from the future; only a file's owner may give it such a date
            os.utime(self._prefix + path, ns=(date, date))
            self.refresh_stat(path)
        return self.files[path].stamp

    def refresh_stat(self, path: str) -> None:
        """Bring a file's entry in `files` up to date."""
        self.files[path] = output_stat(status_of_path(self._prefix + path, follow_symlinks=False))

    def make_folder(self, folder: str) -> None:
        """Make a folder and those above it. Raises `OSError` if a link or a file is in the way."""
        if not folder or folder in self.folders:
            return
        self.make_folder(parent_of(folder))
        on_disk = self._prefix + folder
        try:
            os.mkdir(on_disk)
        except FileExistsError:
            if not is_folder(os.lstat(on_disk)):
                raise OSError(errno.ENOTDIR, "a link or a file is where a folder must be", on_disk) from None
        self.folders.add(folder)

    def set_aside(self, path: str) -> None:
        """Move a file that may be somebody's work out of its pack, and tell the user."""
        with suppress(FileNotFoundError):
            patiently(lambda: set_aside(self.root / path, self.root, path), self._prefix + path)
        del self.files[path]
