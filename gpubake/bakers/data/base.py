"""What the Config, Proto, ProtoText and Map bakers have in common: the engine's built-ins, and jobs baked in groups.

The *built-ins* are the types, properties and settings that the engine's C++ sources declare. The *metadata* is what the
game's scripts declare, as an earlier baker has baked it. A *schema* is the two together, for one side.

Every bake imports this module, even one with nothing to do. So what only baking needs is imported where it is used.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.reader import Listing, Reader
from gpubake.errors import BakeError, within
from gpubake.kernels.device import Device
from gpubake.metadata.built_ins import BuiltIns
from gpubake.metadata.engine_sources import EngineSources
from gpubake.metadata.flags import describe_unknown_properties
from gpubake.project.settings import Settings

if TYPE_CHECKING:
    from gpubake.bakers.data.inheritance import InheritanceRules
    from gpubake.properties.schema import Schema

ContentOfJob = Callable[[Job], bytes]
"""Gives the bytes of the output of any one job of a group."""


class GroupFailed(Exception):
    """A group of jobs cannot be baked. Unlike those of a `BakeError`, the `messages` name their own files and lines."""

    def __init__(self, messages: Sequence[str]) -> None:
        super().__init__(*messages)
        self.messages = tuple(messages)


def side_of_output(job: Job) -> str:
    """The side that ends the name of a job's output: "client" for `Town.fomap-bin-client`."""
    return job.output.rpartition("-")[2]


class DataBaker(Baker):
    """A baker that needs the baked metadata and the engine's built-ins, and makes several outputs from one compilation.

    Jobs that follow one another with the same source and argument are a *group*, such as the two sides of one map.
    A subclass compiles a group in `_compile_group`. The jobs of a group have the same dependencies, and fail together.
    """

    followed_limits = ()
    engine_versions: Sequence[str] = ("METADATA_FILE_VERSION",)

    def __init__(self, settings: Settings) -> None:
        self._profile = settings.profile
        self._engine_sources = EngineSources(
            settings.folders, settings.profile.written_versions["METADATA_FILE_VERSION"]
        )
        self._cached_schema = cache(self._build_schema)

    def tools(self) -> Mapping[str, str]:
        """The digest of the engine's built-ins, so that a change in them makes every output stale."""
        return {"the engine's built-ins": self._engine_sources.digest()}

    def obstacles(self) -> Sequence[str]:
        """Why the baker cannot run natively, if it cannot: the engine's sources are absent, or not understood."""
        sources = self._engine_sources
        if sources.built_ins is None:
            return [sources.fault or f"it needs the engine's built-ins: {sources.absence_remedy}"]
        return self._unsupported_built_ins(sources.built_ins)

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Bake the jobs group by group, and yield one result for each job."""
        for _, group in groupby(work, key=_group_key):
            yield from self._bake_group(list(group))

    def _bake_group(self, group: Sequence[tuple[Job, Reader]]) -> Iterator[Baked | Failed]:
        """Compile once, through the first job's reader, and give what that has read to the other jobs too."""
        first_job, first_reader = group[0]
        try:
            content_of = self._compile_group(first_job, first_reader)
        except GroupFailed as failure:
            yield from (Failed(job, "", failure.messages) for job, _ in group)
        except BakeError as error:
            yield from (Failed(job, str(error)) for job, _ in group)
        else:
            for job, reader in group:
                reader.share_dependencies(first_reader)
                yield Baked(job, content_of(job))

    def _compile_group(self, job: Job, reader: Reader) -> ContentOfJob:
        """Do the work of the whole group that `job` is in. Raises `GroupFailed` or `BakeError`."""
        raise NotImplementedError

    def _unsupported_built_ins(self, built_ins: BuiltIns) -> list[str]:
        """A sentence for each built-in that this baker would need and does not understand."""
        return list(describe_unknown_properties(built_ins))

    @property
    def _built_ins(self) -> BuiltIns:
        """The engine's built-ins, for use while baking: without them, `obstacles` has kept any job from running."""
        assert self._engine_sources.built_ins
        return self._engine_sources.built_ins

    def _read_schema(self, reader: Reader, side: str) -> "Schema":
        """The types and properties of "Server", "Client" or "Mapper". The side's metadata becomes a dependency.

        The same metadata gives the same object, so a schema can be the key of a cache.
        """
        path = f"Metadata.fometa-{side.lower()}"
        metadata = reader.read_common_resource(path)
        if metadata is None:
            baker_name = type(self).__name__.removesuffix("Baker")
            raise GroupFailed([f"{baker_name} needs the metadata, which has not been baked"])
        with within(path):
            return self._cached_schema(side, metadata)

    def _build_schema(self, side: str, metadata: bytes) -> "Schema":
        from gpubake.formats.fometa import read_metadata
        from gpubake.properties.schema import Schema

        try:
            return Schema(side, self._built_ins, read_metadata(metadata).sections)
        except (LookupError, ValueError) as error:
            raise BakeError(f"does not fit these engine sources ({error!r}); bake it again") from None


def _group_key(job_and_reader: tuple[Job, Reader]) -> tuple[str, str]:
    job, _ = job_and_reader
    return job.source, job.argument


class PrototypeFileBaker(DataBaker):
    """A data baker whose sources are the *prototype files*: those with one of `Baking.ProtoFileExtensions`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        extensions = [word.lower() for word in settings.words("Baking.ProtoFileExtensions")]
        self._extensions = list(dict.fromkeys(extensions))

        self._ancestor_may_repeat = True
        if settings.profile.applies_ancestors_once:  # other engines lack the setting, so it stays out of their recipe
            self._ancestor_may_repeat = settings.flag("Baking.AllowRepeatedProtoParents")

    def is_worth_caching(self, job: Job, source_size: int) -> bool:
        """Always, since compiling needs the schemas and the prototypes."""
        return True

    def _has_prototype_files(self, names: Listing) -> bool:
        return any(names.with_extension(extension) for extension in self._extensions)

    def _inheritance_rules(self) -> "InheritanceRules":
        from gpubake.bakers.data.inheritance import InheritanceRules

        return InheritanceRules(self._profile.applies_ancestors_once, self._ancestor_may_repeat)
