"""Bakes meshes: from an FBX or OBJ file to its `LFMODMSH`."""

from collections.abc import Iterator, Sequence

from gpubake.bakers.base import Baked, Failed, Job
from gpubake.bakers.model.mesh import encode_scene
from gpubake.bakers.model.sources import Answer, ModelSource, ModelSources
from gpubake.bakers.model.turns import in_turn
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.files.stamps import digest_of
from gpubake.project.profile import Limits

_GROUP_BYTES = 512 << 10  # of sources


class MeshConverter:
    """Small files are parsed in groups, and then encoded.

    One by one, 1,000 small ones took half as much CPU time again: each wait for the parser leaves the caches cold.
    """

    def __init__(self, sources: ModelSources, limits: Limits, keeps: bool) -> None:
        """With `keeps`, the clips are read too, and `sources` holds each file for the descriptions."""
        self._sources, self._limits, self._keeps = sources, limits, keeps

    def bake_batch(self, work: Sequence[tuple[Job, Reader]]) -> Iterator[Baked | Failed]:
        group, size = dict[Job, Answer](), 0
        for job, reader in work:
            try:
                group[job] = self._sources.ask(job.source, data := reader.read(job.source), self._keeps)
                size += len(data)
            except BakeError as error:
                yield Failed(job, str(error))
            if size >= _GROUP_BYTES:
                yield from self._encode(group)
                group, size = {}, 0
        yield from self._encode(group)

    def _encode(self, group: dict[Job, Answer]) -> list[Baked | Failed]:
        results, read = list[Baked | Failed](), dict[ModelSource, bytes]()
        with in_turn(3 * max((answer.faces for answer in group.values()), default=0)):
            for job, answer in group.items():
                try:
                    source, surfaces = self._sources.read(answer)
                    read[source] = answer.data
                    results.append(Baked(job, encode_scene(source.scene, surfaces, self._limits)))
                except BakeError as error:
                    results.append(Failed(job, str(error)))
        for source, data in read.items() if self._keeps else ():  # it may wait for a thread that needs the turn
            self._sources.keep(source, digest_of(data))
        return results
