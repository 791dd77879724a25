"""The Map baker: the characters and items that are placed on a map, as a file for the server and one for the client.

The compiler is imported where it is used, since a bake with nothing to do imports this module too.
"""

from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module
from typing import TYPE_CHECKING

from gpubake.bakers.base import Failed, Job
from gpubake.bakers.data.base import ContentOfJob, GroupFailed, PrototypeFileBaker, side_of_output
from gpubake.bakers.data.outline import map_names_in, outline_of
from gpubake.bakers.data.views import BakedPrototypes
from gpubake.bakers.reader import Listing, Reader
from gpubake.errors import BakeError
from gpubake.kernels.device import Device
from gpubake.project.settings import Settings

if TYPE_CHECKING:
    from gpubake.bakers.data.map_compiler import MapCompiler
    from gpubake.properties.schema import Schema


class MapBaker(PrototypeFileBaker):
    """Bakes each map from its file and the baked prototypes. A job's argument is its map's name."""

    order = 8
    seconds_per_job = 0.0005
    seconds_per_megabyte = 0.015
    engine_versions = ("METADATA_FILE_VERSION", "BAKED_MAP_FILE_VERSION")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._cached_compiler = lru_cache(1)(self._build_compiler)

    def jobs(self, pack: str, names: Listing) -> Iterator[Job | Failed]:
        """A job for each side of each map that a prototype file declares. One file may declare several."""
        for file in sorted(name for extension in self._extensions for name in names.with_extension(extension)):
            try:
                data, stamp = names.read_stamped(file)
                map_names = map_names_in(file, outline_of(data, stamp))
            except BakeError as error:
                yield Failed(Job(file, ""), str(error))
                continue
            for map_name in map_names:
                for side in ("server", "client"):
                    yield Job(file, f"{map_name}.fomap-bin-{side}", map_name)

    def warm_up(self, device: Device) -> None:
        """Import the compiler, and read the engine's built-ins."""
        import_module("gpubake.bakers.data.map_compiler")
        self.obstacles()

    def _compile_group(self, job: Job, reader: Reader) -> ContentOfJob:
        """Compile a map once for its *group*, which is its two jobs. Returns a function from either to its bytes."""
        from gpubake.bakers.data.faults import FaultLog

        # The view gets no keys yet. The compiler adds a dependency on each prototype that the map uses.
        prototypes = reader.consult(BakedPrototypes, ())
        data = reader.read(job.source)
        if not prototypes.side("Server").records and b"$Proto" in data:  # or else each placement would be a fault
            raise GroupFailed(["Map needs the prototypes, which have not been baked"])

        server = self._read_schema(reader, "Server")
        client = self._read_schema(reader, "Client")
        compiler = self._cached_compiler(server, client, prototypes)
        faults = FaultLog()
        content_by_side = compiler.compile(reader, job.source, data, job.argument, faults)
        if faults:
            raise GroupFailed(faults.messages(job.source, reader))
        return lambda job: content_by_side[side_of_output(job)]

    def _build_compiler(self, server: "Schema", client: "Schema", prototypes: BakedPrototypes) -> "MapCompiler":
        from gpubake.bakers.data.map_compiler import MapCompiler

        return MapCompiler(server, client, prototypes, self._profile.written_versions["BAKED_MAP_FILE_VERSION"])
