"""The client's side of the server: starting it, and asking it things without ever waiting for good."""

import atexit
import marshal
import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import gpubake
from gpubake.errors import DeviceError, DeviceUnavailable
from gpubake.kernels.cuda.server import DONE, OUT_OF_MEMORY
from gpubake.kernels.device import POLL_SECONDS, check_stop

PATIENCE = 20.0
"""Seconds that the card may take to answer. Opening it takes a few at most, and a launch a fraction of one."""

SERVER_CODE = "from gpubake.kernels.cuda.server import main; main()"


class ServerProcess:
    """A server process, which starts to open the card at once. A forked process may connect to its parent's."""

    def __init__(self) -> None:
        secret = f"gpubake-{os.urandom(16).hex()}"
        self.address = rf"\\.\pipe\{secret}" if os.name == "nt" else f"\0{secret}"
        self.key = os.urandom(32)
        self._parent = os.getpid()
        package_folder = os.path.dirname(gpubake.__path__[0])
        code = f"import sys; sys.path.append(sys.argv[1]); {SERVER_CODE}"
        try:
            # Without a console or a terminal of its own, it never sees Ctrl-C: its parent decides when it ends.
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", code, package_folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            assert self._process.stdin
            self._process.stdin.write(marshal.dumps((self.address, self.key)))
        except OSError as error:
            raise DeviceUnavailable(f"no process can be started for the GPU: {error.strerror}") from None
        atexit.register(self._kill)

    def has_ended(self) -> bool:
        """Only the process that started it can tell."""
        return os.getpid() == self._parent and self._process.poll() is not None

    def stop(self) -> None:
        """End it while this process goes on. A card that hangs may keep even a killed process from ending."""
        self._kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)

    def _kill(self) -> None:
        """End it without waiting, since the driver takes a while to clean up."""
        if os.getpid() == self._parent and self._process.stdin:
            self._process.stdin.close()
            self._process.kill()


class Connection:
    """For one thread at a time. After any failure it is closed, and the server frees what was allocated through it."""

    def __init__(self, server: ServerProcess) -> None:
        from multiprocessing.connection import Client

        deadline = time.monotonic() + PATIENCE
        while True:
            with suppress(OSError):  # it does not listen yet
                self._pipe = Client(server.address)
                self._pipe.send_bytes(server.key)
                return
            if server.has_ended() or time.monotonic() > deadline:
                raise DeviceUnavailable("the process that drives the GPU is not running")
            check_stop()
            time.sleep(0.002)

    @property
    def is_open(self) -> bool:
        return not self._pipe.closed

    def close(self) -> None:
        self._pipe.close()

    def ask(self, doing: str, method: str, *arguments: Any) -> Any:
        """Call a method of `card.Stream` in the server. `doing` is for messages, as in "while `doing`".

        Raises `DeviceError` if the card fails or does not answer, and `Cancelled` once `should_stop` says so.
        """
        try:
            outcome, result = self._exchange(doing, marshal.dumps((method, arguments)))
            if outcome == OUT_OF_MEMORY:
                raise DeviceUnavailable(f"the GPU ran out of memory ({result}); free some, or use --device cpu")
            if outcome != DONE:
                raise DeviceError(f"the GPU failed while {doing}: {result}")
        except BaseException:
            self.close()
            raise
        return result

    def _exchange(self, doing: str, request: bytes) -> Any:
        try:
            self._pipe.send_bytes(request)
            # Polls are counted rather than seconds, so that time for which the machine slept does not count.
            for _ in range(round(PATIENCE / POLL_SECONDS)):
                if self._pipe.poll(POLL_SECONDS):
                    return marshal.loads(self._pipe.recv_bytes())
                check_stop()
        except (EOFError, OSError):
            raise DeviceError(f"the process that drives the GPU ended while {doing}") from None
        raise DeviceError(f"the GPU gave no answer for {PATIENCE:g} s while {doing}")
