"""Compiles HLSL to DXBC, the bytecode that Direct3D loads, for shader model 4.0.

There are two compilers. vkd3d-shader, from the Wine project, is the one in the engine's baker. Windows has a compiler
of its own, which is used there unless the environment names a vkd3d-shader library.
"""

import ctypes
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from functools import cache

from gpubake.bakers.effect.libraries import MissingCompiler, open_library
from gpubake.errors import BakeError
from gpubake.formats.fofx import FRAGMENT, VERTEX

LIBRARY_VARIABLE = "GPUBAKE_VKD3D"
_MIN_VKD3D_VERSION = (2, 1)  # that of the engine's baker

_HLSL_PROFILES = {VERTEX: b"vs_4_0", FRAGMENT: b"ps_4_0"}
_ENTRY_POINT = b"main"
_SOURCE_NAME = b"HLSL"  # the compilers' messages start with it

# From vkd3d_shader.h.
_STRUCTURE_TYPE_COMPILE_INFO = 0
_STRUCTURE_TYPE_HLSL_SOURCE_INFO = 6
_SOURCE_HLSL = 2
_TARGET_DXBC_TPF = 5
_LOG_WARNING = 2
_OPTION_STRIP_DEBUG = 1
_OPTION_API_VERSION = 4
_API_VERSION_2_1 = 21

# The places of an `ID3DBlob`'s methods in its table of methods, from d3dcommon.h.
_BLOB_RELEASE = 2
_BLOB_GET_BUFFER_POINTER = 3
_BLOB_GET_BUFFER_SIZE = 4
_BLOB_METHOD = ctypes.CFUNCTYPE(c_size_t, c_void_p)


class _Vkd3dCode(ctypes.Structure):
    """`vkd3d_shader_code`: some bytes."""

    _fields_ = (("data", c_void_p), ("size", c_size_t))


class _Vkd3dOption(ctypes.Structure):
    """`vkd3d_shader_compile_option`."""

    _fields_ = (("name", c_int), ("value", c_uint))


class _Vkd3dHlslInfo(ctypes.Structure):
    """`vkd3d_shader_hlsl_source_info`."""

    _fields_ = (
        ("structure_type", c_int),
        ("next", c_void_p),
        ("entry_point", c_char_p),
        ("secondary_code", _Vkd3dCode),
        ("profile", c_char_p),
    )


class _Vkd3dCompileInfo(ctypes.Structure):
    """`vkd3d_shader_compile_info`. Its source is a `vkd3d_shader_code`, here written as two fields to take `bytes`."""

    _fields_ = (
        ("structure_type", c_int),
        ("next", POINTER(_Vkd3dHlslInfo)),
        ("source", c_char_p),
        ("source_size", c_size_t),
        ("source_type", c_int),
        ("target_type", c_int),
        ("options", POINTER(_Vkd3dOption)),
        ("option_count", c_uint),
        ("log_level", c_int),
        ("source_name", c_char_p),
    )


_VKD3D_OPTIONS = (_Vkd3dOption * 2)(
    _Vkd3dOption(_OPTION_API_VERSION, _API_VERSION_2_1),
    _Vkd3dOption(_OPTION_STRIP_DEBUG, 1),
)


def _compile_error(log: bytes) -> BakeError:
    log_on_one_line = " ".join(log.decode(errors="replace").split())
    return BakeError(f"cannot be written as dxbc: {log_on_one_line}")


