"""Parses the descriptions that one job needs: its own, and those that it attaches as children.

A *description* is a `.fo3d` text. It names a model file, its animations, and what can be attached to it, which may be
another description. `enums` has the engine's names for numbers, which a description uses for states and actions.
"""

from collections.abc import Callable
from typing import NamedTuple

from gpubake.bakers.model.model_files import ModelFiles
from gpubake.errors import BakeError
from gpubake.formats.fo3d import EnumNames, parse_fo3d
from gpubake.formats.model_info import Description
from gpubake.project.profile import EngineLimits
from gpubake.project.sources import extension


class ParsedChild(NamedTuple):
    """An attached description, with the texts that it was parsed from."""

    description: Description
    texts: dict[str, bytes]  # its own and its includes', by path


ChildCache = dict[tuple[str, EnumNames], ParsedChild]
"""The children that the jobs of a bake have parsed, by their path and the enums that were known."""


def is_description(path: str) -> bool:
    """Whether an attached file is a description, and not a model file."""
    return extension(path) == "fo3d"


class DescriptionParser:
    """One job's parser of `.fo3d` files. Its methods raise `BakeError` for a text that is missing or faulty."""

    def __init__(self, files: ModelFiles, enums: EnumNames, limits: EngineLimits, children: ChildCache) -> None:
        self._files = files
        self._enums = enums
        self._limits = limits
        self._children = children

    def parse(self, path: str) -> Description:
        """Parse a description anew, so that the caller may change it."""
        return self._parse(path, self._files.read_text)

    def parse_child(self, path: str) -> Description:
        """Parse an attached description, or take it from the cache. Jobs share the result, so do not change it."""
        cached = self._children.get((path, self._enums))
        if cached and self._finds_same_texts(cached):
            return cached.description

        texts: dict[str, bytes] = {}

        def read_and_keep(file: str) -> bytes:
            return texts.setdefault(file, self._files.read_text(file))

        description = self._parse(path, read_and_keep)
        self._children[path, self._enums] = ParsedChild(description, texts)
        return description

    def _finds_same_texts(self, child: ParsedChild) -> bool:
        """Whether this job would parse a child from the same texts: its own pack may have other versions of them.

        Reading them also makes them this job's dependencies.
        """
        try:
            return all(self._files.read_text(file) == text for file, text in child.texts.items())
        except BakeError:  # parsing will fail too, and will name the line
            return False

    def _parse(self, path: str, read: Callable[[str], bytes]) -> Description:
        return parse_fo3d(path, read, self._enums, self._limits.model_layers_count, self._limits.model_max_textures)
