"""Translates SPIR-V to GLSL, HLSL and Metal's language (MSL), through the C interface of Khronos's SPIRV-Cross.

A *flavour* is the form in which one of the game's renderers loads a shader. `_TARGETS` lists those that are made here.
"""

import ctypes
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from ctypes import byref, c_char_p, c_size_t, c_uint, c_void_p
from functools import cache
from typing import NamedTuple

from gpubake.bakers.effect.libraries import MissingCompiler, open_library
from gpubake.errors import BakeError

LIBRARY_VARIABLE = "GPUBAKE_SPIRV_CROSS"

# From spirv_cross_c.h.
_BACKEND_GLSL = 1
_BACKEND_HLSL = 2
_BACKEND_MSL = 3
_GLSL_ENABLE_420PACK = 0x2000007  # an extension that lets GLSL state bindings
_GLSL_VERSION = 0x2000008
_GLSL_ES = 0x2000009
_HLSL_SHADER_MODEL = 0x400000D
_MSL_PLATFORM = 0x800001F
_MSL_ENABLE_DECORATION_BINDING = 0x8000031  # Metal's slots are the module's bindings
_PLATFORM_IOS = 0
_PLATFORM_MACOS = 1
_CAPTURE_COPY = 0
_CAPTURE_TAKE_OWNERSHIP = 1
_DECORATION_RELAXED_PRECISION = 0


class _CrossTarget(NamedTuple):
    """How SPIRV-Cross is set up to write one flavour."""

    backend: int
    options: Mapping[int, int]


_TARGETS = {
    "glsl": _CrossTarget(_BACKEND_GLSL, {_GLSL_VERSION: 330, _GLSL_ES: False, _GLSL_ENABLE_420PACK: False}),
    "glsl_es": _CrossTarget(_BACKEND_GLSL, {_GLSL_VERSION: 300, _GLSL_ES: True, _GLSL_ENABLE_420PACK: False}),
    "hlsl": _CrossTarget(_BACKEND_HLSL, {_HLSL_SHADER_MODEL: 40}),
    "msl_mac": _CrossTarget(_BACKEND_MSL, {_MSL_PLATFORM: _PLATFORM_MACOS, _MSL_ENABLE_DECORATION_BINDING: True}),
    "msl_ios": _CrossTarget(_BACKEND_MSL, {_MSL_PLATFORM: _PLATFORM_IOS, _MSL_ENABLE_DECORATION_BINDING: True}),
}


class ShaderTranslation(NamedTuple):
    """One text to write from a module, with the changes to make on the way."""

    flavor: str
    new_names: Collection[tuple[int, str]]  # each an id of the module and its name; of two for one id, the later counts
    highp_members: Collection[tuple[int, int]]  # each a struct's id and the index of a member that is to be highp


def _default_library_path() -> str:
    """Where the Vulkan SDK or the system's package puts the library. The system looks for a bare file name."""
    if sys.platform == "win32":
        name = "spirv-cross-c-shared.dll"
        sdk_folder = os.environ.get("VULKAN_SDK")
        return os.path.join(sdk_folder, "Bin", name) if sdk_folder else name
    if sys.platform == "darwin":
        return "libspirv-cross-c-shared.dylib"
    return "libspirv-cross-c-shared.so.0"


@cache
def _open(path: str) -> ctypes.CDLL:
    library = open_library("SPIRV-Cross", path)
    if not hasattr(library, "spvc_get_commit_revision_and_timestamp"):
        raise MissingCompiler(f"{path} is not SPIRV-Cross")
    library.spvc_get_commit_revision_and_timestamp.restype = c_char_p
    library.spvc_context_get_last_error_string.restype = c_char_p
    return library


def _load() -> ctypes.CDLL:
    return _open(os.environ.get(LIBRARY_VARIABLE) or _default_library_path())


def version() -> str:
    """A text that tells one build of SPIRV-Cross from another. Raises `MissingCompiler`."""
    library = _load()
    numbers = [c_uint(), c_uint(), c_uint()]  # major, minor, patch
    library.spvc_get_version(*map(byref, numbers))
    return f"{[number.value for number in numbers]} {library.spvc_get_commit_revision_and_timestamp()}"


class _CrossContext:
    """An `spvc_context`, which owns all that SPIRV-Cross makes in it until it is closed.

    A method that fails raises `BakeError`, and blames the flavour that it was given.
    """

    def __init__(self) -> None:
        self._library = _load()
        self._handle = c_void_p()
        if self._library.spvc_context_create(byref(self._handle)) != 0:
            raise MemoryError

    def close(self) -> None:
        """Free the context, and with it every handle that its methods gave."""
        self._library.spvc_context_destroy(self._handle)

    def parse(self, code: bytes, flavor: str) -> c_void_p:
        """Parse a SPIR-V module, and return a handle for `write`."""
        parsed = c_void_p()
        word_count = c_size_t(len(code) // 4)
        self._check(self._library.spvc_context_parse_spirv(self._handle, code, word_count, byref(parsed)), flavor)
        return parsed

    def write(self, parsed: c_void_p, translation: ShaderTranslation, is_last: bool) -> bytes:
        """The text of a parsed module in one flavour. The last translation uses the module up, which spares a copy."""
        library = self._library
        compiler = self._create_compiler(parsed, translation.flavor, is_last)
        for struct_id, index in translation.highp_members:
            library.spvc_compiler_unset_member_decoration(compiler, struct_id, index, _DECORATION_RELAXED_PRECISION)
        for id, name in translation.new_names:
            library.spvc_compiler_set_name(compiler, id, name.encode())

        text = c_char_p()
        self._check(library.spvc_compiler_compile(compiler, byref(text)), translation.flavor)
        return text.value or b""

    def _create_compiler(self, parsed: c_void_p, flavor: str, takes_module: bool) -> c_void_p:
        """An `spvc_compiler` for a parsed module, with the options of a flavour."""
        library = self._library
        target = _TARGETS[flavor]
        capture = _CAPTURE_TAKE_OWNERSHIP if takes_module else _CAPTURE_COPY
        compiler = c_void_p()
        status = library.spvc_context_create_compiler(self._handle, target.backend, parsed, capture, byref(compiler))
        self._check(status, flavor)

        options = c_void_p()
        self._check(library.spvc_compiler_create_compiler_options(compiler, byref(options)), flavor)
        for option, value in target.options.items():
            self._check(library.spvc_compiler_options_set_uint(options, option, value), flavor)
        self._check(library.spvc_compiler_install_compiler_options(compiler, options), flavor)
        return compiler

    def _check(self, status: int, flavor: str) -> None:
        if status != 0:
            cause = self._library.spvc_context_get_last_error_string(self._handle).decode(errors="replace")
            raise BakeError(f"cannot be written as {flavor}: {cause}")


def translate(code: bytes, translations: Sequence[ShaderTranslation]) -> dict[str, bytes]:
    """By flavour, the texts of a SPIR-V module, which is parsed once for all of them.

    Raises `BakeError` for the first flavour in which the module cannot be written.
    """
    if not translations:
        return {}

    context = _CrossContext()
    try:
        parsed = context.parse(code, translations[0].flavor)
        texts = {}
        for number, translation in enumerate(translations, 1):
            texts[translation.flavor] = context.write(parsed, translation, is_last=number == len(translations))
        return texts
    finally:
        context.close()
