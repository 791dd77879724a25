"""Waits for a project's sources to change, for `gpubake --watch`.

Folders are watched in two ways:

- An input folder is watched *recursively*, with all that it holds. So are the engine's sources, and each folder that a
  link among the inputs leads to.
- A path that can itself be replaced is watched through its *parent*, since a watch on the path would stay with the old
  file. Editors save a config in that way, and an input folder can be renamed, or be made only later.

Both report more than matters, such as the outputs, so each change is then judged by its path. The system reports real
paths, and so all paths that are kept here have their links resolved.
"""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from watchfiles import Change, watch

from gpubake.errors import ConfigError
from gpubake.project.directives import directive_files
from gpubake.project.loading import Project
from gpubake.project.mounts import FolderMount
from gpubake.project.options import LOCAL_FILE, SHARED_FILE

# One save is often a burst of changes. A burst is over after this pause, or when it has lasted this long.
_BURST_PAUSE_MS = 25
_LONGEST_BURST_MS = 1000

_PathChanges = set[tuple[Change, str]]  # what happened, and to which path


class _WatchedFolders(NamedTuple):
    """The folders that the system is asked to watch. All of them exist."""

    recursive: set[str]
    parents: set[str]  # only their direct entries are watched


def _single_inputs(project: Project) -> list[Path]:
    """The files that a bake reads outside the input folders, whether or not they exist."""
    paths = [project.path]
    for pack in project.packs:
        paths += pack.archives

    config = project.settings.config
    for entries in (config.root_entries, *config.sub_configs.values()):
        for entry in entries.values():
            paths += directive_files(entry.value, project.path.parent)

    paths.append(project.settings.folders.project / "CMakeLists.txt")  # it has the engine's limits
    paths += (project.settings.folders.project / name for name in (SHARED_FILE, LOCAL_FILE))
    return paths


def _nearest_existing_parent(path: Path) -> str:
    """The nearest folder above a path that exists, or the path itself if there is none."""
    return next((str(parent) for parent in path.parents if os.path.isdir(parent)), str(path))


def _is_visible_in(path: str, folder: str) -> bool:
    """Whether a path is inside a folder, by names that a bake lists. It lists none that starts with "." or "~"."""
    if not path.startswith(os.path.join(folder, "")):
        return False
    part_inside = path[len(folder) :]
    return f"{os.sep}." not in part_inside and f"{os.sep}~" not in part_inside


def _change_stream(folders: set[str], is_recursive: bool) -> Generator[_PathChanges, None, None]:
    """Yield, each time it is asked, what has changed in the folders since the last time. That may be nothing.

    The watch begins when the stream is first asked. Raises `FileNotFoundError` if a folder has gone, and `ConfigError`
    if the system cannot watch them.
    """
    # Asking takes at least one pause, and the streams are asked in turn. So that of the parents is kept short.
    pause_ms = _BURST_PAUSE_MS if is_recursive else _BURST_PAUSE_MS // 2
    try:
        yield from watch(
            *folders,
            watch_filter=None,
            debounce=_LONGEST_BURST_MS,
            step=pause_ms,
            rust_timeout=1,  # with `yield_on_timeout`: do not wait for a change
            yield_on_timeout=True,
            recursive=is_recursive,
            ignore_permission_denied=True,
        )
    except (OSError, RuntimeError) as error:
        if not all(map(os.path.isdir, folders)):
            raise FileNotFoundError from None
        raise ConfigError(f"the sources cannot be watched: {error}") from None


