"""One bake at a time in a tree. The system lets go of the lock when its holder dies, however it dies."""

import logging
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _set(handle: int, locked: bool) -> None:
        msvcrt.locking(handle, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    def _set(handle: int, locked: bool) -> None:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)


class TreeLock:
    def __init__(self, path: Path, check_cancel: Callable[[], None]) -> None:
        self._handle, self.waited = os.open(path, os.O_RDWR | os.O_CREAT, 0o666), False
        try:
            while not self._try():
                if not self.waited:
                    logging.getLogger("gpubake").warning("Waiting for another bake of %s to end.", path.parents[1])
                self.waited = True
                check_cancel()
                time.sleep(0.02)
        except BaseException:
            os.close(self._handle)
            raise

    def _try(self) -> bool:
        try:
            _set(self._handle, True)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def release(self) -> None:
        _set(self._handle, False)
        os.close(self._handle)
