"""A project that a test edits and bakes again and again."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gpubake
from gpubake.pipeline.output_tree.journal import Journal
from tests.support.files import PACK, png, read_tree, rgba, write_tree

ROOT = Path(__file__).parents[2]
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs signals, links or resource limits")


def picture(seed):
    """Pictures of one size, in the file and out of it."""
    return png(rgba([[seed % 200 + 50]]))


def pack(name, bakers, inputs=None, more=""):
    return f"[ResourcePack]\nName = {name}\nInputDirs = {name if inputs is None else inputs}\nBakers = {bakers}\n{more}"


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class Game:
    def __init__(self, root):
        self.root, self.output, self.options = root, root / "Baking", {}
        self.write({"Game.fomain": PACK})

    def write(self, files):
        """None deletes a file."""
        write_tree(self.root, {name: content for name, content in files.items() if content is not None})
        for name in (name for name, content in files.items() if content is None):
            (self.root / name).unlink()

    def try_bake(self, output=None, settings=(), **options):
        project = gpubake.load_project(self.root, output=output, overrides=settings)
        try:
            return gpubake.bake(project, **{**self.options, **options})
        except gpubake.BakeFailed as failed:
            return failed.result

    def bake(self, files=(), **options):
        self.write(dict(files))
        result = self.try_bake(**options)
        assert result.failures == []
        return result

    def rebake(self, files=(), **options):
        """Edit and bake, and check that the tree and the failures are those of a clean bake. Returns the result."""
        self.write(dict(files))
        result = self.try_bake(**options)
        self.check(result, **options)
        return result

    def check(self, result, **options):
        clean = self.root / "Clean"
        shutil.rmtree(clean, ignore_errors=True)
        assert result.failures == self.try_bake(output=clean, **options).failures
        if result.failures:  # then it also has the last good outputs of the jobs that failed, and indexes of all
            records = Journal(self.output / ".gpubake/journal").records
            last_good = {path for path, record in records.items() if record.has_failed}
            extra = self.tree().keys() - read_tree(clean).keys()
            assert all(path in last_good or path.endswith(".foinfo") or path not in records for path in extra)
            assert read_tree(clean).items() <= self.tree().items()
        else:
            assert self.tree() == read_tree(clean)
            assert self.folders(self.output) == self.folders(clean)

    def displaced(self):
        """What has been set aside, by `<number>/<path>`."""
        return read_tree(self.output / ".displaced")

    def tree(self):
        return read_tree(self.output)

    @staticmethod
    def folders(root):
        return {path.relative_to(root) for path in root.glob("[!.]*/**/") if path.is_dir()}

    def report(self, name="Baking.report.json"):
        return json.loads((self.output / name).read_text())

    def start(self, *arguments, **options):
        """The command line, in a process of its own."""
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-m", "gpubake", *map(str, arguments)]
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
        )
