"""Where SPIRV-Cross writes a language in a way that the game's driver would refuse, or take for something else."""

import re
from collections.abc import Iterator, Mapping

from gpubake.errors import BakeError

# What SPIRV-Cross calls GLSL's built-ins there. A function or variable of the effect with such a name would hide one.
_HLSL_NAMES = frozenset(
    [
        "asfloat",
        "asint",
        "asuint",
        "atan2",
        "countbits",
        "ddx",
        "ddy",
        "f16tof32",
        "f32tof16",
        "firstbithigh",
        "firstbitlow",
        "fmod",
        "frac",
        "lerp",
        "mad",
        "mul",
        "reversebits",
        "rsqrt",
    ]
)
_METAL_NAMES = frozenset(
    [
        "as_type",
        "atan2",
        "bias",
        "clz",
        "ctz",
        "dfdx",
        "dfdy",
        "discard_fragment",
        "extract_bits",
        "fast",
        "fmod",
        "gradient2d",
        "insert_bits",
        "level",
        "popcount",
        "powr",
        "precise",
        "reverse_bits",
        "rint",
        "rsqrt",
        "select",
    ]
)
_TAKEN_NAMES = {"hlsl": _HLSL_NAMES, "msl_mac": _METAL_NAMES, "msl_ios": _METAL_NAMES}

# Effects are written in GLSL ES 3.1 or 3.2. SPIRV-Cross passes these on to older versions, which lack them.
_NEWER = (
    r"bitCount|bitfield(?:Extract|Insert|Reverse)|find[LM]SB|frexp|ldexp|fma|uaddCarry|usubBorrow|[iu]mulExtended"
    r"|(?:un)?pack[SU]norm4x8|interpolateAt(?:Centroid|Sample|Offset)|gl_HelperInvocation"
)
_LACKING = {
    "glsl": ("OpenGL 3.3", re.compile(rf"\b({_NEWER})\b(?=\(|(?<=Invocation))".encode())),
    "glsl_es": (
        "OpenGL ES 3.0",
        re.compile(rf"\b({_NEWER}|[iu]?sampler2DMS)\b(?=\(|(?<=Invocation)|(?<=MS))".encode()),
    ),
}


def safe_names(language: str, names: Mapping[int, str]) -> Iterator[tuple[int, str]]:
    """New names for those of a module's ids that would hide a built-in of the language."""
    taken = _TAKEN_NAMES.get(language, frozenset())
    for id, name in names.items():
        if name in taken:
            yield id, f"{name}_own"  # SPIRV-Cross adds a number if that is in use


def check_built_ins(language: str, text: bytes) -> None:
    if language in _LACKING:
        title, pattern = _LACKING[language]
        if found := pattern.search(text):
            raise BakeError(
                f"cannot be written as {language}: {title} has no {found[1].decode()}; do without it, or, if the game "
                f'never uses that renderer, --set "Gpubake.SkipShaderFlavors+={language}"'
            )
