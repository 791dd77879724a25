"""The requests that the panel's page makes, as a Flask application, and the checks that every request must pass.

The server listens on the loopback address only. Other users of the machine can still reach that, and so can any web
page in the user's browser. So a request must have the secret *token* from the printed address. It must also name this
very server as its Host, and as its Origin if it has one, which a page from elsewhere cannot do.

    GET  /                  the page
    GET  /project           a `ProjectListing`
    GET  /status            the `FullBakeStatus`, and the saved settings
    GET  /resource/<key>    the bytes that a view names
    POST /set               {name}                      a `SetView`
    POST /quick-bake        {recipe, set}               a `QuickBake`, or null if a later one has replaced it
    POST /bake              {recipe, permissions}       starts a bake; answers like /status, as do the next two
    POST /cancel
    POST /settings          {settings}                  saves them

A failure is answered with `{"error": <message>}`.
"""

import secrets
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from gpubake.errors import BakeError, Cancelled, ConfigError
from gpubake.meshmaps.assets.plan import WriteOptions
from gpubake.meshmaps.local_bake import BakeControls
from gpubake.meshmaps.options import BAKE_OPTIONS
from gpubake.meshmaps.settings import ALWAYS_BAKED_USAGES, USAGES
from gpubake.panel.full_bake import FullBakes
from gpubake.panel.project import PanelProject
from gpubake.panel.resources import ResourceStore
from gpubake.panel.views import PanelViews
from gpubake.web.page import render_page
from gpubake.web.set_view import shorten_paths

MAX_REQUEST_BYTES = 1 << 20

_RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page brings the rest of its policy itself
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the page's address has the token
    "X-Content-Type-Options": "nosniff",
}


def _request_fields() -> dict[str, Any]:
    """The JSON object that a request has as its body."""
    try:
        fields = request.get_json()
    except RecursionError:
        fields = None
    if not isinstance(fields, dict):
        abort(400, "the request must be a JSON object")
    return fields


class PanelRoutes:
    """The panel of one project. `app` answers the requests that name `host`, such as `127.0.0.1:8000`, and `token`."""

    def __init__(self, project: PanelProject, controls: BakeControls, host: str, token: str) -> None:
        self._project = project
        self._host = host
        self._token = token
        self._resources = ResourceStore()
        self._views = PanelViews(project, self._resources, controls)
        self._bakes = FullBakes(project, controls)

        app = Flask(__name__, static_folder=None)
        app.before_request(self._refuse_strangers)
        app.after_request(self._add_headers)
        for error_type in (BakeError, ConfigError, OSError, MemoryError, HTTPException):
            app.register_error_handler(error_type, self._describe_failure)
        app.get("/")(self._page)
        app.get("/project")(self._listing)
        app.get("/status")(self._status)
        app.get("/resource/<key>")(self._resource)
        app.post("/set")(self._stored_set)
        app.post("/quick-bake")(self._quick_bake)
        app.post("/bake")(self._bake)
        app.post("/cancel")(self._cancel)
        app.post("/settings")(self._save_settings)
        self.app = app

    def close(self) -> None:
        """Stop all bakes. One that has begun to write is finished first."""
        self._views.cancel_quick_bake()
        self._bakes.close()

    # Every request and response.

    def _refuse_strangers(self) -> None:
        own_origin = f"http://{self._host}"
        if request.headers.get("Host") != self._host or request.headers.get("Origin", own_origin) != own_origin:
            abort(403, "the panel answers only its own page; open the address that gpubake printed")
        if not secrets.compare_digest(request.args.get("token", "").encode(), self._token.encode()):
            abort(403, "the token is missing or wrong; open the address that gpubake printed")

    @staticmethod
    def _add_headers(response: Response) -> Response:
        response.headers.update(_RESPONSE_HEADERS)
        return response

    def _describe_failure(self, error: Exception) -> ResponseReturnValue:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code or 500
        message = "there is not enough memory" if isinstance(error, MemoryError) else str(error)
        return {"error": shorten_paths(message, self._project.folder)}, 422

    # The routes.

    def _page(self) -> ResponseReturnValue:
        options = [option._asdict() | {"value_type": option.value_type.__name__} for option in BAKE_OPTIONS]
        data = {
            "title": self._project.folder.name,
            "options": options,
            "usages": USAGES,
            "alwaysBaked": ALWAYS_BAKED_USAGES,
        }
        return render_page("panel", data, shows_meshes=True, has_server=True)

    def _listing(self) -> ResponseReturnValue:
        return jsonify(self._project.listing())

    def _status(self) -> ResponseReturnValue:
        status: dict[str, object] = {"bake": self._bakes.status._asdict()}
        try:
            status["settings"] = self._project.settings_fields()
        except (BakeError, ConfigError) as error:  # the page must still follow a running bake
            status["settingsError"] = shorten_paths(str(error), self._project.folder)
        return status

    def _resource(self, key: str) -> ResponseReturnValue:
        content = self._resources.get(key)
        if content is None:
            abort(404, "this view is too old; choose it again")
        return Response(content, mimetype="application/octet-stream")

    def _stored_set(self) -> ResponseReturnValue:
        return jsonify(self._views.stored_set(str(_request_fields().get("name"))))

    def _quick_bake(self) -> ResponseReturnValue:
        fields = _request_fields()
        try:
            return jsonify(self._views.quick_bake(self._project.parse_recipe(fields.get("recipe")), fields.get("set")))
        except Cancelled:
            return jsonify(None)

    def _bake(self) -> ResponseReturnValue:
        fields = _request_fields()
        permissions = fields.get("permissions", [])
        if not isinstance(permissions, list):
            abort(400, "the permissions must be a list")
        options = WriteOptions(
            overwrite_painted="overwrite_painted" in permissions,
            drop_high="drop_high" in permissions,
            save_settings=True,  # as the command line does
        )
        self._bakes.start(self._project.parse_recipe(fields.get("recipe")), options)
        return self._status()

    def _cancel(self) -> ResponseReturnValue:
        self._bakes.cancel()
        return self._status()

    def _save_settings(self) -> ResponseReturnValue:
        self._project.save_settings(_request_fields().get("settings"))
        return self._status()
