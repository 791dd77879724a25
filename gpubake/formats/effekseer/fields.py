"""The kinds of field that the tables of an `.efk` are made of. All numbers are little-endian.

A field has a *key*, which is nearly always the path of its XML element from the enclosing section. Its value lies
under that key in the section's `Values`, just as the `.efk` has it: in radians, with curves sampled, and with files as
indices.
"""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol
from xml.etree.ElementTree import Element

from gpubake.errors import BakeError, within
from gpubake.formats.effekseer.elements import find, text_at

Values = dict[str, Any]

_COUNT = struct.Struct("<i")


class ProjectFacts(NamedTuple):
    """What a field may need to know of the whole project."""

    paths_by_table: Mapping[str, Sequence[str]]  # the files that it refers to, such as "Models"
    draw_order: Mapping[Element, int]  # of each node that is exported
    texture_size: Callable[[str], tuple[int, int] | None]  # by a path as written; None for a missing texture


class RandomRange(NamedTuple):
    """The ends between which each particle draws a value. Each is a number, or a tuple with one for each axis."""

    high: Any
    low: Any


class ByteSource:
    """Bytes that are read from front to back."""

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def take(self, layout: struct.Struct) -> tuple[Any, ...]:
        """The next values. Raises `BakeError` at the end of the data."""
        if self.position + layout.size > len(self.data):
            raise BakeError("is cut short")
        self.position += layout.size
        return layout.unpack_from(self.data, self.position - layout.size)

    def take_count(self) -> int:
        """The next number, which counts bytes or larger things that follow. Raises `BakeError` if they cannot."""
        count: int = self.take(_COUNT)[0]
        if not 0 <= count <= len(self.data) - self.position:
            raise BakeError(f"has the impossible count {count} before byte {self.position}")
        return count


class EffectField(Protocol):
    """A part of an `.efk`. `load` and `read` raise `BakeError`."""

    def load(self, element: Element | None, facts: ProjectFacts, values: Values) -> None:
        """Add its value to `values`, from the XML of the enclosing section."""

    def write(self, values: Values, output: bytearray) -> None:
        """Add its bytes to `output`."""

    def read(self, source: ByteSource, values: Values) -> None:
        """Add its value to `values`, from its bytes."""


ValueLoader = Callable[[Element | None, ProjectFacts], Any]


class Numbers:
    """One number, or a tuple of several, in a `struct` layout."""

    def __init__(self, key: str, layout: str, loader: ValueLoader) -> None:
        self.key = key
        self._layout = struct.Struct(f"<{layout}")
        self._loader = loader

    def load(self, element: Element | None, facts: ProjectFacts, values: Values) -> None:
        """See `EffectField`."""
        values[self.key] = self._loader(element, facts)

    def write(self, values: Values, output: bytearray) -> None:
        """See `EffectField`. Raises `BakeError` for a number that does not fit."""
        try:
            output += self._layout.pack(*self._flatten(values[self.key]))
        except (struct.error, OverflowError):
            raise BakeError(f"{self.key} is out of range: {values[self.key]}") from None

    def read(self, source: ByteSource, values: Values) -> None:
        """See `EffectField`."""
        values[self.key] = self._shape(source.take(self._layout))

    def _flatten(self, value: Any) -> Sequence[Any]:
        return value if isinstance(value, tuple) else (value,)

    def _shape(self, numbers: tuple[Any, ...]) -> Any:
        return numbers if len(numbers) > 1 else numbers[0]


class RandomNumbers(Numbers):
    """A `RandomRange`. All its upper ends come first."""

    def _flatten(self, value: Any) -> Sequence[Any]:
        return (*value.high, *value.low) if isinstance(value.high, tuple) else tuple(value)

    def _shape(self, numbers: tuple[Any, ...]) -> Any:
        half = len(numbers) // 2
        return RandomRange(numbers[:half], numbers[half:]) if half > 1 else RandomRange(*numbers)


class Unvarying:
    """Bytes that the fixed profile never varies, such as those of a feature that it lacks."""

    def __init__(self, layout: str, *numbers: float) -> None:
        self._bytes = struct.pack(f"<{layout}", *numbers)
        self._layout = struct.Struct(f"{len(self._bytes)}s")

    def load(self, element: Element | None, facts: ProjectFacts, values: Values) -> None:
        """It has no value."""

    def write(self, values: Values, output: bytearray) -> None:
        """See `EffectField`."""
        output += self._bytes

    def read(self, source: ByteSource, values: Values) -> None:
        """See `EffectField`."""
        if source.take(self._layout) != (self._bytes,):
            raise BakeError(f"is damaged, or outside the engine's fixed profile, before byte {source.position}")


class FieldRun:
    """Fields that follow one another. With `is_sized`, the count of their bytes comes first."""

    def __init__(self, *fields: EffectField, is_sized: bool = False) -> None:
        self.fields = list(fields)
        self._is_sized = is_sized

    def load(self, element: Element | None, facts: ProjectFacts, values: Values) -> None:
        """See `EffectField`."""
        for field in self.fields:
            field.load(element, facts, values)

    def write(self, values: Values, output: bytearray) -> None:
        """See `EffectField`."""
        if self._is_sized:
            output += bytes(_COUNT.size)
        start = len(output)
        for field in self.fields:
            field.write(values, output)
        if self._is_sized:
            _COUNT.pack_into(output, start - _COUNT.size, len(output) - start)

    def read(self, source: ByteSource, values: Values) -> None:
        """See `EffectField`."""
        size = source.take_count() if self._is_sized else None
        start = source.position
        for field in self.fields:
            field.read(source, values)
        if size not in (None, source.position - start):
            raise BakeError(f"has a wrong size before byte {start}")


