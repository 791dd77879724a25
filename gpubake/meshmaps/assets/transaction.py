"""Changes several files of a project: all of them or none, even if the process is killed.

A project here is a folder that keeps mesh maps under `Assets`, and gpubake's own files under `Library`.

This is an undo log. With the project locked, `commit` takes four steps:

1. It writes the list of changes to `Library/MeshMaps.pending`, as JSON: `[[path, old digest, new digest], ...]`.
2. Beside each file it writes the new content as `.<name>.new.tmp`, and a backup of the old as `.<name>.old.tmp`.
3. It renames each new file into place.
4. It removes the temporary files, and then the list.

So a list that is found when the lock is taken belongs to a write that was cut short. If every file has its new digest,
only step 4 is left to do. Otherwise the write is undone from the backups.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128_hexdigest

from gpubake.errors import BakeError
from gpubake.files.lock import TreeLock
from gpubake.files.replacing import patiently, replace_file
from gpubake.meshmaps.settings import EXTENSION_BY_FORMAT

LOCK_FILE = Path("Library", "MeshMaps.lock")
_PENDING_FILE = Path("Library", "MeshMaps.pending")


class _FileChange(NamedTuple):
    """A row of the list of changes. The order of the fields is the stored format."""

    path: str  # from the project's folder
    old_digest: str | None  # None if the file is created
    new_digest: str | None  # None if the file is removed


def _staged_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.new.tmp")


def _backup_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.old.tmp")


def _content_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _digest(content: bytes | None) -> str | None:
    return None if content is None else xxh3_128_hexdigest(content)


def _digest_on_disk(path: Path) -> str | None:
    return _digest(_content_if_present(path))


def _path_from_project(project: Path, path: Path) -> str:
    """A file's path from the project's folder, with forward slashes."""
    try:
        relative = Path(os.path.abspath(path)).relative_to(os.path.abspath(project))
    except ValueError:  # a model's sidecar, where the model was named by way of a link, or `Assets` is one
        relative = "Assets" / path.resolve().relative_to((project / "Assets").resolve())
    return relative.as_posix()


def _stays_in_project(change: _FileChange) -> bool:
    path = Path(change.path)
    return not path.anchor and ".." not in path.parts


def _read_pending(project: Path) -> list[_FileChange]:
    """The changes of a write that was cut short, but for any whose path leads out of the project.

    A list that is half written gives none: it can be so only before any other file was touched.
    """
    try:
        changes = [_FileChange(*row) for row in json.loads((project / _PENDING_FILE).read_bytes())]
        return [change for change in changes if _stays_in_project(change)]
    except (ValueError, TypeError):
        return []


def _undo_change(project: Path, change: _FileChange) -> None:
    """Put one file back as it was. Raises `BakeError` if the system refuses."""
    path = project / change.path
    try:
        if _digest_on_disk(path) != change.new_digest:
            return  # the write never got to this file, or somebody has changed it since
        if change.old_digest is None:
            patiently(path.unlink, path)
        elif _digest_on_disk(_backup_path(path)) == change.old_digest:
            replace_file(_backup_path(path), path)
    except OSError as error:
        raise BakeError(
            f"{path}: a write failed, and could not be undone ({error.strerror}); the next bake will try again"
        ) from None


def _remove_temporary_files(project: Path, changes: list[_FileChange]) -> None:
    for change in changes:
        path = project / change.path
        for temporary in (_staged_path(path), _backup_path(path)):
            with suppress(OSError):
                temporary.unlink()


def _remove_empty_folders(project: Path, changes: list[_FileChange]) -> None:
    """Remove the folders above the files that a write was to create, where they are empty."""
    for change in changes:
        if change.old_digest is None:
            for folder in Path(change.path).parents[:-1]:  # the last is the project's own
                with suppress(OSError):
                    (project / folder).rmdir()  # fails unless it is empty


def _finish(project: Path, changes: list[_FileChange]) -> None:
    """Clean up after a write whose files are all in place."""
    _remove_temporary_files(project, changes)
    (project / _PENDING_FILE).unlink(missing_ok=True)


def _roll_back(project: Path, changes: list[_FileChange]) -> None:
    """Undo a write, however far it got. If that raises `BakeError`, the list stays for the next try."""
    for change in reversed(changes):
        _undo_change(project, change)
    _remove_temporary_files(project, changes)
    _remove_empty_folders(project, changes)
    (project / _PENDING_FILE).unlink(missing_ok=True)


def _finish_or_roll_back(project: Path) -> None:
    """Deal with the list that a killed write has left behind."""
    changes = _read_pending(project)
    if all(_digest_on_disk(project / change.path) == change.new_digest for change in changes):
        _finish(project, changes)
    else:
        _roll_back(project, changes)


@contextmanager
def locked(project: Path) -> Iterator[None]:
    """Hold the project's lock, after waiting for it if need be.

    Inside, no other bake changes the project's maps, and none has left them half written.
    """
    (project / LOCK_FILE).parent.mkdir(parents=True, exist_ok=True)
    lock = TreeLock(project / LOCK_FILE, lambda: None)  # nothing cancels the wait
    try:
        if (project / _PENDING_FILE).exists():
            _finish_or_roll_back(project)
        yield
    finally:
        lock.release()


def recover(project: Path) -> None:
    """Finish or undo a write that was cut short, if there was one. Raises `BakeError` if that cannot be done."""
    try:
        if (project / _PENDING_FILE).exists():
            with locked(project):
                pass  # taking the lock does it
    except OSError as error:
        raise BakeError(f"{error.filename}: {error.strerror}, so a write that was cut short cannot be undone") from None


def _write(path: Path, content: bytes, must_survive_power_cut: bool) -> None:
    path.unlink(missing_ok=True)  # it could be a link, which would take the content elsewhere
    with path.open("xb") as file:
        file.write(content)
        if must_survive_power_cut:
            file.flush()
            os.fsync(file.fileno())


def _stage(path: Path, old_content: bytes | None, new_content: bytes | None) -> None:
    """Write the backup and the new content of one file beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if old_content is not None:
        _write(_backup_path(path), old_content, must_survive_power_cut=False)
    if new_content is not None:
        # Waiting for the disk is slow. A picture can be baked again after a power cut. But an existing sidecar holds
        # the GUID by which the project refers to its asset, and that cannot be made again.
        is_irreplaceable = old_content is not None and path.suffix not in EXTENSION_BY_FORMAT.values()
        _write(_staged_path(path), new_content, must_survive_power_cut=is_irreplaceable)


def commit(project: Path, files: Mapping[Path, bytes | None]) -> None:
    """Give each of `files` its new content, or remove it if that is None. The project must be `locked`.

    A file that has its content already is not touched. On any exception, all is undone before it is passed on.
    """
    old_contents = {path: _content_if_present(path) for path in files}
    new_contents = {path: content for path, content in files.items() if content != old_contents[path]}
    if not new_contents:
        return
    changes = [
        _FileChange(_path_from_project(project, path), _digest(old_contents[path]), _digest(content))
        for path, content in new_contents.items()
    ]

    try:
        _write(project / _PENDING_FILE, json.dumps(changes).encode(), must_survive_power_cut=False)
        for path, content in new_contents.items():
            _stage(path, old_contents[path], content)
        for path, content in new_contents.items():
            if content is None:
                patiently(path.unlink, path)
            else:
                replace_file(_staged_path(path), path)
    except BaseException:
        _roll_back(project, changes)
        raise
    _finish(project, changes)
