"""Metadata: the `///@` tags of a pack's scripts, to one file for each of the server, the client and the mapper."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.kernels.device import Device
from gpubake.metadata.built_ins import EngineSources
from gpubake.project.settings import Settings
from gpubake.project.sources import extension


class MetadataBaker(Baker):
    """A job's argument is the digest of the scripts' names, so a new script is noticed."""

    order = 1
    engine_versions = ("METADATA_FILE_VERSION",)

    def __init__(self, settings: Settings) -> None:
        self._file_version = settings.profile.versions["METADATA_FILE_VERSION"]
        self._sources = EngineSources(settings.folders, self._file_version)
        self._extensions = ("fos", "cs") if self._file_version > 1 else ("fos",)
        self._configured = settings.configured() if self._file_version > 1 else {}
        self._scripts: dict[str, list[str]] = {}  # by a job's argument

    def tools(self) -> Mapping[str, str]:
        """Which settings count is known only from the tags, so all do."""
        settings = digest_of(json.dumps(self._configured, sort_keys=True).encode())
        return {"the engine's built-ins": self._sources.digest(), "the settings": settings}

    def obstacles(self) -> Sequence[str]:
        return [self._sources.fault] if self._sources.fault else []

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job]:
        if scripts := sorted(name for name in names if extension(name) in self._extensions):
            argument = digest_of("\0".join(scripts).encode("utf-8", "surrogatepass"))
            self._scripts[argument] = scripts
            for side in ("server", "client", "mapper"):
                yield Job(f"pack {pack}", f"{pack}.fometa-{side}", argument)

    def _value_of(self, name: str) -> str:
        if name not in self._configured:
            raise BakeError(f"the setting {name} has no value; give it one in the .fomain")
        if len(layers := self._configured[name]) > 1:
            raise BakeError(
                f"the value of {name} is added to with +, and the text that the engine makes of that is not known; "
                "write the whole value, or give --hand-over Metadata"
            )
        return layers[0]

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """The jobs are those of one pack. They share a version, and so they fail together."""
        from gpubake.formats.fometa import encode_metadata
        from gpubake.metadata.scripts import compile_scripts

        (first, reader), sources = work[0], self._sources
        scripts = self._scripts[first.argument]
        try:
            sides = compile_scripts(
                scripts, reader.read, self._file_version, sources.built_ins, self._value_of, sources.absence
            )
            contents = [encode_metadata(sides[job.output.rpartition("-")[2].title()]) for job, _ in work]
        except BakeError as error:
            yield from (Failed(job, str(error)) for job, _ in work)
            return
        for (job, own), content in zip(work, contents, strict=True):
            own.share_dependencies(reader)
            yield Baked(job, content)
