"""Turns a property's text into the bytes that the engine stores. docs/prototypes.md has the syntax of the texts.

A *property* is a typed field of a game object. Among its types, a *value type* is a record of fixed size: a "wrapper"
if it has one field, and else a "struct". A *reference type* ("ref") is an object whose fields are properties. An
*hstring* is a string that is stored as its hash, and a *fixed type* has prototypes but no instances. The `Schema` has
a game's types, and its *migration rules*, which replace old names with current ones.

Numbers are little-endian. A `count` is a uint32, at a multiple of 4 bytes from the start of the property's value.

    a number, bool or enum      its own size
    a name                      its 64-bit hash; this is an hstring, a prototype or a fixed type
    a value type                its fields, with no padding
    a string                    its text, with no terminator
    a reference type            (count of bytes, value) for each field, up to the last that is set
    T[]                         the items; with their count first if they are strings or of a reference type
    K=>T                        (key, item) for each key, in the order of the text
    K=>T[]                      (key, count, items) for each key

Zeros pad each key, item and field to a multiple of its type's alignment. A key or an item whose size varies has a count
of its bytes first, and no padding after that count if it is empty.
"""

import struct
from collections.abc import Iterator

from gpubake.cpu_fallback.loops import Loop, Uint8Pointer
from gpubake.errors import BakeError
from gpubake.formats.coded_text import (
    parse_boolean,
    parse_integer,
    parse_real,
    parse_string,
    quote_for_message,
    split_words,
    to_bytes,
)
from gpubake.properties.layout import Owner, Property
from gpubake.properties.schema import Schema
from gpubake.properties.types import COUNT_SIZE, HASH_SIZE, BaseType, hash_name

_FLOAT_FORMATS = {"float32": "<f", "float64": "<d"}

# The least and the greatest value of each integer type. The engine reads no uint64 from text.
_INTEGER_RANGES = {
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32)},
}
_NUMBER_STARTS = frozenset("-.0123456789")
_SIGNED_ENUM_SIZE = 4  # the engine reads an enum of this size as int32, a smaller one as unsigned, and no larger one

_QUOTE = ord('"')
_BLANK = ord(" ")
_DIGIT_0 = ord("0")
_DIGIT_9 = ord("9")
_MAX_COORDINATE_DIGITS = 4  # so that every coordinate fits in an int16


def encode_value(schema: Schema, prop: Property, text: str) -> bytes:
    """The bytes of a property's value. Each name that is hashed is also noted in `schema.strings`.

    Raises `BakeError` if the text does not suit the property's type.
    """
    shape = prop.shape
    encoder = _ValueEncoder(schema, prop)
    if shape.key:
        return encoder.encode_dictionary(shape.key, shape.base, shape.is_list, text)
    if shape.is_list:
        return encoder.encode_list(shape.base, text)
    return encoder.encode_single(shape.base, text)


