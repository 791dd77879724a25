"""The kinds of value that a SPARK field holds, and how each is spelled in XML."""

import re
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import Any

Vector3 = tuple[float, float, float]

_FLOAT32 = struct.Struct("<f")
_SPACE = r"[ \t\r\n]*"
_NUMBER = _SPACE + r"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
_FLOAT = re.compile(_NUMBER)
_VECTOR = re.compile(rf"{_SPACE}\({_NUMBER}{_SPACE},{_NUMBER}{_SPACE},{_NUMBER}{_SPACE}\)")
_INTEGER = re.compile(_SPACE + r"([+-]?[0-9]{1,20})")
_COLOR = re.compile(_SPACE + r"(?:0[xX])?0{0,20}([0-9a-fA-F]{1,8})")
_WORD = re.compile(_SPACE + r"([^ \t\r\n]+)")


class ValueKind(IntEnum):
    """The type of a field's value or of its array's items, numbered as in a type's signature."""

    BOOL = 1
    INT = 2
    UINT = 3
    FLOAT = 4
    VECTOR = 5
    COLOR = 6
    STRING = 7
    REFERENCE = 8


def to_float32(value: float) -> float:
    """The nearest 32-bit float. Raises `OverflowError` past their range."""
    return float(_FLOAT32.unpack(_FLOAT32.pack(value))[0])


def to_six_digits(value: float) -> float:
    """A 32-bit float cut to six significant digits, which is all that the engine's loader and saver keep."""
    return to_float32(float(f"{to_float32(value):.6g}"))


def first_word(text: str) -> str:
    """The text up to its first white space, which is all that the engine keeps of an object's name."""
    match = _WORD.match(text)
    return match[1] if match else ""


def parse_value(kind: ValueKind, text: str) -> Any:
    """The value that `text` spells, or None if it spells none of this kind."""
    return _PARSERS[kind](text)


def _floats(pattern: re.Pattern[str], text: str) -> tuple[float, ...] | None:
    match = pattern.fullmatch(text)
    if match is None:
        return None
    numbers = [float(number) for number in match.groups()]
    return tuple(map(to_six_digits, numbers)) if max(map(abs, numbers)) <= 3.4028235e38 else None


def _float(text: str) -> float | None:
    numbers = _floats(_FLOAT, text)
    return numbers[0] if numbers else None


def _int(text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    return int(match[1]) if match and -(2**31) <= int(match[1]) < 2**31 else None


def _uint(text: str) -> int | None:
    match = _INTEGER.fullmatch(text)
    return int(match[1]) % 2**32 if match and abs(int(match[1])) < 2**32 else None


def _color(text: str) -> int | None:
    match = _COLOR.fullmatch(text)
    return int(match[1], 16) if match else None


def _word(text: str) -> str | None:
    match = _WORD.fullmatch(text)
    return match[1] if match else None


_PARSERS: dict[ValueKind, Callable[[str], Any]] = {
    ValueKind.BOOL: lambda text: {"true": True, "false": False}.get(text.lstrip()),
    ValueKind.INT: _int,
    ValueKind.UINT: _uint,
    ValueKind.FLOAT: _float,
    ValueKind.VECTOR: lambda text: _floats(_VECTOR, text),
    ValueKind.COLOR: _color,
    ValueKind.STRING: _word,
}
