"""The enums that a model's description can name: the built-in ones, with what the scripts add."""

import json
from collections import Counter
from typing import TYPE_CHECKING

from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.metadata.built_ins import BuiltIns, EngineSources
from gpubake.project.settings import Settings

if TYPE_CHECKING:
    from gpubake.formats.fometa import Sections

CLIENT_METADATA = "Metadata.fometa-client"


class Enums:
    def __init__(self, values: dict[str, dict[str, int]], whole: set[str], remedy: str) -> None:
        """`whole` has the enums that are known in full. `remedy` is for having no built-ins, and empty with them."""
        self._values, self._remedy = values, remedy
        self._checked = {enum: numbers for enum in whole if 0 in (numbers := set(values[enum].values()))}
        self._whole = whole

    def value(self, name: str) -> int:
        """Of `<Enum>::<Name>`."""
        enum, colons, key = name.partition("::")
        if (value := self._values.get(enum, {}).get(key)) is not None:
            return value
        if not (enum and colons and key):
            raise BakeError(f"{name!r} is neither a number nor of the form <Enum>::<Name>")
        if self._remedy and enum not in self._whole:
            raise BakeError(f"the scripts do not declare {name}, so it can only be built in; {self._remedy}")
        from difflib import get_close_matches

        known = self._values.get(enum)
        close = get_close_matches(enum if known is None else key, self._values if known is None else known, 1)
        cause = f"there is no enum {enum}" if known is None else f"the enum {enum} has no {key}"
        raise BakeError(cause + (f" (did you mean {close[0]}?)" if close else ""))

    def allows(self, enum: str, value: int) -> bool:
        """As in the engine, an enum without a 0 allows anything."""
        return enum not in self._checked or value in self._checked[enum]


def _add_properties(values: dict[str, dict[str, int]], sections: "Sections", built_ins: BuiltIns) -> None:
    """Each owner of properties has an enum of their numbers."""
    counts = Counter({entity: len(names) for entity, names in built_ins.properties.items()})
    for kind, count in (("Entity", len(built_ins.implied)), ("FixedType", 0)):
        for owner, *_ in sections.get(kind, ()):
            counts[owner], values[f"{owner}Property"] = count, {"None": 0}
    added = [(record[1], f"{record[3]}Ids") for record in sections.get("EntityHolder", ())]
    for owner, name in added + [(record[0], record[3]) for record in sections.get("Property", ())]:
        counts[owner] += 1
        values.setdefault(f"{owner}Property", {})[name.replace(".", "_")] = counts[owner]


class EnumSources:
    """One serves a whole bake, and its threads."""

    def __init__(self, settings: Settings) -> None:
        self._sources = EngineSources(settings.folders, settings.profile.versions["METADATA_FILE_VERSION"])
        self._enums: dict[bytes | None, Enums] = {}

    def digest(self) -> str:
        """Of the built-in enums. Empty without the engine's sources."""
        if not self._sources.digest() or not (built_ins := self._sources.built_ins):
            return ""
        return digest_of(json.dumps([built_ins.enums, len(built_ins.implied)], sort_keys=True).encode())

    def enums(self, metadata: bytes | None) -> Enums:
        """`metadata` is the client's, as baked."""
        if metadata not in self._enums:
            self._enums[metadata] = self._merge(metadata)
        return self._enums[metadata]

    def _merge(self, metadata: bytes | None) -> Enums:
        from gpubake.formats.fometa import read_metadata

        sources, built_ins = self._sources, self._sources.built_ins
        values = {enum: dict(entries) for enum, entries in built_ins.enums.items()} if built_ins else {}
        try:
            sections = {} if metadata is None else read_metadata(metadata).sections
            for enum, _, *pairs in sections.get("Enum", ()):
                values.setdefault(enum, {}).update(zip(pairs[::2], map(int, pairs[1::2]), strict=True))
        except BakeError as error:
            raise BakeError(f"{CLIENT_METADATA} {error}") from None
        except ValueError:
            raise BakeError(f"{CLIENT_METADATA} is damaged: the value of an enum is no number") from None
        if built_ins:
            _add_properties(values, sections, built_ins)
            return Enums(values, set(values), "")
        own = {record[0] for record in sections.get("Enum", ()) if record[1]}  # a built-in's has no underlying type
        return Enums(values, own, sources.fault or sources.absence)
