"""The output folder: what its pack folders hold, and every change to them."""

import errno
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from gpubake.errors import ConfigError
from gpubake.files.lock import TreeLock
from gpubake.files.replacing import patiently, replace_file
from gpubake.files.set_aside import set_aside
from gpubake.files.stamps import ABSENT, BINARY, Stat, digest_of, read_file, stat_of, status_of_path
from gpubake.pipeline.disk import NOT_A_FILE, is_folder, list_tree, own_folder, parents, remove_all, subfolders
from gpubake.pipeline.journal import Journal, Record
from gpubake.pipeline.state import TreeState
from gpubake.project.sources import STATE_FOLDER

ENGINE_CACHE = ".baker-cache"
"""The engine's notes on its particle outputs. Like a pack, a folder of outputs."""

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | BINARY


def is_disk_full(error: OSError) -> bool:
    """Then no other file would fare better."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def describe(error: OSError) -> str:
    return f"{error.filename} cannot be written: {error.strerror}"


class Tree:
    """Holds the tree's lock until `closing` closes. Threads may share one.

    A file appears whole or not at all. None is replaced or removed unless a baker is known to have written its bytes.
    """

    def __init__(self, root: Path, closing: ExitStack, check_cancel: Callable[[], None]) -> None:
        self.root, self.state, self._prefix = root, root / STATE_FOLDER, f"{root}/"
        self._drafts = f"{self.state}/drafts"
        self._draft_numbers = count()
        try:
            root.mkdir(parents=True, exist_ok=True)
            own_folder(root, STATE_FOLDER)
            self.lock = TreeLock(self.state / "lock", check_cancel)
            closing.callback(self.lock.release)
            own_folder(root, f"{STATE_FOLDER}/drafts")
            for draft in os.listdir(self._drafts):
                with suppress(OSError):  # another program has it open
                    remove_all(f"{self._drafts}/{draft}")
            self.memory = TreeState(root)
            self.journal = Journal(self.state / "journal")
        except OSError as error:
            raise ConfigError(f"the output folder {root} cannot be used: {error.filename}: {error.strerror}") from None
        self.found: dict[str, Stat] = {}  # what the pack folders hold, kept true as they change
        self.folders: set[str] = set()
        self.claimed: set[str] = set()  # the packs of this project, now and before
        self.removed: list[str] = []
        self.failures: list[str] = []  # from `attempt`
        self.trusts_stamps = True

    @contextmanager
    def attempt(self, action: str = "written") -> Iterator[None]:
        """For a change to one file, whose failure must not keep the other files from being written."""
        try:
            yield
        except OSError as error:
            if is_disk_full(error):
                raise
            self.failures.append(f"{error.filename} cannot be {action}: {error.strerror}")

    def save_state(self) -> None:
        with self.attempt():
            self.settle(self.memory.path, self.memory.encode())

    def claim(self, project: str, packs: Collection[str]) -> None:
        """List the folders of the project's packs, and of those that it had before."""
        projects = self.memory.projects
        projects |= dict.fromkeys(packs, project)
        self.claimed = {ENGINE_CACHE, *(pack for pack, owner in projects.items() if owner == project)}
        names = {name.lower() for name in self.claimed}
        self.found, self.folders = list_tree(self._prefix, [n for n in subfolders(self._prefix) if n.lower() in names])
        self._doubt_unflushed()
        self.save_state()

    def _doubt_unflushed(self) -> None:
        """A power cut can leave a file's size and dates, and lose its content.

        Flushing each output would slow every bake. So after a restart the last ones lose their stamps, and are read.
        """
        since = self.memory.take_unflushed_since()
        if since is not None:
            doubtful = {
                path: record._replace(stamp=0)
                for path, record in self.journal.records.items()
                if record.stamp and (path not in self.found or self.found[path][1] >= since)
            }
            self.journal.commit(doubtful)

    def disown(self, kept: Collection[str]) -> None:
        """Forget the project's other packs, once they are swept."""
        projects = self.memory.projects
        self.memory.projects = {pack: projects[pack] for pack in projects if pack in kept or pack not in self.claimed}
        self.save_state()

    def settle(self, path: Path, content: bytes) -> None:
        """`replace`, unless the file is that already."""
        if not path.is_file() or path.read_bytes() != content:
            self.replace(str(path), content)

    def _create_draft(self) -> tuple[str, int]:
        """Its path and descriptor. The name is new, as Windows keeps an old draft while another program has it open."""
        while True:
            draft = f"{self._drafts}/{os.getpid()}-{next(self._draft_numbers)}"
            with suppress(FileExistsError):
                return draft, os.open(draft, _CREATE, 0o666)

    def replace(self, path: str, content: bytes) -> None:
        """Put a file in place, whatever was there. `put` is the way for an output."""
        draft = ""
        try:
            draft, handle = self._create_draft()
            try:
                written = os.write(handle, content)
                while written < len(content):
                    written += os.write(handle, memoryview(content)[written:])
            finally:
                os.close(handle)
            replace_file(draft, path)
        except BaseException as error:
            with suppress(OSError):
                os.remove(draft)
            raise (OSError(error.errno, error.strerror, path) if isinstance(error, OSError) else error) from None

    def make_folder(self, folder: str) -> None:
        if folder and folder not in self.folders:
            self.make_folder(folder.rpartition("/")[0])
            try:
                os.mkdir(path := self._prefix + folder)
            except FileExistsError:
                if not is_folder(os.lstat(path)):
                    raise OSError(errno.ENOTDIR, "a link or a file is where a folder must be", path) from None
            self.folders.add(folder)

    def holds(self, path: str, digest: str) -> bool:
        """Whether an output has this content. It is read only if it is not as the journal last saw it."""
        stat, record = self.found.get(path, NOT_A_FILE), self.journal.records.get(path)
        if stat is NOT_A_FILE:
            return False
        if record and record.stamp == stat[2] and self.trusts_stamps:
            return record.digest == digest
        try:
            return digest_of(read_file(self._prefix + path)[0]) == digest
        except OSError:
            return False

    def is_ours(self, path: str, record: Record | None) -> bool:
        """Whether a file has the bytes that a record says were baked, or only the zeros that a power cut leaves.

        Someone's work may hang on the answer, so the file is read whatever its stamp.
        """
        if record is None or self.found[path] is NOT_A_FILE:
            return False
        try:
            content = read_file(self._prefix + path)[0]
        except OSError:
            return False
        return digest_of(content) == record.digest or not content.strip(b"\0")

    def is_the_engines(self, path: str) -> bool:
        """Whether a file with an output's name was last written while the engine's baker was at work here."""
        return self.found[path] is not NOT_A_FILE and self.memory.was_engine_baking(self.found[path][1])

    def put(self, path: str, content: bytes, newest: int) -> tuple[str, int, bool]:
        """Write an output, unless it is that already. Returns its digest, its stamp, and whether it was written."""
        digest = digest_of(content)
        changed = self.found.get(path, ABSENT)[0] != len(content) or not self.holds(path, digest)
        if changed:
            record = self.journal.records.get(path)
            if path in self.found and not self.is_ours(path, record) and not self.is_the_engines(path):
                self.displace(path)
            self.make_folder(path.rpartition("/")[0])
            self.replace(self._prefix + path, content)
            self.restat(path)
        return digest, self.keep_newer(path, newest), changed

    def displace(self, path: str) -> None:
        """Set a file aside, and say so."""
        with suppress(FileNotFoundError):
            patiently(lambda: set_aside(self.root / path, self.root, path), self._prefix + path)
        del self.found[path]

    def keep_newer(self, path: str, newest: int) -> int:
        """See that an output is no older than its newest source, since the engine goes by dates. Returns its stamp."""
        if self.found[path][1] < newest:
            os.utime(self._prefix + path)
            self.restat(path)
        if self.found[path][1] < newest:  # a source from the future; only a file's owner may give it such a date
            os.utime(self._prefix + path, ns=(newest, newest))
            self.restat(path)
        return self.found[path][2]

    def note(self, found: dict[str, Stat]) -> None:
        """Take in what was written through a copy of this tree."""
        self.found |= found
        self.folders |= parents(found)

    def restat(self, path: str) -> None:
        self.found[path] = stat_of(status_of_path(self._prefix + path, follow_symlinks=False))

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            patiently(lambda: os.remove(self._prefix + path), self._prefix + path)
        del self.found[path]
        self.removed.append(path)

    def remove_if_empty(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(self._prefix + folder)
            self.folders.discard(folder)

    def rename(self, old: str, new: str) -> None:
        """A file, or a folder with all that it holds. Their records go along."""

        def renamed(path: str) -> str:
            return new + path[len(old) :] if f"{path}/".startswith(f"{old}/") else path

        self.make_folder(new.rpartition("/")[0])
        os.rename(self._prefix + old, self._prefix + new)
        moved = [old] if old in self.found else [path for path in self.found if renamed(path) != path]
        if old in self.folders:
            self.folders = set(map(renamed, self.folders))
        changes: dict[str, Record | None] = {}
        for path in moved:
            self.found[renamed(path)] = self.found.pop(path)
            if path in self.journal.records:
                changes[path] = None
                changes[renamed(path)] = self.journal.records[path]
        self.journal.commit(changes)
