"""A mesh-map panel in a process of its own, on the project in the working folder."""

import http.client
import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

from tests.support.game import ROOT, wait_for
from tests.support.map_projects import everything

PANEL_LOCK = os.path.join("Library", "MeshMapPanel.lock")


def files():
    """The content of every file in the project, but for the panel's own empty lock."""
    return {path: data for path, data in everything().items() if data is not False and str(path) != PANEL_LOCK}


def start_panel(*arguments, **environment):
    command = [sys.executable, "-m", "gpubake", "mesh-maps", "panel", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


class Panel:
    def __init__(self, *arguments):
        self.process = start_panel("--no-browser", *arguments)
        self.address = self.process.stdout.readline().strip()
        self.parts = urlsplit(self.address)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert "Traceback" not in self.process.communicate()[1]

    def request(self, path, fields=None, headers=(), query=None):
        """Returns the status and the body. With `fields` it is a POST."""
        connection = http.client.HTTPConnection(self.parts.hostname, self.parts.port)
        body = fields if isinstance(fields, bytes | None) else json.dumps(fields)
        target = f"{path}?{self.parts.query if query is None else query}"
        connection.request(
            "GET" if body is None else "POST", target, body, {"Content-Type": "application/json", **dict(headers)}
        )
        response = connection.getresponse()
        result = response.status, response.read()
        connection.close()
        return result

    def ask(self, path, fields=None):
        return json.loads(self.request(path, fields)[1])

    def resource(self, key):
        status, body = self.request(f"/resource/{key}")
        assert status == 200, body
        return body

    def bake(self, recipe, permissions=()):
        """Returns the status of the bake once it has ended."""
        started = self.ask("/bake", {"recipe": recipe, "permissions": permissions})
        assert "error" not in started
        wait_for(lambda: self.ask("/status")["bake"]["state"] not in ("baking", "writing"))
        return self.ask("/status")["bake"]
