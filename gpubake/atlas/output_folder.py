"""Puts an atlas's files in place, and touches no file that gpubake is not known to have written.

The folder's *receipt* has the digest of each file that the last run wrote, and one of all that it made them from.
It has no dates or absolute paths, so it is the same on every run and can be committed with the atlas.
"""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.files.lock import TreeLock
from gpubake.files.replacing import patiently, replace_file
from gpubake.files.set_aside import set_aside
from gpubake.files.stamps import digest_of, read_file

ATLAS_STATE_FOLDER = ".gpubake-atlas"
"""Inside the output folder. It is not `.gpubake`, which would hide the whole folder from a bake."""

FRAMES_FOLDER = "atlas-frames"
ANIMATIONS_FOLDER = "atlas-animations"

_RECEIPT = "receipt.json"
_DRAFT_PREFIX = "draft-"

# No part of a path may lead upwards or to another drive, whatever a receipt says.
_ATLAS_FILE = re.compile(
    rf"atlas-(\d+\.(png|json|plist)|animations\.plist)|({FRAMES_FOLDER}|{ANIMATIONS_FOLDER})(/[^/\\:.\0][^/\\:\0]*)+"
)


class AtlasReceipt(NamedTuple):
    """What is known of the atlas in a folder."""

    inputs: str  # a digest of the sources, the settings and gpubake itself. Empty while files are being replaced
    digests: dict[str, list[str]]  # by file: one digest, or while files are being replaced the old and the new
    page_sizes: list[list[int]]  # the width and height of each page
    frame_count: int
    picture_count: int
    animation_count: int


class AtlasChanges(NamedTuple):
    """What a run has done to an output folder, as sorted paths inside it."""

    written: list[str]
    removed: list[str]


_NO_RECEIPT = AtlasReceipt("", {}, [], 0, 0, 0)


def page_name(page: int, extension: str) -> str:
    """The name of one of a page's files."""
    return f"atlas-{page}.{extension}"


def is_atlas_file(name: str) -> bool:
    """Whether a path in an output folder is one that an atlas could have."""
    return _ATLAS_FILE.fullmatch(name) is not None


def digest_of_output(name: str, content: bytes) -> str:
    """The digest of one of an atlas's files. Line ends do not count, since Git changes them on Windows."""
    return digest_of(content if name.endswith(".png") else content.replace(b"\r\n", b"\n"))


def _digest_on_disk(folder: Path, name: str) -> str:
    """The digest of a file in an output folder. Empty if it is missing, or cannot be read."""
    path = f"{folder}/{name}"
    try:
        return digest_of_output(name, read_file(path)) if os.path.isfile(path) else ""
    except OSError:
        return ""


def read_receipt(folder: Path) -> AtlasReceipt:
    """The receipt of an output folder. One that is missing or damaged knows no file."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        receipt = AtlasReceipt(**json.loads((folder / ATLAS_STATE_FOLDER / _RECEIPT).read_bytes()))
        digests = {name: list(map(str, known)) for name, known in receipt.digests.items() if is_atlas_file(name)}
        return receipt._replace(digests=digests)
    return _NO_RECEIPT


def is_intact(folder: Path, receipt: AtlasReceipt) -> bool:
    """Whether every file of a receipt is there as it was written."""
    return all(_digest_on_disk(folder, name) in known for name, known in receipt.digests.items())


class AtlasWriter:
    """Replaces the atlas in a locked folder. No file of the old one changes before all new ones are drafted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._state = folder / ATLAS_STATE_FOLDER
        self._old = read_receipt(folder)
        self._old_folded_names = {name.casefold() for name in self._old.digests}
        self._digests: dict[str, str] = {}
        self._drafts: dict[str, Path] = {}
        self._draft_numbers = count()

    def _write_draft(self, content: bytes) -> Path:
        draft = self._state / f"{_DRAFT_PREFIX}{next(self._draft_numbers)}"
        draft.write_bytes(content)
        return draft

    def add(self, name: str, content: bytes) -> None:
        """Draft a file of the new atlas, unless it is there already. Several threads may call this at once."""
        self._digests[name] = digest_of_output(name, content)
        # Where letter case does not count, the file that is there may be a stale one, which is about to be removed.
        has_changed_case = name not in self._old.digests and name.casefold() in self._old_folded_names
        if has_changed_case or _digest_on_disk(self._folder, name) != self._digests[name]:
            self._drafts[name] = self._write_draft(content)

    def _write_receipt(self, receipt: AtlasReceipt) -> None:
        text = json.dumps(receipt._asdict(), indent=1, sort_keys=True)
        replace_file(self._write_draft(f"{text}\n".encode()), self._state / _RECEIPT)

    def _set_aside_if_foreign(self, name: str) -> None:
        path = self._folder / name
        is_file_or_link = path.is_file() or path.is_symlink()
        if is_file_or_link and _digest_on_disk(self._folder, name) not in self._old.digests.get(name, ()):
            set_aside(path, self._folder, name)

    def _remove_stale(self, names: list[str]) -> None:
        """Remove files of the old atlas, and the folders that this leaves empty."""
        for name in names:
            path = self._folder / name
            self._set_aside_if_foreign(name)
            patiently(partial(path.unlink, missing_ok=True), path)
        for subfolder in sorted({name.rpartition("/")[0] for name in names} - {""}, reverse=True):
            with suppress(OSError):  # at the first folder that is not empty
                for parent in (Path(subfolder), *Path(subfolder).parents[:-1]):
                    (self._folder / parent).rmdir()

    def _warn_of_unknown_pages(self, names: Mapping[str, object]) -> None:
        for name in sorted(os.listdir(self._folder)):
            if is_atlas_file(name) and name not in names:
                message = "warning: %s is not part of the atlas, and is left as it is not known to be gpubake's work"
                logging.getLogger("gpubake").warning(message, self._folder / name)

    def commit(self, receipt: AtlasReceipt) -> AtlasChanges:
        """Remove the stale files, put the drafts in place, and store `receipt` with their digests."""
        digests = {name: [digest] for name, digest in self._digests.items()}
        stale_names = sorted(self._old.digests.keys() - digests.keys())
        # If the run ends half way, the next one then knows both the old and the new files as gpubake's.
        both = {name: self._old.digests.get(name, []) + digests.get(name, []) for name in (*digests, *stale_names)}
        self._write_receipt(_NO_RECEIPT._replace(digests=both))

        self._remove_stale(stale_names)
        for name, draft in sorted(self._drafts.items()):
            self._set_aside_if_foreign(name)
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            replace_file(draft, self._folder / name)
        self._write_receipt(receipt._replace(digests=digests))
        self._warn_of_unknown_pages(digests)
        return AtlasChanges(sorted(self._drafts), stale_names)


@contextmanager
def open_output_folder(folder: Path) -> Iterator[AtlasWriter]:
    """Make and lock an output folder. Drafts that are left are removed. Raises `BakeError` if it cannot be written."""
    state = folder / ATLAS_STATE_FOLDER
    try:
        state.mkdir(parents=True, exist_ok=True)
        lock = TreeLock(state / "lock", check_cancel=lambda: None)
        try:
            yield AtlasWriter(folder)
        finally:
            for draft in state.glob(f"{_DRAFT_PREFIX}*"):
                with suppress(OSError):
                    draft.unlink()
            lock.release()
    except OSError as error:
        raise BakeError(f"{error.filename2 or error.filename or folder} cannot be written: {error.strerror}") from None
