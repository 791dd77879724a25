r"""Values in the engine's key-value text: lists of words, strings with quotes and escapes, numbers and booleans.

    list      words, separated by blanks or tabs; a word in double quotes may hold blanks
    string    text, optionally in double quotes, with the escapes \n, \", \\ and \r (which stands for nothing)
    integer   -12 or 0x1F; a float is taken too
    float     -1.5, .5 or 2e3, optionally followed by `f`
    boolean   True or False in any letter case, or a number that equals 1 or 0

The module `ini` cuts a file into keys and values. This one reads a single value, once the caller knows its type.
"""

import math
import re

from gpubake.errors import BakeError

_WORD = re.compile(
    r"""
      " (?P<quoted> (?: [^"\\]++ | \\. )*+ ) (?P<closing_quote> "? )
    | (?P<bare> (?: [^ \t\\]++ | \\.? )++ )
    """,
    re.DOTALL | re.VERBOSE,
)
_QUOTED_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"', re.DOTALL)
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_ESCAPE_MEANINGS = {"r": "", "n": "\n", '"': '"', "\\": "\\"}

# The limit of 64 digits keeps `int` from refusing a very long number with an error of its own.
_INTEGER = re.compile(r"-?(?:0[xX](?P<hex_digits>[\da-fA-F]{1,64})|\d{1,64})", re.ASCII)
_FLOAT = re.compile(r"(?P<number>-?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d+)?)f?", re.ASCII)

_BLANKS = " \t\r\n"
_MAX_SHOWN_LENGTH = 60
_ELLIPSIS = "..."


def quote_for_message(text: str) -> str:
    """Quote a value for a message, cut short if it is long."""
    if len(text) > _MAX_SHOWN_LENGTH:
        text = text[: _MAX_SHOWN_LENGTH - len(_ELLIPSIS)] + _ELLIPSIS
    return repr(text)


def from_bytes(data: bytes) -> str:
    """Decode UTF-8. Bytes of any other encoding become surrogates, so that `to_bytes` restores them exactly."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    """Encode a text into the bytes that `from_bytes` made it from, whatever the file's encoding was."""
    return text.encode("utf-8", "surrogateescape")


def split_words(text: str) -> list[str]:
    """Split a list into its words. Each loses the quotes around it, but keeps its escapes.

    Raises `BakeError` if a quote is not closed.
    """
    words = []
    for match in _WORD.finditer(text):
        quoted, closing_quote, bare = match.groups()
        if closing_quote == "":  # for a bare word it is None
            raise BakeError(f"{quote_for_message(text)} opens a quote that it does not close")
        words.append(bare or quoted)
    return words


def parse_string(text: str) -> str:
    """Read a string: drop the quotes around it, if it has any, and resolve its escapes.

    A backslash that starts no known escape stands for itself. Raises `BakeError` if the quotes do not pair up, or if
    the string ends in a lone backslash.
    """
    if text.startswith('"'):
        quoted = _QUOTED_STRING.fullmatch(text)
        if not quoted:
            raise BakeError(
                f'{quote_for_message(text)} starts with a quote, so it must end with one, and have \\" for any inside'
            )
        text = quoted[1]
    if "\\" not in text:
        return text
    return _ESCAPE.sub(_resolve_escape, text)


def _resolve_escape(escape: re.Match[str]) -> str:
    character = escape[1]
    if not character:
        raise BakeError(f"{quote_for_message(escape.string)} ends in a backslash; write two")
    return _ESCAPE_MEANINGS.get(character, escape[0])


def parse_real(text: str) -> float:
    """Read a float. Raises `BakeError` if the text is no finite number."""
    match = _FLOAT.fullmatch(text.strip(_BLANKS))
    if match:
        value = float(match["number"])
        if math.isfinite(value):
            return value
    raise BakeError(f"{quote_for_message(text)} is not a number")


def parse_integer(text: str, low: int = -(2**63), high: int = 2**63 - 1) -> int:
    """Read a decimal or hexadecimal integer. A float is taken too, and loses its fraction.

    Raises `BakeError` if the text is no number, or if the number is below `low` or above `high`.
    """
    match = _INTEGER.fullmatch(text.strip(_BLANKS))
    if match:
        base = 16 if match["hex_digits"] else 10
        value = int(match[0], base)
    else:
        value = int(parse_real(text))

    if not low <= value <= high:
        raise BakeError(f"{quote_for_message(text)} is not from {low} to {high}")
    return value


def parse_boolean(text: str) -> bool:
    """Read a boolean. Raises `BakeError` unless the text is True or False in any letter case, or equals 1 or 0."""
    word = text.strip(_BLANKS).lower()
    if word in ("true", "false"):
        return word == "true"
    if _FLOAT.fullmatch(word):
        number = parse_real(word)
        if number in (0, 1):
            return number == 1
    raise BakeError(f"{quote_for_message(text)} is not True, False, 1 or 0")
