"""The few calls of NVIDIA's driver that running a cubin takes. Imports only ctypes, so that the card opens at once."""

import ctypes
import os
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

LIBRARY = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"

# From cuda.h.
_OUT_OF_MEMORY = 2
_MULTIPROCESSOR_COUNT = 16
_CAPABILITY_MAJOR = 75
_CAPABILITY_MINOR = 76
_SLEEP_WHILE_WAITING = 4
_NON_BLOCKING_STREAM = 1
_PARAMETER_BUFFER = 1
_PARAMETER_BUFFER_SIZE = 2


class DriverError(Exception):
    """A call failed. The text names the call and the driver's reason."""


class Driver:
    """The first card that `CUDA_VISIBLE_DEVICES` shows. Addresses, streams and functions are plain integers."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL(LIBRARY)
        self._call("cuInit", 0)
        self._card = c_int()
        self._call("cuDeviceGet", byref(self._card), 0)
        self._call("cuDevicePrimaryCtxSetFlags_v2", self._card, _SLEEP_WHILE_WAITING)  # the cores have work too
        self._context = c_void_p()
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), self._card)
        self.attach_thread()

    def _call(self, name: str, *arguments: object) -> None:
        status = getattr(self._library, name)(*arguments)
        if status == 0:
            return
        reason = ctypes.c_char_p()
        self._library.cuGetErrorString(status, byref(reason))
        message = f"{name}: {(reason.value or b'unknown error').decode()} (code {status})"
        raise MemoryError(message) if status == _OUT_OF_MEMORY else DriverError(message)

    def _attribute(self, number: int) -> int:
        value = c_int()
        self._call("cuDeviceGetAttribute", byref(value), number, self._card)
        return value.value

    def attach_thread(self) -> None:
        """Every thread calls this before anything else."""
        self._call("cuCtxSetCurrent", self._context)

    def name(self) -> str:
        text = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", text, len(text), self._card)
        return text.value.decode(errors="replace")

    def uuid(self) -> str:
        digits = ctypes.create_string_buffer(16)
        self._call("cuDeviceGetUuid_v2", digits, self._card)
        return digits.raw.hex()

    def cuda_version(self) -> str:
        """The newest CUDA that the driver supports, such as "13.0"."""
        version = c_int()
        self._call("cuDriverGetVersion", byref(version))
        return f"{version.value // 1000}.{version.value % 1000 // 10}"

    def build(self) -> str:
        """The size and date of the driver's library. They tell apart the many drivers of one CUDA version."""
        if os.name == "nt":
            path = os.path.join(os.environ["SYSTEMROOT"], "System32", LIBRARY)
        else:
            with open("/proc/self/maps") as mappings:
                path = next(line[line.index("/") : -1] for line in mappings if "/libcuda.so" in line)
        status = os.stat(path)
        return f"{os.path.basename(path)}, {status.st_size} bytes, dated {int(status.st_mtime)}"

    def capability(self) -> tuple[int, int]:
        return self._attribute(_CAPABILITY_MAJOR), self._attribute(_CAPABILITY_MINOR)

    def multiprocessors(self) -> int:
        return self._attribute(_MULTIPROCESSOR_COUNT)

    def free_bytes(self) -> int:
        free = c_size_t()
        self._call("cuMemGetInfo_v2", byref(free), byref(c_size_t()))
        return free.value

    def allocate(self, size: int) -> int:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value

    def free(self, address: int) -> None:
        self._call("cuMemFree_v2", c_uint64(address))

    def pin(self, host_address: int, size: int) -> None:
        """Let the card copy straight to and from this memory of the host."""
        self._call("cuMemHostRegister_v2", c_void_p(host_address), c_size_t(size), 0)

    def create_stream(self) -> int:
        stream = c_uint64()
        self._call("cuStreamCreate", byref(stream), _NON_BLOCKING_STREAM)
        return stream.value

    def copy_to_card(self, stream: int, address: int, host_address: int, size: int) -> None:
        self._call("cuMemcpyHtoDAsync_v2", c_uint64(address), c_void_p(host_address), c_size_t(size), c_void_p(stream))

    def copy_to_host(self, stream: int, host_address: int, address: int, size: int) -> None:
        self._call("cuMemcpyDtoHAsync_v2", c_void_p(host_address), c_uint64(address), c_size_t(size), c_void_p(stream))

    def clear(self, stream: int, address: int, size: int) -> None:
        self._call("cuMemsetD8Async", c_uint64(address), 0, c_size_t(size), c_void_p(stream))

    def load_function(self, cubin: bytes, name: str) -> int:
        module = c_void_p()
        self._call("cuModuleLoadData", byref(module), cubin)
        function = c_uint64()
        self._call("cuModuleGetFunction", byref(function), module, name.encode())
        return function.value

    def resident_blocks(self, function: int, threads: int) -> int:
        """How many blocks of so many threads one multiprocessor can hold at once."""
        blocks = c_int()
        name = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
        self._call(name, byref(blocks), c_void_p(function), threads, c_size_t(0))
        return blocks.value

    def launch(self, stream: int, function: int, blocks: int, threads: int, parameters: bytes) -> None:
        """Queue a kernel. `parameters` are its arguments, laid out as in a C structure."""
        buffer = ctypes.create_string_buffer(parameters, len(parameters))
        size = c_size_t(len(parameters))
        extra = (c_void_p * 5)(
            _PARAMETER_BUFFER, ctypes.addressof(buffer), _PARAMETER_BUFFER_SIZE, ctypes.addressof(size), None
        )
        self._call("cuLaunchKernel", c_void_p(function), blocks, 1, 1, threads, 1, 1, 0, c_void_p(stream), None, extra)

    def wait(self, stream: int) -> None:
        """Return when all that was queued on the stream has ended."""
        self._call("cuStreamSynchronize", c_void_p(stream))
