"""Checks the `[Effect]` section of a `.fofx`, and the names of its other sections, as the game will read them."""

import re
from collections.abc import Sequence

from gpubake.errors import BakeError
from gpubake.formats.coded_text import shown
from gpubake.formats.ini import Section, idle_lines
from gpubake.formats.spelling import Spellings

_FACTORS = [
    "Zero",
    "One",
    "SrcAlphaSaturate",
    *(
        f"{sign}{of}"
        for sign in ("", "Inv")
        for of in ("SrcColor", "DstColor", "SrcAlpha", "DstAlpha", "ConstantColor")
    ),
]
_EQUATIONS = ["FuncAdd", "FuncSubtract", "FuncReverseSubtract", "Max", "Min"]
_COMPARISONS = ["Always", "Never", "Less", "LessEqual", "Equal", "GreaterEqual", "Greater", "NotEqual"]
_CHOICES = {"BlendFunc": (2, _FACTORS), "BlendEquation": (1, _EQUATIONS), "DepthFunc": (1, _COMPARISONS)}
_KEYS = Spellings(["Passes", "Version", "ShadowPass", "DepthWrite", "DepthVariants", "CullVariants", *_CHOICES])
_HEADERS = Spellings(
    ["Effect", "ShaderCommon", "VertexShader", "FragmentShader", "VertexShader Pass", "FragmentShader Pass"]
)
_KEY_OF_PASS = re.compile(r"(.*?)(_Pass\d+)?")
_HEADER_OF_PASS = re.compile(r"(.*?)(\d*)")


def _check_value(key: str, value: str) -> None:
    count, choices = _CHOICES[key]
    words = value.split(" ") if count == 1 else [word for word in value.split(" ") if word]
    if len(words) != count or not set(words) <= set(choices):
        raise BakeError(f"{key} is {shown(value)}; the game takes {('one', 'two')[count - 1]} of {', '.join(choices)}")


def check_render_state(sections: Sequence[Section]) -> list[str]:
    """Raise `BakeError` for what the game refuses, and for a typo of a word that it knows. Returns warnings."""
    doubts = []
    for section in sections[1:]:
        header = _HEADER_OF_PASS.fullmatch(section.name[:100])
        assert header
        if fault := _HEADERS.near_miss(header[1], f"[{{}}{header[2]}]"):
            raise BakeError(f"line {section.line}: {fault}")
        if header[1] not in _HEADERS:
            doubts.append(f"line {section.line}: [{section.name}] is no section of an effect, and is not read")
    effect = next(section for section in sections if section.name == "Effect")
    for key, (value, line) in effect.entries.items():
        parts = _KEY_OF_PASS.fullmatch(key[:100])
        assert parts
        try:
            if fault := _KEYS.near_miss(parts[1]):
                raise BakeError(fault)
            if parts[1] in _CHOICES:
                _check_value(parts[1], value)
        except BakeError as error:
            raise BakeError(f"line {line}: {error}") from None
        if parts[1] not in _KEYS:
            doubts.append(f"line {line}: {shown(key)} is no key of [Effect] that gpubake knows")
    idle = (entry for entry in idle_lines(effect) if not entry.value.startswith("//"))
    return doubts + [f"line {line}: {shown(text)} has no key and =, so it sets nothing" for text, line in idle]
