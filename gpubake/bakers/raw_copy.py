"""RawCopy: files that the engine loads as they are."""

from collections.abc import Collection, Iterator

from gpubake.bakers.base import Baked, Baker, Job
from gpubake.bakers.reader import Reader
from gpubake.project.settings import Settings
from gpubake.project.sources import extension


class RawCopyBaker(Baker):
    def __init__(self, settings: Settings) -> None:
        # Read from a copy: the list decides which jobs there are, but not what any of them makes.
        self._extensions = {word.lower() for word in settings.copy().words("Baking.RawCopyFileExtensions")}

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job]:
        return (Job(name, name) for name in names if extension(name) in self._extensions)

    def bake(self, job: Job, reader: Reader) -> Baked:
        return Baked(job, reader.read(job.source))
