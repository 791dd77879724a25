"""What a parent and its helper process say to each other, over a pair of pipes.

A message is a u8 kind, a u64 size, and a pickle of that size. The size lets a reader pass over a pickle that it cannot
load.
"""

import pickle
import struct
from collections.abc import Callable
from enum import IntEnum
from threading import Lock
from typing import IO, Any, NamedTuple

_HEADER = struct.Struct("<BQ")


class MessageKind(IntEnum):
    """What a message holds. The first three go both ways."""

    TASK = 0  # a function to call
    RESULT = 1  # what the other side's task has returned
    ERROR = 2  # what that task has raised
    STOP = 3  # nothing: the helper's task is to end soon
    LOG = 4  # the level and the text of a line of the helper's log


class Message(NamedTuple):
    """A message whose content is still pickled."""

    kind: MessageKind
    pickled: bytes

    @classmethod
    def of(cls, kind: MessageKind, content: object = None) -> "Message":
        """Pickle a message's content."""
        return cls(kind, pickle.dumps(content, pickle.HIGHEST_PROTOCOL))

    def content(self) -> Any:
        """Load the content. That of an ERROR is raised."""
        content = pickle.loads(self.pickled)
        if self.kind == MessageKind.ERROR:
            raise content
        return content


def answer_task(request: Message) -> Message:
    """Run the task in a message, and return a message with its result or its error."""
    try:
        task: Callable[[], object] = request.content()
        return Message.of(MessageKind.RESULT, task())
    except Exception as error:
        return _error_message(error)


def _error_message(error: Exception) -> Message:
    from traceback import format_exception

    trace = "".join(format_exception(error))
    error.add_note(f"It was raised in another process:\n{trace}")  # since a pickle has no traceback
    try:
        message = Message.of(MessageKind.ERROR, error)
        pickle.loads(message.pickled)
    except Exception:  # not every exception survives pickling
        return Message.of(MessageKind.ERROR, RuntimeError(trace))
    return message


class MessagePipes:
    """One side's ends of the pipes. Several threads may send, and one may receive."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._sending_lock = Lock()

    def send(self, message: Message) -> None:
        """Send a message. Raises `OSError` if the other side has gone."""
        with self._sending_lock:
            self._outgoing.writelines([_HEADER.pack(message.kind, len(message.pickled)), message.pickled])
            self._outgoing.flush()

    def receive(self) -> Message:
        """Wait for the next message. Raises `EOFError` if the other side has gone."""
        kind, size = _HEADER.unpack(self._read(_HEADER.size))
        return Message(MessageKind(kind), self._read(size))

    def _read(self, size: int) -> bytes:
        data = self._incoming.read(size)
        if len(data) < size:
            raise EOFError
        return data
