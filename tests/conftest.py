import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpubake.cli import main
from gpubake.cpu_fallback.loops import Loop
from gpubake.formats.model_index import read_model_index
from gpubake.formats.model_info import read_model_info
from gpubake.formats.model_mesh import read_model_mesh
from gpubake.formats.sprite import decode_sprite
from gpubake.pipeline.baking import batch, sharing_out
from gpubake.workers import pool
from gpubake.workers.process import HelperProcess
from tests.support import models
from tests.support.browser import browser, page  # noqa: F401
from tests.support.fbx import fbx
from tests.support.files import PACK, read_tree, write_tree
from tests.support.game import Game


@pytest.fixture(autouse=True)
def own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("APPDATA", str(tmp_path_factory.getbasetemp() / "user"))  # where trust is noted
    monkeypatch.delenv("GPUBAKE_ENGINE_PROFILE", raising=False)


@pytest.fixture
def bake(tmp_path, capsys):
    """Writes files, with a one-pack config unless they have one, and runs the command line on them."""

    def run(files, *arguments, config=PACK):
        write_tree(tmp_path, {"Game.fomain": config, **files} if config else files)
        code = main(list(arguments))
        out, err = capsys.readouterr()
        tree = read_tree(tmp_path / "Baking")
        return SimpleNamespace(
            code=code, out=out, err=err, tree=tree, sprite=lambda name: decode_sprite(tree[f"Art/{name}"])
        )

    return run


@pytest.fixture
def bake_models(bake):
    """The same for a pack of models. Names are inside the pack, and a list stands for the FBX file of its nodes."""

    def run(files, *arguments):
        files = {
            f"Art/{name}": fbx(content) if isinstance(content, list) else content for name, content in files.items()
        }
        result = bake(files, *arguments, config=models.PACK)
        result.nodes = lambda name, *limits: read_model_mesh(result.tree[f"Art/{name}"], *limits)
        result.info = lambda name="a.fo3d": read_model_info(result.tree[f"Art/{name}"])
        result.entry = lambda name="a.fo3d": read_model_index(result.tree[f"Art/{models.INDEX}"])[name]
        return result

    return run


@pytest.fixture
def check_bounds(monkeypatch):
    """Once called, compiled loops run as plain Python, where a step past the end of a buffer raises."""

    compiled = Loop.__call__

    def call(loop, *arguments):
        if {"uint8*", "uint32*"} & set(loop.element_types):  # which Python cannot follow
            return compiled(loop, *arguments)
        codes, pairs = (
            {"uint8": "B", "uint32": "I", "int64": "q", "uint64": "Q", "float64": "d"},
            zip(arguments, loop.element_types, strict=True),
        )
        return loop.function(
            *(memoryview(value).cast("B").cast(codes[kind]) if kind else value for value, kind in pairs)
        )

    return lambda: monkeypatch.setattr(Loop, "__call__", call)


@pytest.fixture
def use_helpers(monkeypatch):
    """Once called, every worker has a helper process, however little there is to do. Gives the busy helpers."""
    busy = set()
    call = HelperProcess.call

    def noting_call(helper, task):
        result = call(helper, task)
        if getattr(task, "func", None) in (batch.run_batch, pool._call_with):
            busy.add(helper)
        return result

    def start():
        for module in (pool, sharing_out):
            monkeypatch.setattr(module, "count_helpers", lambda _, worker_count: worker_count)
        monkeypatch.setattr(sharing_out, "_MANY_FILES", float("inf"))
        monkeypatch.setattr(HelperProcess, "call", noting_call)
        return busy

    return start


@pytest.fixture
def game(tmp_path):
    return Game(tmp_path)


@pytest.fixture
def fake_baker(tmp_path_factory, tmp_path, monkeypatch):
    """tests/support/fake_baker.py as a program. `calls()` gives what it was started with since the last call.

    A shader compiler is missing, so effects are left to it.
    """
    monkeypatch.setenv("GPUBAKE_SPIRV_CROSS", "no-such-library")
    script, folder = Path(__file__).parent / "support/fake_baker.py", tmp_path_factory.mktemp("engine")
    program = folder / ("fake_baker.bat" if os.name == "nt" else "fake_baker")
    line = f'"{sys.executable}" -S "{script}"'
    program.write_text(f"@{line} %*" if os.name == "nt" else f'#!/bin/sh\nexec {line} "$@"')
    program.chmod(0o755)

    def calls():
        log = tmp_path / "engine.calls"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return list(map(json.loads, lines))

    return SimpleNamespace(path=program, calls=calls)
