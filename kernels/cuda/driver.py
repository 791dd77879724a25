"""The few calls of NVIDIA's CUDA driver API that it takes to run a *cubin*, which is a kernel's machine code.

It imports nothing but ctypes, so that the helper process that uses the card can begin to open it at once.
"""

import ctypes
import os
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

LIBRARY = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"

# From cuda.h, by their names there.
_CUDA_SUCCESS = 0
_CUDA_ERROR_OUT_OF_MEMORY = 2
_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16
_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76
_CU_CTX_SCHED_BLOCKING_SYNC = 4
_CU_STREAM_NON_BLOCKING = 1
_CU_LAUNCH_PARAM_BUFFER_POINTER = 1
_CU_LAUNCH_PARAM_BUFFER_SIZE = 2
_CU_LAUNCH_PARAM_END = None


class DriverError(Exception):
    """A call of the driver failed. The message names the call and gives the driver's reason."""


class Driver:
    """The driver, opened on the first card that `CUDA_VISIBLE_DEVICES` shows.

    Addresses, streams and functions are plain integers. A method that takes a stream only queues its work there, until
    `wait`. Every method raises `MemoryError` if the card is full, and `DriverError` for any other failure.
    """

    def __init__(self) -> None:
        self._library = ctypes.CDLL(LIBRARY)
        self._call("cuInit", 0)
        self._card = c_int()
        self._call("cuDeviceGet", byref(self._card), 0)
        # A thread that waits for the card must sleep and not spin, since the cores have work too.
        self._call("cuDevicePrimaryCtxSetFlags_v2", self._card, _CU_CTX_SCHED_BLOCKING_SYNC)
        self._context = c_void_p()
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), self._card)
        self.attach_thread()

    def _call(self, function_name: str, *arguments: object) -> None:
        """Call a function of the driver, and raise if it fails."""
        status = getattr(self._library, function_name)(*arguments)
        if status == _CUDA_SUCCESS:
            return

        reason = ctypes.c_char_p()
        self._library.cuGetErrorString(status, byref(reason))
        message = f"{function_name}: {(reason.value or b'unknown error').decode()} (code {status})"
        if status == _CUDA_ERROR_OUT_OF_MEMORY:
            raise MemoryError(message)
        raise DriverError(message)

    def attach_thread(self) -> None:
        """Let the calling thread use the card. Every thread must call this before any other method."""
        self._call("cuCtxSetCurrent", self._context)

    # Facts about the card

    def _attribute(self, attribute: int) -> int:
        value = c_int()
        self._call("cuDeviceGetAttribute", byref(value), attribute, self._card)
        return value.value

    def name(self) -> str:
        """The card's model, such as "NVIDIA H200"."""
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name), self._card)
        return name.value.decode(errors="replace")

    def uuid(self) -> str:
        """The card's unique id, as 32 hexadecimal digits."""
        uuid = ctypes.create_string_buffer(16)
        self._call("cuDeviceGetUuid_v2", uuid, self._card)
        return uuid.raw.hex()

    def cuda_version(self) -> str:
        """The newest CUDA that the driver supports, such as "13.0"."""
        version = c_int()  # 1000 * major + 10 * minor
        self._call("cuDriverGetVersion", byref(version))
        return f"{version.value // 1000}.{version.value % 1000 // 10}"

    def describe_build(self) -> str:
        """The name, size and date of the driver's library, which tell apart the many drivers of one CUDA version."""
        if os.name == "nt":
            path = os.path.join(os.environ["SYSTEMROOT"], "System32", LIBRARY)
        else:
            with open("/proc/self/maps") as mappings:
                mapping = next(line for line in mappings if "/libcuda.so" in line)
            path = mapping[mapping.index("/") :].removesuffix("\n")
        status = os.stat(path)
        return f"{os.path.basename(path)}, {status.st_size} bytes, dated {int(status.st_mtime)}"

    def capability(self) -> tuple[int, int]:
        """The card's compute capability, major and minor, which decides the machine code that it runs."""
        major = self._attribute(_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        minor = self._attribute(_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        return major, minor

    def multiprocessor_count(self) -> int:
        """How many streaming multiprocessors the card has."""
        return self._attribute(_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)

    # Memory

    def free_bytes(self) -> int:
        """How much of the card's memory no program is using now."""
        free = c_size_t()
        total = c_size_t()
        self._call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value

    def allocate(self, byte_count: int) -> int:
        """Allocate memory on the card, and return its address."""
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(byte_count))
        return address.value

    def free(self, address: int) -> None:
        """Give an allocation back. This waits for all streams."""
        self._call("cuMemFree_v2", c_uint64(address))

    def pin(self, host_address: int, byte_count: int) -> None:
        """Let the card copy straight to and from this memory of the host."""
        self._call("cuMemHostRegister_v2", c_void_p(host_address), c_size_t(byte_count), 0)

    # Streams

    def create_stream(self) -> int:
        """Create a queue of work that runs in order, and independently of all other streams."""
        stream = c_uint64()
        self._call("cuStreamCreate", byref(stream), _CU_STREAM_NON_BLOCKING)
        return stream.value

    def copy_to_card(self, stream: int, address: int, host_address: int, byte_count: int) -> None:
        """Queue a copy from the host's pinned memory to the card."""
        self._call(
            "cuMemcpyHtoDAsync_v2", c_uint64(address), c_void_p(host_address), c_size_t(byte_count), c_void_p(stream)
        )

    def copy_to_host(self, stream: int, host_address: int, address: int, byte_count: int) -> None:
        """Queue a copy from the card to the host's pinned memory."""
        self._call(
            "cuMemcpyDtoHAsync_v2", c_void_p(host_address), c_uint64(address), c_size_t(byte_count), c_void_p(stream)
        )

    def clear(self, stream: int, address: int, byte_count: int) -> None:
        """Queue the filling of the card's memory with zeros."""
        self._call("cuMemsetD8Async", c_uint64(address), 0, c_size_t(byte_count), c_void_p(stream))

    def wait(self, stream: int) -> None:
        """Return when all that was queued on the stream has ended. A fault in that work is raised here."""
        self._call("cuStreamSynchronize", c_void_p(stream))

    # Kernels

    def load_function(self, cubin: bytes, symbol: str) -> int:
        """Load a cubin onto the card, and return the function that it has under the name `symbol`."""
        module = c_void_p()
        self._call("cuModuleLoadData", byref(module), cubin)
        function = c_uint64()
        self._call("cuModuleGetFunction", byref(function), module, symbol.encode())
        return function.value

    def resident_blocks(self, function: int, threads_per_block: int) -> int:
        """How many thread blocks of a function one multiprocessor can run at once."""
        block_count = c_int()
        shared_bytes = c_size_t(0)
        self._call(
            "cuOccupancyMaxActiveBlocksPerMultiprocessor",
            byref(block_count),
            c_void_p(function),
            threads_per_block,
            shared_bytes,
        )
        return block_count.value

    def launch(self, stream: int, function: int, block_count: int, threads_per_block: int, parameters: bytes) -> None:
        """Queue a kernel. `parameters` are its arguments, laid out as in a C structure."""
        buffer = ctypes.create_string_buffer(parameters, len(parameters))
        buffer_size = c_size_t(len(parameters))
        extra_options = (c_void_p * 5)(
            _CU_LAUNCH_PARAM_BUFFER_POINTER,
            ctypes.addressof(buffer),
            _CU_LAUNCH_PARAM_BUFFER_SIZE,
            ctypes.addressof(buffer_size),
            _CU_LAUNCH_PARAM_END,
        )
        grid_shape = block_count, 1, 1
        block_shape = threads_per_block, 1, 1
        shared_bytes = 0
        separate_parameters = None  # they are all in the buffer
        self._call(
            "cuLaunchKernel",
            c_void_p(function),
            *grid_shape,
            *block_shape,
            shared_bytes,
            c_void_p(stream),
            separate_parameters,
            extra_options,
        )
