"""Changes several files of a project: all of them, or none, even if the process is killed.

The list of the changes is written first. Then every new file, and a copy of every old one, is written beside its place.
Only then do the new ones take their places. Whoever finds the list later undoes a write that did not finish.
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

LOCK = Path("Library", "MeshMaps.lock")
_PENDING = Path("Library", "MeshMaps.pending")


class _FileChange(NamedTuple):
    path: str  # from the project's folder
    old: str | None  # digests. None stands for no file
    new: str | None


def _beside(path: Path, kind: str) -> Path:
    return path.with_name(f".{path.name}.{kind}.tmp")


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _digest(content: bytes | None) -> str | None:
    return None if content is None else xxh3_128_hexdigest(content)


def _inside(project: Path, path: Path) -> str:
    """A model may be named by way of a link, or `Assets` may be one."""
    with suppress(ValueError):
        return Path(os.path.abspath(path)).relative_to(os.path.abspath(project)).as_posix()
    return ("Assets" / path.resolve().relative_to((project / "Assets").resolve())).as_posix()


def _read_pending(project: Path) -> list[_FileChange]:
    """Empty if the list is torn, which it can be only before any other file is touched."""
    with suppress(ValueError, TypeError):
        changes = [_FileChange(*row) for row in json.loads((project / _PENDING).read_bytes())]
        return [one for one in changes if not Path(one.path).anchor and ".." not in Path(one.path).parts]
    return []


def _undo(path: Path, change: _FileChange) -> None:
    """A file that somebody has changed since stays as it is."""
    try:
        if _digest(_content(path)) != change.new:
            return
        if change.old is None:
            patiently(path.unlink, path)
        elif _digest(_content(_beside(path, "old"))) == change.old:
            replace_file(_beside(path, "old"), path)
    except OSError as error:
        raise BakeError(
            f"{path}: a write failed, and could not be undone ({error.strerror}); the next bake will try again"
        ) from None


def _clean_up(project: Path, changes: list[_FileChange], is_undone: bool) -> None:
    for change in changes:
        path = project / change.path
        for kind in ("new", "old"):
            with suppress(OSError):
                _beside(path, kind).unlink()
        for folder in Path(change.path).parents[:-1] if is_undone and change.old is None else ():
            with suppress(OSError):
                (project / folder).rmdir()  # which only an empty one allows
    (project / _PENDING).unlink(missing_ok=True)


def _settle(project: Path, changes: list[_FileChange], may_be_finished: bool) -> None:
    is_finished = may_be_finished and all(_digest(_content(project / one.path)) == one.new for one in changes)
    for change in () if is_finished else reversed(changes):
        _undo(project / change.path, change)
    _clean_up(project, changes, not is_finished)


@contextmanager
def locked(project: Path) -> Iterator[None]:
    """No other process changes the project's maps meanwhile, and none has left them half written."""
    (project / LOCK).parent.mkdir(parents=True, exist_ok=True)
    lock = TreeLock(project / LOCK, lambda: None)
    try:
        if (project / _PENDING).exists():
            _settle(project, _read_pending(project), may_be_finished=True)
        yield
    finally:
        lock.release()


def recover(project: Path) -> None:
    """Undo a write that was cut short, if there was one. Raises `BakeError`."""
    try:
        if (project / _PENDING).exists():
            with locked(project):
                pass
    except OSError as error:
        raise BakeError(f"{error.filename}: {error.strerror}, so a write that was cut short cannot be undone") from None


def _write(path: Path, content: bytes, must_last: bool) -> None:
    with path.open("wb") as file:
        file.write(content)
        if must_last:
            file.flush()
            os.fsync(file.fileno())


def commit(project: Path, files: Mapping[Path, bytes | None]) -> None:
    """While it is `locked`. None removes a file."""
    olds = {path: _content(path) for path in files}
    changed = {path: content for path, content in files.items() if content != olds[path]}
    changes = [_FileChange(_inside(project, path), _digest(olds[path]), _digest(changed[path])) for path in changed]
    if not changes:
        return
    try:
        (project / _PENDING).write_text(json.dumps(changes), "ascii")
        for path, content in changed.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            old = olds[path]
            if old is not None:
                _write(_beside(path, "old"), old, must_last=False)
            if content is not None:  # a picture can be baked again after a power cut, but a GUID cannot
                _write(_beside(path, "new"), content, must_last=old is not None and path.suffix != ".png")
        for path, content in changed.items():
            if content is None:
                patiently(path.unlink, path)
            else:
                replace_file(_beside(path, "new"), path)
    except BaseException:
        _settle(project, changes, may_be_finished=False)
        raise
    _clean_up(project, changes, is_undone=False)
