"""Waits for a project's sources to change."""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from watchfiles import Change, watch

from gpubake.errors import ConfigError
from gpubake.project.directives import directive_files
from gpubake.project.loading import Project
from gpubake.project.mounts import FolderMount

_QUIET_MS, _LONGEST_MS = 25, 1000  # a burst of changes ends after a pause of the first, or after the second in all

_Changes = set[tuple[Change, str]]


class Watcher:
    """Input folders are watched with all that they hold. A file is watched by its folder, since editors replace it.

    So is what the links in those folders lead to.
    """

    def __init__(self, own_names: set[str]) -> None:
        self._own_names, self._open = own_names, ExitStack()  # of files that a bake leaves among the sources
        self._watched: tuple[set[str], set[str]] | None = None
        self._streams: list[Iterator[_Changes]] = []
        self._folders, self._named, self._output = set[str](), set[str](), ""
        self._links: dict[str, list[str]] = {}  # by input folder, where its links lead

    def close(self) -> None:
        self._open.close()

    def follow(self, project: Project) -> Project:
        """Changes to its sources count from now on. Returns it."""
        real, config = os.path.realpath, project.settings.config
        texts = [
            entry.value for layer in (config.root_entries, *config.sub_configs.values()) for entry in layer.values()
        ]
        files = [project.path, *(archive for pack in project.packs for archive in pack.archives)]
        files += (path for text in texts for path in directive_files(text, project.path.parent))
        files.append(project.settings.folders.project / "CMakeLists.txt")  # it has the engine's limits
        inputs = [folder for pack in project.packs for folder in pack.folders]
        self._folders = set(map(real, inputs))
        linked = [target for folder in self._folders for target in self._links_in(folder)]
        self._folders.update(filter(os.path.isdir, [*linked, real(project.settings.folders.engine / "Source")]))
        ends = [Path(real(path)) for path in (*map(Path, [*self._folders, *linked]), *files)]
        ends += (Path(real(path.parent), path.name) for path in (*inputs, *files) if path.is_symlink())
        self._named = {str(path) for end in ends for path in (end, *end.parents)}
        self._output = os.path.join(real(project.output), "")
        while (watched := self._present(ends)) != self._watched:  # again, if a folder came or went meanwhile
            with suppress(FileNotFoundError), ExitStack() as opening:
                pairs = zip(watched, (True, False), strict=True)
                streams = [opening.enter_context(closing(self._stream(own, deep))) for own, deep in pairs if own]
                for stream in streams:
                    next(stream)  # which starts it
                self.close()
                self._open, self._streams, self._watched = opening.pop_all(), list(streams), watched
        return project

    def _links_in(self, folder: str) -> list[str]:
        """It is listed again only after a change that may have brought or moved a link."""
        if folder not in self._links:
            try:
                self._links[folder] = FolderMount(Path(folder)).link_targets
            except OSError:  # the bake will tell
                return []
        return self._links[folder]

    def _present(self, ends: list[Path]) -> tuple[set[str], set[str]]:
        """The input folders that are there; and the nearest folder that is there above each of these."""
        parents = {next(filter(os.path.isdir, map(str, end.parents)), str(end)) for end in ends}
        return set(filter(os.path.isdir, self._folders)), parents

    def _stream(self, folders: set[str], is_deep: bool) -> Generator[_Changes, None, None]:
        """What has changed since it was last asked, which may be nothing."""
        try:
            yield from watch(
                *folders,
                watch_filter=None,
                debounce=_LONGEST_MS,
                step=_QUIET_MS if is_deep else _QUIET_MS // 2,
                rust_timeout=1,
                yield_on_timeout=True,
                recursive=is_deep,
                ignore_permission_denied=True,
            )
        except (OSError, RuntimeError) as error:
            if not all(map(os.path.isdir, folders)):
                raise FileNotFoundError from None
            raise ConfigError(f"the sources cannot be watched: {error}") from None

    def _counts(self, change: Change, path: str) -> bool:
        if change == Change.modified and os.path.isdir(path):  # what changed in it is told too
            return False
        if path in self._named:
            return True
        if f"{path}{os.sep}".startswith(self._output) or os.path.basename(path) in self._own_names:
            return False
        inside = (path[len(folder) :] for folder in self._folders if path.startswith(os.path.join(folder, "")))
        return any(f"{os.sep}." not in rest and f"{os.sep}~" not in rest for rest in inside)

    def wait(self) -> None:
        paths = set[str]()
        while not paths:
            paths = {path for stream in self._streams for change, path in next(stream) if self._counts(change, path)}
        if paths & self._named or any(os.path.islink(path) or os.path.isdir(path) for path in paths):
            self._links.clear()
        if paths & self._named:  # a folder that was replaced must be watched anew
            self._watched = None
