"""RawCopy: files that the engine loads as they are."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpubake.bakers.base import Baked, Failed, Job, Parts, Reader
from gpubake.errors import BakeError
from gpubake.kernels.device import Device
from gpubake.project.settings import Settings
from gpubake.project.sources import extension


class RawCopyBaker:
    uses_kernels = False

    def __init__(self, settings: Settings) -> None:
        self._extensions = {word.lower() for word in settings.words("Baking.RawCopyFileExtensions")}

    def jobs(self, names: Iterable[str]) -> Iterator[Job]:
        return (Job(name, name) for name in names if extension(name) in self._extensions)

    def bake(self, work: Sequence[tuple[Job, Reader]], device: Device) -> Iterator[Baked | Failed]:
        for job, reader in work:
            try:
                yield Baked(job, [reader.read(job.source)], Counter())
            except BakeError as error:
                yield Failed(job, str(error))

    def index_name(self, pack: str) -> None:
        return None

    def index(self, entries: Mapping[str, bytes]) -> Parts:
        return []
