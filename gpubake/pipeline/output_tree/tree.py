"""The output tree while a bake has it locked: what its pack folders hold, and every change to them.

Its invariant: no file is replaced or removed unless a baker is known to have written its bytes. Any other file that is
in the way is *set aside*: moved to the tree's `.displaced` folder, with a warning.

Several configs may bake into one tree. So the tree's `state` notes which project has *claimed* each pack, and a bake
looks only at the folders of its own.
"""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gpubake.errors import ConfigError
from gpubake.files.lock import TreeLock
from gpubake.files.replacing import patiently
from gpubake.files.stamps import NO_STAMP, FileStat
from gpubake.pipeline.output_tree.disk import (
    ancestors_of,
    ensure_real_folder,
    list_tree,
    parent_of,
    subfolders,
)
from gpubake.pipeline.output_tree.drafts import Drafts
from gpubake.pipeline.output_tree.journal import Journal
from gpubake.pipeline.output_tree.state import TreeState
from gpubake.pipeline.output_tree.writer import OutputWriter, is_disk_full
from gpubake.project.mounts import STATE_FOLDER
from gpubake.workers.shared import Shared

ENGINE_CACHE = ".baker-cache"
"""The folder of the engine's notes on its particle outputs. It is treated like a pack."""


class OutputTree(OutputWriter):
    """An output folder with its journal and state. Threads may share one. A `path: str` is `<Pack>/<path>`."""

    def __init__(self, root: Path, closing: ExitStack, check_cancel: Callable[[], None]) -> None:
        """Make the folder if need be, and lock it until `closing` closes. `check_cancel` may end a wait for the lock.

        Raises `ConfigError` if the folder cannot be used.
        """
        self.state_folder = root / STATE_FOLDER
        try:
            root.mkdir(parents=True, exist_ok=True)
            ensure_real_folder(root, STATE_FOLDER)
            self.lock = TreeLock(self.state_folder / "lock", check_cancel)
            closing.callback(self.lock.release)
            ensure_real_folder(root, f"{STATE_FOLDER}/drafts")
            drafts = Drafts(f"{self.state_folder}/drafts")
            self.state = TreeState(root)
            self.journal = Journal(self.state_folder / "journal")
        except OSError as error:
            raise ConfigError(f"the output folder {root} cannot be used: {error.filename}: {error.strerror}") from None

        super().__init__(root, Shared(drafts), Shared(self.state), self.journal.records)  # `claim` lists the files
        self.claimed_packs: set[str] = set()  # those of this project, now and at earlier bakes
        self.removed: list[str] = []  # the outputs that this bake has removed
        self.failures: list[str] = []  # the messages from `attempt`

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
        self.files, folders = list_tree(self._prefix, top_folders)
        self._folders = Shared(folders)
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

    def write_if_changed(self, path: Path, content: bytes) -> None:
        """Call `write_file`, unless the file has that content already."""
        if not path.is_file() or path.read_bytes() != content:
            self.write_file(path, content)

    def save_state(self) -> None:
        """Write the `state`, if it has changed."""
        with self.attempt():
            self.write_if_changed(self.state.path, self.state.encode())

    # Changes to the packs, besides those of an `OutputWriter`.

    def add_files(self, files: dict[str, FileStat]) -> None:
        """Take in what has been written through a result of `writer_for`."""
        self.files |= files
        self.folders.update(ancestors_of(files))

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
            self._folders = Shared(set(map(renamed, self.folders)))
        moved = [old] if old in self.files else [path for path in self.files if renamed(path) != path]
        for path in moved:
            self.files[renamed(path)] = self.files.pop(path)
        records = self.journal.records
        recorded = [path for path in moved if path in records]
        self.journal.commit({renamed(path): records[path] for path in recorded}, forget=recorded)
