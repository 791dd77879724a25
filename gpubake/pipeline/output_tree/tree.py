"""The output tree while a bake has it locked: what its pack folders hold, and every change to them.

Its invariant: no file is replaced or removed unless a baker is known to have written its bytes. Any other file that is
in the way is *set aside*: moved to the tree's `.displaced` folder, with a warning.

Several configs may bake into one tree. So the tree's `state` notes which project has *claimed* each pack, and a bake
looks only at the folders of its own.
"""

import errno
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import ConfigError
from gpubake.files.lock import TreeLock
from gpubake.files.replacing import patiently
from gpubake.files.set_aside import set_aside
from gpubake.files.stamps import ABSENT, NO_STAMP, FileStat, digest_of, output_stat, read_file, status_of_path
from gpubake.pipeline.output_tree.disk import (
    NOT_A_FILE,
    ancestors_of,
    ensure_real_folder,
    is_folder,
    list_tree,
    parent_of,
    subfolders,
)
from gpubake.pipeline.output_tree.drafts import Drafts
from gpubake.pipeline.output_tree.journal import Journal, Record
from gpubake.pipeline.output_tree.state import TreeState
from gpubake.project.mounts import STATE_FOLDER

ENGINE_CACHE = ".baker-cache"
"""The folder of the engine's notes on its particle outputs. It is treated like a pack."""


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


