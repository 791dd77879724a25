"""The ProtoText baker: the `$Text` entries of a pack's prototypes, as five text packs in each language.

A *text pack* is a file of the strings that a game shows, in one language. A language takes the texts that it lacks from
its parent, and so on up to the *base language*. A *family* is all of a pack's prototypes of one type.

The compiler and its helpers are imported where they are used, since a bake with nothing to do imports this module too.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from gpubake.bakers.base import Failed, Job
from gpubake.bakers.data.base import ContentOfJob, GroupFailed, PrototypeFileBaker
from gpubake.bakers.reader import Listing, Reader
from gpubake.bakers.text import pack_name_fault, read_languages
from gpubake.metadata.built_ins import BuiltIns
from gpubake.project.settings import Settings

if TYPE_CHECKING:
    from gpubake.bakers.data.declarations import PrototypeFamily
    from gpubake.properties.schema import Schema

_TEXT_PACK_OF_TYPE = {"Item": "Items", "Critter": "Critters", "Map": "Maps", "Location": "Locations"}
_TEXT_PACK_OF_OTHER_TYPES = "Protos"
_TEXT_PACKS = [*_TEXT_PACK_OF_TYPE.values(), _TEXT_PACK_OF_OTHER_TYPES]


class ProtoTextBaker(PrototypeFileBaker):
    """Bakes the texts of a pack's prototypes. An output is `<pack>.<text pack>.<language>.fotxt-bin`."""

    order = 6

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._lineages = read_languages(settings)  # for each language, those from the base language down to it

    def jobs(self, pack: str, names: Listing) -> Iterator[Job | Failed]:
        """A job for each language and text pack, even an empty one, if the pack has any prototype file."""
        if not self._has_prototype_files(names):
            return
        fault = pack_name_fault(pack)
        if fault:
            yield Failed(Job(f"pack {pack}", ""), fault)
            return
        for language in self._lineages:
            for text_pack in _TEXT_PACKS:
                yield Job(f"pack {pack}", f"{pack}.{text_pack}.{language}.fotxt-bin")

    def _unsupported_built_ins(self, built_ins: BuiltIns) -> list[str]:
        return []  # texts are not properties, so no unknown type or flag of a property matters

    def _compile_group(self, job: Job, reader: Reader) -> ContentOfJob:
        """Compile the texts once for all jobs of the pack. Returns a function from any of those jobs to its bytes."""
        from gpubake.bakers.data.declarations import read_families
        from gpubake.bakers.data.faults import FaultLog
        from gpubake.bakers.data.proto_text_compiler import compile_text_pack
        from gpubake.bakers.data.section_table import SectionTable
        from gpubake.formats.text_pack import encode_texts

        schema = self._read_schema(reader, "Server")
        faults = FaultLog()
        families = read_families(SectionTable(reader, self._extensions, faults), reader, schema, faults)

        texts = {}  # by text pack and language
        for text_pack, its_families in self._sort_into_text_packs(families, schema).items():
            texts[text_pack] = compile_text_pack(its_families, list(self._lineages), self._inheritance_rules(), faults)
        if faults:
            raise GroupFailed(faults.messages(job.source, reader))

        def content_of(job: Job) -> bytes:
            text_pack, language = job.output.split(".")[-3:-1]
            layers = [texts[text_pack][ancestor] for ancestor in self._lineages[language]]
            return encode_texts(text_pack.encode(), layers)

        return content_of

    def _sort_into_text_packs(
        self, families: Mapping[str, "PrototypeFamily"], schema: "Schema"
    ) -> dict[str, dict[str, "PrototypeFamily"]]:
        """For each text pack, the families whose texts go into it, by the names of their types.

        Some engines leave out the texts of *fixed types*, which scripts declare with `FixedType` and not as entities.
        """
        text_packs: dict[str, dict[str, PrototypeFamily]] = {name: {} for name in _TEXT_PACKS}
        for type_name, family in families.items():
            if self._profile.bakes_fixed_type_texts or not schema.is_fixed_type(type_name):
                text_pack = _TEXT_PACK_OF_TYPE.get(type_name, _TEXT_PACK_OF_OTHER_TYPES)
                text_packs[text_pack][type_name] = family
        return text_packs
