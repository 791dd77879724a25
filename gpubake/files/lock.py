"""Lets one bake at a time work in a folder. The system lets go of the lock when its holder dies, however it dies."""

import logging
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

_RETRY_SECONDS = 0.02

if sys.platform == "win32":
    import msvcrt

    def _set_lock(descriptor: int, locked: bool) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    def _set_lock(descriptor: int, locked: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN)


class TreeLock:
    """An exclusive lock, which is held from when it is made until `release`."""

    def __init__(self, path: Path, check_cancel: Callable[[], None]) -> None:
        """Wait until the file at `path` can be locked. `check_cancel` may end the wait by raising.

        The file lies in a subfolder of the folder that it guards, and the message about waiting names the latter.
        """
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        self.waited = False  # whether another bake held it first
        try:
            while not self._try_to_lock():
                check_cancel()
                if not self.waited:
                    logging.getLogger("gpubake").warning("Waiting for another bake of %s to end.", path.parents[1])
                self.waited = True
                time.sleep(_RETRY_SECONDS)
        except BaseException:
            os.close(self._descriptor)
            raise

    def _try_to_lock(self) -> bool:
        try:
            _set_lock(self._descriptor, True)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def release(self) -> None:
        """Let the next bake go on."""
        _set_lock(self._descriptor, False)
        os.close(self._descriptor)
