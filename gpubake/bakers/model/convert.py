"""The work of the ModelMesh baker: from an FBX or OBJ file to the engine's format for meshes, `LFMODMSH`."""

from collections.abc import Iterator, Sequence

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.model.mesh import encode_scene
from gpubake.bakers.model.sources import ModelSource, ModelSources, ParsedModel
from gpubake.bakers.model.turns import in_turn
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.project.profile import EngineLimits

_GROUP_SOURCE_BYTES = 512 << 10  # a group is full once its files have so many bytes


class MeshConverter:
    """Bakes model files in groups: it has all files of a group parsed, and then encodes them all.

    One by one, 1,000 small files took half as much CPU time again: each wait for the parser leaves the caches cold.
    """

    def __init__(self, sources: ModelSources, limits: EngineLimits, keeps_sources: bool) -> None:
        """With `keeps_sources`, animations are read too, and `sources` keeps each file for the ModelInfo baker."""
        self._sources = sources
        self._limits = limits
        self._keeps_sources = keeps_sources

    def bake_batch(self, work: Sequence[tuple[Job, Reader]]) -> Iterator[Baked | Failed]:
        """Yield one result for each job, not always in the jobs' order."""
        group: dict[Job, ParsedModel] = {}
        group_bytes = 0
        for job, reader in work:
            try:
                data = reader.read(job.source)
                group[job] = self._sources.parse(job.source, data, wants_clips=self._keeps_sources)
                group_bytes += len(data)
            except BakeError as error:
                yield Failed(job, str(error))

            if group_bytes >= _GROUP_SOURCE_BYTES:
                yield from self._encode_group(group)
                group = {}
                group_bytes = 0
        yield from self._encode_group(group)

    def _encode_group(self, group: dict[Job, ParsedModel]) -> list[Baked | Failed]:
        """Encode parsed files. For small meshes, threads do so *in turn*, as they would only fight over the GIL."""
        results: list[Baked | Failed] = []
        file_data: dict[ModelSource, bytes] = {}
        most_faces = max((parsed.file.scene.face_count() for parsed in group.values()), default=0)
        with in_turn(3 * most_faces):  # the largest arrays have an element for each corner of a face
            for job, parsed in group.items():
                try:
                    source, triangles = self._sources.convert(parsed)
                    file_data[source] = parsed.data
                    results.append(Baked(job, encode_scene(source.scene, triangles, self._limits)))
                except BakeError as error:
                    results.append(Failed(job, str(error)))

        if self._keeps_sources and file_data:
            self._sources.keep({source: digest_of(data) for source, data in file_data.items()})
        return results
