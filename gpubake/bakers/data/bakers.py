"""Config, Proto, ProtoText and Map: the bakers that need to know the engine's properties and settings."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.data.outline import maps_in, outline_of
from gpubake.bakers.data.views import Records
from gpubake.bakers.reader import Listing, Reader
from gpubake.bakers.text import pack_name_fault, read_languages
from gpubake.errors import BakeError, within
from gpubake.files.stamps import digest_of
from gpubake.formats.ini import has_idle_line
from gpubake.kernels.device import Device
from gpubake.metadata.built_ins import BuiltIns, EngineSources
from gpubake.metadata.flags import unknown_properties
from gpubake.metadata.types import SIDES
from gpubake.project.settings import Settings, outside_values

if TYPE_CHECKING:
    from gpubake.bakers.data.config import Configs
    from gpubake.bakers.data.faults import Faults
    from gpubake.bakers.data.mapper import Mapper
    from gpubake.bakers.data.prototypes import Family, Inheritance
    from gpubake.properties.schema import Schema

SourceWork = Sequence[tuple[Job, Reader]]

_TEXT_PACKS = {"Item": "Items", "Critter": "Critters", "Map": "Maps", "Location": "Locations", "": "Protos"}


class _MissingInput(Exception):
    """Its arguments are whole messages."""


class _DataBaker(Baker):
    """Jobs that follow one another with one source and argument are baked at once, and fail together."""

    engine_versions: Sequence[str] = ("METADATA_FILE_VERSION",)

    def __init__(self, settings: Settings) -> None:
        self._profile = settings.profile
        self._sources = EngineSources(settings.folders, settings.profile.versions["METADATA_FILE_VERSION"])
        self._make_schema = cache(self._make_schema)  # type: ignore[method-assign]

    def tools(self) -> Mapping[str, str]:
        return {"the engine's built-ins": self._sources.digest()}

    def _unknowns(self, built_ins: BuiltIns) -> list[str]:
        return list(unknown_properties(built_ins))

    def obstacles(self) -> Sequence[str]:
        if not (built_ins := self._sources.built_ins):
            return [self._sources.fault or f"it needs the engine's built-ins: {self._sources.absence}"]
        return self._unknowns(built_ins)

    def _make_schema(self, side: str, metadata: bytes) -> "Schema":
        from gpubake.formats.fometa import read_metadata
        from gpubake.properties.schema import Schema

        assert self._sources.built_ins
        try:
            return Schema(side, self._sources.built_ins, read_metadata(metadata).sections)
        except (LookupError, ValueError) as error:
            raise BakeError(f"does not fit these engine sources ({error!r}); bake it again") from None

    def _schema(self, reader: Reader, side: str) -> "Schema":
        if (metadata := reader.read_resource(name := f"Metadata.fometa-{side.lower()}")) is None:
            raise _MissingInput(
                f"{type(self).__name__.removesuffix('Baker')} needs the metadata, which has not been baked"
            )
        with within(name):
            return self._make_schema(side, metadata)

    def _make(self, job: Job, reader: Reader) -> Callable[[Job], bytes]:
        """Gives the content of each job that goes with this one."""
        raise NotImplementedError

    def bake_batch(self, work: SourceWork, device: Device) -> Iterator[Baked | Failed]:
        for _, group in groupby(work, key=lambda pair: (pair[0].source, pair[0].argument)):
            jobs = list(group)
            try:
                content_of = self._make(*jobs[0])
            except _MissingInput as refusal:
                yield from (Failed(job, "", refusal.args) for job, _ in jobs)
            except BakeError as error:
                yield from (Failed(job, str(error)) for job, _ in jobs)
            else:
                for job, reader in jobs:
                    reader.share_dependencies(jobs[0][1])
                    yield Baked(job, content_of(job))


def _refuse(faults: "Faults", job: Job, reader: Reader) -> None:
    if faults:
        raise _MissingInput(*faults.messages(job.source, reader))


def _side_of(job: Job) -> str:
    return job.output.rpartition("-")[2]


class ConfigBaker(_DataBaker):
    """A job's argument is its sub-config. Overrides are not baked in."""

    order = 2

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._config, lean = settings.config, settings.profile.lean_configs
        self._bootstrap = set(settings.words("Baking.BootstrapGameSettings") if lean else ())
        self._baked_with = {name: layers[-1] for name, layers in settings.configured().items()} if lean else {}
        self._make_configs = lru_cache(1)(self._make_configs)  # type: ignore[method-assign]

    def _make_configs(self, *schemas: "Schema") -> "Configs":
        from gpubake.bakers.data.config import Configs

        assert self._sources.built_ins
        declared = {schema.side: {row[0] for row in schema.sections.get("Setting", ())} for schema in schemas}
        return Configs(self._config, self._profile, self._sources.built_ins, declared)

    def tools(self) -> Mapping[str, str]:
        layers = [self._config.root, *self._config.sub_configs.values()]
        texts = [
            [key, text, outside_values(text, self._config.path.parent)]
            for layer in layers
            for key, (text, _) in layer.items()
        ]
        inputs = [texts, [*map(len, layers)], list(self._config.sub_configs), self._config.packs, self._baked_with]
        return {**super().tools(), "the config": digest_of(json.dumps(inputs).encode())}

    def _unknowns(self, built_ins: BuiltIns) -> list[str]:
        from gpubake.bakers.data.config import TYPES

        unknown = [
            f"the built-in setting {name} has the unknown type {kind}"
            for name, (_, kind) in built_ins.setting_types.items()
            if kind not in TYPES
        ]
        return unknown + ["Source/Common/Settings.cpp does not say which settings the engine gives itself"] * (
            not built_ins.automatic
        )

    def jobs(self, pack: str, names: Listing) -> Iterator[Job]:
        for name in ("", *self._config.sub_configs):
            for side in ("server", "client"):
                yield Job(f"pack {pack}", f"{name or '(Root)'}.fomain-{side}", name)

    def _make(self, job: Job, reader: Reader) -> Callable[[Job], bytes]:
        configs, faults = (
            self._make_configs(self._schema(reader, "Server"), self._schema(reader, "Client")),
            list[str](),
        )
        sides = configs.compile(job.argument or None, self._baked_with, self._bootstrap, faults)
        if faults:
            raise _MissingInput(*faults)
        return lambda job: sides[_side_of(job)]


