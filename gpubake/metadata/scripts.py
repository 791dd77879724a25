"""From the tags of a pack's scripts to the metadata of each side, or to one error that names every faulty tag.

A *tag* is a `///@` comment that declares something to the engine, such as an enum or a property. Its first word is its
*kind*. The *metadata* is the baked form of these declarations. Some tags can be checked only against the *built-ins*,
which are what the engine's C++ sources declare, and a project need not have those sources. 2026.08 is a revision of the
engine, and a *dialect* is the syntax of tags in one revision.
"""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.fometa import MAX_PART_BYTES, Metadata
from gpubake.metadata.declarations import Declarations
from gpubake.metadata.dialect import Dialect, is_after_2026_08
from gpubake.metadata.engine_sources import EngineSources
from gpubake.metadata.grammar import parse_tag
from gpubake.metadata.registry import NeedsSources, SideRegistry
from gpubake.metadata.tags import Tag, read_tags
from gpubake.metadata.types import SIDES

# The parameters of the 64-bit FNV-1a hash.
_FNV_OFFSET_BASIS = 0xCBF29CE484222325
_FNV_PRIME = 0x100000001B3


class _TagFault(NamedTuple):
    """What is wrong with a tag or a whole script. Faults sort by their place."""

    file: str
    line: int | None  # None for a whole script, which then has no other fault
    cause: str

    @property
    def message(self) -> str:
        """The fault's place and cause, as the user reads them."""
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.cause}"


class _TagFaults:
    """Gathers the faults of a pack's tags, so that each is reported once even if several sides find it."""

    def __init__(self) -> None:
        self._sides_by_fault: dict[_TagFault, list[str]] = {}
        self._needing_sources: set[_TagFault] = set()

    def add(self, file: str, line: int | None, error: BakeError, sides: Iterable[str] = SIDES) -> None:
        """Note that these sides refuse a tag, or a whole script if `line` is None."""
        fault = _TagFault(file, line, str(error))
        if isinstance(error, NeedsSources):
            self._needing_sources.add(fault)
        else:
            self._sides_by_fault.setdefault(fault, []).extend(sides)

    def raise_if_any(self, absence_remedy: str) -> None:
        """Raise one `BakeError` with a line for each fault.

        All tags that need the engine's sources share one line. It ends in `absence_remedy`: how to supply them.
        """
        lines = []
        for fault, sides in sorted(self._sides_by_fault.items()):
            if set(sides) == set(SIDES):
                lines.append(fault.message)
            else:
                lines.append(f"{fault.message} (for the {' and the '.join(sides).lower()})")

        if self._needing_sources:
            other_tag_count = len({(fault.file, fault.line) for fault in self._needing_sources}) - 1
            others = f" (and so for {other_tag_count} more)" if other_tag_count else ""
            lines.append(f"{min(self._needing_sources).message}{others}; {absence_remedy}")

        if lines:
            raise BakeError("\n  ".join(["its tags cannot be baked:", *lines]))


def compile_scripts(
    script_names: Iterable[str],
    read_script: Callable[[str], bytes],
    sources: EngineSources,
    setting_value: Callable[[str], str],
) -> dict[str, Metadata]:
    """The metadata that these scripts declare, by side. Their order decides how members and properties are numbered.

    `setting_value` gives a setting's configured value or raises `BakeError`; only engines after 2026.08 need it.
    Raises one `BakeError` that lists every fault.
    """
    faults = _TagFaults()
    tags = _read_all_tags(script_names, read_script, faults)
    declarations = _parse_tags(tags, _dialect_of(sources), faults)

    bakes_setting_values = is_after_2026_08(sources.file_version)
    sections_by_side = {}
    for side in SIDES:
        registry = SideRegistry(side, sources.built_ins, setting_value if bakes_setting_values else None)
        registry.register(declarations)
        for tag, error in registry.refused_tags:
            faults.add(tag.file, tag.line, error, [side])
        sections_by_side[side] = registry.sections
    faults.raise_if_any(sources.absence_remedy)

    version = _hash_tags(tags)
    return {side: Metadata(sources.file_version, version, sections) for side, sections in sections_by_side.items()}


def _dialect_of(sources: EngineSources) -> Dialect:
    """The engine's dialect, with whether a migration rule names an action such as Rename. That is None if unknown."""
    if sources.built_ins is not None:
        return Dialect(sources.file_version, sources.built_ins.has_migration_actions)
    # Without the sources, only the 2026.08 engine is known to have no actions.
    return Dialect(sources.file_version, None if is_after_2026_08(sources.file_version) else False)


def _read_all_tags(script_names: Iterable[str], read_script: Callable[[str], bytes], faults: _TagFaults) -> list[Tag]:
    tags: list[Tag] = []
    for name in script_names:
        try:
            tags += read_tags(name, read_script(name))
        except BakeError as error:
            faults.add(name, None, error)
    return tags


def _parse_tags(tags: Iterable[Tag], dialect: Dialect, faults: _TagFaults) -> Declarations:
    """The declarations of the tags that are right in themselves. The others are added to `faults`."""
    declarations = Declarations()
    for tag in tags:
        try:
            size = tag.end - tag.start
            if size > MAX_PART_BYTES:
                raise BakeError(f"the tag has {size:,} bytes, past the limit of {MAX_PART_BYTES:,}")
            declarations.add(parse_tag(tag, dialect))
        except BakeError as error:
            faults.add(tag.file, tag.line, error)
    return declarations


def _hash_tags(tags: Iterable[Tag]) -> str:
    """The metadata's version, in 16 hexadecimal digits. A client and a server must have the same one.

    It is the FNV-1a hash of the tags, sorted by kind alone. A tag's parts are its kind, its count of words and its
    words, and each is hashed as `<length in bytes>:<part>`. So `Enum A B` is `4:Enum1:21:A1:B`.
    """
    parts = []
    for tag in sorted(tags, key=attrgetter("kind")):
        parts += [tag.kind, str(len(tag.words)), *tag.words]
    encoded_parts = {part: _with_length(part) for part in set(parts)}  # most words occur many times

    # A large game has 0.2 MB to hash. Plain Python does that in less time than loading the compiled loop takes.
    state = _FNV_OFFSET_BASIS
    for part in parts:
        for byte in encoded_parts[part]:
            state = ((state ^ byte) * _FNV_PRIME) & 0xFFFF_FFFF_FFFF_FFFF
    return f"{state:016x}"


def _with_length(part: str) -> bytes:
    data = part.encode("utf-8", "surrogateescape")
    return b"%d:%s" % (len(data), data)
