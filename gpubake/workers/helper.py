"""The program of a helper process: it runs the tasks that its parent sends, until its standard input closes.

The main thread only listens, so that the process ends at once with its parent, however that dies.
"""

import logging
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TypeVar

from gpubake.kernels.device import should_stop
from gpubake.workers.messages import Message, MessageKind, MessagePipes, answer_task
from gpubake.workers.tuning import tune_allocator, tune_process

STACK_BYTES = 16 << 20
"""For a thread that runs tasks. Shader compilers recurse deeply, and Windows would give an eighth of this."""

_T = TypeVar("_T")


class _Parent(logging.Handler):
    """The parent process, as its helper sees it. It also takes the helper's log."""

    def __init__(self, pipes: MessagePipes) -> None:
        super().__init__()
        self._pipes = pipes
        self._tasks = SimpleQueue[Message]()
        self._answers = SimpleQueue[Message]()
        self._asking_lock = threading.Lock()
        self._is_stopped = False

    def emit(self, record: logging.LogRecord) -> None:
        """Pass a line of the log on."""
        self._pipes.send(Message.of(MessageKind.LOG, (record.levelno, record.getMessage())))

    def call(self, task: Callable[[], _T]) -> _T:
        """Have the parent run a task."""
        with self._asking_lock:
            self._pipes.send(Message.of(MessageKind.TASK, task))
            answer = self._answers.get()
        result: _T = answer.content()
        return result

    def run_tasks(self) -> None:
        """Answer the parent's tasks for good. If that ever fails, the process ends, so that the parent notices."""
        should_stop.set(lambda: self._is_stopped)
        try:
            while True:
                self._pipes.send(answer_task(self._tasks.get()))
        finally:
            os._exit(1)

    def listen(self) -> None:
        """Hand out the parent's messages. Raises `EOFError` once it has gone."""
        while True:
            message = self._pipes.receive()
            if message.kind == MessageKind.STOP:
                self._is_stopped = True
            elif message.kind == MessageKind.TASK:
                self._tasks.put(message)
            else:
                self._answers.put(message)


_parent: _Parent | None = None  # None in a process that is no helper


def is_helper() -> bool:
    """Whether this process is a helper."""
    return _parent is not None


def call_in_parent(task: Callable[[], _T]) -> _T:
    """In a helper, have its parent run a task, which must be picklable. In any other process, just run it."""
    return _parent.call(task) if _parent else task()


def _take_standard_streams() -> MessagePipes:
    """Move the pipes to other descriptors, so that no task can print into one.

    On Windows, loading a library would also wait for any read of the standard input.
    """
    nothing = os.open(os.devnull, os.O_RDWR)  # first, so that it takes the place of a closed standard error
    pipes = MessagePipes(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    return pipes


def serve() -> None:
    """Be a helper, and end the process."""
    global _parent
    tune_process()
    tune_allocator()
    _parent = _Parent(_take_standard_streams())
    log = logging.getLogger("gpubake")
    log.addHandler(_parent)
    log.setLevel(logging.DEBUG)  # the parent decides what to show

    threading.stack_size(STACK_BYTES)
    threading.Thread(target=_parent.run_tasks).start()
    try:
        _parent.listen()
    finally:
        os._exit(0)
