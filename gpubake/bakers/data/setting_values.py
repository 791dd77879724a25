"""The values of the engine's built-in settings: read from a config's text by their C++ types, added to, and printed.

A baked config has each value as the engine would print it, so `0x10` becomes `16`, and `0.10` becomes `0.1`.
"""

import struct
from contextlib import suppress
from typing import cast

from gpubake.errors import BakeError
from gpubake.formats.coded_text import parse_boolean, parse_integer, parse_real, parse_string, split_words

SettingScalar = bool | int | float | str
SettingValue = SettingScalar | list[SettingScalar]

_INTEGER_RANGES = {  # the lowest and the highest value
    **{f"int{bits}_t": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}_t": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
}
_ELEMENT_TYPES = {f"vector<{name}>": name for name in ("bool", "string", *_INTEGER_RANGES)}

SETTING_TYPES = {"bool", "string", "float32_t", *_INTEGER_RANGES, *_ELEMENT_TYPES}
"""The C++ types that a built-in setting may have."""

_FLOAT32_DIGITS = 9  # so many significant digits tell any two 32-bit floats apart


def parse_setting(type_name: str, text: str, has_quoting: bool) -> SettingValue:
    """The value that a text gives a setting of one of the `SETTING_TYPES`. Raises `BakeError` if it does not fit.

    With `has_quoting`, a string may be in quotes and have escapes. Without, it is taken as it is written.
    """
    if type_name not in _ELEMENT_TYPES:
        return _parse_scalar(type_name, text, has_quoting)
    words = split_words(text) if has_quoting else text.split()
    return [_parse_scalar(_ELEMENT_TYPES[type_name], word, has_quoting) for word in words]


def _parse_scalar(type_name: str, text: str, has_quoting: bool) -> SettingScalar:
    if type_name == "string":
        return parse_string(text) if has_quoting else text
    if type_name == "bool":
        return parse_boolean(text)
    if type_name == "float32_t":
        is_hexadecimal = "x" in text.lower()
        return _round_to_float32(parse_integer(text) if is_hexadecimal else parse_real(text))
    return parse_integer(text, *_INTEGER_RANGES[type_name])


def add_to_setting(type_name: str, value: SettingValue, addition: SettingValue) -> SettingValue:
    """What `Name = +addition` makes of a setting's value. Raises `BakeError` if a sum is outside the type's range.

    Vectors and strings are joined, and numbers are summed. A bool is true if either is.
    """
    if isinstance(value, list):
        return value + cast(list[SettingScalar], addition)
    if not value:
        return addition
    if isinstance(value, bool):
        return True
    if isinstance(value, str):
        return f"{value} {addition}"

    total = value + cast(float, addition)
    if type_name == "float32_t":
        return _round_to_float32(total)
    return parse_integer(str(total), *_INTEGER_RANGES[type_name])


def format_setting(value: SettingValue) -> str:
    """A value as the engine prints it. The elements of a vector are separated by blanks."""
    if isinstance(value, list):
        return " ".join(map(str, value))
    return _format_float32(value) if isinstance(value, float) else str(value)


def _round_to_float32(value: float) -> float:
    """The nearest 32-bit float. Raises `BakeError` beyond their range."""
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        raise BakeError(f"{value:g} is too large for a 32-bit float") from None


def _format_float32(value: float) -> str:
    """A 32-bit float as C++ formats it: the fewest digits that give it back, with an exponent if that is shorter."""
    for decimals in range(_FLOAT32_DIGITS):
        scientific = f"{value:.{decimals}e}"
        with suppress(BakeError):  # near the largest float, too few digits can round up beyond it
            if _round_to_float32(float(scientific)) == value:
                break

    exponent = int(scientific.partition("e")[2])
    plain = f"{value:.{max(decimals - exponent, 0)}f}"
    return plain if len(plain) <= len(scientific) else scientific
