"""Starts a helper process, and has it run tasks."""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from gpubake.errors import BakeError
from gpubake.kernels.cuda.processes import DETACHED, IMPORT_ROOT
from gpubake.workers.messages import Message, MessageKind, MessagePipes, answer_task

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from gpubake.workers.helper import serve; serve()"

_T = TypeVar("_T")


class HelperKilled(BakeError):
    """A helper process has ended before it gave an answer."""

    def __init__(self, text: str = "a worker process was killed, perhaps for want of memory; try fewer --jobs") -> None:
        super().__init__(text)


class HelperProcess:
    """A running helper, which finds modules where this process does. Making one may raise `OSError`."""

    def __init__(self, environment: Mapping[str, str] = {}) -> None:
        """`environment` has variables to set, besides those of this process."""
        self._process: subprocess.Popen[bytes] = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path), IMPORT_ROOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **environment},
            **DETACHED,
        )
        assert self._process.stdout and self._process.stdin
        self._pipes = MessagePipes(self._process.stdout, self._process.stdin)

    def call(self, task: Callable[[], _T]) -> _T:
        """Have the helper run a picklable task, and serve it meanwhile. Raises what the task does, or `HelperKilled`.

        Only one thread may call at a time.
        """
        request = Message.of(MessageKind.TASK, task)
        try:
            answer = self._exchange(request)
        except (EOFError, OSError):
            raise HelperKilled from None
        result: _T = answer.content()
        return result

    def _exchange(self, request: Message) -> Message:
        self._pipes.send(request)
        while True:
            message = self._pipes.receive()
            if message.kind == MessageKind.LOG:
                level, text = message.content()
                logging.getLogger("gpubake").log(level, "%s", text)
            elif message.kind == MessageKind.TASK:
                self._pipes.send(answer_task(message))
            else:
                return message

    def ask_to_stop(self) -> None:
        """Make `should_stop` true in the helper, from now on."""
        with suppress(OSError):
            self._pipes.send(Message.of(MessageKind.STOP))

    def kill(self) -> None:
        """End the helper without waiting. A `call` that is under way raises `HelperKilled`."""
        self._process.kill()

    def close(self) -> None:
        """End the helper, close its pipes, and wait for it. No `call` may be under way."""
        with suppress(OSError), self._process:
            self.kill()
