"""Reads and writes the YAML of sidecars and stored settings, as a tree of nodes.

Nodes are never turned into Python values, so every scalar stays text. That way a key which gpubake does not know is
written back as it was: `010` does not become 8, nor `no` false. Only comments are lost.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml
from yaml.composer import Composer
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from yaml.resolver import BaseResolver

from gpubake.errors import BakeError
from gpubake.formats.spelling import invisible_character_fault

MAX_FILE_BYTES = 4 << 20
_UNLIMITED_LINE_WIDTH = 1 << 30

# A character outside ASCII just before a key, just after it, or at the start of its value.
_NON_ASCII_NEXT_TO_KEY = re.compile(r"^ *+(?:[\w.]++ *+(?:: *+)?+)?+([^\0-\x7f])", re.MULTILINE)

# Text that no YAML reader takes for a boolean, a null or a number.
_SAFE_WITHOUT_QUOTES = re.compile(
    r"""
      (?!(?i:true|false|yes|no|on|off|null|y|n|nan|inf|infinity)$) [^\W\d][\w .:-]*   # words, but no reserved one
    | (?![\de]*$|0b) [\da-f]+                                    # hex digits, unless they look like 12, 1e5 or 0b1
    """,
    re.VERBOSE,
)


class _YamlLoader(Composer, yaml.CBaseLoader):
    """Parses with libyaml, which is ten times as fast as PyYAML's own parser, but builds the tree in Python.

    Very deep nesting then raises `RecursionError`, where compiled code would overflow its stack.
    """

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        Composer.__init__(self)


def read_file(path: Path) -> bytes | None:
    """The bytes of a YAML file, or None if there is no such file. Raises `BakeError` if it is unreadable or huge."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise BakeError(f"{path}: is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    return data


def _check_no_false_blanks(text: str) -> None:
    """Raise `ValueError` for a no-break space or the like next to a key. YAML would take it for part of the word."""
    for match in _NON_ASCII_NEXT_TO_KEY.finditer(text):
        fault = invisible_character_fault(match[1])
        if fault:
            line_number = 1 + text.count("\n", 0, match.start())
            raise ValueError(f"line {line_number}: {fault}")


def parse(data: bytes) -> MappingNode:
    """Parse a YAML file whose root is a mapping. An empty file is an empty mapping.

    Raises `ValueError`, with a message that is worded to follow the file's name, such as "is not UTF-8 text".
    """
    try:
        text = data.decode("utf-8-sig")
        _check_no_false_blanks(text)
        root = _YamlLoader(text).get_single_node() or mapping({})
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"line {line_number}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("holds control characters") from None
    if not isinstance(root, MappingNode):
        raise ValueError("is not a YAML mapping")
    return root


def serialize(root: MappingNode) -> bytes:
    """The YAML file for a tree of nodes, in UTF-8 and with no line wrapped."""
    text: str = yaml.serialize(root, Dumper=yaml.CBaseDumper, allow_unicode=True, width=_UNLIMITED_LINE_WIDTH)
    return text.encode(errors="replace")


def plain(text: str) -> ScalarNode:
    """A scalar without quotes, which a reader may take for a number, a boolean or null."""
    return ScalarNode(BaseResolver.DEFAULT_SCALAR_TAG, text)


def string(text: str) -> ScalarNode:
    """A scalar that every reader takes for text. It has quotes wherever there could be doubt."""
    style = None if _SAFE_WITHOUT_QUOTES.fullmatch(text) else "'"
    return ScalarNode(BaseResolver.DEFAULT_SCALAR_TAG, text, style=style)


def sequence(words: list[str]) -> SequenceNode:
    """A list of plain scalars that is written on one line, as `[ao, curvature]`."""
    return SequenceNode(BaseResolver.DEFAULT_SEQUENCE_TAG, [plain(word) for word in words], flow_style=True)


def mapping(entries: Mapping[str, Node], tag: str = BaseResolver.DEFAULT_MAPPING_TAG) -> MappingNode:
    """A mapping node whose keys are written in the order of `entries`."""
    return MappingNode(tag, [(plain(key), value) for key, value in entries.items()])


def entries_of(node: Node | None) -> dict[str, Node]:
    """The entries of a mapping node that have a scalar for a key. Anything but a mapping has none."""
    if not isinstance(node, MappingNode):
        return {}
    return {key.value: value for key, value in node.value if isinstance(key, ScalarNode)}


def scalars_of(node: Node | None) -> dict[str, str]:
    """The entries of a mapping node whose key and value are both scalars, as text. Anything but a mapping has none."""
    return {key: value.value for key, value in entries_of(node).items() if isinstance(value, ScalarNode)}
