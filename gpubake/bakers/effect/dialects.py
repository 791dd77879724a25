"""Guards against two ways in which SPIRV-Cross writes a shader that a driver would refuse or misread.

SPIRV-Cross translates an effect's compiled shaders into each *flavour*: the form that one renderer loads, such as HLSL.

- It turns GLSL's built-ins into those of another language, such as `mix` into `lerp`, even if the effect has a `lerp`
  of its own, which then hides the built-in. So the effect's one is renamed.
- Effects are written in GLSL ES 3.1 or 3.2, and it passes their built-ins on to older versions of GLSL, which lack some
  of them. Such an effect is refused.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from gpubake.bakers.effect.flavors import SKIP_SETTING
from gpubake.errors import BakeError

# What SPIRV-Cross writes for GLSL's built-ins, where GLSL leaves that name free.
_HLSL_BUILT_INS = frozenset(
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
_METAL_BUILT_INS = frozenset(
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
_BUILT_INS_OF_FLAVOR = {"hlsl": _HLSL_BUILT_INS, "msl_mac": _METAL_BUILT_INS, "msl_ios": _METAL_BUILT_INS}


class _OlderGlsl(NamedTuple):
    """A version of GLSL that lacks some of the built-ins which effects can use."""

    title: str
    lacking: re.Pattern[bytes]  # matches the name of such a built-in where a shader uses it


_NEWER_FUNCTIONS = (
    r"bitCount|bitfield(?:Extract|Insert|Reverse)|find[LM]SB|frexp|ldexp|fma|uaddCarry|usubBorrow|[iu]mulExtended"
    r"|(?:un)?pack[SU]norm4x8|interpolateAt(?:Centroid|Sample|Offset)"
)
# A function's name counts only before a bracket, as an effect may have a variable of that name.
_NEWER_BUILT_INS = rf"(?:{_NEWER_FUNCTIONS})(?=\()|gl_HelperInvocation"
_MULTISAMPLE_SAMPLERS = r"[iu]?sampler2DMS"
_OLDER_GLSL_OF_FLAVOR = {
    "glsl": _OlderGlsl("OpenGL 3.3", re.compile(rf"\b(?:{_NEWER_BUILT_INS})\b".encode())),
    "glsl_es": _OlderGlsl("OpenGL ES 3.0", re.compile(rf"\b(?:{_NEWER_BUILT_INS}|{_MULTISAMPLE_SAMPLERS})\b".encode())),
}


def renames_for_clashes(flavor: str, names: Mapping[int, str]) -> list[tuple[int, str]]:
    """The id and a new name for each name that would hide a flavour's built-in. `names` is a SPIR-V module's, by id."""
    built_ins = _BUILT_INS_OF_FLAVOR.get(flavor, frozenset())
    # If the new name is in use too, SPIRV-Cross adds a number to it.
    return [(id, f"{name}_own") for id, name in names.items() if name in built_ins]


def check_built_ins(flavor: str, text: bytes) -> None:
    """Raise `BakeError` if a shader's text uses a built-in that its flavour lacks. Only GLSL's flavours are checked."""
    glsl = _OLDER_GLSL_OF_FLAVOR.get(flavor)
    if glsl is None:
        return
    use = glsl.lacking.search(text)
    if use is not None:
        raise BakeError(
            f"cannot be written as {flavor}: {glsl.title} has no {use[0].decode()}; do without it, or, if the game "
            f'never uses that renderer, --set "{SKIP_SETTING}+={flavor}"'
        )
