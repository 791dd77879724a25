"""FOFX: an effect's render state, and the GLSL of its passes, in sections."""

from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.ini import IniEntry, Section, parse_ini, parse_number
from gpubake.formats.render_state import check_render_state

MAX_BYTES = 1 << 18
STAGES = {"vert": "VertexShader", "frag": "FragmentShader"}


class Fofx(NamedTuple):
    text: bytes  # as the game can read it
    version: int  # of GLSL ES
    passes: list[dict[str, list[IniEntry]]]  # for each stage, its lines, with those of [ShaderCommon] first
    doubts: list[str]  # about what the game will not read


def _whole(effect: Section, key: str, default: int, low: int, high: int) -> int:
    value, line = effect.entries.get(key, IniEntry(str(default), effect.line))
    try:
        if low <= (number := int(parse_number(value))) <= high:
            return number
    except ValueError:
        pass
    raise BakeError(f"line {line}: {key} is {value!r}; it must be a number from {low} to {high}")


def parse_fofx(data: bytes, max_passes: int) -> Fofx:
    if len(data) > MAX_BYTES:
        raise BakeError(f"has {len(data):,} bytes, past the limit of {MAX_BYTES:,}")
    parsed = parse_ini(data)
    sections = {section.name: section for section in reversed(parsed)}  # the first of a name counts
    if not (effect := sections.get("Effect")):
        raise BakeError("has no [Effect] section")
    doubts = check_render_state(parsed)
    if _whole(effect, "ShadowPass", -1, -1, max_passes) == 0:
        raise BakeError(f"line {effect.entries['ShadowPass'].line}: ShadowPass is 0, but passes are counted from 1")
    lines = {name: section.lines for name, section in sections.items()}
    passes: list[dict[str, list[IniEntry]]] = []
    for number in range(1, 1 + _whole(effect, "Passes", 1, 1, max_passes)):
        passes.append({})
        for stage, name in STAGES.items():
            if not (own := lines.get(f"{name} Pass{number}") or lines.get(name)):
                line = effect.entries["Passes"].line if "Passes" in effect.entries else effect.line
                raise BakeError(f"line {line}: pass {number} has no code in [{name} Pass{number}] or [{name}]")
            passes[-1][stage] = [*lines.get("ShaderCommon", ()), *own]

    # The game reads [Effect] from this copy. A byte order mark, or lines that end in CR alone, would hide it.
    text = data.removeprefix(b"\xef\xbb\xbf")
    text = text if b"\n" in text else text.replace(b"\r", b"\n")
    return Fofx(text, _whole(effect, "Version", 310, 310, 320), passes, doubts)