class Watcher:
    """Watches a project's sources. Call `follow` before each bake, `wait` after it, and `close` at the end."""

    def __init__(self, ignored_names: set[str]) -> None:
        """`ignored_names` are the names of files that a bake itself leaves among the sources."""
        self._ignored_names = ignored_names

        # Which changes matter.
        self._source_folders = set[str]()  # those inside these folders
        self._key_paths = set[str]()  # those to these very paths: each source folder, single input, link and parent
        self._output_prefix = ""  # but none inside the output tree
        self._link_targets_by_folder: dict[str, list[str]] = {}

        # What the system watches.
        self._watched: _WatchedFolders | None = None
        self._streams: list[Iterator[_PathChanges]] = []
        self._closing = ExitStack()

    def close(self) -> None:
        """Stop watching."""
        self._closing.close()

    def follow(self, project: Project) -> None:
        """Watch this project's sources from now on. Raises `ConfigError` if the system cannot watch them."""
        input_folders = [folder for pack in project.packs for folder in pack.folders]
        single_inputs = _single_inputs(project)
        engine_sources = os.path.realpath(project.settings.folders.engine / "Source")

        real_input_folders = {os.path.realpath(folder) for folder in input_folders}
        link_targets = [target for folder in real_input_folders for target in self._link_targets_in(folder)]
        other_folders = {path for path in (*link_targets, engine_sources) if os.path.isdir(path)}
        self._source_folders = real_input_folders | other_folders

        replaceable = [Path(os.path.realpath(path)) for path in (*self._source_folders, *link_targets)]
        replaceable += [Path(os.path.realpath(path)) for path in single_inputs]
        for path in (*input_folders, *single_inputs):
            if path.is_symlink():  # the link can be replaced, as well as what it leads to
                replaceable.append(Path(os.path.realpath(path.parent), path.name))
        self._key_paths = {str(key_path) for path in replaceable for key_path in (path, *path.parents)}
        self._output_prefix = os.path.join(os.path.realpath(project.output), "")

        # A folder can come or go while the watch begins, so look again until the right folders are watched.
        while (wanted := self._folders_to_watch(replaceable)) != self._watched:
            with suppress(FileNotFoundError):
                self._start_watching(wanted)

    def wait(self) -> None:
        """Return once something has changed that could change a bake."""
        changed_paths = set[str]()
        while not changed_paths:
            for stream in self._streams:
                changes = next(stream)
                changed_paths.update(path for change, path in changes if self._matters(change, path))

        key_path_changed = not changed_paths.isdisjoint(self._key_paths)
        if key_path_changed:
            self._watched = None  # a folder that was replaced must be watched anew
        if key_path_changed or any(os.path.islink(path) or os.path.isdir(path) for path in changed_paths):
            self._link_targets_by_folder.clear()  # a link may have come or moved

    def _link_targets_in(self, folder: str) -> list[str]:
        """Where the links in an input folder lead. Finding them lists the whole folder, so the answer is kept."""
        if folder not in self._link_targets_by_folder:
            try:
                self._link_targets_by_folder[folder] = FolderMount(Path(folder)).link_targets
            except OSError:  # the bake will report it
                return []
        return self._link_targets_by_folder[folder]

    def _folders_to_watch(self, replaceable: list[Path]) -> _WatchedFolders:
        """The source folders that exist now, and the nearest folder that exists above each `replaceable` path."""
        return _WatchedFolders(
            recursive={folder for folder in self._source_folders if os.path.isdir(folder)},
            parents={_nearest_existing_parent(path) for path in replaceable},
        )

    def _start_watching(self, folders: _WatchedFolders) -> None:
        """Watch these folders in place of the old ones, which stay watched if this raises as `_change_stream` does."""
        streams = []
        if folders.recursive:
            streams.append(_change_stream(folders.recursive, is_recursive=True))
        if folders.parents:
            streams.append(_change_stream(folders.parents, is_recursive=False))

        with ExitStack() as opening:
            for stream in streams:
                opening.enter_context(closing(stream))
                next(stream)  # this begins the watch
            self.close()
            self._closing = opening.pop_all()
        self._streams = list(streams)
        self._watched = folders

    def _matters(self, change: Change, path: str) -> bool:
        """Whether a change that the system has reported could change a bake."""
        if change == Change.modified and os.path.isdir(path):  # what changed inside the folder is reported too
            return False
        if path in self._key_paths:
            return True
        is_output = f"{path}{os.sep}".startswith(self._output_prefix)
        if is_output or os.path.basename(path) in self._ignored_names:
            return False
        return any(_is_visible_in(path, folder) for folder in self._source_folders)
