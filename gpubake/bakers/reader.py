"""A job's only way to its inputs. It notes each as a dependency, so that none can be forgotten.

A *resource* is an output as the game finds it: by its path without the pack, in the last pack that has that path. A
pack *lists* the bakers that work on its sources.
"""

import logging
from collections.abc import Collection, Iterable, Iterator, KeysView
from typing import TypeVar

from gpubake.bakers.dependencies import (
    KEY_SEPARATOR,
    Dependency,
    LookupDependency,
    OtherPackDependency,
    OutputDependency,
    OverrideDependency,
    ResourceLookupDependency,
    SourceDependency,
    ViewDependency,
)
from gpubake.bakers.resources import UNSTEADY, digest_or_missing
from gpubake.bakers.views import View, Views
from gpubake.errors import BakeError
from gpubake.files.stamps import ABSENT, NO_STAMP, digest_of
from gpubake.project.sources import PackFiles

_ConsultedView = TypeVar("_ConsultedView", bound=View)


class Listing(KeysView[str]):
    """The names of a pack's sources, for `Baker.jobs`. Jobs are listed at every bake, so it notes no dependency."""

    def __init__(self, files: PackFiles) -> None:
        super().__init__(files.stats)
        self._files = files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files.stats)

    def read(self, name: str) -> bytes:
        """The content of a source that decides which outputs there are."""
        return self._files.read(name)

    def read_stamped(self, name: str) -> tuple[bytes, int]:
        """The content of a source, and the stamp that goes with it."""
        return self._files.read_stamped(name)

    def with_extension(self, extension: str) -> list[str]:
        """The sorted names that have an extension, which is given in lower case and without the dot."""
        return self._files.with_extension(extension).names


class Reader:
    """Reads for one job. A `name` is the path of a source inside the job's pack."""

    __slots__ = ("_files", "_noted", "_pack", "_views", "warnings")

    def __init__(self, pack: str, files: PackFiles, views: Views) -> None:
        self._pack = pack
        self._files = files
        self._views = views
        self._noted: dict[object, Dependency] = {}  # a source of the pack by its name; any other by its type and itself
        self.warnings: list[tuple[str, str]] = []  # the arguments of each call of `warn`, for the cache to repeat

    def dependencies(self) -> tuple[Dependency, ...]:
        """All that has been read or looked for so far."""
        return tuple(self._noted.values())

    def share_dependencies(self, other: "Reader") -> None:
        """Depend on all that another reader has read. It is for the jobs whose outputs come from one piece of work."""
        self._noted.update(other._noted)

    def adopt_dependencies(self, dependencies: Iterable[Dependency]) -> None:
        """Depend on what another bake has read for this job. It is for an output that comes from the cache."""
        for dependency in dependencies:
            self._note(dependency)

    def _note(self, dependency: Dependency) -> None:
        self._noted[type(dependency), dependency] = dependency

    def _note_source(self, name: str, stamp: int, digest: str) -> None:
        """Depend on a source's content. If it is unreadable or changed during the job, the job is stale next time."""
        before = self._noted.get(name)
        has_changed_meanwhile = isinstance(before, SourceDependency) and before.digest != digest
        if has_changed_meanwhile or not digest:
            self._noted[name] = SourceDependency(name, NO_STAMP, UNSTEADY)
        else:
            self._noted[name] = SourceDependency(name, stamp, digest)

    def find(self, *names: str) -> str | None:
        """The first of `names` that the pack has. If an earlier one appears later, the job runs again."""
        for name in names:
            stat = self._files.stats.get(name, ABSENT)
            if name not in self._noted:
                self._noted[name] = LookupDependency(name, stat.stamp)
            if stat is not ABSENT:
                return name
        return None

    def read(self, name: str) -> bytes:
        """The content of a source. Raises `BakeError` if the pack lacks it, or it cannot be read."""
        if name not in self._files.stats:
            self.find(name)
            raise BakeError(f"the pack has no {name}")
        content, stamp = self._files.read_stamped(name)
        self._note_source(name, stamp, digest_of(content))
        return content

    def digest(self, name: str) -> str:
        """The digest of a source that the pack has. The file is read only once for all the jobs that ask."""
        stamp, digest = self._files.stamped_digest(name)
        self._note_source(name, stamp, digest)
        return digest

    def place(self, name: str) -> str:
        """Where a source lies, for messages."""
        return self._files.place(name)

    def warn(self, name: str, text: str) -> None:
        """Tell the user of something doubtful in a source."""
        self.warnings.append((name, text))
        logging.getLogger("gpubake").warning("warning: %s: %s", self.place(name), text)

    def consult(self, view_type: type[_ConsultedView], keys: Collection[str]) -> _ConsultedView:
        """The view of a given class. The job now depends on these keys of it, and may ask it about no others."""
        view = self._views.get(view_type, self._files)
        if keys:
            keys = sorted(keys)
            stamp = view.stamp(keys)
            digest = self._views.digest(view, keys)
            self._note(ViewDependency(view_type.__name__, KEY_SEPARATOR.join(keys), stamp, digest))
        return view

    def read_baked(self, path: str) -> bytes | None:
        """The output `<Pack>/<path>`. None unless a baker of a lower order makes it."""
        content = self._views.resources.read_output(path)
        self._note(OutputDependency(path, is_resource=False, digest=digest_or_missing(content)))
        return content

    def read_resource(self, path: str) -> bytes | None:
        """What the game would load for a path without a pack. None unless a baker of a lower order makes it."""
        resources = self._views.resources
        content = resources.read_output(resources.find_resource(path))
        self._note(OutputDependency(path, is_resource=True, digest=digest_or_missing(content)))
        return content

    def read_common_resource(self, path: str) -> bytes | None:
        """As `read_resource`, for one that many jobs read. It stays in memory for the rest of their order."""
        content, digest = self._views.common_resource(path)
        self._note(OutputDependency(path, is_resource=True, digest=digest))
        return content

    def is_resource(self, path: str, baker: str, source: str) -> bool:
        """Whether the game will find `path`, which `baker` makes from `source`.

        If that baker is handed over or left out, it is enough that some pack has the source.
        """
        exists = self._views.resources.will_have_resource(path, baker, source)
        self._note(ResourceLookupDependency(path, baker, source, exists))
        return exists

    def read_last(self, baker: str, name: str) -> bytes | None:
        """The content of a source in the last pack that has it and lists `baker`. None if no pack does."""
        last_pack = self._views.resources.last_pack_with(baker, name)
        content = last_pack.read(name) if last_pack else None
        self._note(OtherPackDependency(baker, name, digest_or_missing(content)))
        return content

    def is_overridden(self, baker: str, name: str) -> bool:
        """Whether `read_last` would find another file than this pack's. No file is read for the answer."""
        is_overridden = self._views.resources.is_overridden(baker, self._pack, name)
        self._note(OverrideDependency(baker, self._pack, name, is_overridden))
        return is_overridden
