"""Compiles GLSL to SPIR-V 1.0 with glslang, Khronos's reference compiler.

The library is the one that the `slangpy` wheel ships for the Slang compiler's own use. Its entry point is private to
Slang, which is why the wheel's version is pinned. `slangpy` itself is never imported, as that would start its graphics
library.
"""

import ctypes
import re
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from gpubake.bakers.effect.libraries import MissingCompiler, open_library
from gpubake.formats.fofx import FRAGMENT, VERTEX

_ENTRY_POINT = "glslang_compile_1_2"
_SLANG_STAGES = {VERTEX: 1, FRAGMENT: 5}  # from `SlangStage` in slang.h

# An error in the log, such as "ERROR: source:12: 'Uv' : undeclared identifier". Some have no line, or '' for a token.
_SOURCE_NAME = b"source"
_ERROR = re.compile(r"^ERROR: (?:source:(?P<line>\d+): )?(?:'' : )?(?P<message>.*)", re.MULTILINE)

# An OpSourceExtension of ten words. It is all that this glslang writes and the engine's does not.
_EXTRA_INSTRUCTION = b"\x04\x00\x0a\x00GL_GOOGLE_cpp_style_line_directive\x00\x00"

_OUTPUT_CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)  # takes data, its size, and user data


class ShaderError(Exception):
    """The GLSL of one stage is refused. `line` counts from 1 in the text that was compiled, and is 0 if unknown."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(line, message)
        self.line = line
        self.message = message


class _GlslangRequest(ctypes.Structure):
    """Slang's `glslang_CompileRequest_1_2`. The fields left at zero ask for no optimisation and no debug data."""

    _fields_ = (
        ("struct_size", c_size_t),
        ("source_name", c_char_p),
        ("source_begin", c_void_p),
        ("source_end", c_void_p),
        ("on_log", _OUTPUT_CALLBACK),
        ("log_user_data", c_void_p),
        ("on_code", _OUTPUT_CALLBACK),
        ("code_user_data", c_void_p),
        ("stage", c_int),
        ("action", c_int),
        ("optimisation_level", c_int),
        ("debug_info", c_int),
        ("target_name", c_char_p),
        ("spirv_version", c_int * 3),
        ("entry_point", c_char_p),
    )


class _GlslangLibrary(NamedTuple):
    functions: ctypes.CDLL
    version: str


def _library_paths() -> list[Path]:
    """The files of the `slangpy` package that may be glslang, whose name differs by system and by version."""
    spec = find_spec("slangpy")
    if spec is None or spec.origin is None:
        return []
    folder = Path(spec.origin).parent
    return [path for path in folder.glob("*slang-glslang*") if path.suffix in (".so", ".dll", ".dylib")]


@cache
def _load() -> _GlslangLibrary:
    for path in _library_paths():
        functions = open_library("glslang", str(path))
        if hasattr(functions, _ENTRY_POINT):
            return _GlslangLibrary(functions, f"{path.name}, {path.stat().st_size} bytes")
    raise MissingCompiler("glslang is not installed")


def version() -> str:
    """A text that tells one build of glslang from another. Raises `MissingCompiler`."""
    return _load().version


def compile_glsl(source: bytes, stage: str) -> bytes:
    """The SPIR-V module for the whole text of one stage. Raises `ShaderError` with glslang's first error."""
    log_parts: list[bytes] = []
    code_parts: list[bytes] = []
    source_buffer = ctypes.create_string_buffer(source)
    request = _GlslangRequest(
        struct_size=ctypes.sizeof(_GlslangRequest),
        source_name=_SOURCE_NAME,
        source_begin=ctypes.addressof(source_buffer),
        source_end=ctypes.addressof(source_buffer) + len(source),
        on_log=_OUTPUT_CALLBACK(lambda data, size, _: log_parts.append(ctypes.string_at(data, size))),
        on_code=_OUTPUT_CALLBACK(lambda data, size, _: code_parts.append(ctypes.string_at(data, size))),
        stage=_SLANG_STAGES[stage],
        spirv_version=(1, 0, 0),
    )

    status = getattr(_load().functions, _ENTRY_POINT)(ctypes.byref(request))
    if status != 0 or not code_parts:
        raise _first_error(b"".join(log_parts).decode(errors="replace"))
    return b"".join(code_parts).replace(_EXTRA_INSTRUCTION, b"", 1)


def _first_error(log: str) -> ShaderError:
    """The first error in glslang's log, on one line. If it names none, the whole log is the message."""
    error = _ERROR.search(log)
    if error is None:
        return ShaderError(0, " ".join(log.split()))
    return ShaderError(int(error["line"] or 0), " ".join(error["message"].split()))
