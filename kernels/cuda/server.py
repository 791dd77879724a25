"""The server process that owns the GPU, or *card*. It has a thread and a CUDA stream for each client.

The parent process writes `(address, key)` to the server's standard input, and ends the server by closing that input. A
client connects to the address, sends the key as its password, and from then on sends requests. All but the key is
encoded with `marshal`:

    request   (the name of a method of `card.ClientStream`, its arguments)
    reply     (DONE, the method's result)  or  (OUT_OF_MEMORY or FAILED, the reason)

Opening the card is the slowest part of starting, so it begins first, and most imports are put off until it has begun.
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

    from gpubake.kernels.cuda.card import Card, ClientStream

# The outcomes of a request.
DONE = 0
OUT_OF_MEMORY = 1
FAILED = 2

_IDLE_SECONDS = 2  # spare memory is freed after it has lain unused for this long, or up to twice as long
_WAITING_CLIENTS = 128  # how many may connect before the first is accepted


class _CardServer:
    """Serves one card to many clients. Making one begins to open the card, on a thread."""

    def __init__(self, open_driver: Callable[[], Driver], key: bytes) -> None:
        self._key = key
        self._card: Card | None = None
        self._opening_error: Exception = RuntimeError("the card is not open")  # why `_card` is None
        self._opening_has_ended = Event()
        self._idle_streams: list[ClientStream] = []  # of clients that have gone
        Thread(target=self._open_and_tend_card, args=(open_driver,), daemon=True).start()

    def _open_and_tend_card(self, open_driver: Callable[[], Driver]) -> None:
        """Open the card, and from then on free the memory that lies idle."""
        try:
            driver = open_driver()
            from gpubake.kernels.cuda.card import Card

            self._card = Card(driver)
        except Exception as error:
            self._opening_error = error
            return
        finally:
            self._opening_has_ended.set()

        while True:
            time.sleep(_IDLE_SECONDS)
            self._card.free_idle_memory()

    def accept_clients(self, listener: "Listener") -> None:
        """Start a thread for each client that connects. This never returns."""
        while True:
            connection = listener.accept()
            Thread(target=self._serve_client, args=(connection,), daemon=True).start()

    def _take_stream(self) -> "ClientStream":
        """Wait until the card is open, and return a stream for this thread. Raises what kept the card from opening."""
        from gpubake.kernels.cuda.card import ClientStream

        self._opening_has_ended.wait()
        if self._card is None:
            raise self._opening_error
        self._card.driver.attach_thread()
        try:
            return self._idle_streams.pop()
        except IndexError:
            return ClientStream(self._card)

    def _serve_client(self, connection: "Connection") -> None:
        """Answer a client's requests until it goes, and then free all that it has allocated."""
        stream = None
        with suppress(EOFError, OSError), connection:
            if connection.recv_bytes(len(self._key)) != self._key:
                return
            while True:
                method, arguments = marshal.loads(connection.recv_bytes())
                try:
                    # The stream is taken here, so that a failure to open the card is the reply to the first request.
                    stream = stream or self._take_stream()
                    reply = DONE, getattr(stream, method)(*arguments)
                except MemoryError as error:
                    reply = OUT_OF_MEMORY, str(error)
                except Exception as error:
                    reply = FAILED, str(error)
                connection.send_bytes(marshal.dumps(reply))

        if stream:
            stream.release()
            self._idle_streams.append(stream)


def main(open_driver: Callable[[], Driver] = Driver) -> None:
    """Serve the card until the parent closes this process's standard input, and then end the process."""
    # On Windows, loading a library waits for any read of the standard input, so the pipe gets another descriptor.
    from_parent = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    address, key = marshal.load(from_parent)

    server = _CardServer(open_driver, key)
    from multiprocessing.connection import Listener

    listener = Listener(address, backlog=_WAITING_CLIENTS)
    Thread(target=server.accept_clients, args=(listener,), daemon=True).start()

    from_parent.read()
    os._exit(0)  # an orderly exit would wait for a card that hangs