class _ValueEncoder:
    """Encodes the value of one property. `encode...` methods return bytes, and `append...` ones add them to `out`."""

    def __init__(self, schema: Schema, prop: Property) -> None:
        self._schema = schema
        self._is_nullable = "Nullable" in prop.flags

    def encode_single(self, base: BaseType, text: str) -> bytes:
        """Encode a `T`."""
        if base.category == "string":
            return to_bytes(parse_string(text))
        if base.size:
            return self._encode_fixed_size(base, text)
        return self._encode_ref_type(base, text) if text else b""

    def encode_list(self, base: BaseType, text: str) -> bytes:
        """Encode a `T[]`, from one word for each item."""
        if base.is_hex:
            hexes = _encode_hex_list(text)
            if hexes:
                return hexes

        # An empty list of strings still has its count, but an empty list of a reference type has no bytes at all.
        has_count = base.category == "string" or (base.category == "ref" and text != "")
        out = bytearray()
        self._append_items(out, base, text, has_count)
        return bytes(out)

    def encode_dictionary(self, key: BaseType, base: BaseType, has_lists: bool, text: str) -> bytes:
        """Encode a `K=>T`, or a `K=>T[]` if `has_lists`, from words that are keys and values in turn."""
        out = bytearray()
        seen_keys = set()
        for key_word, value_word in _in_pairs(split_words(text), "key"):
            # Keys are compared as bytes, because `1` and `0x1` are the same key.
            key_buffer = bytearray()
            self._append_item(key_buffer, key, key_word)
            encoded_key = bytes(key_buffer)
            if encoded_key in seen_keys:
                raise BakeError(f"the key {quote_for_message(key_word)} is given twice")
            seen_keys.add(encoded_key)

            _append_aligned(out, encoded_key, key.alignment)
            if has_lists:
                self._append_items(out, base, parse_string(value_word), has_count=True)
            else:
                self._append_item(out, base, value_word)
        return bytes(out)

    def _append_items(self, out: bytearray, base: BaseType, text: str, has_count: bool) -> None:
        words = split_words(text)
        if has_count:
            _append_count(out, len(words))
        for word in words:
            self._append_item(out, base, word)

    def _append_item(self, out: bytearray, base: BaseType, word: str) -> None:
        """Append one item or key of a collection. `word` has lost its quotes, but still has its escapes."""
        if base.size:
            text = parse_string(word) if base.category == "struct" else word
            _append_aligned(out, self._encode_fixed_size(base, text), base.alignment)
        elif base.category == "ref":
            _append_sized(out, self._encode_ref_type(base, parse_string(word)), base.alignment)
        else:
            _append_sized(out, to_bytes(parse_string(word)), base.alignment)

    def _encode_fixed_size(self, base: BaseType, text: str) -> bytes:
        """Encode a value of any type that has a fixed size. The fields of a struct are the words of `text`."""
        category = base.category
        if category == "number":
            return _encode_number(base, text)
        if category == "bool":
            return b"\1" if parse_boolean(text) else b"\0"
        if category == "enum":
            return self._encode_enum(base, parse_string(text))
        if base.is_hash:
            return self._encode_name(base, parse_string(text))
        if category == "wrapper" and base.fields[0].category in ("number", "bool"):
            return self._encode_fixed_size(base.fields[0], text)
        if category != "struct":
            raise BakeError(f"the engine cannot read {base.name} from text")

        words = split_words(text)
        if len(words) != len(base.fields):
            raise BakeError(f"{base.name} has {len(base.fields)} parts, and {quote_for_message(text)} has {len(words)}")
        return b"".join(map(self._encode_fixed_size, base.fields, words))

    def _encode_enum(self, enum: BaseType, text: str) -> bytes:
        value = enum.members[text] if text in enum.members else self._resolve_number_or_old_member(enum, text)

        is_signed = enum.size == _SIGNED_ENUM_SIZE
        fits_unsigned = enum.size < _SIGNED_ENUM_SIZE and 0 <= value < 256**enum.size
        if not (is_signed or fits_unsigned):
            raise BakeError(f"the engine cannot read {enum.name} {value} from text")
        return value.to_bytes(enum.size, "little", signed=is_signed)

    def _resolve_number_or_old_member(self, enum: BaseType, text: str) -> int:
        """The value of an enum's member that is given by its number, or by a name that migration rules replace."""
        if text.strip()[:1] in _NUMBER_STARTS:
            value = parse_integer(text)
            if value not in enum.members.values():
                raise BakeError(f"the enum {enum.name} has no value {value}")
            return value

        name = self._schema.current_name("Enum", enum.name, text)
        if name not in enum.members:
            raise BakeError(f"the enum {enum.name} has no {quote_for_message(name)}")
        return enum.members[name]

    def _encode_name(self, base: BaseType, name: str) -> bytes:
        """Encode an hstring, or the name of a prototype. Whether that prototype exists is checked later."""
        prototype_owner = base.prototype_owner
        if prototype_owner:
            if not name and not self._is_nullable:
                raise BakeError(f"it names no {prototype_owner}, and is not declared Nullable")
            name = self._schema.current_name("Proto", prototype_owner, name)

        name_hash = hash_name(name)
        self._schema.strings[name_hash] = name
        return name_hash.to_bytes(HASH_SIZE, "little")

    def _encode_ref_type(self, base: BaseType, text: str) -> bytes:
        """Encode a value of a reference type. Fields are stored in their declared order, up to the last that is set.

        A field may be of a reference type too. Each level doubles the escapes in the text, so depth needs no limit.
        """
        ref_type = self._schema.owner(base.name)
        given = self._encode_given_fields(ref_type, text)

        out = bytearray()
        end_of_last_set_field = 0
        for field in ref_type.properties.values():
            data = given.get(field.name, b"")
            if field.shape.is_plain and not any(data):
                data = b""  # a value of fixed size that is all zeros is stored as one that is not set
            _append_count(out, len(data))
            if data:
                _append_aligned(out, data, field.shape.alignment)
                end_of_last_set_field = len(out)
        return bytes(out[:end_of_last_set_field])

    def _encode_given_fields(self, ref_type: Owner, text: str) -> dict[str, bytes]:
        """By their current names, the bytes of the fields in a text that has names and values in turn."""
        words = [parse_string(word) for word in split_words(text)]
        given = {}
        for key, value in _in_pairs(words, "field"):
            try:
                field = self._schema.find_property(ref_type, key, rule_owner=f"{ref_type.name}RefType")
                if field.name in given:
                    raise BakeError("is given twice")
                given[field.name] = encode_value(self._schema, field, value)
            except BakeError as error:
                raise BakeError(f"{key}: {error}") from None
        return given


