"""HLSL to Direct3D's bytecode: by vkd3d-shader, as in the engine's baker, or on Windows by the system's compiler."""

import ctypes
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from functools import cache

from gpubake.bakers.effect.libraries import Missing, open_library
from gpubake.errors import BakeError

_ADVICE = "install vkd3d-shader 2.1 or later, or name that library in GPUBAKE_VKD3D"
_PROFILES = {"vert": b"vs_4_0", "frag": b"ps_4_0"}

# From vkd3d_shader.h.
_HLSL_SOURCE_INFO, _FROM_HLSL, _TO_DXBC, _LOG_WARNINGS = 6, 2, 5, 2
_OPTIONS = (c_int * 4)(4, 21, 1, 1)  # behave as version 2.1; strip debug data


class _Code(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class _HlslInfo(ctypes.Structure):
    _fields_ = (("type", c_int), ("next", c_void_p), ("entry", c_char_p), ("more", _Code), ("profile", c_char_p))


class _CompileInfo(ctypes.Structure):
    _fields_ = (
        *(("type", c_int), ("next", POINTER(_HlslInfo)), ("source", c_char_p), ("size", c_size_t)),
        *(("source_type", c_int), ("target_type", c_int), ("options", POINTER(c_int)), ("option_count", c_uint)),
        *(("log_level", c_int), ("name", c_char_p)),
    )


def _refusal(said: bytes) -> BakeError:
    return BakeError(f"cannot be written as dxbc: {' '.join(said.decode(errors='replace').split())}")


class Vkd3d:
    def __init__(self, path: str) -> None:
        self._library, major, minor = open_library("vkd3d-shader", path, _ADVICE), c_uint(), c_uint()
        if ask := getattr(self._library, "vkd3d_shader_get_version", None):
            ask.restype = c_char_p
            self.version = ask(byref(major), byref(minor)).decode()
        if (major.value, minor.value) < (2, 1):
            raise Missing(f"{path} is too old, or another library: {_ADVICE}")

    def compile(self, hlsl: bytes, stage: str) -> bytes:
        """As in the engine's baker, a warning is an error."""
        details = ctypes.pointer(_HlslInfo(_HLSL_SOURCE_INFO, None, b"main", _Code(), _PROFILES[stage]))
        info = _CompileInfo(0, details, hlsl, len(hlsl), _FROM_HLSL, _TO_DXBC, _OPTIONS, 2, _LOG_WARNINGS, b"HLSL")
        code, messages = _Code(), c_char_p()
        failed = self._library.vkd3d_shader_compile(byref(info), byref(code), byref(messages)) < 0
        said, content = messages.value, b"" if failed else ctypes.string_at(code.data, code.size)
        self._library.vkd3d_shader_free_messages(messages)
        self._library.vkd3d_shader_free_shader_code(byref(code))
        if failed or said:
            raise _refusal(said or b"the compiler gives no reason")
        return content


def _take_blob(blob: c_void_p) -> bytes:
    """Copy and release an `ID3DBlob`, whose third to fifth methods release it and give its address and size."""
    if not blob:
        return b""
    methods = ctypes.cast(blob, POINTER(POINTER(ctypes.CFUNCTYPE(c_size_t, c_void_p))))[0]
    content = ctypes.string_at(methods[3](blob), methods[4](blob))
    methods[2](blob)
    return content


class D3dCompiler:
    def __init__(self, path: str) -> None:
        self._library = open_library("Direct3D's compiler", path, _ADVICE)
        self.version = f"d3dcompiler_47, {os.path.getsize(path)} bytes"

    def compile(self, hlsl: bytes, stage: str) -> bytes:
        """Warnings pass: this compiler gives them for code that the engine's takes, such as `pow` of any value."""
        code, messages = c_void_p(), c_void_p()
        source = hlsl, c_size_t(len(hlsl)), b"HLSL", None, None
        failed = self._library.D3DCompile(*source, b"main", _PROFILES[stage], 0, 0, byref(code), byref(messages)) < 0
        said, content = _take_blob(messages), _take_blob(code)
        if failed:
            raise _refusal(said.rstrip(b"\0"))
        return content


@cache
def _open(chosen: str | None) -> Vkd3d | D3dCompiler:
    if sys.platform == "win32" and not chosen:
        return D3dCompiler(os.path.expandvars(r"%SystemRoot%\System32\d3dcompiler_47.dll"))
    return Vkd3d(chosen or "libvkd3d-shader.so.1")


def load() -> Vkd3d | D3dCompiler:
    return _open(os.environ.get("GPUBAKE_VKD3D"))
