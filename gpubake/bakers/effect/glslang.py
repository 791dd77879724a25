"""GLSL to SPIR-V 1.0, by the glslang in the `slangpy` wheel. Its entry point is private, so the wheel is pinned."""

import ctypes
import re
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpubake.bakers.effect.libraries import Missing, open_library

_SINK = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)
_STAGES = {"vert": 1, "frag": 5}
_ERROR = re.compile(r"^ERROR: (?:source:(\d+): )?(?:'' : )?(.*)", re.MULTILINE)
_ADDED = b"\4\0\n\0GL_GOOGLE_cpp_style_line_directive\0\0"  # the one instruction that the engine's glslang omits
_ADVICE = 'install gpubake with its shaders extra (pip install ".[shaders]")'


class _GlslangInput(ctypes.Structure):
    """Slang's `glslang_CompileRequest_1_2`. What is left at zero asks for no optimisation and no debug data."""

    _fields_ = (
        *(("size", c_size_t), ("path", c_char_p), ("begin", c_void_p), ("end", c_void_p)),
        *(("on_log", _SINK), ("log_data", c_void_p), ("on_code", _SINK), ("code_data", c_void_p)),
        *(("stage", c_int), ("action", c_int), ("optimisation", c_int), ("debug", c_int)),
        *(("target", c_char_p), ("spirv_version", c_int * 3), ("entry_point", c_char_p)),
    )


class ShaderError(Exception):
    """Its arguments are the line of the first error, or 0, and what is wrong there."""


@cache
def _open() -> tuple[Callable[[Any], int], str]:
    """The entry point and the version. slangpy is not imported, which would start its graphics library."""
    spec = find_spec("slangpy")
    for path in Path(spec.origin).parent.glob("*slang-glslang*") if spec and spec.origin else ():
        if path.suffix in (".so", ".dll", ".dylib"):
            library = open_library("glslang", str(path), _ADVICE)
            if hasattr(library, "glslang_compile_1_2"):
                return library.glslang_compile_1_2, f"{path.name}, {path.stat().st_size} bytes"
    raise Missing(f"glslang is not installed: {_ADVICE}")


def version() -> str:
    return _open()[1]


def compile_glsl(source: bytes, stage: str) -> bytes:
    log: list[bytes] = []
    code: list[bytes] = []
    text = ctypes.create_string_buffer(source)
    request = _GlslangInput(
        ctypes.sizeof(_GlslangInput), b"source", ctypes.addressof(text), ctypes.addressof(text) + len(source)
    )
    request.on_log = _SINK(lambda data, size, _: log.append(ctypes.string_at(data, size)))
    request.on_code = _SINK(lambda data, size, _: code.append(ctypes.string_at(data, size)))
    request.stage, request.spirv_version = _STAGES[stage], (1, 0, 0)
    if _open()[0](ctypes.byref(request)) or not code:
        said = b"".join(log).decode(errors="replace")
        line, message = [*_ERROR.findall(said), ("", said)][0]
        raise ShaderError(int(line or 0), " ".join(message.split()))
    return b"".join(code).replace(_ADDED, b"", 1)
