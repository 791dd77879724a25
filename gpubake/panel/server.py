"""Starts the panel of a project: takes its lock, listens on the loopback address, and serves until interrupted."""

import logging
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

from waitress.server import create_server

from gpubake.devices import check_device
from gpubake.errors import BakeError, ConfigError
from gpubake.files.lock import TreeLock
from gpubake.meshmaps.local_bake import BakeControls
from gpubake.panel.project import PANEL_LOCK_FILE, PanelProject
from gpubake.panel.routes import MAX_REQUEST_BYTES, PanelRoutes

_LOOPBACK = "127.0.0.1"
_SERVER_THREADS = 16  # well above a browser's six connections, so that slow requests never hold up Cancel
_MAX_RESPONSE_BYTES = 1 << 30  # past this, waitress would put a response into a temporary file outside the project


def _lock_panel(project: PanelProject) -> TreeLock:
    """Take the lock that only one panel of a project can hold. Raises `ConfigError`."""

    def refuse() -> NoReturn:
        raise ConfigError(
            f"another panel is already open on {project.folder}; use the address that it printed, or close it first"
        )

    path = project.folder / PANEL_LOCK_FILE
    try:
        project.check_own_paths()
        path.parent.mkdir(exist_ok=True)
        return TreeLock(path, check_cancel=refuse)
    except BakeError as error:
        raise ConfigError(error) from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}") from None


def _listen(port: int) -> socket.socket:
    """A socket that listens on this port of the loopback address, or on a free one for 0. Raises `ConfigError`."""
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ConfigError(f"the port {port} cannot be used: {reason}; give another, or leave out --port") from None


def serve_panel(folder: Path, port: int, device: str, jobs: int | None, announce: Callable[[str], None]) -> NoReturn:
    """Serve a project's panel until `KeyboardInterrupt`. `announce` is given its address once it can be opened.

    `device` and `jobs` are for its bakes. Raises `ConfigError` if the panel cannot start.
    """
    check_device(device)
    if not folder.is_dir():
        raise ConfigError(f"the project {folder} is not a folder")
    project = PanelProject(folder)

    with ExitStack() as closing:
        closing.callback(_lock_panel(project).release)
        listener = closing.enter_context(_listen(port))
        port = listener.getsockname()[1]
        host = _LOOPBACK if port == 80 else f"{_LOOPBACK}:{port}"  # as a browser writes it
        token = secrets.token_urlsafe(32)
        routes = PanelRoutes(project, BakeControls(device, jobs), host, token)
        closing.callback(routes.close)

        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
        server = create_server(
            routes.app,
            sockets=[listener],
            threads=_SERVER_THREADS,
            ident="gpubake",
            max_request_body_size=MAX_REQUEST_BYTES,
            inbuf_overflow=2 * MAX_REQUEST_BYTES,
            outbuf_overflow=_MAX_RESPONSE_BYTES,
        )
        announce(f"http://{host}/?token={token}")
        server.run()
    raise KeyboardInterrupt  # waitress has caught the first, and returned
