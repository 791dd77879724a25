"""The process that owns the card. It does what its clients ask, with a thread and a stream for each.

Its parent writes an address and a key to its standard input, and it ends when that input is closed. A client connects
to the address and sends the key. Then each request is the name of a method of `card.Stream` with its arguments, and
each reply an outcome with the result or the reason.
"""

import marshal
import os
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

from gpubake.kernels.cuda.driver import Driver

TYPE_CHECKING = False  # importing `typing` would delay opening the card
if TYPE_CHECKING:
    from multiprocessing.connection import Connection, Listener

    from gpubake.kernels.cuda.card import Card, Stream

DONE, OUT_OF_MEMORY, FAILED = range(3)
"""The outcomes of a request."""

_IDLE_SECONDS = 2


class _Server:
    def __init__(self, open_driver: Callable[[], Driver], key: bytes) -> None:
        self._key = key
        self._card: Card | Exception = RuntimeError("the card is not open")
        self._idle: list[Stream] = []  # of clients that have gone
        self._has_tried = Event()  # to open the card
        Thread(target=self._keep_card, args=(open_driver,), daemon=True).start()

    def _keep_card(self, open_driver: Callable[[], Driver]) -> None:
        """Open the card, and from then on free what memory lies idle."""
        try:
            driver = open_driver()
            from gpubake.kernels.cuda.card import Card

            self._card = card = Card(driver)
        except Exception as error:  # each client is told
            self._card = error
            return
        finally:
            self._has_tried.set()
        while True:
            time.sleep(_IDLE_SECONDS)
            card.free_idle_memory()

    def accept(self, listener: "Listener") -> None:
        while True:
            Thread(target=self._serve, args=(listener.accept(),), daemon=True).start()

    def _take_stream(self) -> "Stream":
        from gpubake.kernels.cuda.card import Stream

        self._has_tried.wait()
        if isinstance(self._card, Exception):
            raise self._card
        self._card.driver.attach_thread()
        try:
            return self._idle.pop()
        except IndexError:
            return Stream(self._card)

    def _serve(self, connection: "Connection") -> None:
        stream = None
        with suppress(EOFError, OSError), connection:
            if connection.recv_bytes(len(self._key)) != self._key:
                return
            while True:
                method, arguments = marshal.loads(connection.recv_bytes())
                try:
                    stream = stream or self._take_stream()
                    reply = DONE, getattr(stream, method)(*arguments)
                except Exception as error:
                    reply = OUT_OF_MEMORY if isinstance(error, MemoryError) else FAILED, str(error)
                connection.send_bytes(marshal.dumps(reply))
        if stream:
            stream.release()
            self._idle.append(stream)


def main(open_driver: Callable[[], Driver] = Driver) -> None:
    # On Windows, loading a library waits for any read of the standard input, so the pipe gets another descriptor.
    parent = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    address, key = marshal.load(parent)
    server = _Server(open_driver, key)
    from multiprocessing.connection import Listener

    Thread(target=server.accept, args=(Listener(address, backlog=128),), daemon=True).start()
    parent.read()
    os._exit(0)  # an orderly exit would wait for a card that hangs
