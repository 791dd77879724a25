"""Reads the prototypes that a pack's files declare: the type, name, parents and entries of each.

    [ProtoItem]                 the type is Item
    $Name = Lamp
    $Parent = Goods Burning
    Price = 15

An *entry* is a `key = value` line, and stays text here. The Proto baker makes properties of the entries, and the
ProtoText baker takes the `$Text` ones.
"""

from collections.abc import Iterator, Sequence

from gpubake.bakers.data.entries import PROTOTYPE_KEYS, check_special_keys
from gpubake.bakers.data.faults import WHOLE_FILE, FaultLog, FaultSite
from gpubake.bakers.data.inheritance import DeclaredPrototype, PrototypeFamily, sort_by_ancestry
from gpubake.bakers.data.outline import TopLevelSection, prototype_name, top_level_sections
from gpubake.bakers.data.views import Outlines
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.fopro import MAX_NAME_BYTES
from gpubake.properties.schema import Schema

_MAX_NAME_CHARACTERS = MAX_NAME_BYTES // 4  # the format's limit is in bytes, and UTF-8 takes up to four for a character


def read_families(
    reader: Reader, extensions: Sequence[str], schema: Schema, faults: FaultLog
) -> dict[str, PrototypeFamily]:
    """The prototypes in the pack's files of these extensions, by the names of their types.

    A *family* is the prototypes of one type, by name. Each comes after its ancestors, and has its current name, if the
    game's migration rules have renamed it. Mistakes are added to `faults`, and a prototype whose type or name is faulty
    is left out.
    """
    families: dict[str, PrototypeFamily] = {}
    for file, section in _read_top_level_sections(reader, extensions, faults):
        check_special_keys(section.entries, PROTOTYPE_KEYS, file, section.number, faults)
        type_name = schema.type_of_section(section.header)
        if not type_name:
            faults.add(FaultSite(file, section.number), _unknown_header_fault(section.header, schema))
            continue

        family = families.setdefault(type_name, {})
        written_name = prototype_name(file, section.entries)
        site = FaultSite(file, section.number, f"{type_name} {written_name}")
        try:
            _check_name(written_name)
            name = schema.current_name("Proto", type_name, written_name)
            if name in family:
                raise BakeError(f"{reader.place(family[name].site.file)} declares {name} too")
            written_parents = section.entries.get("$Parent", "").split()
            parents = [schema.current_name("Proto", type_name, parent) for parent in written_parents]
            family[name] = DeclaredPrototype(site, section.entries, parents)
        except BakeError as error:
            faults.add(site, error)

    return {type_name: sort_by_ancestry(type_name, family, faults) for type_name, family in families.items()}


def _read_top_level_sections(
    reader: Reader, extensions: Sequence[str], faults: FaultLog
) -> Iterator[tuple[str, TopLevelSection]]:
    """Each top-level section of the pack's files of these extensions, with its file. An unreadable file is a fault.

    They come from the files' *outlines*: a view that leaves out the nested sections, such as a map's placements.
    """
    for extension in extensions:
        for file, outline in reader.consult(Outlines, [extension]).outlines(extension).items():
            try:
                sections = top_level_sections(outline)
            except BakeError as error:
                faults.add(FaultSite(file, WHOLE_FILE), error)
                continue
            for section in sections:
                yield file, section


def _unknown_header_fault(header: str, schema: Schema) -> str:
    """What to say of a header that names no type with prototypes."""
    wrong_case = schema.prototype_headers.letter_case_fault(header, "[{}]")
    return wrong_case or f"[{header}] is neither a FixedType, nor Proto and an entity that HasProtos"


def _check_name(name: str) -> None:
    if "/" in name or "$" in name or not 1 <= len(name) <= _MAX_NAME_CHARACTERS:
        raise BakeError(f"a name has 1 to {_MAX_NAME_CHARACTERS:,} characters, and no / or $")
