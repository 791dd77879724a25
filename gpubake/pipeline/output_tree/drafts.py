"""Writes files so that each appears whole or not at all: first as a draft in a folder of its own, then renamed."""

import os
from contextlib import suppress
from itertools import count

from gpubake.files.replacing import replace_file
from gpubake.files.stamps import O_BINARY
from gpubake.pipeline.output_tree.disk import remove_all

_CREATE_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL | O_BINARY

_draft_numbers = count()


class Drafts:
    """A folder for drafts, on the same disk as the files to be written. Threads and processes may share it."""

    def __init__(self, folder: str) -> None:
        """Remove the drafts that a killed bake has left."""
        self._folder = folder
        for name in os.listdir(folder):
            with suppress(OSError):  # another program has it open
                remove_all(f"{folder}/{name}")

    def _create(self) -> tuple[str, int]:
        """The path and descriptor of a new draft. It skips the names of old drafts that could not be removed."""
        while True:
            draft = f"{self._folder}/{os.getpid()}-{next(_draft_numbers)}"
            try:
                return draft, os.open(draft, _CREATE_NEW, 0o666)
            except FileExistsError:
                continue

    def write(self, path: str, content: bytes) -> None:
        """Put a file in place, whatever was there. An `OSError` names `path`, and not the draft."""
        draft = ""
        try:
            draft, descriptor = self._create()
            try:
                written = os.write(descriptor, content)
                while written < len(content):
                    written += os.write(descriptor, memoryview(content)[written:])
            finally:
                os.close(descriptor)
            replace_file(draft, path)
        except BaseException as error:
            with suppress(OSError):
                os.remove(draft)
            if isinstance(error, OSError):
                raise OSError(error.errno, error.strerror, path) from None
            raise