class OutputTree:
    """An output folder with its journal and state. Threads may share one. A `path: str` is `<Pack>/<path>`."""

    def __init__(self, root: Path, closing: ExitStack, check_cancel: Callable[[], None]) -> None:
        """Make the folder if need be, and lock it until `closing` closes. `check_cancel` may end a wait for the lock.

        Raises `ConfigError` if the folder cannot be used.
        """
        self.root = root
        self.state_folder = root / STATE_FOLDER
        self._prefix = f"{root}/"
        try:
            root.mkdir(parents=True, exist_ok=True)
            ensure_real_folder(root, STATE_FOLDER)
            self.lock = TreeLock(self.state_folder / "lock", check_cancel)
            closing.callback(self.lock.release)
            ensure_real_folder(root, f"{STATE_FOLDER}/drafts")
            self._drafts = Drafts(f"{self.state_folder}/drafts")
            self.state = TreeState(root)
            self.journal = Journal(self.state_folder / "journal")
        except OSError as error:
            raise ConfigError(f"the output folder {root} cannot be used: {error.filename}: {error.strerror}") from None

        # What the project's pack folders hold. `claim` lists them, and each change keeps them true.
        self.files: dict[str, FileStat] = {}
        self.folders: set[str] = set()

        self.claimed_packs: set[str] = set()  # those of this project, now and at earlier bakes
        self.removed: list[str] = []  # the outputs that this bake has removed
        self.failures: list[str] = []  # the messages from `attempt`
        self.trusts_stamps = True  # a forced bake reads every output instead

    @contextmanager
    def attempt(self, action: str = "written") -> Iterator[None]:
        """A context for a change to one file. Its failure is noted, and does not keep other files from being written.

        `action` ends the message "... cannot be". A full disk is raised.
        """
        try:
            yield
        except OSError as error:
            if is_disk_full(error):
                raise
            self.failures.append(f"{error.filename} cannot be {action}: {error.strerror}")

    # The packs that belong to the project.

    def claim(self, project: str, packs: Collection[str]) -> None:
        """Note that the packs are of the config named `project`. List their folders, and those of its earlier packs."""
        owners = self.state.project_of_pack
        owners |= dict.fromkeys(packs, project)
        self.claimed_packs = {ENGINE_CACHE, *(pack for pack, owner in owners.items() if owner == project)}
        lower_names = {name.lower() for name in self.claimed_packs}
        top_folders = [name for name in subfolders(self._prefix) if name.lower() in lower_names]
        self.files, self.folders = list_tree(self._prefix, top_folders)
        self._distrust_unflushed_outputs()
        self.save_state()

    def _distrust_unflushed_outputs(self) -> None:
        """After a restart, take the stamps from the outputs that were written last, so that they are read.

        A power cut can leave a file's size and dates, and lose its content. Flushing each output would slow every bake.
        """
        since = self.state.take_unflushed_since()
        if since is None:
            return
        doubtful = {
            path: record._replace(stamp=NO_STAMP)
            for path, record in self.journal.records.items()
            if record.stamp != NO_STAMP and (path not in self.files or self.files[path].modified >= since)
        }
        self.journal.commit(doubtful)

    def disown_packs_except(self, kept: Collection[str]) -> None:
        """Forget that the project's other packs were its own, once they are swept."""
        self.state.project_of_pack = {
            pack: owner
            for pack, owner in self.state.project_of_pack.items()
            if pack in kept or pack not in self.claimed_packs
        }
        self.save_state()

    # gpubake's own files: the state, the reports and the build hash.

    def write_file(self, path: str | Path, content: bytes) -> None:
        """Put a file in place by its path on the disk, whatever was there. For an output, use `store`."""
        self._drafts.write(str(path), content)

    def write_if_changed(self, path: Path, content: bytes) -> None:
        """Call `write_file`, unless the file has that content already."""
        if not path.is_file() or path.read_bytes() != content:
            self.write_file(path, content)

    def save_state(self) -> None:
        """Write the `state`, if it has changed."""
        with self.attempt():
            self.write_if_changed(self.state.path, self.state.encode())

    # Questions about a file in a pack.

    def has_content(self, path: str, digest: str) -> bool:
        """Whether an output is there with a digest. It is read only if its stamp is not the one in the journal."""
        stat = self.files.get(path, NOT_A_FILE)
        if stat is NOT_A_FILE:
            return False
        record = self.journal.records.get(path)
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
        if record is None or self.files[path] is NOT_A_FILE:
            return False
        try:
            content = read_file(self._prefix + path)
        except OSError:
            return False
        return digest_of(content) == record.digest or not content.strip(b"\0")

    def was_written_by_engine(self, path: str) -> bool:
        """Whether a file with an output's name was last written while the engine's baker was at work here."""
        stat = self.files[path]
        return stat is not NOT_A_FILE and self.state.was_engine_baking(stat.modified)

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
        return self.is_as_recorded(path, self.journal.records.get(path)) or self.was_written_by_engine(path)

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

    def add_files(self, files: dict[str, FileStat]) -> None:
        """Take in what a forked worker has written through its copy of this tree."""
        self.files |= files
        self.folders |= ancestors_of(files)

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

    def remove(self, path: str) -> None:
        """Delete an output. The caller has made sure that a baker wrote it."""
        with suppress(FileNotFoundError):
            patiently(lambda: os.remove(self._prefix + path), self._prefix + path)
        del self.files[path]
        self.removed.append(path)

    def remove_if_empty(self, folder: str) -> None:
        """Delete a folder, unless it holds anything."""
        with suppress(OSError):
            os.rmdir(self._prefix + folder)
            self.folders.discard(folder)

    def rename(self, old: str, new: str) -> None:
        """Rename a file, or a folder with all that it holds. Their records go along."""

        def renamed(path: str) -> str:
            return new + path[len(old) :] if f"{path}/".startswith(f"{old}/") else path

        self.make_folder(parent_of(new))
        os.rename(self._prefix + old, self._prefix + new)
        if old in self.folders:
            self.folders = set(map(renamed, self.folders))
        moved = [old] if old in self.files else [path for path in self.files if renamed(path) != path]
        for path in moved:
            self.files[renamed(path)] = self.files.pop(path)
        records = self.journal.records
        recorded = [path for path in moved if path in records]
        self.journal.commit({renamed(path): records[path] for path in recorded}, forget=recorded)
