"""The enums that a model's description, a `.fo3d` file, can name: the built-in ones, with what the scripts add.

The *built-ins* are what the engine's and the game's C++ sources declare. The part of the game's scripts comes from the
client's baked metadata, in which each section is a list of records, and a record is a list of strings. These are used:

    Enum                enum, underlying type or "" if it is built in, then each member and its value
    Entity, FixedType   name, ...: a type that the scripts add, and that can own properties
    EntityHolder        side, holder, held entity, entry, ...: it gives the holder a property for that entry
    Property            owner, side, type, name, flags

The metadata's reader and `difflib` are imported on first use, so that a bake with nothing to do starts sooner.
"""

import json
from collections import Counter
from typing import TYPE_CHECKING

from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.metadata.built_ins import BuiltIns, PropertySpec
from gpubake.metadata.engine_sources import EngineSources
from gpubake.metadata.types import holder_property_name, property_enum_name, property_member_name
from gpubake.project.settings import Settings

if TYPE_CHECKING:
    from gpubake.formats.fometa import MetadataSections

CLIENT_METADATA = "Metadata.fometa-client"

MembersByEnum = dict[str, dict[str, int]]
"""By the name of each enum, the values of its members by their names."""


class Enums:
    """Looks up the members of a game's enums. Without the engine's sources, built-in enums are known only in part."""

    def __init__(self, members: MembersByEnum, complete_enums: set[str], remedy: str | None) -> None:
        """`complete_enums` are those whose members are all known.

        `remedy` tells the user how to supply the built-ins. It is None if they are there.
        """
        self._members = members
        self._complete_enums = complete_enums
        self._remedy = remedy
        self._allowed_values = {
            enum: set(members[enum].values()) for enum in complete_enums if 0 in members[enum].values()
        }

    def value(self, name: str) -> int:
        """The value of `<Enum>::<Member>`. Raises `BakeError`, with a suggestion if possible, if it is not known."""
        enum, separator, member = name.partition("::")
        value = self._members.get(enum, {}).get(member)
        if value is not None:
            return value

        if not (enum and separator and member):
            raise BakeError(f"{name!r} is neither a number nor of the form <Enum>::<Name>")
        if self._remedy and enum not in self._complete_enums:
            raise BakeError(f"the scripts do not declare {name}, so it can only be built in; {self._remedy}")
        if enum not in self._members:
            raise BakeError(f"there is no enum {enum}{_suggestion(enum, list(self._members))}")
        raise BakeError(f"the enum {enum} has no {member}{_suggestion(member, list(self._members[enum]))}")

    def allows(self, enum: str, value: int) -> bool:
        """Whether a number may stand for a member of an enum.

        As in the engine, an enum without a 0 allows any number. So does one whose members are not all known.
        """
        return enum not in self._allowed_values or value in self._allowed_values[enum]


class EnumLoader:
    """Makes `Enums` from the engine's sources and the baked metadata. One serves a whole bake, and all its threads."""

    def __init__(self, settings: Settings) -> None:
        self._sources = EngineSources(settings.folders, settings.profile.written_versions["METADATA_FILE_VERSION"])
        self._enums_by_metadata: dict[bytes | None, Enums] = {}

    def digest(self) -> str:
        """A digest of just the built-ins that decide enums, for a recipe. Empty without the engine's sources."""
        self._sources.digest()  # called for its effect, which is to write the cache of the built-ins
        built_ins = self._sources.built_ins
        if built_ins is None:
            return ""
        inputs = [built_ins.enums, len(built_ins.script_entity_properties)]
        return digest_of(json.dumps(inputs, sort_keys=True).encode())

    def enums(self, metadata: bytes | None) -> Enums:
        """The game's enums, given the content of `CLIENT_METADATA`, or None if there is no such output.

        Raises `BakeError` if the metadata is damaged.
        """
        if metadata not in self._enums_by_metadata:
            self._enums_by_metadata[metadata] = self._make_enums(metadata)
        return self._enums_by_metadata[metadata]

    def _make_enums(self, metadata: bytes | None) -> Enums:
        from gpubake.formats.fometa import read_metadata

        built_ins = self._sources.built_ins
        try:
            sections = {} if metadata is None else read_metadata(metadata).sections
            members = merge_enums(built_ins or BuiltIns.empty(), sections)
        except BakeError as error:
            raise BakeError(f"{CLIENT_METADATA} {error}") from None
        except ValueError:
            raise BakeError(f"{CLIENT_METADATA} is damaged: the value of an enum is no number") from None

        if built_ins is None:
            # Only an enum that the scripts create has an underlying type in its record.
            script_enums = {enum for enum, underlying_type, *_ in sections.get("Enum", ()) if underlying_type}
            return Enums(members, script_enums, self._sources.fault or self._sources.absence_remedy)
        _add_property_enums(members, built_ins, sections)
        return Enums(members, set(members), None)


def merge_enums(built_ins: BuiltIns, sections: "MetadataSections") -> MembersByEnum:
    """A copy of the built-in enums, with the metadata's `Enum` records added.

    Raises `ValueError` if a member's value in a record is not a number.
    """
    members = {enum: dict(values) for enum, values in built_ins.enums.items()}
    for enum, _, *names_and_values in sections.get("Enum", ()):
        names = names_and_values[::2]
        values = map(int, names_and_values[1::2])
        members.setdefault(enum, {}).update(zip(names, values, strict=True))
    return members


def _add_property_enums(members: MembersByEnum, built_ins: BuiltIns, sections: "MetadataSections") -> None:
    """Add the scripts' properties to `members`. Each owner has an enum `<Owner>Property` that numbers its properties.

    `None` is 0, the built-in properties count from 1, and those of the scripts follow.
    """
    property_counts = Counter({entity: len(specs) for entity, specs in built_ins.properties.items()})
    for section, first_count in (("Entity", len(built_ins.script_entity_properties)), ("FixedType", 0)):
        for owner, *_ in sections.get(section, ()):
            property_counts[owner] = first_count
            members[property_enum_name(owner)] = {"None": 0}

    def number_property(owner: str, name: str) -> None:
        property_counts[owner] += 1
        members.setdefault(property_enum_name(owner), {})[property_member_name(name)] = property_counts[owner]

    for record in sections.get("EntityHolder", ()):
        holder, _, entry = record[1:4]  # after the side come the holder, the held entity and the entry
        number_property(holder, holder_property_name(entry))
    for owner, *words in sections.get("Property", ()):
        number_property(owner, PropertySpec.from_words(words).name)


def _suggestion(wrong_name: str, names: list[str]) -> str:
    """The end of a message, offering the name that is closest to a wrong one. Empty if none is close."""
    from difflib import get_close_matches

    closest = get_close_matches(wrong_name, names, 1)
    return f" (did you mean {closest[0]}?)" if closest else ""