class XmlSection:
    """The fields of one XML element, whose values go into a `Values` of their own. Two sections may share an element.

    Most sections of a project are absent. All such share one `Values`, which nobody may change, and its bytes.
    """

    def __init__(self, key: str, *fields: EffectField, is_sized: bool = False) -> None:
        self._key = key
        self._run = FieldRun(*fields, is_sized=is_sized)
        self._absent: tuple[Values, bytes] | None = None

    def _values_if_absent(self, facts: ProjectFacts) -> Values:
        if self._absent is None:
            values: Values = {}
            output = bytearray()
            self._run.load(None, facts, values)
            self._run.write(values, output)
            self._absent = values, bytes(output)
        return self._absent[0]

    def load(self, element: Element | None, facts: ProjectFacts, values: Values) -> None:
        """See `EffectField`."""
        own = find(element, self._key)
        if own is None:
            defaults = self._values_if_absent(facts)
            values[self._key] = values[self._key] | defaults if self._key in values else defaults
            return
        try:
            self._run.load(own, facts, values.setdefault(self._key, {}))
        except BakeError as error:
            raise BakeError(f"{self._key}/{error}") from None

    def write(self, values: Values, output: bytearray) -> None:
        """See `EffectField`."""
        absent = self._absent
        if absent and values[self._key] is absent[0]:
            output += absent[1]
        else:
            self._run.write(values[self._key], output)

    def read(self, source: ByteSource, values: Values) -> None:
        """See `EffectField`."""
        self._run.read(source, values.setdefault(self._key, {}))


class Depending:
    """The fields that an earlier one's value chooses. Any other value is refused, unless `allows_others`."""

    def __init__(self, key: str, cases: Mapping[int, Sequence[EffectField]], allows_others: bool = False) -> None:
        self._key = key
        self._cases = {value: FieldRun(*fields) for value, fields in cases.items()}
        self._others = FieldRun() if allows_others else None

    def _chosen(self, values: Values) -> FieldRun:
        run = self._cases.get(values[self._key], self._others)
        if run is None:
            raise BakeError(f"{self._key} is {values[self._key]}, which the engine's fixed profile does not have")
        return run

    def load(self, element: Element | None, facts: ProjectFacts, values: Values) -> None:
        """See `EffectField`."""
        self._chosen(values).load(element, facts, values)

    def write(self, values: Values, output: bytearray) -> None:
        """See `EffectField`."""
        self._chosen(values).write(values, output)

    def read(self, source: ByteSource, values: Values) -> None:
        """See `EffectField`."""
        self._chosen(values).read(source, values)


class Repeated:
    """A count, and then the same fields for each of some elements. Its value is a list of `Values`.

    An element with a `Name` passes that on to its values and to any error. The `.efk` does not have it.
    """

    def __init__(
        self, key: str, elements: Callable[[Element | None, ProjectFacts], Iterable[Element]], item: EffectField
    ) -> None:
        self._key = key
        self._elements = elements
        self._item = item

    def load(self, element: Element | None, facts: ProjectFacts, values: Values) -> None:
        """See `EffectField`."""
        values[self._key] = []
        for child in self._elements(element, facts):
            item: Values = {"Name": text_at(child, "Name") or child.tag} if child.tag == "Node" else {}
            with within(f"node {item['Name']!r}" if item else self._key):
                self._item.load(child, facts, item)
            values[self._key].append(item)

    def write(self, values: Values, output: bytearray) -> None:
        """See `EffectField`."""
        output += _COUNT.pack(len(values[self._key]))
        for item in values[self._key]:
            with within(f"node {item['Name']!r}" if "Name" in item else self._key):
                self._item.write(item, output)

    def read(self, source: ByteSource, values: Values) -> None:
        """See `EffectField`."""
        values[self._key] = []
        for _ in range(source.take_count()):
            values[self._key].append({})
            self._item.read(source, values[self._key][-1])


class FloatList:
    """A count and that many floats."""

    def __init__(self, key: str, loader: ValueLoader) -> None:
        self._key = key
        self._loader = loader

    def load(self, element: Element | None, facts: ProjectFacts, values: Values) -> None:
        """See `EffectField`."""
        values[self._key] = self._loader(element, facts)

    def write(self, values: Values, output: bytearray) -> None:
        """See `EffectField`."""
        floats = values[self._key]
        output += struct.pack(f"<i{len(floats)}f", len(floats), *floats)

    def read(self, source: ByteSource, values: Values) -> None:
        """See `EffectField`."""
        values[self._key] = list(source.take(struct.Struct(f"<{source.take_count()}f")))


class PathTable:
    """The paths of the files of one kind. Each is its length and its UTF-16, with a closing zero in both."""

    def __init__(self, key: str) -> None:
        self._key = key

    def load(self, element: Element | None, facts: ProjectFacts, values: Values) -> None:
        """See `EffectField`."""
        values[self._key] = list(facts.paths_by_table[self._key])

    def write(self, values: Values, output: bytearray) -> None:
        """See `EffectField`."""
        output += _COUNT.pack(len(values[self._key]))
        for path in values[self._key]:
            output += _COUNT.pack(len(path) + 1) + f"{path}\0".encode("utf-16-le")

    def read(self, source: ByteSource, values: Values) -> None:
        """See `EffectField`."""
        values[self._key] = []
        for _ in range(source.take_count()):
            (units,) = source.take(struct.Struct(f"{2 * source.take_count()}s"))
            values[self._key].append(units.decode("utf-16-le", "replace").removesuffix("\0"))
