"""Takes numbers from a project's XML. The editor leaves out whatever has its default, so any element may be None."""

import math
import re
import struct
from functools import cache, lru_cache
from xml.etree.ElementTree import Element

from gpubake.errors import BakeError

_FLOAT32 = struct.Struct("<f")
_INTEGER = re.compile(r"-?[0-9]{1,10}")
_DECIMAL = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FLAG_BY_TEXT = {"True": True, "true": True, "False": False, "false": False}
_FLOAT32_LIMIT = 3.4028235e38


def single(value: float) -> float:
    """The nearest 32-bit float."""
    try:
        rounded: float = _FLOAT32.unpack(_FLOAT32.pack(value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)
    return rounded


@cache
def _names_in(path: str) -> list[str]:
    return path.split("/")


def find(element: Element | None, path: str) -> Element | None:
    """The element at a path of names with slashes. Of several with one name, the first counts."""
    if element is None:
        return None
    if "/" not in path:
        return element.find(path)
    for name in _names_in(path):
        element = element.find(name)
        if element is None:
            break
    return element


def text_at(element: Element | None, path: str) -> str | None:
    """The trimmed text of the element at a path."""
    found = find(element, path)
    return None if found is None else (found.text or "").strip(" \t\r\n")


def integer_at(element: Element | None, path: str, default: int = 0) -> int:
    """A 32-bit whole number. Raises `BakeError`."""
    text = text_at(element, path)
    if text is None:
        return default
    if not _INTEGER.fullmatch(text) or not -(2**31) <= int(text) < 2**31:
        raise BakeError(f"{path} is {text[:40]!r}, which is no whole number of 32 bits")
    return int(text)


@lru_cache(4096)  # a project has the same few numbers again and again
def _parse_float(text: str) -> float | None:
    return single(float(text)) if _DECIMAL.fullmatch(text) and abs(float(text)) <= _FLOAT32_LIMIT else None


def float_at(element: Element | None, path: str, default: float = 0.0) -> float:
    """A finite 32-bit float. Raises `BakeError`."""
    text = text_at(element, path)
    if text is None:
        return default
    value = _parse_float(text)
    if value is None:
        raise BakeError(f"{path} is {text[:40]!r}, which is no finite number with a decimal point")
    return value


def flag_at(element: Element | None, path: str, default: bool = False) -> bool:
    """A truth value. Raises `BakeError`."""
    text = text_at(element, path)
    if text is None:
        return default
    if text not in _FLAG_BY_TEXT:
        raise BakeError(f"{path} is {text[:40]!r}; write True or False")
    return _FLAG_BY_TEXT[text]
