"""From a property's text to its bytes, and from those to the names that they mention.

A value starts at a multiple of its type's alignment. A string or a reference has its size first, unless it is the whole
property. A list has a count first if its items vary in size, or it is the value of a key.
"""

import struct
from collections.abc import Iterator

from gpubake.cpu_fallback.loops import Bytes, Loop
from gpubake.errors import BakeError
from gpubake.formats.coded_text import decoded, real_number, shown, to_bytes, truth, whole_number, words_of
from gpubake.properties.schema import Owner, Property, Schema
from gpubake.properties.types import CODES, Base, PropertyShape, hash_of

_QUOTE, _BLANK, _ZERO = b'" 0'


def _number(base: Base, text: str) -> bytes:
    if (code := CODES.get(base.name)) in ("f", "d"):
        try:
            return struct.pack(f"<{code}", real_number(text))
        except OverflowError:
            raise BakeError(f"{shown(text)} is too large for {base.name}") from None
    if not code:
        raise BakeError(f"the engine cannot read {base.name} from text")
    bits, is_signed = 8 * base.size, code.islower()
    value = whole_number(text, -is_signed << bits - 1, (1 << bits - is_signed) - 1)
    return value.to_bytes(base.size, "little", signed=is_signed)


@Loop
def _scan_hexes(text: Bytes, size: int, out: Bytes) -> int:
    """Reads "1 2" "3 4", with four digits at most. Gives the bytes written, or -1 for any other text. It ends in 0."""
    at = written = 0
    while at < size:
        if text[at] != _QUOTE:
            return -1
        for after in (_BLANK, _QUOTE):
            value, at = 0, at + 1
            first = at
            while _ZERO <= text[at] <= _ZERO + 9 and at < first + 4:
                value, at = 10 * value + text[at] - _ZERO, at + 1
            if at == first or text[at] != after:
                return -1
            out[written], out[written + 1], written = value & 255, value >> 8, written + 2
        at += 1 + (text[at + 1] == _BLANK)
    return written


def _many_hexes(text: str) -> bytes | None:
    """Such lists are most of a map's text."""
    data, out = to_bytes(text) + b"\0", bytearray(len(text) + 4)
    return bytes(out[:end]) if (end := _scan_hexes(data, len(data) - 1, out)) >= 0 else None


def _pad(out: bytearray, alignment: int) -> bytearray:
    out += bytes(-len(out) % alignment)
    return out


def _count(out: bytearray, count: int) -> None:
    _pad(out, 4).extend(count.to_bytes(4, "little"))


def _pairs(words: list[str], what: str) -> Iterator[tuple[str, str]]:
    if len(words) % 2:
        raise BakeError(f"the {what} {shown(words[-1])} has no value")
    return zip(words[::2], words[1::2], strict=True)


def find_property(schema: Schema, owner: Owner, key: str, rules_of: str = "") -> Property:
    if (prop := owner.properties.get(schema.current("Property", rules_of or owner.name, key))) is None:
        from difflib import get_close_matches

        near = [name for name in owner.properties if name.lower() == key.lower()][:1]
        hint = "".join(f" (did you mean {name}?)" for name in near or get_close_matches(key, owner.properties, 1))
        raise BakeError(f"{owner.name} has no such property{hint}")
    return prop


