"""The sources of a pack: the files of its input folders and archives, laid over one another.

A *mount* is one such folder or archive, opened and listed.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from gpubake.errors import BakeError, ConfigError
from gpubake.files.stamps import NO_STAMP, FileStat, digest_of
from gpubake.formats.mishaps import check_not_lfs_pointer
from gpubake.project.globs import path_filter
from gpubake.project.loading import Pack
from gpubake.project.mounts import ArchiveMount, FolderMount, Mount


def extension(name: str) -> str:
    """The extension of a path, in lower case and without the dot. Empty if it has none."""
    _, dot, rest = name.rpartition(".")
    return rest.lower() if dot and "/" not in rest else ""


class FileGroup(NamedTuple):
    """All of a pack's files that have one extension."""

    names: list[str]  # sorted
    newest_date: int  # in nanoseconds
    stamp: int  # of them all, and of their names; NO_STAMP if any of them has no stamp that can be trusted


class StampedDigest(NamedTuple):
    """The digest of a file's content, and the stamp that the file had when it was read."""

    stamp: int
    digest: str  # empty if it could not be read


class PackFiles:
    """The sources of one pack, named by their paths inside it. Where several mounts hold a name, the last wins."""

    def __init__(self, mounts: Sequence[Mount], include: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        """A file is kept if it matches a glob of `include`, or that is empty, and no glob of `exclude`."""
        self.mounts = mounts
        self._patterns = (include, exclude)
        self.stats: dict[str, FileStat] = {}
        for mount in mounts:
            self.stats |= mount.stats
        if include or exclude:
            self.stats = {name: self.stats[name] for name in filter(path_filter(include, exclude), self.stats)}
        self._digests: dict[str, StampedDigest] = {}
        self._groups: dict[str, FileGroup] = {}

    def __reduce__(self) -> tuple[type["PackFiles"], tuple[object, ...]]:
        return PackFiles, (self.mounts, *self._patterns)

    @cached_property
    def _names_by_suffix(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.stats:
            suffix = name[name.rfind(".") :].lower()
            names.setdefault(suffix, []).append(name)
        return names

    def with_extension(self, extension: str) -> FileGroup:
        """The files that have an extension, which is given in lower case and without the dot."""
        if extension not in self._groups:
            names = sorted(self._names_by_suffix.get(f".{extension}", ()))
            stats = [self.stats[name] for name in names]
            stamps = [stat.stamp for stat in stats]
            names_hash = xxh3_64_intdigest("\0".join(names).encode("utf-8", "surrogatepass"))
            stamp = NO_STAMP if NO_STAMP in stamps else hash((names_hash, *stamps))
            newest_date = max([0, *(stat.modified for stat in stats)])
            self._groups[extension] = FileGroup(names, newest_date, stamp)
        return self._groups[extension]

    def mount_of(self, name: str) -> Mount:
        """The folder or archive from which the pack takes a file. Raises `KeyError` if none has it."""
        for mount in reversed(self.mounts):
            if name in mount.stats:
                return mount
        raise KeyError(name)

    def place(self, name: str) -> str:
        """Where a file lies, for messages. A name that is no file of the pack is returned as it is."""
        if name not in self.stats:
            return name
        return f"{self.mount_of(name).path.as_posix()}/{name}".removeprefix("./")

    def read_stamped(self, name: str) -> tuple[bytes, int]:
        """A file's content, and the stamp that goes with it. Raises `BakeError` if it cannot be read."""
        try:
            content, stamp = self.mount_of(name).read(name)
        except OSError as error:
            raise BakeError(f"cannot be read: {error.strerror}") from None
        check_not_lfs_pointer(content)
        return content, stamp

    def read(self, name: str) -> bytes:
        """A file's content. Raises `BakeError` if it cannot be read."""
        content, _ = self.read_stamped(name)
        return content

    def stamped_digest(self, name: str) -> StampedDigest:
        """The digest of a file, which is read only the first time that it is asked for."""
        if name not in self._digests:
            try:
                content, stamp = self.read_stamped(name)
            except BakeError:
                return StampedDigest(NO_STAMP, "")
            self._digests[name] = StampedDigest(stamp, digest_of(content))
        return self._digests[name]


class Mounts:
    """Opens the inputs of a project's packs. Each folder and archive is listed once, however many packs share it."""

    def __init__(self, closing: ExitStack, was_folder: Callable[[str, str], bool] = lambda *_: False) -> None:
        """Archives stay open until `closing` closes.

        `was_folder(pack, name)` says whether an earlier bake has read files below that name in that pack.
        """
        self.opened: dict[Path, Mount] = {}
        self.closing = closing
        self._was_folder = was_folder

    def __reduce__(self) -> tuple[type["Mounts"], tuple[ExitStack], dict[str, object]]:
        return Mounts, (ExitStack(),), {"opened": self.opened}

    def files_of(self, pack: Pack) -> PackFiles:
        """A pack's sources, with its archives laid over its folders.

        Raises `ConfigError` if an input is missing, and `BakeError` if an archive is damaged or a link to a folder
        leads nowhere.
        """
        mounts = []
        for path in (*pack.folders, *pack.archives):
            if path not in self.opened:
                self.opened[path] = self._open(pack, path)
            self._check_links(pack, self.opened[path])
            mounts.append(self.opened[path])
        return PackFiles(mounts, pack.include, pack.exclude)

    def has_broken_links(self) -> bool:
        """Whether any folder that has been listed holds a link that leads nowhere."""
        return any(mount.broken_links for mount in self.opened.values())

    def _open(self, pack: Pack, path: Path) -> Mount:
        try:
            return FolderMount(path) if path in pack.folders else ArchiveMount(path, self.closing)
        except OSError as error:
            raise ConfigError(f"{pack.place}: pack {pack.name}: {error.filename}: {error.strerror}") from None

    def _check_links(self, pack: Pack, mount: Mount) -> None:
        """Refuse a broken link that seems to be a folder, since it hides any number of sources.

        A broken link to a file fails only the job that reads it.
        """
        for name, cause in mount.broken_links.items():
            is_private = name.rpartition("/")[2].startswith("_")  # such folders are never listed
            is_excluded = not path_filter((), pack.exclude)(f"{name}/")
            if is_private or is_excluded:
                continue
            if not extension(name) or self._was_folder(pack.name, name):
                raise BakeError(
                    f"{mount.path.as_posix()}/{name}: is a link that leads nowhere ({cause}), so the pack {pack.name} "
                    "is not baked; restore what it leads to, or delete it"
                )
