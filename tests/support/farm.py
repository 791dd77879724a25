"""A real Dask cluster on the loopback address."""

import json
import os
import subprocess
import sys
import time

import distributed

from tests.support.game import ROOT


class Farm:
    """Its processes run in an empty folder of their own."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.start(
            "scheduler", "--port=0", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--scheduler-file=at.json"
        )
        deadline = time.monotonic() + 60
        while not (folder / "at.json").exists() or not (folder / "at.json").read_text().endswith("}"):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        self.address = json.loads((folder / "at.json").read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def start(self, *arguments, code=ROOT):
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1"]
        environment = os.environ | {"PYTHONPATH": str(code)}
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def add_workers(self, count, **options):
        before = len(self.client.nthreads())
        arguments = (
            "worker",
            self.address,
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
        )
        workers = [self.start(*arguments, **options) for _ in range(count)]
        self.client.wait_for_workers(before + count, timeout=60)
        return workers

    def wait_for_measured_bands(self, count):
        def measured(dask_scheduler):
            return sum(task.state == "memory" and "measure" in str(key) for key, task in dask_scheduler.tasks.items())

        deadline = time.monotonic() + 120
        while self.client.run_on_scheduler(measured) < count:
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def close(self):
        self.client.close(timeout=5)
        for process in self.processes:
            process.kill()
            process.wait()