class _PrototypeBaker(_DataBaker):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._extensions = list(dict.fromkeys(word.lower() for word in settings.words("Baking.ProtoFileExtensions")))
        self._may_repeat = not settings.profile.parents_once or settings.flag("Baking.AllowRepeatedProtoParents")

    def _has_sources(self, names: Listing) -> bool:
        return any(names.with_extension(kind) for kind in self._extensions)

    @property
    def _inheritance(self) -> "Inheritance":
        from gpubake.bakers.data.prototypes import Inheritance

        return Inheritance(self._profile.parents_once, self._may_repeat)


class ProtoBaker(_PrototypeBaker):
    order = 7

    def jobs(self, pack: str, names: Listing) -> Iterator[Job]:
        for side in ("server", "client", "mapper") if self._has_sources(names) else ():
            yield Job(f"pack {pack}", f"{pack}.fopro-bin-{side}")

    def _make(self, job: Job, reader: Reader) -> Callable[[Job], bytes]:
        from gpubake.bakers.data.faults import Faults
        from gpubake.bakers.data.proto import References, compile_sides
        from gpubake.bakers.data.prototypes import read_families, warn_of_idle_lines

        schemas = [self._schema(reader, side) for side in SIDES]
        faults, references = Faults(), References()
        families = read_families(reader, self._extensions, schemas[0], faults)
        warn_of_idle_lines(reader, self._extensions)
        compiled = compile_sides(schemas, families, self._inheritance, faults, references)
        sides = dict(zip(map(str.lower, SIDES), compiled, strict=True))
        faults.check(reader, references, {f"{kind} {name}" for kind, family in families.items() for name in family})
        _refuse(faults, job, reader)
        if self._profile.shares_strings:
            sides["client"].strings.update(sides["server"].strings)
        return lambda job: sides[_side_of(job)].encode()


