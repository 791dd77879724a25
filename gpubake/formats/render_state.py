"""Checks the `[Effect]` section of a `.fofx`, and the names of its other sections, as the game will read them.

A `.fofx` is the source of an *effect*: the shaders that draw something, in one or more passes. Its `[Effect]` section
has `Passes`, `Version` and `ShadowPass`, which the module `fofx` reads, and the *render state*, which says how the
effect's pixels are drawn:

    BlendFunc = <source factor> <destination factor>
    BlendEquation = <equation>
    DepthFunc = <comparison>
    DepthWrite, DepthVariants, CullVariants = True or False

A key that ends in `_Pass<number>`, such as `BlendFunc_Pass2`, is for that pass alone. No output depends on the render
state. It is checked because a mistake would otherwise show only when the game loads the effect, or never.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.coded_text import quote_for_message
from gpubake.formats.ini import Section, idle_lines
from gpubake.formats.spelling import Spellings


class _KeywordRule(NamedTuple):
    """What the value of a key must be: so many words, each from a list."""

    word_count: int
    choices: Sequence[str]


_INVERTIBLE_FACTORS = ["SrcColor", "DstColor", "SrcAlpha", "DstAlpha", "ConstantColor"]
_FACTORS = ["Zero", "One", "SrcAlphaSaturate", *_INVERTIBLE_FACTORS, *(f"Inv{name}" for name in _INVERTIBLE_FACTORS)]
_EQUATIONS = ["FuncAdd", "FuncSubtract", "FuncReverseSubtract", "Max", "Min"]
_COMPARISONS = ["Always", "Never", "Less", "LessEqual", "Equal", "GreaterEqual", "Greater", "NotEqual"]
_RULES = {
    "BlendFunc": _KeywordRule(2, _FACTORS),
    "BlendEquation": _KeywordRule(1, _EQUATIONS),
    "DepthFunc": _KeywordRule(1, _COMPARISONS),
}

# The names that the game knows, without the numbers of passes.
_KEYS = Spellings(["Passes", "Version", "ShadowPass", "DepthWrite", "DepthVariants", "CullVariants", *_RULES])
_SECTION_NAMES = Spellings(
    ["Effect", "ShaderCommon", "VertexShader", "FragmentShader", "VertexShader Pass", "FragmentShader Pass"]
)
_PASS_SUFFIX = re.compile(r"_Pass\d+\Z")
_PASS_NUMBER = re.compile(r"\d+\Z")
_MAX_NAME_LENGTH = 100  # more of a name is not looked at, so that a huge one takes no time


def check_render_state(sections: Sequence[Section]) -> list[str]:
    """Check the sections of an effect, as `parse_ini` gives them. One of them must be [Effect].

    Raises `BakeError` for a value that the game refuses, and for a likely typo of a name that it knows. Returns a
    warning for each other section, key or line that the game will not read.
    """
    named_sections = sections[1:]  # the first is what lies above any header
    effect = next(section for section in named_sections if section.name == "Effect")
    return [*_check_section_names(named_sections), *_check_keys(effect), *_idle_line_warnings(effect)]


def _check_section_names(sections: Sequence[Section]) -> Iterator[str]:
    """Yield a warning for each unknown section. Raises `BakeError` for a likely typo."""
    for section in sections:
        name = section.name[:_MAX_NAME_LENGTH]
        stem = _PASS_NUMBER.sub("", name)
        pass_number = name.removeprefix(stem)

        header_form = "[{}" + pass_number + "]"
        typo = _SECTION_NAMES.typo_fault(stem, header_form)
        if typo:
            raise BakeError(f"line {section.line}: {typo}")
        if stem not in _SECTION_NAMES:
            yield f"line {section.line}: [{section.name}] is no section of an effect, and is not read"


def _check_keys(effect: Section) -> Iterator[str]:
    """Yield a warning for each unknown key of [Effect]. Raises `BakeError` for a likely typo or a wrong value."""
    for key, entry in effect.entries.items():
        stem = _PASS_SUFFIX.sub("", key[:_MAX_NAME_LENGTH])
        fault = _KEYS.typo_fault(stem) or _value_fault(stem, entry.value)
        if fault:
            raise BakeError(f"line {entry.line}: {fault}")
        if stem not in _KEYS:
            yield f"line {entry.line}: {quote_for_message(key)} is no key of [Effect] that gpubake knows"


def _value_fault(key: str, value: str) -> str | None:
    """Why the game would refuse the value of a key. None if it would not, or if the key has no list of choices."""
    rule = _RULES.get(key)
    if rule is None:
        return None
    words = [word for word in value.split(" ") if word]  # a tab does not part words
    if len(words) == rule.word_count and all(word in rule.choices for word in words):
        return None
    count = "one" if rule.word_count == 1 else "two"
    return f"{key} is {quote_for_message(value)}; the game takes {count} of {', '.join(rule.choices)}"


def _idle_line_warnings(effect: Section) -> Iterator[str]:
    """A warning for each line of [Effect] that sets nothing, unless it is meant as a comment in GLSL's style."""
    for entry in idle_lines(effect):
        if not entry.value.startswith("//"):
            yield f"line {entry.line}: {quote_for_message(entry.value)} has no key and =, so it sets nothing"
