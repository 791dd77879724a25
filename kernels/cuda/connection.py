"""Starts the GPU's server, and sends it requests without ever waiting for good.

Here the *server* is the separate process that owns the GPU, and runs the module `server`. Each connection is one of its
*clients*. A GPU that hangs can then be timed out, and its process killed.

The server is started as early as possible, so this module imports `multiprocessing` only when it connects.
"""

import atexit
import marshal
import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

from gpubake.errors import DeviceError, DeviceUnavailable
from gpubake.kernels.cuda.processes import DETACHED, IMPORT_ROOT
from gpubake.kernels.cuda.server import DONE, OUT_OF_MEMORY
from gpubake.kernels.device import POLL_SECONDS, check_stop

TIMEOUT_SECONDS = 20.0
"""How long the card may take to answer. Opening it takes a few seconds at most, and a launch a fraction of one."""

SERVER_CODE = "from gpubake.kernels.cuda.server import main; main()"
"""The Python that the server process runs."""

_RECONNECT_SECONDS = 0.002


def _new_address() -> str:
    """An address that cannot be guessed and leaves no file: a named pipe on Windows, an abstract socket on Linux."""
    name = f"gpubake-{os.urandom(16).hex()}"
    return rf"\\.\pipe\{name}" if os.name == "nt" else f"\0{name}"


class ServerProcess:
    """A server process, which begins to open the card at once. Any process that has a copy may connect to it.

    Making one raises `DeviceUnavailable` if the process cannot be started.
    """

    def __init__(self) -> None:
        self.address = _new_address()
        self.key = os.urandom(32)  # any local process can find the address, so a client must also know this
        self.timeout_seconds = TIMEOUT_SECONDS  # for every process that connects
        self._owner_pid = os.getpid()

        # Without site-packages and the environment's settings (-S, -I), Python starts sooner.
        code = f"import sys; sys.path.append(sys.argv[1]); {SERVER_CODE}"
        try:
            self._process: subprocess.Popen[bytes] = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", code, IMPORT_ROOT],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                **DETACHED,
            )
            assert self._process.stdin
            self._process.stdin.write(marshal.dumps((self.address, self.key)))
        except OSError as error:
            raise DeviceUnavailable(f"no process can be started for the GPU: {error.strerror}") from None
        atexit.register(self._kill)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_process": None}  # which only the owner looks at

    def has_ended(self) -> bool:
        """Whether the server is known to have ended. Only the process that started it can tell."""
        return os.getpid() == self._owner_pid and self._process.poll() is not None

    def stop(self) -> None:
        """Kill the server, and wait a second at most: a card that hangs may keep even a killed process from ending."""
        self._kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=1)

    def _kill(self) -> None:
        """Kill the server if this process started it. There is no wait, as the driver takes a while to clean up."""
        if os.getpid() == self._owner_pid and self._process.stdin:
            self._process.stdin.close()
            self._process.kill()


class ServerConnection:
    """A connection to the server, for one thread at a time.

    After any failure it is closed, and the server frees what was allocated through it. Making one waits until the
    server listens, and raises `DeviceUnavailable` if it never does.
    """

    def __init__(self, server: ServerProcess) -> None:
        from multiprocessing.connection import Client

        self._timeout_seconds = server.timeout_seconds
        deadline = time.monotonic() + self._timeout_seconds
        while True:
            with suppress(OSError):  # the server does not listen yet
                self._pipe = Client(server.address)
                self._pipe.send_bytes(server.key)
                return
            if server.has_ended() or time.monotonic() > deadline:
                raise DeviceUnavailable("the process that drives the GPU is not running")
            check_stop()
            time.sleep(_RECONNECT_SECONDS)

    @property
    def is_open(self) -> bool:
        """Whether the connection can take another request."""
        return not self._pipe.closed

    def close(self) -> None:
        """Hang up, which makes the server free this client's memory."""
        self._pipe.close()

    def request(self, method: str, *arguments: Any, activity: str) -> Any:
        """Call a method of `card.ClientStream` in the server, and return its result.

        `activity` ends a message such as "the GPU failed while ...". Raises `DeviceError` if the card fails or does not
        answer, and `Cancelled` once this thread has been told to stop waiting.
        """
        try:
            outcome, result = self._exchange(marshal.dumps((method, arguments)), activity)
            if outcome == OUT_OF_MEMORY:
                raise DeviceUnavailable(f"the GPU ran out of memory ({result}); free some, or use --device cpu")
            if outcome != DONE:
                raise DeviceError(f"the GPU failed while {activity}: {result}")
        except BaseException:
            self.close()
            raise
        return result

    def _exchange(self, request: bytes, activity: str) -> Any:
        """Send an encoded request, and return the decoded reply."""
        try:
            self._pipe.send_bytes(request)
            # Polls are counted in place of seconds, so that the time for which the machine slept does not count.
            for _ in range(round(self._timeout_seconds / POLL_SECONDS)):
                if self._pipe.poll(POLL_SECONDS):
                    return marshal.loads(self._pipe.recv_bytes())
                check_stop()
        except (EOFError, OSError):
            raise DeviceError(f"the process that drives the GPU ended while {activity}") from None
        raise DeviceError(f"the GPU gave no answer for {self._timeout_seconds:g} s while {activity}")
