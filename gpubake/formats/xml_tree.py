"""Reads the XML of particle sources, within limits."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from gpubake.errors import BakeError

MAX_XML_BYTES = 64 << 20
MAX_XML_DEPTH = 150


def parse_xml(data: bytes) -> Element:
    """The root element of a document. Raises `BakeError` if it is malformed, declares entities, or is past a limit."""
    if len(data) > MAX_XML_BYTES:
        raise BakeError(f"is past the limit of {MAX_XML_BYTES:,} bytes")
    builder = TreeBuilder()
    parser = expat.ParserCreate()

    def refuse_entity(name: str, *_: object) -> None:
        raise BakeError(f"line {parser.CurrentLineNumber}: declares the XML entity {name!r}, which is not allowed")

    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(data.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last two are for an unknown encoding
        raise BakeError(f"is not well-formed XML: {error}") from None

    root = builder.close()
    level = [root]
    for _ in range(MAX_XML_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise BakeError(f"is past the limit of {MAX_XML_DEPTH} nested elements")
    return root
