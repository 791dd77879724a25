"""Values in the engine's key-value text: lists of words, strings with quotes and escapes, and numbers."""

import math
import re

from gpubake.errors import BakeError

_WORD = re.compile(r'"((?:[^"\\]++|\\.)*+)("?)|((?:[^ \t\\]++|\\.?)++)', re.DOTALL)
_QUOTED = re.compile(r'"((?:[^"\\]++|\\.)*+)"', re.DOTALL)
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_ESCAPES = {"r": "", "n": "\n", '"': '"', "\\": "\\"}
_WHOLE = re.compile(r"-?(?:0[xX]([\da-fA-F]{1,64})|\d{1,64})", re.ASCII)
_REAL = re.compile(r"(-?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d+)?)f?", re.ASCII)
_BLANKS = " \t\r\n"


def shown(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def to_bytes(text: str) -> bytes:
    """As they were in the file, whatever its encoding."""
    return text.encode("utf-8", "surrogateescape")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def words_of(text: str) -> list[str]:
    """Without the quotes round each, but with their escapes."""
    words = []
    for word in _WORD.finditer(text):
        if word[2] == "":
            raise BakeError(f"{shown(text)} opens a quote that it does not close")
        words.append(word[3] or word[1])
    return words


def _unescape(escape: re.Match[str]) -> str:
    if not escape[1]:
        raise BakeError(f"{shown(escape.string)} ends in a backslash; write two")
    return _ESCAPES.get(escape[1], escape[0])


def decoded(text: str) -> str:
    """A backslash before any other character stands for itself."""
    if text.startswith('"'):
        if not (quoted := _QUOTED.fullmatch(text)):
            raise BakeError(f'{shown(text)} starts with a quote, so it must end with one, and have \\" for any inside')
        text = quoted[1]
    return _ESCAPE.sub(_unescape, text) if "\\" in text else text


def real_number(text: str) -> float:
    if not (match := _REAL.fullmatch(text.strip(_BLANKS))) or not math.isfinite(value := float(match[1])):
        raise BakeError(f"{shown(text)} is not a number")
    return value


def whole_number(text: str, low: int = -(2**63), high: int = 2**63 - 1) -> int:
    """Decimal or hexadecimal. A fraction is dropped."""
    match = _WHOLE.fullmatch(text.strip(_BLANKS))
    if not low <= (value := int(match[0], 16 if match[1] else 10) if match else int(real_number(text))) <= high:
        raise BakeError(f"{shown(text)} is not from {low} to {high}")
    return value


def truth(text: str) -> bool:
    word = text.strip(_BLANKS).lower()
    if word not in ("true", "false") and not (_REAL.fullmatch(word) and real_number(word) in (0, 1)):
        raise BakeError(f"{shown(text)} is not True, False, 1 or 0")
    return word == "true" or (word != "false" and real_number(word) == 1)
