"""Has FBX and OBJ files parsed in worker processes, so that a crash or a hang in ufbx costs only that file.

ufbx is the C library that does the parsing. It gives a file's *scene*, which is its nodes and meshes, and its *clips*,
which are its animations.

`worker.py` is the workers' program, and describes the requests and replies. This module must not import NumPy: the
model bakers start a worker first, so that it gets ready while NumPy is being imported.
"""

import marshal
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gpubake.errors import BakeError
from gpubake.fbx.records import FbxClip, FbxFile, scene_from_reply
from gpubake.formats.obj_text import clean_obj
from gpubake.libraries import folder_of

MAX_FILE_BYTES = 1 << 30

# The time that a worker may take for one file.
BASE_SECONDS = 60.0
SECONDS_PER_MEGABYTE = 1.0

# A worker can free nothing, so it is replaced once its files and replies add up to this much.
_WORKER_LIFETIME_BYTES = 48 << 20
_WORKER_PROGRAM = Path(__file__).with_name("worker.py")

# The worker has its own copy of these two, as it imports nothing of gpubake.
_REQUEST_HEADER = struct.Struct("<Q???xf")
_REPLY_HEADER_BYTES = 8

_UTF8_BOM = b"\xef\xbb\xbf"
_UTF16_BOMS = (b"\xff\xfe", b"\xfe\xff")


class _ParseRequest(NamedTuple):
    data: bytes
    is_obj: bool
    wants_clips: bool
    wants_materials: bool
    time_limit: float  # in seconds

    @property
    def reply_count(self) -> int:
        """The number of replies that a worker owes for the request: the scene, and perhaps the clips."""
        return 2 if self.wants_clips else 1


class _ParseReply(NamedTuple):
    """A file's scene or its clips, as plain dicts and lists; or why they could not be read."""

    content: Any = None
    failure: str | None = None


class _ParserProcess:
    """One running worker, which takes one request at a time."""

    def __init__(self, clamps_indices: bool) -> None:
        index_handling = "CLAMP" if clamps_indices else "NO_INDEX"
        # With -I and -S, Python starts sooner and ignores the user's environment. So it must be told where ufbx is.
        command = [sys.executable, "-I", "-S", str(_WORKER_PROGRAM), str(folder_of("ufbx")), index_handling]
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise BakeError(f"no process can be started to read it: {error.strerror}") from None
        self.bytes_handled = 0

    def ask(self, request: _ParseRequest) -> list[_ParseReply]:
        """Send a request, and wait for its replies. If the worker dies, only those that came before are returned."""
        replies = []
        with suppress(OSError, EOFError, ValueError):  # a broken pipe, or a reply that is cut short
            self._send(request)
            for _ in range(request.reply_count):
                replies.append(self._receive())
        return replies

    def _send(self, request: _ParseRequest) -> None:
        pipe = self._process.stdin
        assert pipe
        self.bytes_handled += len(request.data)
        header = _REQUEST_HEADER.pack(
            len(request.data), request.is_obj, request.wants_clips, request.wants_materials, request.time_limit
        )
        pipe.writelines([header, request.data])
        pipe.flush()

    def _receive(self) -> _ParseReply:
        pipe = self._process.stdout
        assert pipe
        size = int.from_bytes(pipe.read(_REPLY_HEADER_BYTES), "little")
        fields = marshal.loads(pipe.read(size))
        self.bytes_handled += size
        return _ParseReply(**fields)

    def close(self) -> None:
        """Kill the process, close its pipes, and wait until it has ended."""
        with suppress(OSError), self._process as process:
            process.kill()


class ParserPool:
    """Worker processes that parse FBX and OBJ files. They start when needed, and end when the pool is closed.

    Threads may share a pool: each takes a worker to itself for one file.
    """

    def __init__(self, clamps_indices: bool = True) -> None:
        """`clamps_indices` decides what a corner gets if its index into an attribute is missing or out of range.

        If true, it gets the attribute's last value, as in the engine. If false, the index stays out of range.
        """
        self._clamps_indices = clamps_indices
        self._idle: list[_ParserProcess] = []

    def start_early(self) -> None:
        """Start a worker now, so that it is ready by the time of the first file."""
        self._idle.append(_ParserProcess(self._clamps_indices))

    def parse(self, data: bytes, *, is_obj: bool, wants_clips: bool, wants_materials: bool = False) -> FbxFile:
        """Parse the bytes of an FBX or OBJ file. With `wants_materials`, it also gives materials and all UV sets.

        Raises `BakeError` if its scene cannot be read. A failure to read the clips is only noted in the result.
        """
        data = _cleaned(data, is_obj)
        time_limit = BASE_SECONDS + SECONDS_PER_MEGABYTE * len(data) / 1e6
        replies = self._ask(self._take_worker(), _ParseRequest(data, is_obj, wants_clips, wants_materials, time_limit))

        scene_reply = replies[0]
        if scene_reply.failure:
            raise BakeError(f"the FBX library cannot read it: {scene_reply.failure}; export it again")
        scene = scene_from_reply(scene_reply.content)
        if not wants_clips:
            return FbxFile(scene, clips=[], clips_failure=None)

        clips_reply = replies[1]
        if clips_reply.failure:
            return FbxFile(scene, clips=[], clips_failure=clips_reply.failure)
        return FbxFile(scene, clips=[FbxClip(**fields) for fields in clips_reply.content], clips_failure=None)

    def close(self) -> None:
        """End the workers that are not parsing a file. A later `parse` starts a new one."""
        with suppress(IndexError):  # looking first would race with other threads
            while True:
                self._idle.pop().close()

    def _take_worker(self) -> _ParserProcess:
        try:
            return self._idle.pop()  # looking first would race with other threads
        except IndexError:
            return _ParserProcess(self._clamps_indices)

    def _ask(self, worker: _ParserProcess, request: _ParseRequest) -> list[_ParseReply]:
        """Get all replies to a request, and then put the worker back or close it.

        If the worker dies, each reply that it still owed is a failure that says how it died.
        """
        was_fresh = worker.bytes_handled == 0
        started = time.monotonic()
        replies = []
        try:
            replies = worker.ask(request)
        finally:  # also on Ctrl+C
            missing_count = request.reply_count - len(replies)
            if missing_count == 0 and worker.bytes_handled < _WORKER_LIFETIME_BYTES:
                self._idle.append(worker)
            else:
                worker.close()
        if missing_count == 0:
            return replies

        if time.monotonic() - started >= request.time_limit:
            failure = f"it was stopped after {request.time_limit:.0f} s"
        elif was_fresh:
            failure = "it crashed"
        else:  # an earlier file may have damaged the worker's memory, so this one gets a second chance
            return self._ask(_ParserProcess(self._clamps_indices), request)
        return replies + [_ParseReply(failure=failure)] * missing_count


def _cleaned(data: bytes, is_obj: bool) -> bytes:
    """A file's bytes in the form that ufbx reads correctly. Raises `BakeError` for a file that it must not be given."""
    if len(data) > MAX_FILE_BYTES:
        raise BakeError(f"has {len(data):,} bytes, past the limit of {MAX_FILE_BYTES:,}")
    if data.startswith(_UTF16_BOMS):
        raise BakeError("is UTF-16; save it as UTF-8 text")
    data = data.removeprefix(_UTF8_BOM)
    return clean_obj(data) if is_obj else data
