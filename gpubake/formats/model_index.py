"""`ModelAnimationInfo.foinfo`, bounds version 2: the bounds and the clips' lengths of a pack's models."""

from typing import NamedTuple

import numpy as np

from gpubake.errors import BakeError
from gpubake.formats.cursor import require
from gpubake.formats.ini import Section, header_fault, parse_ini
from gpubake.formats.model_info import AABB, as_box, is_sound

_SIDES = [f"{side}{axis}" for side in ("Min", "Max") for axis in "XYZ"]
_DURATIONS = ["StateAnimations", "ActionAnimations", "DurationsMs"]
_CLIPS = ["BoundsStateAnimations", "BoundsActionAnimations", *(f"Bounds{side}" for side in _SIDES)]
_WHOLE = [f"{name}Bounds{side}" for name in ("Model", "View") for side in _SIDES]


class ModelIndexEntry(NamedTuple):
    bounds: AABB
    view: AABB
    durations: dict[tuple[int, int], int]  # in milliseconds, by state and action, aliases included
    clips: dict[tuple[int, int], AABB]


def _spelled(number: float) -> str:
    """As C++ does it: the shortest text that gives the same 32-bit float."""
    if isinstance(number, int):
        return str(number)
    plain = np.format_float_positional(np.float32(number), trim="-")
    return (
        plain
        if 0.001 < abs(number) < 1e5
        else min(plain, np.format_float_scientific(np.float32(number), trim="-"), key=len)
    )


def encode_entry(name: str, entry: ModelIndexEntry) -> str:
    """The index is these, in the order of their names."""
    if fault := header_fault(name):
        raise BakeError(f"its path has {fault}, and the game would misread that in the model index; rename it")
    columns = [("BoundsVersion", (2,)), *zip(_WHOLE, zip(entry.bounds + entry.view), strict=True)]
    tables = (
        (_DURATIONS, [(*pair, duration) for pair, duration in entry.durations.items()]),
        (_CLIPS, [(*pair, *box) for pair, box in entry.clips.items()]),
    )
    columns += [column for keys, rows in tables if rows for column in zip(keys, zip(*rows, strict=True), strict=True)]
    return "".join([f"[{name}]\n", *(f"{key} = {' '.join(map(_spelled, row))}\n" for key, row in columns), "\n"])


def _table(section: Section, keys: list[str]) -> list[list[float]]:
    """The rows whose columns are the lists with these keys."""
    try:
        columns = [[*map(float, section.entries[key].value.split())] if key in section.entries else [] for key in keys]
        rows = [list(row) for row in zip(*columns, strict=True)]
    except ValueError:
        raise BakeError(f"is damaged: [{section.name}] lacks lists of numbers of one length for {keys[0]}") from None
    require(np.isfinite(rows).all(), f"[{section.name}] has a number that is not finite")
    return rows


def _read_entry(section: Section) -> ModelIndexEntry:
    whole, durations, clips = (_table(section, keys) for keys in (["BoundsVersion", *_WHOLE], _DURATIONS, _CLIPS))
    require(len(whole) == 1 and whole[0][0] == 2, f"[{section.name}] lacks bounds of version 2")
    entry = ModelIndexEntry(
        as_box(whole[0][1:7]),
        as_box(whole[0][7:]),
        {(int(state), int(action)): int(duration) for state, action, duration in durations},
        {(int(state), int(action)): as_box(box) for state, action, *box in clips},
    )
    require(all(map(is_sound, (entry.bounds, entry.view, *entry.clips.values()))), f"[{section.name}] has an empty box")
    unique = (len(entry.durations), len(entry.clips)) == (len(durations), len(clips))
    lasting = min(entry.durations.values(), default=1) > 0
    require(unique and lasting, f"[{section.name}] has an animation twice, or one without length")
    return entry


def read_model_index(data: bytes) -> dict[str, ModelIndexEntry]:
    require(data.endswith(b"\n\n"), "its last section is cut short")
    nameless, *sections = parse_ini(data)
    entries = {section.name: _read_entry(section) for section in sections}
    require(entries and not nameless.lines and len(entries) == len(sections), "it must have one section a model")
    return entries
