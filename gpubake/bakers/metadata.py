"""The Metadata baker: from the `///@` tags of a pack's scripts to a `.fometa` file for each side.

A *tag* is a comment in a game's script that declares something to the engine, such as an enum, a property or a setting.
Tags are checked against the *built-ins*, which are what the engine's and the game's C++ sources declare.

The compiler of tags is imported only when there is a job, so that a bake with nothing to do starts sooner.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence

from gpubake.bakers.base import Baked, Baker, Failed, Job
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.kernels.device import Device
from gpubake.metadata.dialect import is_after_2026_08
from gpubake.metadata.engine_sources import EngineSources
from gpubake.metadata.types import SIDES
from gpubake.project.settings import Settings
from gpubake.project.sources import extension


class MetadataBaker(Baker):
    """Bakes `<Pack>.fometa-server`, `-client` and `-mapper` for each pack that has scripts.

    A job's argument is a digest of the scripts' names, so that adding or removing a script makes its output stale.
    """

    order = 1
    followed_limits = ()
    engine_versions = ("METADATA_FILE_VERSION",)

    def __init__(self, settings: Settings) -> None:
        file_version = settings.profile.written_versions["METADATA_FILE_VERSION"]
        self._sources = EngineSources(settings.folders, file_version)
        self._script_names_by_digest: dict[str, list[str]] = {}

        # Engines after 2026.08 also have C# scripts, and keep the value of each declared setting in the metadata.
        is_later_engine = is_after_2026_08(file_version)
        self._script_extensions = ("fos", "cs") if is_later_engine else ("fos",)
        # A setting has one layer for its value, and a further one for each addition to it with `+`.
        self._setting_layers = settings.configured() if is_later_engine else {}

    def tools(self) -> Mapping[str, str]:
        """Digests of the built-ins and the settings. Only the tags tell which settings matter, so all of them count."""
        settings_digest = digest_of(json.dumps(self._setting_layers, sort_keys=True).encode())
        return {"the engine's built-ins": self._sources.digest(), "the settings": settings_digest}

    def obstacles(self) -> Sequence[str]:
        """Engine sources that are not understood stop this baker. Absent ones do not, since no tag may need them."""
        fault = self._sources.fault
        return [] if fault is None else [fault]

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job]:
        """Yield a job for each side, unless the pack has no scripts."""
        script_names = sorted(name for name in names if extension(name) in self._script_extensions)
        if not script_names:
            return

        names_digest = digest_of("\0".join(script_names).encode("utf-8", "surrogatepass"))
        self._script_names_by_digest[names_digest] = script_names
        for side in SIDES:
            yield Job(f"pack {pack}", f"{pack}.fometa-{side.lower()}", names_digest)

    def bake_batch(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        """Bake the stale sides of one pack. All sides must have the same version, so a fault on any fails every job."""
        from gpubake.formats.fometa import encode_metadata
        from gpubake.metadata.scripts import compile_scripts

        first_job, first_reader = work[0]
        script_names = self._script_names_by_digest[first_job.argument]
        try:
            metadata_by_side = compile_scripts(script_names, first_reader.read, self._sources, self._setting_value)
            contents = [encode_metadata(metadata_by_side[_side_of(job)]) for job, _ in work]
        except BakeError as error:
            for job, _ in work:
                yield Failed(job, str(error))
            return

        for (job, reader), content in zip(work, contents, strict=True):
            reader.share_dependencies(first_reader)  # the scripts were read once, but every output depends on them
            yield Baked(job, content)

    def _setting_value(self, name: str) -> str:
        """The text to bake for a setting. Raises `BakeError` if it has none, or is put together with `+`."""
        if name not in self._setting_layers:
            raise BakeError(f"the setting {name} has no value; give it one in the .fomain")
        layers = self._setting_layers[name]
        if len(layers) > 1:
            raise BakeError(
                f"the value of {name} is added to with +, and the text that the engine makes of that is not known; "
                "write the whole value, or give --hand-over Metadata"
            )
        return layers[0]


def _side_of(job: Job) -> str:
    """The side that a job's output is for, as `SIDES` spells it."""
    _, _, suffix = job.output.rpartition("-")
    return suffix.title()