class _Writer:
    def __init__(self, schema: Schema, prop: Property) -> None:
        self._schema, self._is_nullable = schema, "Nullable" in prop.flags

    def _member(self, base: Base, text: str) -> bytes:
        if text in base.members:
            value = base.members[text]
        elif text.strip()[:1] in tuple("-.0123456789"):
            if (value := whole_number(text)) not in base.members.values():
                raise BakeError(f"the enum {base.name} has no value {value}")
        elif (name := self._schema.current("Enum", base.name, text)) in base.members:
            value = base.members[name]
        else:
            raise BakeError(f"the enum {base.name} has no {shown(name)}")
        if base.size > 4 or (base.size < 4 and not 0 <= value < 1 << 8 * base.size):
            raise BakeError(f"the engine cannot read {base.name} {value} from text")
        return value.to_bytes(base.size, "little", signed=base.size == 4)

    def _hash(self, base: Base, name: str) -> bytes:
        if base.target and not (name or self._is_nullable):
            raise BakeError(f"it names no {base.target}, and is not declared Nullable")
        name = self._schema.current("Proto", base.target, name) if base.target else name
        self._schema.strings[code := hash_of(name)] = name
        return code.to_bytes(8, "little")

    def fixed(self, base: Base, text: str) -> bytes:
        """A struct's fields are words of `text`."""
        if base.kind == "number":
            return _number(base, text)
        if base.kind == "bool":
            return bytes([truth(text)])
        if base.kind == "enum":
            return self._member(base, decoded(text))
        if base.is_hash:
            return self._hash(base, decoded(text))
        if base.kind == "wrapper" and base.fields[0].kind in ("number", "bool"):
            return self.fixed(base.fields[0], text)
        if base.kind != "struct":
            raise BakeError(f"the engine cannot read {base.name} from text")
        if len(words := words_of(text)) != len(base.fields):
            raise BakeError(f"{base.name} has {len(base.fields)} parts, and {shown(text)} has {len(words)}")
        return b"".join(map(self.fixed, base.fields, words))

    def reference(self, base: Base, text: str) -> bytes:
        """Names and values in turn. Fields are stored in their own order, up to the last that is set.

        Each level doubles the escapes in the text, so nesting needs no limit.
        """
        owner, given, out, end = self._schema.owner(base.name), {}, bytearray(), 0
        for key, value in _pairs([*map(decoded, words_of(text))], "field"):
            try:
                field = find_property(self._schema, owner, key, f"{base.name}RefType")
                if field.name in given:
                    raise BakeError("is given twice")
                given[field.name] = encode_value(self._schema, field, value)
            except BakeError as error:
                raise BakeError(f"{key}: {error}") from None
        for field in owner.properties.values():
            data = given.get(field.name, b"")
            _count(out, len(data := b"" if field.shape.is_plain and not any(data) else data))
            if data:
                _pad(out, field.shape.alignment).extend(data)
                end = len(out)
        return bytes(out[:end])

    def item(self, out: bytearray, base: Base, word: str) -> None:
        if base.size:
            _pad(out, base.alignment).extend(self.fixed(base, decoded(word) if base.kind == "struct" else word))
            return
        data = self.reference(base, decoded(word)) if base.kind == "ref" else to_bytes(decoded(word))
        _count(out, len(data))
        _pad(out, base.alignment if data else 1).extend(data)

    def items(self, out: bytearray, base: Base, text: str, is_counted: bool) -> None:
        words = words_of(text)
        if is_counted:
            _count(out, len(words))
        for word in words:
            self.item(out, base, word)


def encode_value(schema: Schema, prop: Property, text: str) -> bytes:
    (key, base, is_list), writer, out = prop.shape, _Writer(schema, prop), bytearray()
    if prop.shape.is_single:
        if base.kind == "string":
            return to_bytes(decoded(text))
        return writer.fixed(base, text) if base.size else writer.reference(base, text) if text else b""
    if not key:
        if base.is_hex and (data := _many_hexes(text)):
            return data
        writer.items(out, base, text, base.kind == "string" or (base.kind == "ref" and bool(text)))
        return bytes(out)
    seen = set()
    for key_word, word in _pairs(words_of(text), "key"):
        writer.item(alone := bytearray(), key, key_word)
        if bytes(alone) in seen:
            raise BakeError(f"the key {shown(key_word)} is given twice")
        seen.add(bytes(alone))
        _pad(out, key.alignment).extend(alone)
        writer.items(out, base, decoded(word), True) if is_list else writer.item(out, base, word)
    return bytes(out)


def hashes_in(shape: PropertyShape, data: bytes) -> tuple[list[int], list[int]]:
    """Those of its keys and of its values that the engine lists strings for. It lists none that are inside a value."""
    (key, base, is_list), keys, values, at = shape, list[int](), list[int](), 0
    if not key:
        return keys, [code for (code,) in struct.iter_unpack("<Q", data)] if base.is_hash else values

    def number(size: int) -> int:
        nonlocal at
        at += -at % size + size
        return int.from_bytes(data[at - size : at], "little")

    def take(kind: Base, found: list[int] | None) -> None:
        nonlocal at
        if found is not None:
            found.append(number(8))
        elif size := kind.size or number(4):
            at += -at % kind.alignment + size

    while at < len(data) and (key.kind == "hstring" or base.is_hash):
        take(key, keys if key.kind == "hstring" else None)
        for _ in range(number(4) if is_list else 1):
            take(base, values if base.is_hash else None)
    return keys, values