class ProtoTextBaker(_PrototypeBaker):
    order = 6

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._languages = read_languages(settings)

    def _unknowns(self, built_ins: BuiltIns) -> list[str]:
        return []

    def jobs(self, pack: str, names: Listing) -> Iterator[Job | Failed]:
        if self._has_sources(names) and (fault := pack_name_fault(pack)):
            yield Failed(Job(f"pack {pack}", ""), fault)
            return
        for language in self._languages if self._has_sources(names) else ():
            yield from (Job(f"pack {pack}", f"{pack}.{name}.{language}.fotxt-bin") for name in _TEXT_PACKS.values())

    def _make(self, job: Job, reader: Reader) -> Callable[[Job], bytes]:
        from gpubake.bakers.data.faults import Faults
        from gpubake.bakers.data.proto_text import compile_texts
        from gpubake.bakers.data.prototypes import read_families
        from gpubake.formats.text_pack import encode_texts

        schema, faults = self._schema(reader, "Server"), Faults()
        groups: dict[str, dict[str, Family]] = {name: {} for name in _TEXT_PACKS.values()}
        for kind, family in read_families(reader, self._extensions, schema, faults).items():
            if self._profile.fixed_type_texts or not schema.is_fixed(kind):
                groups[_TEXT_PACKS.get(kind, "Protos")][kind] = family
        packs = {name: compile_texts(own, self._languages, self._inheritance, faults) for name, own in groups.items()}
        _refuse(faults, job, reader)

        def content_of(job: Job) -> bytes:
            _, name, language, _ = job.output.rsplit(".", 3)
            return encode_texts(name.encode(), [packs[name][own] for own in self._languages[language]])

        return content_of


class MapBaker(_PrototypeBaker):
    """A job's argument is its map's name."""

    order = 8
    engine_versions = ("METADATA_FILE_VERSION", "BAKED_MAP_FILE_VERSION")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._make_mapper = lru_cache(1)(self._make_mapper)  # type: ignore[method-assign]

    def _make_mapper(self, server: "Schema", client: "Schema", records: Records) -> "Mapper":
        from gpubake.bakers.data.mapper import Mapper

        return Mapper({"Server": server, "Client": client}, records, self._profile.versions["BAKED_MAP_FILE_VERSION"])

    def jobs(self, pack: str, names: Listing) -> Iterator[Job | Failed]:
        for file in sorted(name for kind in self._extensions for name in names.with_extension(kind)):
            try:
                maps = maps_in(file, outline_of(*names.read_stamped(file)))
            except BakeError as error:
                yield Failed(Job(file, ""), str(error))
                continue
            yield from (Job(file, f"{name}.fomap-bin-{side}", name) for name in maps for side in ("server", "client"))

    def _make(self, job: Job, reader: Reader) -> Callable[[Job], bytes]:
        from gpubake.bakers.data.faults import Faults, tell_idle_lines
        from gpubake.bakers.data.folding import fold, unfolded
        from gpubake.bakers.data.mapper import MapSource

        records, data = reader.consult(Records, ()), reader.read(job.source)
        if not records.side("Server").records and b"$Proto" in data:
            raise _MissingInput("Map needs the prototypes, which have not been baked")
        mapper = self._make_mapper(self._schema(reader, "Server"), self._schema(reader, "Client"), records)
        reader.consult(Records, [f"Map {job.argument}"])
        size = mapper.size_of(job.argument)
        for folds in (True, False):
            source = MapSource(job.source, Faults(), {}, size)
            folded = fold(data) if folds else unfolded(data)
            if folds and has_idle_line("\n".join([body for _, body in folded.sections])):
                tell_idle_lines(reader, job.source, is_nested=True)
            sides = mapper.compile(source, folded, job.argument, folds) or {}
            source.faults.check(reader, source.references)
            if sides and not source.faults:
                break
        _refuse(source.faults, job, reader)
        return lambda job: sides[_side_of(job)]