def _encode_number(base: BaseType, text: str) -> bytes:
    """Encode an integer or a float. Raises `BakeError` if the text is no number, or is outside the type's range."""
    if base.name in _INTEGER_RANGES:
        low, high = _INTEGER_RANGES[base.name]
        return parse_integer(text, low, high).to_bytes(base.size, "little", signed=low < 0)

    if base.name not in _FLOAT_FORMATS:
        raise BakeError(f"the engine cannot read {base.name} from text")
    try:
        return struct.pack(_FLOAT_FORMATS[base.name], parse_real(text))
    except OverflowError:
        raise BakeError(f"{quote_for_message(text)} is too large for {base.name}") from None


def _in_pairs(words: list[str], description: str) -> Iterator[tuple[str, str]]:
    """Pair each name with the value after it. If the last has none, the `BakeError` calls it by `description`."""
    if len(words) % 2:
        raise BakeError(f"the {description} {quote_for_message(words[-1])} has no value")
    return zip(words[::2], words[1::2], strict=True)


def _append_aligned(out: bytearray, data: bytes, alignment: int) -> None:
    padding = -len(out) % alignment
    out += bytes(padding)
    out += data


def _append_count(out: bytearray, count: int) -> None:
    _append_aligned(out, count.to_bytes(COUNT_SIZE, "little"), COUNT_SIZE)


def _append_sized(out: bytearray, data: bytes, alignment: int) -> None:
    """Append a count of the bytes, and then the bytes. There is no padding for empty data."""
    _append_count(out, len(data))
    if data:
        _append_aligned(out, data, alignment)


def _encode_hex_list(text: str) -> bytes | None:
    """Encode a list of hexes in its usual spelling, `"1 2" "3 4"`. None for any other text, which may still be valid.

    A *hex* is the x and y of a cell in a map's grid. Such lists are most of a map's text, so they have this
    fast path.
    """
    data = to_bytes(text)
    out = bytearray(len(data) + 1)  # never empty, so that it has an address
    size = _scan_hexes(data + b"\0", len(data), out)
    return bytes(out[:size]) if size >= 0 else None


@Loop
def _scan_hexes(text: Uint8Pointer, size: int, out: Uint8Pointer) -> int:
    """Read `"x y"` pairs of up to four digits a number, with at most one blank after each pair.

    text: (size + 1,) uint8. The last byte is 0, which matches nothing and so stops every scan inside the buffer.
    out:  uint8; gets each x and y as a little-endian int16. Each number has a digit and a delimiter in the text for
          its two bytes here, so `size` bytes are enough.

    Returns the count of bytes written, or -1 if the text has any other form.
    """
    offset = 0
    written = 0
    while offset < size:
        if text[offset] != _QUOTE:
            return -1

        for delimiter in (_BLANK, _QUOTE):  # that which follows x, and then that which follows y
            offset += 1
            first_digit = offset
            value = 0
            while _DIGIT_0 <= text[offset] <= _DIGIT_9 and offset < first_digit + _MAX_COORDINATE_DIGITS:
                value = 10 * value + text[offset] - _DIGIT_0
                offset += 1
            if offset == first_digit or text[offset] != delimiter:
                return -1
            out[written] = value & 0xFF
            out[written + 1] = value >> 8
            written += 2

        offset += 1  # past the closing quote
        if text[offset] == _BLANK:
            offset += 1
    return written
