"""Has files read by `fbx_worker` processes, so that a crash or a hang in the library costs only that file."""

import marshal
import struct
import subprocess
import sys
import time
import weakref
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from gpubake.errors import BakeError
from gpubake.formats.obj_text import clean_obj
from gpubake.libraries import folder_of

MAX_BYTES = 1 << 30
SECONDS, SECONDS_A_MEGABYTE = 60.0, 1.0  # that a file may take

_WORKER = Path(__file__).with_name("worker.py")
_LIFETIME = 48 << 20  # bytes of answers and of files, after which a worker is replaced, as it frees nothing


class _Worker:
    def __init__(self, bad_indices: str) -> None:
        command = [sys.executable, "-I", "-S", str(_WORKER), str(folder_of("ufbx")), bad_indices]
        pipe, windowless = subprocess.PIPE, getattr(subprocess, "CREATE_NO_WINDOW", 0)
        try:
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, creationflags=windowless
            )
        except OSError as error:
            raise BakeError(f"no process can be started to read it: {error.strerror}") from None
        self.spent = 0

    def ask(self, data: bytes, is_obj: bool, clips: bool, seconds: float) -> list[Any]:
        """As many of the answers as came before it died."""
        requests, replies, answers = self._process.stdin, self._process.stdout, []
        assert requests and replies
        self.spent += len(data)
        with suppress(OSError, EOFError, ValueError):
            requests.writelines([struct.pack("<Q??2xf", len(data), is_obj, clips, seconds), data])
            requests.flush()
            for _ in range(1 + clips):
                answers.append(marshal.loads(replies.read(size := int.from_bytes(replies.read(8), "little"))))
                self.spent += size
        return answers

    def close(self) -> None:
        with suppress(OSError), self._process as process:  # closes its input, and waits
            process.kill()


def _close_all(workers: list[_Worker]) -> None:
    while workers:
        workers.pop().close()


def _check(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise BakeError(f"has {len(data):,} bytes, past the limit of {MAX_BYTES:,}")
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        raise BakeError("is UTF-16; save it as UTF-8 text")


class Parsers:
    """Threads may share it: each takes a worker for one file. The workers end when it is dropped."""

    def __init__(self, clamps: bool = True) -> None:
        """With `clamps`, a missing or bad index takes the last value, as in the engine. Else it is out of range."""
        self._idle: list[_Worker] = []
        self._start = partial(_Worker, "CLAMP" if clamps else "NO_INDEX")
        weakref.finalize(self, _close_all, self._idle)

    def prepare(self) -> None:
        """Start one before there is a file for it."""
        self._idle.append(self._start())

    def _take(self) -> _Worker:
        try:
            return self._idle.pop()
        except IndexError:
            return self._start()

    def parse(self, data: bytes, is_obj: bool, clips: bool) -> tuple[Any, Any]:
        """The scene, and the clips or None, as `fbx_worker` sends them. For clips that failed, it is the reason."""
        _check(data)
        data = data.removeprefix(b"\xef\xbb\xbf")
        data, worker = clean_obj(data) if is_obj else data, self._take()
        seconds = SECONDS + SECONDS_A_MEGABYTE * len(data) / 1e6
        while True:
            used, started, answers = worker.spent, time.monotonic(), []
            try:
                answers = worker.ask(data, is_obj, clips, seconds)
            finally:
                whole = len(answers) > clips
                self._idle.append(worker) if whole and worker.spent < _LIFETIME else worker.close()
            late = time.monotonic() - started >= seconds
            if whole or late or not used:
                break
            worker = self._start()  # an earlier file may have been to blame
        death = f"it was stopped after {seconds:.0f} s" if late else "it crashed"
        scene, found = [*answers, death, death][:2]
        if isinstance(scene, str):
            raise BakeError(f"the FBX library cannot read it: {scene}; export it again")
        return scene, found if clips else None
