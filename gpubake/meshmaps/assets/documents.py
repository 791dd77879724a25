"""YAML as a tree of nodes: every scalar stays text, and what gpubake does not know is written back as it was."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml
from yaml._yaml import CParser
from yaml.composer import Composer
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from yaml.resolver import BaseResolver

from gpubake.errors import BakeError
from gpubake.formats.spelling import unseen_fault

MAX_BYTES = 4 << 20

_ROUND_A_KEY = re.compile(r"^ *+(?:[\w.]++ *+(?:: *+)?+)?+([^\0-\x7f])", re.MULTILINE)
_WORD = re.compile(
    r"(?!(?i:true|false|yes|no|on|off|null|y|n|nan|inf|infinity)$)[^\W\d][\w .:-]*|(?![\de]*$|0b)[\da-f]+"
)


class _YamlLoader(Composer, CParser, BaseResolver):
    """libyaml parses, which is ten times as fast. Python builds the tree, so that deep nesting is only an error."""

    def __init__(self, text: str) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        BaseResolver.__init__(self)


def read_bytes(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise BakeError(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes")
    return data


def parse(data: bytes) -> MappingNode:
    """Raises `ValueError` with the cause."""
    try:
        text = data.decode("utf-8-sig")
        for start in _ROUND_A_KEY.finditer(text):
            if fault := unseen_fault(start[1]):
                number = 1 + text.count("\n", 0, start.start())
                raise ValueError(f"line {number}: {fault}")
        root = _YamlLoader(text).get_single_node() or mapping({})
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    except yaml.MarkedYAMLError as error:
        raise ValueError(f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("holds control characters") from None
    if not isinstance(root, MappingNode):
        raise ValueError("is not a YAML mapping")
    return root


def dump(root: MappingNode) -> bytes:
    text: str = yaml.serialize(root, Dumper=yaml.CBaseDumper, allow_unicode=True, width=1 << 30)
    return text.encode(errors="replace")


def plain(text: str) -> ScalarNode:
    return ScalarNode(BaseResolver.DEFAULT_SCALAR_TAG, text)


def string(text: str) -> ScalarNode:
    """Quoted, unless no reader could take it for anything but text."""
    return ScalarNode(BaseResolver.DEFAULT_SCALAR_TAG, text, style=None if _WORD.fullmatch(text) else "'")


def sequence(words: list[str]) -> SequenceNode:
    return SequenceNode(BaseResolver.DEFAULT_SEQUENCE_TAG, [*map(plain, words)], flow_style=True)


def mapping(items: Mapping[str, Node], tag: str = BaseResolver.DEFAULT_MAPPING_TAG) -> MappingNode:
    return MappingNode(tag, [(plain(key), value) for key, value in items.items()])


def entries(node: Node | None) -> dict[str, Node]:
    """Of a mapping; anything else has none."""
    pairs = node.value if isinstance(node, MappingNode) else ()
    return {key.value: value for key, value in pairs if isinstance(key, ScalarNode)}


def texts(node: Node | None) -> dict[str, str]:
    return {key: value.value for key, value in entries(node).items() if isinstance(value, ScalarNode)}
