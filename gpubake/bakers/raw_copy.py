"""RawCopy: files that the engine loads as they are."""

from collections.abc import Collection, Iterator

from gpubake.bakers.base import Baked, Baker, Job
from gpubake.bakers.reader import Reader
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.sound_length import check_length
from gpubake.project.settings import Settings
from gpubake.project.sources import extension


class RawCopyBaker(Baker):
    follows_profile = False

    def __init__(self, settings: Settings) -> None:
        # Read from a copy: the list decides which jobs there are, but not what any of them makes.
        self._extensions = {word.lower() for word in settings.copy().words("Baking.RawCopyFileExtensions")}

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job]:
        return (Job(name, name) for name in names if extension(name) in self._extensions)

    def bake(self, job: Job, reader: Reader) -> Baked:
        data = reader.read(job.source)
        if data.find(b"\0", 0, 8000) < 0:  # a text, as Git tells one
            check_no_conflict(data)
        elif doubt := check_length(data):  # a 2026.08 engine gets its sounds this way
            reader.warn(job.source, doubt)
        return Baked(job, data)
