"""FOFX, the source of an effect: its render state, and the GLSL of the passes that draw with it.

It has the syntax of `ini`, but the lines of a shader's section are code, and are taken as they stand:

    [Effect]
    Passes = 2              how many times a thing is drawn; 1 by default
    Version = 310           of GLSL ES, from 310 (the default) to 320
    ShadowPass = 1          the pass that draws a model's shadow; -1 (the default) for none
    ...                     the render state; see `render_state`
    [ShaderCommon]          code that is put before every stage
    [VertexShader]          the code of a stage, for every pass...
    [FragmentShader]
    [FragmentShader Pass2]  ...that has no section of its own for that stage. Passes are counted from 1

Of two sections with one name, the first counts.
"""

from collections.abc import Mapping
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.ini import IniEntry, Section, parse_ini, parse_number
from gpubake.formats.render_state import check_render_state

MAX_BYTES = 1 << 18

# Each stage as the names of outputs spell it, and the name of its section.
VERTEX = "vert"
FRAGMENT = "frag"
STAGE_SECTIONS = {VERTEX: "VertexShader", FRAGMENT: "FragmentShader"}

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"

EffectPass = dict[str, list[IniEntry]]
"""By stage, the lines of code of one pass, each with its line number. Those of [ShaderCommon] come first."""


class Fofx(NamedTuple):
    """A parsed effect."""

    text: bytes  # the whole file, in a form that the game can read
    glsl_version: int
    passes: list[EffectPass]
    warnings: list[str]  # about lines that the game will not read


def parse_fofx(data: bytes, max_passes: int) -> Fofx:
    """Parse an effect and check all but its GLSL. Raises `BakeError`, which names the line if one is at fault."""
    if len(data) > MAX_BYTES:
        raise BakeError(f"has {len(data):,} bytes, past the limit of {MAX_BYTES:,}")

    sections = parse_ini(data)
    sections_by_name: dict[str, Section] = {}
    for section in sections:
        sections_by_name.setdefault(section.name, section)
    effect = sections_by_name.get("Effect")
    if effect is None:
        raise BakeError("has no [Effect] section")

    warnings = check_render_state(sections)
    if _read_integer(effect, "ShadowPass", default=-1, low=-1, high=max_passes) == 0:
        raise BakeError(f"line {effect.entries['ShadowPass'].line}: ShadowPass is 0, but passes are counted from 1")

    pass_count = _read_integer(effect, "Passes", default=1, low=1, high=max_passes)
    passes = [_gather_pass(sections_by_name, number) for number in range(1, pass_count + 1)]
    glsl_version = _read_integer(effect, "Version", default=310, low=310, high=320)
    return Fofx(_text_for_game(data), glsl_version, passes, warnings)


def _line_of_key(section: Section, key: str) -> int:
    """The number of the line that sets a key, or else of the section's header."""
    return section.entries[key].line if key in section.entries else section.line


def _read_integer(section: Section, key: str, default: int, low: int, high: int) -> int:
    """A key's value, less any fraction. Raises `BakeError` unless it is a number from `low` to `high` inclusive."""
    value = section.entries[key].value if key in section.entries else str(default)
    try:
        number = int(parse_number(value))
    except ValueError:
        number = None
    if number is None or not low <= number <= high:
        line = _line_of_key(section, key)
        raise BakeError(f"line {line}: {key} is {value!r}; it must be a number from {low} to {high}")
    return number


def _gather_pass(sections: Mapping[str, Section], number: int) -> EffectPass:
    """The code of both stages of a pass, from the sections by their names. Raises `BakeError` if a stage has none."""

    def lines_of(name: str) -> list[IniEntry]:
        return sections[name].lines if name in sections else []

    effect_pass = {}
    for stage, name in STAGE_SECTIONS.items():
        stage_lines = lines_of(f"{name} Pass{number}") or lines_of(name)
        if not stage_lines:
            line = _line_of_key(sections["Effect"], "Passes")
            raise BakeError(f"line {line}: pass {number} has no code in [{name} Pass{number}] or [{name}]")
        effect_pass[stage] = lines_of("ShaderCommon") + stage_lines
    return effect_pass


def _text_for_game(data: bytes) -> bytes:
    """The file without what would hide [Effect] from the game: a byte order mark, or lines that end in CR alone."""
    text = data.removeprefix(_BYTE_ORDER_MARK)
    return text if b"\n" in text else text.replace(b"\r", b"\n")
