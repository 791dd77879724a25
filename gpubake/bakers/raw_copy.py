"""The RawCopy baker: copies the files that the engine loads as they are."""

from collections.abc import Collection, Iterator

from gpubake.bakers.base import Baked, Baker, Job
from gpubake.bakers.reader import Reader
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.sound_length import check_sound_length
from gpubake.project.settings import Settings
from gpubake.project.sources import extension

_TEXT_PROBE_BYTES = 8000  # as in Git, a file is a text if it has no zero byte among this many at its start


class RawCopyBaker(Baker):
    """Copies each file whose extension is in `Baking.RawCopyFileExtensions`."""

    follows_profile = False

    def __init__(self, settings: Settings) -> None:
        # A setting that is read from `settings` itself becomes part of the recipe. This list decides which jobs there
        # are, but not what any of them makes, so it is read from a copy: changing it makes no output stale.
        extensions = settings.copy().words("Baking.RawCopyFileExtensions")
        self._extensions = {word.lower() for word in extensions}

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[Job]:
        """A job for each file with a listed extension. The output keeps the source's name."""
        return (Job(name, name) for name in names if extension(name) in self._extensions)

    def bake(self, job: Job, reader: Reader) -> Baked:
        """Copy one file. Raises `BakeError` for a text with a merge conflict, or a sound that is cut short."""
        data = reader.read(job.source)
        is_text = data.find(b"\0", 0, _TEXT_PROBE_BYTES) < 0
        if is_text:
            check_no_conflict(data)
        else:
            warning = check_sound_length(data)  # an engine of the profile 2026.08 gets its sounds through this baker
            if warning:
                reader.warn(job.source, warning)
        return Baked(job, data)
