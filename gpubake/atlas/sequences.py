"""Finds the animations that are stored as numbered files, such as `walk_01.png` and `walk_02.png`."""

from collections import Counter
from collections.abc import Collection, Iterable
from string import digits
from typing import NamedTuple

_SEPARATORS = "_-. /"  # between an animation's name and the number


class _NamePattern(NamedTuple):
    """The parts of a file's path before and after its number."""

    prefix: str
    suffix: str


def find_sequences(still_names: Iterable[str], taken_names: Collection[str]) -> dict[str, list[str]]:
    """By name, each set of two or more files whose paths differ only in a last number, sorted by that number.

    `walk_1.png` and `walk/1.png` both belong to `walk`. If a name is empty or would stand for two animations, the
    whole pattern is used instead: `walk_#.png`.
    """
    numbered_by_pattern: dict[_NamePattern, list[tuple[int, str]]] = {}
    for name in still_names:
        stem, _, extension = name.rpartition(".")
        prefix = stem.rstrip(digits)
        if prefix != stem:
            number = int(stem.removeprefix(prefix))
            numbered_by_pattern.setdefault(_NamePattern(prefix, f".{extension.lower()}"), []).append((number, name))

    sequences = {pattern: numbered for pattern, numbered in numbered_by_pattern.items() if len(numbered) > 1}
    uses = Counter(pattern.prefix.rstrip(_SEPARATORS) for pattern in sequences)
    animations: dict[str, list[str]] = {}
    for pattern, numbered in sequences.items():
        name = pattern.prefix.rstrip(_SEPARATORS)
        mark = ""
        while not name or uses[name] > 1 or name in taken_names or name in animations:
            mark += "#"
            name = pattern.prefix + mark + pattern.suffix
        animations[name] = [file_name for _, file_name in sorted(numbered)]
    return animations
