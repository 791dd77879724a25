"""`ModelAnimationInfo.foinfo`: an index of a pack's models, with their bounds and the lengths of their animations.

The game asks for an animation by two numbers: a *state*, such as being unarmed, and an *action*, such as walking. An
*alias* makes one state or action play the animations of another.

The index is key-value text, with a section for each model. A section holds three tables. Each is stored by columns: a
key is a column's name, and its value lists that column's number for every row. A table without rows is left out.

    [Critters/knight.fo3d]
    BoundsVersion = 2                          one row, for the whole model
    ModelBoundsMinX = -0.5                     (and so on, for the sides of the whole box and of the idle one)
    StateAnimations = 1 1                      a row for each state and action that the game can ask for
    ActionAnimations = 1 3
    DurationsMs = 2000 850
    BoundsStateAnimations = 1 1                a row for each state and action that has its own animation
    BoundsActionAnimations = 1 3
    BoundsMinX = -0.4 -0.5                     (and so on, for the other sides)
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpubake.errors import BakeError
from gpubake.formats.cursor import require
from gpubake.formats.ini import Section, header_fault, parse_ini
from gpubake.formats.model_info import AABB, as_box, is_valid_box

_BOUNDS_VERSION = 2

_BOX_COLUMNS = ["MinX", "MinY", "MinZ", "MaxX", "MaxY", "MaxZ"]
_MODEL_COLUMNS = [
    "BoundsVersion",
    *(f"ModelBounds{column}" for column in _BOX_COLUMNS),
    *(f"ViewBounds{column}" for column in _BOX_COLUMNS),
]
_DURATION_COLUMNS = ["StateAnimations", "ActionAnimations", "DurationsMs"]
_CLIP_COLUMNS = ["BoundsStateAnimations", "BoundsActionAnimations", *(f"Bounds{column}" for column in _BOX_COLUMNS)]


class ModelIndexEntry(NamedTuple):
    """What the index says about one model."""

    bounds: AABB  # over all of its animations
    view_bounds: AABB  # of its idle animation, if it has one
    durations_ms: dict[tuple[int, int], int]  # in milliseconds, by state and action, aliases included
    animation_bounds: dict[tuple[int, int], AABB]  # the bounds of each animation, by state and action


def encode_entry(name: str, entry: ModelIndexEntry) -> str:
    """Write the section of the model whose path is `name`. An index is such sections, in the order of their names.

    Raises `BakeError` if the path cannot stand in a header.
    """
    fault = header_fault(name)
    if fault:
        raise BakeError(f"its path has {fault}, and the game would misread that in the model index; rename it")

    model_row = (_BOUNDS_VERSION, *entry.bounds, *entry.view_bounds)
    duration_rows = [(state, action, duration_ms) for (state, action), duration_ms in entry.durations_ms.items()]
    clip_rows = [(state, action, *box) for (state, action), box in entry.animation_bounds.items()]
    tables = [
        _encode_table(_MODEL_COLUMNS, [model_row]),
        _encode_table(_DURATION_COLUMNS, duration_rows),
        _encode_table(_CLIP_COLUMNS, clip_rows),
    ]
    return f"[{name}]\n{''.join(tables)}\n"


def _encode_table(column_names: list[str], rows: Sequence[Sequence[float]]) -> str:
    """Write a line for each column, or nothing if there are no rows."""
    if not rows:
        return ""
    columns = zip(*rows, strict=True)
    lines = []
    for name, column in zip(column_names, columns, strict=True):
        lines.append(f"{name} = {' '.join(map(_format_number, column))}\n")
    return "".join(lines)


def _format_number(number: float) -> str:
    """Format a number as C++ does: a float gets the shortest text that reads back as the same 32-bit float."""
    if isinstance(number, int):
        return str(number)
    positional = np.format_float_positional(np.float32(number), trim="-")
    if 0.001 < abs(number) < 1e5:  # in this range an exponent never makes it shorter
        return positional
    scientific = np.format_float_scientific(np.float32(number), trim="-")
    return min(positional, scientific, key=len)


def read_model_index(data: bytes) -> dict[str, ModelIndexEntry]:
    """Read an index into its entries, by the models' paths. Raises `BakeError` if it is damaged."""
    require(data.endswith(b"\n\n"), "its last section is cut short")
    preamble, *sections = parse_ini(data)
    entries = {section.name: _read_entry(section) for section in sections}
    require(entries and not preamble.lines and len(entries) == len(sections), "it must have one section a model")
    return entries


def _read_entry(section: Section) -> ModelIndexEntry:
    """Read and check the section of one model."""
    model_rows = _read_table(section, _MODEL_COLUMNS)
    duration_rows = _read_table(section, _DURATION_COLUMNS)
    clip_rows = _read_table(section, _CLIP_COLUMNS)

    version_fault = f"[{section.name}] lacks bounds of version {_BOUNDS_VERSION}"
    require(len(model_rows) == 1, version_fault)
    version, *both_boxes = model_rows[0]
    require(version == _BOUNDS_VERSION, version_fault)

    bounds = as_box(both_boxes[: len(_BOX_COLUMNS)])
    view = as_box(both_boxes[len(_BOX_COLUMNS) :])
    clips = {(int(state), int(action)): as_box(box) for state, action, *box in clip_rows}
    require(all(map(is_valid_box, [bounds, view, *clips.values()])), f"[{section.name}] has an empty box")

    durations = {(int(state), int(action)): int(duration_ms) for state, action, duration_ms in duration_rows}
    are_unique = len(durations) == len(duration_rows) and len(clips) == len(clip_rows)
    have_length = all(duration_ms > 0 for duration_ms in durations.values())
    require(are_unique and have_length, f"[{section.name}] has an animation twice, or one without length")
    return ModelIndexEntry(bounds, view, durations, clips)


def _read_table(section: Section, column_names: list[str]) -> list[tuple[float, ...]]:
    """Read the rows of the table that has these columns. There are none if all the columns are missing."""
    texts = [section.entries[name].value if name in section.entries else "" for name in column_names]
    try:
        columns = [[float(word) for word in text.split()] for text in texts]
        rows = list(zip(*columns, strict=True))
    except ValueError:
        fault = f"[{section.name}] lacks lists of numbers of one length for {column_names[0]}"
        raise BakeError(f"is damaged: {fault}") from None
    require(np.isfinite(rows).all(), f"[{section.name}] has a number that is not finite")
    return rows