class Vkd3dCompiler:
    """The vkd3d-shader library at a path. Raises `MissingCompiler` if it cannot be loaded or is too old."""

    def __init__(self, path: str) -> None:
        self._library = open_library("vkd3d-shader", path)

        major = c_uint()
        minor = c_uint()
        get_version = getattr(self._library, "vkd3d_shader_get_version", None)
        if get_version is not None:
            get_version.restype = c_char_p
            self.version: str = get_version(byref(major), byref(minor)).decode()
        if (major.value, minor.value) < _MIN_VKD3D_VERSION:
            raise MissingCompiler(f"{path} is too old, or another library")

    def compile(self, hlsl: bytes, stage: str) -> bytes:
        """The DXBC of one stage. Raises `BakeError` for an error and, as the engine's baker does, for a warning."""
        hlsl_info = _Vkd3dHlslInfo(
            structure_type=_STRUCTURE_TYPE_HLSL_SOURCE_INFO, entry_point=_ENTRY_POINT, profile=_HLSL_PROFILES[stage]
        )
        compile_info = _Vkd3dCompileInfo(
            structure_type=_STRUCTURE_TYPE_COMPILE_INFO,
            next=ctypes.pointer(hlsl_info),
            source=hlsl,
            source_size=len(hlsl),
            source_type=_SOURCE_HLSL,
            target_type=_TARGET_DXBC_TPF,
            options=_VKD3D_OPTIONS,
            option_count=len(_VKD3D_OPTIONS),
            log_level=_LOG_WARNING,
            source_name=_SOURCE_NAME,
        )

        code = _Vkd3dCode()
        log = c_char_p()
        status = self._library.vkd3d_shader_compile(byref(compile_info), byref(code), byref(log))
        try:
            if status < 0 or log.value:
                raise _compile_error(log.value or b"the compiler gives no reason")
            return ctypes.string_at(code.data, code.size)
        finally:
            self._library.vkd3d_shader_free_messages(log)
            self._library.vkd3d_shader_free_shader_code(byref(code))


class WindowsCompiler:
    """Windows' own d3dcompiler_47.dll, at a path. Raises `MissingCompiler` if it cannot be loaded."""

    def __init__(self, path: str) -> None:
        self._library = open_library("Direct3D's compiler", path)
        self.version = f"d3dcompiler_47, {os.path.getsize(path)} bytes"

    def compile(self, hlsl: bytes, stage: str) -> bytes:
        """The DXBC of one stage. Raises `BakeError` for an error.

        Warnings pass, since this compiler gives them for code that the engine's takes, such as `pow` of any value.
        """
        code_blob = c_void_p()
        log_blob = c_void_p()
        status = self._library.D3DCompile(
            hlsl,
            c_size_t(len(hlsl)),
            _SOURCE_NAME,
            None,  # no macros
            None,  # no handler for #include
            _ENTRY_POINT,
            _HLSL_PROFILES[stage],
            0,  # no flags for the shader
            0,  # no flags for Direct3D's own effects
            byref(code_blob),
            byref(log_blob),
        )

        log = _take_blob(log_blob)
        code = _take_blob(code_blob)
        if status < 0:
            raise _compile_error(log.rstrip(b"\0"))
        return code


def _take_blob(blob: c_void_p) -> bytes:
    """Copy the bytes of an `ID3DBlob`, and release it. A null pointer gives no bytes."""
    if not blob:
        return b""
    methods = ctypes.cast(blob, POINTER(POINTER(_BLOB_METHOD)))[0]  # a COM object starts with a pointer to its methods
    address = methods[_BLOB_GET_BUFFER_POINTER](blob)
    size = methods[_BLOB_GET_BUFFER_SIZE](blob)
    content = ctypes.string_at(address, size)
    methods[_BLOB_RELEASE](blob)
    return content


@cache
def _open_compiler(vkd3d_path: str | None) -> Vkd3dCompiler | WindowsCompiler:
    if sys.platform == "win32" and not vkd3d_path:
        return WindowsCompiler(os.path.expandvars(r"%SystemRoot%\System32\d3dcompiler_47.dll"))
    return Vkd3dCompiler(vkd3d_path or "libvkd3d-shader.so.1")


def _load() -> Vkd3dCompiler | WindowsCompiler:
    return _open_compiler(os.environ.get(LIBRARY_VARIABLE))


def version() -> str:
    """A text that tells one DXBC compiler, and one build of it, from another. Raises `MissingCompiler`."""
    return _load().version


def compile_hlsl(hlsl: bytes, stage: str) -> bytes:
    """The DXBC for the HLSL of one stage. Raises `BakeError` with the compiler's messages."""
    return _load().compile(hlsl, stage)
