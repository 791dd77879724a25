"""The one place that writes into a bake tree."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from gpubake.bakers.base import Parts
from gpubake.errors import BakeError, ConfigError
from gpubake.project.sources import STATE_FOLDER


class Writer:
    """Threads may share one. A file appears whole or not at all."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: set[str] = set()
        try:
            (root / STATE_FOLDER).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"the output folder {root} cannot be made: {error.strerror}") from None

    def write(self, pack: str, name: str, content: Parts) -> None:
        path = f"{self._root}/{pack}/{name}"
        folder = path.rpartition("/")[0]
        draft = f"{folder}/.{os.getpid()}-{threading.get_ident()}.tmp"  # the engine passes over names with a dot first
        try:
            if folder not in self._folders:
                os.makedirs(folder, exist_ok=True)
                self._folders.add(folder)
            with open(draft, "wb", buffering=1 << 17) as file:
                file.writelines(content)
            os.replace(draft, path)
        except OSError as error:
            with suppress(OSError):
                os.remove(draft)
            raise BakeError(f"{path} cannot be written: {error.strerror}") from None
