"""Text packs: the `.fotxt` source, and the `.fotxt-bin` that the engine loads. Texts are bytes, and pass unchanged."""

import re
import struct
from collections.abc import Callable
from functools import lru_cache

from gpubake.errors import BakeError
from gpubake.formats.string_hash import string_hash

Texts = dict[tuple[bytes, bytes, bytes], list[bytes]]
"""By their three keys. Several under the same keys are variants, in the file's order."""

# From a line's first opening brace to the end of the last line that the entry takes. Only the text may span lines.
_ENTRY = re.compile(rb"\{([^}\n]*+)(?:(\})[^{\n]*+(?:\{([^}\n]*+)\}[^{\n]*+(?:\{([^}]*+)(\}?))?)?)?[^\n]*+")
_NEXT_ENTRY = re.compile(rb"\n[ \t]*\{")
_ENTRY_AFTER_CR = re.compile(rb"\}[^\r\n}]*+\r[^\n{}]*+\{")
_SIZE = struct.Struct("<I").pack

_hash = lru_cache(1 << 16)(string_hash)  # the languages of a text pack share their keys


def parse_fotxt(data: bytes, warn: Callable[[str], None]) -> Texts:
    """A line without a brace group is a comment."""
    if b"\0" in data or data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise BakeError("is UTF-16 or binary; save it as UTF-8 text")
    if b"\n" not in data.rstrip() and b"\r" in data.rstrip():
        raise BakeError("ends its lines with CR alone, so it would be read as one line; save it with LF or CRLF")
    if b"\r" in data and (hidden := _ENTRY_AFTER_CR.search(data)):
        number = 1 + data.count(b"\n", 0, hidden.start())
        raise BakeError(f"line {number}: an entry follows CR alone, so it would be lost; save it with LF or CRLF")
    texts: Texts = {}
    counted, line = 0, 1

    def line_of(entry: re.Match[bytes]) -> str:
        nonlocal counted, line
        counted, line = entry.start(), line + data.count(b"\n", counted, entry.start())
        return f"line {line}"

    for entry in _ENTRY.finditer(data):
        first, has_first, second, text, closed = entry.groups()
        if not has_first:
            warn(f"{line_of(entry)}: a brace is opened and not closed, so the line is taken for a comment")
        elif text is None:
            raise BakeError(f"{line_of(entry)}: an entry must look like {{key}}{{second key}}{{text}}")
        elif not closed:
            raise BakeError(f"{line_of(entry)}: the text has no closing brace")
        elif not first:
            raise BakeError(f"{line_of(entry)}: the first key is empty")
        else:
            if b"{" in text and _NEXT_ENTRY.search(text):
                warn(f"{line_of(entry)}: the text seems to lack its closing brace, and swallows the next entry")
            texts.setdefault((first, second, b""), []).append(text)
    return texts


def encode_texts(name: bytes, texts: Texts) -> bytes:
    """A count, then five sized strings an entry: the text pack's name, three keys and the text. In order of hash."""
    head, parts = _SIZE(len(name)) + name, [_SIZE(sum(map(len, texts.values())))]
    for keys in sorted(texts, key=lambda keys: (_hash(keys[0]), _hash(keys[1]), _hash(keys[2]))):
        first, second, third = keys
        for text in texts[keys]:
            parts += (
                head,
                _SIZE(len(first)),
                first,
                _SIZE(len(second)),
                second,
                _SIZE(len(third)),
                third,
                _SIZE(len(text)),
                text,
            )
    return b"".join(parts)


def read_texts(data: bytes) -> list[list[bytes]]:
    """The five strings of each entry."""
    from gpubake.formats.cursor import Cursor

    cursor = Cursor(data)
    entries = [[cursor.take(cursor.count()) for _ in range(5)] for _ in range(cursor.count())]
    cursor.finish()
    return entries
