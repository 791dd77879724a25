"""Reads `.spark` XML.

Objects and their `<attrib id=...>` elements alternate down the tree. An object with `ref="N"` can be used again as
`<attrib ref="N"/>` or, in a list, as `<Ref ref="N"/>`. As in the engine, an unknown field, a value that does not
parse and a reference to nothing are skipped, and leave the default.
"""

from typing import Any
from xml.etree.ElementTree import Element

from gpubake.errors import BakeError
from gpubake.formats.spark.objects import OriginZone, SparkObject
from gpubake.formats.spark.schema import OBJECT_TYPES, SparkField, default_values
from gpubake.formats.spark.values import ValueKind, first_word, parse_value
from gpubake.formats.xml_tree import parse_xml


def read_spark_source(data: bytes) -> SparkObject:
    """The System of a source, with every field of every object in its stored form. Raises `BakeError`."""
    root = parse_xml(data)
    if root.tag != "SPARK":
        raise BakeError(f"the root element is <{root.tag}>, not <SPARK>")
    reader = _SparkSourceReader()
    reader.declare_children(root, "<SPARK>")
    systems = [item for item in reader.objects.values() if item.type_name == "System"]
    if len(systems) != 1:
        raise BakeError(f"has {len(systems)} System objects, and needs exactly one")
    for element, item in reader.objects.items():
        try:
            reader.fill(item, element)
        except BakeError as error:
            raise BakeError(f"{item}: {error}") from None
        except OverflowError:
            raise BakeError(f"{item}: has a vector too long for 32-bit floats") from None
    return systems[0]


class _SparkSourceReader:
    """The objects of one document. All are declared before any is filled, since a reference may point forwards."""

    def __init__(self) -> None:
        self.objects: dict[Element, SparkObject] = {}
        self.by_number: dict[int, SparkObject] = {}
        self.origin = OriginZone("Point", default_values("Point"))

    def declare_children(self, parent: Element, place: str) -> None:
        """Create an object with default values for each object element under `parent`, at any depth."""
        if any(text and not text.isspace() for text in (parent.text, *(child.tail for child in parent))):
            raise BakeError(f'{place}: has text where an object belongs; a value is written as value="..."')
        for element in parent:
            owner = place if element.tag in ("attrib", "Ref") else str(self._declare(element, place))
            for field_element in element:
                if len(field_element) or field_element.text:
                    self.declare_children(field_element, f"{field_element.get('id')!r} of {owner}")

    def _declare(self, element: Element, place: str) -> SparkObject:
        item = SparkObject(element.tag, {"name": first_word(element.get("name", ""))})
        if element.tag not in OBJECT_TYPES:
            raise BakeError(f"{item} in {place}: is not a type of SPARK object")
        item.values = default_values(element.tag) | item.values
        self.objects[element] = item
        if "ref" in element.attrib:
            self.by_number.setdefault(parse_value(ValueKind.INT, element.attrib["ref"].strip()) or 0, item)
        return item

    def fill(self, item: SparkObject, element: Element) -> None:
        """Set the fields that `element` authors."""
        object_type = OBJECT_TYPES[item.type_name]
        authored = {}
        for child in element.findall("attrib"):
            field = object_type.fields.get(child.get("id", ""))
            if field is None:
                continue
            value = self._read_links(field, child, item) if field.role else _read_values(field, child)
            if value is not None and field.rule is not None:
                value = field.rule(value)
            if value is not None:
                authored[field.name] = value
        if object_type.rule is not None:
            object_type.rule(authored)
        if "zone" in object_type.fields:
            authored.setdefault("zone", self.origin)
        item.values.update(authored)

    def _read_links(self, field: SparkField, element: Element, owner: SparkObject) -> Any:
        if field.is_array:
            found = [self._follow(child) if child.tag == "Ref" else self.objects.get(child) for child in element]
        else:
            found = [self._follow(element) or (self.objects.get(element[0]) if len(element) else None)]
        targets = [target for target in found if target is not None]
        for target in targets:
            if OBJECT_TYPES[target.type_name].role != field.role:
                raise BakeError(f"{field.name!r} holds {target}, which is no {field.role}")
        targets = [target for target in targets if target is not owner]
        if not targets:
            return None
        return tuple(targets) if field.is_array else targets[0]

    def _follow(self, element: Element) -> SparkObject | None:
        return self.by_number.get(parse_value(ValueKind.INT, element.get("ref") or element.text or ""))


def _read_values(field: SparkField, element: Element) -> Any:
    text = element.get("value", "")
    if not field.is_array:
        return parse_value(field.kind, text)
    items = [parse_value(field.kind, part) for part in text.split(";")]
    return tuple(item for item in items if item is not None) or None
