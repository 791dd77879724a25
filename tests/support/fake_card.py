"""A driver whose card is the CPU, to test the server and all that uses it on a machine without a GPU.

Its memory is the server's own, and a "cubin" is a pickled `CompileRequest`. The file `habit` in its folder says how
it behaves, and it notes each launch in `launches` there. `python -m tests.support.fake_card FOLDER ARGUMENTS...` is
gpubake with this card, and with an hour of patience for it.
"""

import ctypes
import os
import pickle
import struct
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from gpubake import cli, devices
from gpubake.cpu_fallback import launcher
from gpubake.kernels import cache
from gpubake.kernels.cuda import connection, cubins, server, verdicts
from gpubake.kernels.cuda.driver import DriverError

NAME = "Fake GPU"
_QUEUE = struct.Struct("7q")  # `entry.LaunchQueue`


class FakeDriver:
    def __init__(self, folder):
        self._folder = folder
        self.memory = {}
        self._kernels = []
        self._loading = threading.Lock()
        (folder / "server.pid").write_text(str(os.getpid()))
        self._hang_if("never opens")
        if self._has("is absent"):
            raise DriverError("cuInit: no CUDA-capable device is detected (code 100)")

    def _has(self, habit):
        return (self._folder / "habit").read_text() == habit

    def _hang_if(self, habit):
        if self._has(habit):
            (self._folder / "hanging").touch()
            threading.Event().wait()

    def name(self):
        return NAME

    def uuid(self):
        return "00"

    def cuda_version(self):
        return "13.0"

    def describe_build(self):
        return (self._folder / "driver").read_text()

    def capability(self):
        return 9, 0

    def multiprocessor_count(self):
        return 1

    def resident_blocks(self, function, threads):
        return 1

    def free_bytes(self):
        return 1 << 30

    def allocate(self, size):
        if self._has("is full") and size > 16:
            raise MemoryError("cuMemAlloc_v2: out of memory (code 2)")
        block = np.full(size + 16, 0x7B, np.uint8)
        address = block.ctypes.data + -block.ctypes.data % 16
        self.memory[address] = block
        return address

    def free(self, address):
        del self.memory[address]

    def copy_to_card(self, stream, address, host_address, size):
        ctypes.memmove(address, host_address, size)

    def copy_to_host(self, stream, host_address, address, size):
        ctypes.memmove(host_address, address, size)
        if self._has("miscalculates") and size > 16:
            ctypes.memset(host_address, 0, size // 2)

    def clear(self, stream, address, size):
        ctypes.memset(address, 0, size)

    def load_function(self, cubin, name):
        request = pickle.loads(cubin)
        launcher.load_kernel(request.kernel, np.empty(0, request.scratch_dtype), request.args)
        with self._loading:
            self._kernels.append(request.kernel)
            return len(self._kernels) - 1

    def launch(self, stream, function, blocks, threads, parameters):
        """Its time is always up after half of the items. It puts them all off until the last launch."""
        kernel = self._kernels[function]
        counters, scratch, _, first, end, _, _ = _QUEUE.unpack_from(parameters)
        with (self._folder / "launches").open("a") as log:
            log.write(f"{kernel.__name__}\n")
        self._hang_if("hangs")
        if len((self._folder / "launches").read_text().split()) > 12:
            self._hang_if("hangs later")
        if self._has("crashes"):
            os._exit(1)
        if self._has("does nothing"):
            return
        if self._has("faults"):
            raise DriverError("cuStreamSynchronize: an illegal memory access was encountered (code 700)")
        tickets = end // 2 if first < end // 2 else end - first + blocks
        if first + tickets >= end:
            launcher.call_kernel(kernel, end, scratch, parameters[_QUEUE.size :])
        ctypes.c_int64.from_address(counters).value = tickets

    def attach_thread(self):
        pass

    def pin(self, host_address, size):
        pass

    def create_stream(self):
        return 0

    def wait(self, stream):
        pass


def serve(folder):
    server.main(lambda: FakeDriver(Path(folder)))


def install(folder, monkeypatch):
    """Make this card the one that gpubake finds. Its cubins and verdicts are kept in `folder`."""
    code = f"import site; site.main(); from tests.support.fake_card import serve; serve({str(folder)!r})"
    monkeypatch.setattr(connection, "SERVER_CODE", code)
    monkeypatch.setattr(devices, "_require_cuda_installed", lambda: None)
    monkeypatch.setattr(devices, "_cuda", devices._CudaSession())
    monkeypatch.setattr(
        cubins, "compile_kernel", lambda request: cubins.CompiledKernel(request.kernel.__name__, pickle.dumps(request))
    )
    paths = cache._candidate_paths
    is_cudas = {Path(cubins.__file__), Path(verdicts.__file__)}.__contains__
    monkeypatch.setattr(
        cache, "_candidate_paths", lambda source, name: [folder / name] if is_cudas(source) else paths(source, name)
    )


if __name__ == "__main__":
    install(Path(sys.argv.pop(1)), pytest.MonkeyPatch())
    connection.TIMEOUT_SECONDS = 3600
    cli.script()
