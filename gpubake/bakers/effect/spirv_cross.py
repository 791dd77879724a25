"""SPIR-V to GLSL, HLSL and Metal, by the C interface of SPIRV-Cross."""

import ctypes
import os
import sys
from collections.abc import Collection, Mapping
from ctypes import byref, c_char_p, c_size_t, c_uint, c_void_p
from functools import cache

from gpubake.bakers.effect.libraries import Missing, open_library
from gpubake.errors import BakeError

# From spirv_cross_c.h.
_GLSL, _HLSL, _MSL = 1, 2, 3
_420_PACK, _VERSION, _ES = 0x2000007, 0x2000008, 0x2000009
_SHADER_MODEL = 0x400000D
_PLATFORM, _KEEP_BINDINGS = 0x800001F, 0x8000031
_COPY, _TAKE = 0, 1
_RELAXED_PRECISION = 0

_LANGUAGES: dict[str, tuple[int, Mapping[int, int]]] = {
    "glsl": (_GLSL, {_VERSION: 330, _ES: 0, _420_PACK: 0}),
    "glsl_es": (_GLSL, {_VERSION: 300, _ES: 1, _420_PACK: 0}),
    "hlsl": (_HLSL, {_SHADER_MODEL: 40}),
    "msl_mac": (_MSL, {_PLATFORM: 1, _KEEP_BINDINGS: 1}),
    "msl_ios": (_MSL, {_PLATFORM: 0, _KEEP_BINDINGS: 1}),
}
_SDK = os.environ.get("VULKAN_SDK", "")
_USUAL = {
    "win32": os.path.join(_SDK and os.path.join(_SDK, "Bin"), "spirv-cross-c-shared.dll"),
    "darwin": "libspirv-cross-c-shared.dylib",
}


def _load() -> ctypes.CDLL:
    return _open(os.environ.get("GPUBAKE_SPIRV_CROSS") or _USUAL.get(sys.platform, "libspirv-cross-c-shared.so.0"))


@cache
def _open(path: str) -> ctypes.CDLL:
    advice = "install the Vulkan SDK or Debian's libspirv-cross-c-shared0, or name the library in GPUBAKE_SPIRV_CROSS"
    library = open_library("SPIRV-Cross", path, advice)
    if not hasattr(library, "spvc_get_commit_revision_and_timestamp"):
        raise Missing(f"{path} is not SPIRV-Cross: {advice}")
    library.spvc_get_commit_revision_and_timestamp.restype = library.spvc_context_get_last_error_string.restype = (
        c_char_p
    )
    return library


def version() -> str:
    numbers = c_uint(), c_uint(), c_uint()
    _load().spvc_get_version(*map(byref, numbers))
    return f"{[number.value for number in numbers]} {_load().spvc_get_commit_revision_and_timestamp()}"


def translate(
    code: bytes, names: Mapping[str, Collection[tuple[int, str]]], highp: Collection[tuple[int, int]]
) -> dict[str, bytes]:
    """The text in each language of `names`, which has for each the new names of some of the module's ids.

    `highp` are the members of structs, by id and number, that get the highest precision whatever they were given.
    """
    library, texts, languages = _load(), dict[str, bytes](), list(names)
    context, parsed, compiler, options, text = c_void_p(), c_void_p(), c_void_p(), c_void_p(), c_char_p()

    def check(status: int) -> None:
        if status:
            said = library.spvc_context_get_last_error_string(context).decode(errors="replace")
            raise BakeError(f"cannot be written as {languages[len(texts)]}: {said}")

    if library.spvc_context_create(byref(context)):
        raise MemoryError
    try:
        check(library.spvc_context_parse_spirv(context, code, c_size_t(len(code) // 4), byref(parsed)))
        for language in languages:
            (backend, settings), capture = _LANGUAGES[language], _TAKE if language == languages[-1] else _COPY
            check(library.spvc_context_create_compiler(context, backend, parsed, capture, byref(compiler)))
            check(library.spvc_compiler_create_compiler_options(compiler, byref(options)))
            for option, value in settings.items():
                check(library.spvc_compiler_options_set_uint(options, option, value))
            check(library.spvc_compiler_install_compiler_options(compiler, options))
            for id, member in highp:
                library.spvc_compiler_unset_member_decoration(compiler, id, member, _RELAXED_PRECISION)
            for id, name in names[language]:
                library.spvc_compiler_set_name(compiler, id, name.encode())
            check(library.spvc_compiler_compile(compiler, byref(text)))
            texts[language] = text.value or b""
        return texts
    finally:
        library.spvc_context_destroy(context)
