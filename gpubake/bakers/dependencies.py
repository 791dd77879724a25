"""The dependencies of a job: one tuple for each thing that it read or looked for, with what it found.

A `Reader` makes them, and the journal keeps them. At the next bake each is asked for its `change_since_bake`, which is
None or a phrase for `--explain`. It is given the sources of the job's pack, and the views of the job's order, as they
are now. `observe_again` gives what a `Reader` would note now, by which the cache compares another machine's. Every
field is plain data, so that the journal can store it.

A *resource* is an output as the game finds it: by its path without the pack, in the last pack that has that path. A
pack *lists* the bakers that work on its sources.

In place of a digest, MISSING means that there was no file, and UNSTEADY that it could not be read or changed while the
job ran. NO_STAMP means that no stamp can be trusted, so the content must be compared.
"""

from collections.abc import Iterable
from typing import NamedTuple, get_args

from gpubake.bakers.resources import MISSING, UNSTEADY
from gpubake.bakers.views import View, Views
from gpubake.errors import BakeError
from gpubake.files.stamps import ABSENT, NO_STAMP
from gpubake.project.sources import PackFiles

KEY_SEPARATOR = "\0"


class SourceDependency(NamedTuple):
    """The content of a source in the job's own pack."""

    name: str
    stamp: int
    digest: str

    def change_since_bake(self, files: PackFiles, views: Views) -> str | None:
        """Whether the source is gone or has other content. It is read only if its stamp is not the same."""
        if self.name not in files.stats:
            return f"{self.name} is gone"
        if self.stamp != NO_STAMP and self.stamp == files.stats[self.name].stamp:
            return None
        return None if files.stamped_digest(self.name).digest == self.digest else f"{self.name} changed"

    def observe_again(self, files: PackFiles, views: Views) -> "SourceDependency":
        """The same dependency, with what it finds now."""
        if self.name not in files.stats:
            return SourceDependency(self.name, NO_STAMP, MISSING)
        stamp, digest = files.stamped_digest(self.name)
        return SourceDependency(self.name, stamp, digest or UNSTEADY)


class LookupDependency(NamedTuple):
    """Whether the job's own pack has a source, such as a palette beside a picture. Its content does not count."""

    name: str
    stamp: int  # that of ABSENT, if it was not there

    def change_since_bake(self, files: PackFiles, views: Views) -> str | None:
        """Whether the source has appeared or gone."""
        was_there = self.stamp != ABSENT.stamp
        if was_there == (self.name in files.stats):
            return None
        return f"{self.name} is gone" if was_there else f"{self.name} is new"

    def observe_again(self, files: PackFiles, views: Views) -> "LookupDependency":
        """The same dependency, with what it finds now."""
        return LookupDependency(self.name, files.stats.get(self.name, ABSENT).stamp)


class OutputDependency(NamedTuple):
    """The content of an output of a lower order."""

    path: str  # `<Pack>/<path>`; or for a resource, without the pack
    is_resource: bool
    digest: str  # or MISSING

    def change_since_bake(self, files: PackFiles, views: Views) -> str | None:
        """Whether the output has appeared, gone or got other content."""
        return None if self.observe_again(files, views) == self else f"the output {self.path} changed"

    def observe_again(self, files: PackFiles, views: Views) -> "OutputDependency":
        """The same dependency, with what it finds now."""
        resources = views.resources
        output = resources.find_resource(self.path) if self.is_resource else self.path
        return self._replace(digest=resources.output_digest(output))


class ResourceLookupDependency(NamedTuple):
    """Whether the game will have a resource, which `baker` makes from `source`. Its content does not count."""

    path: str
    baker: str
    source: str
    exists: bool

    def change_since_bake(self, files: PackFiles, views: Views) -> str | None:
        """Whether the resource has appeared or gone."""
        return None if self.observe_again(files, views) == self else f"the output {self.path} changed"

    def observe_again(self, files: PackFiles, views: Views) -> "ResourceLookupDependency":
        """The same dependency, with what it finds now."""
        return self._replace(exists=views.resources.will_have_resource(self.path, self.baker, self.source))


class OtherPackDependency(NamedTuple):
    """The content of a source in the last pack that has it and lists `baker`."""

    baker: str
    name: str
    digest: str  # or MISSING

    def change_since_bake(self, files: PackFiles, views: Views) -> str | None:
        """Whether that source has appeared, gone or got other content."""
        return None if self.observe_again(files, views) == self else f"{self.name} changed"

    def observe_again(self, files: PackFiles, views: Views) -> "OtherPackDependency":
        """The same dependency, with what it finds now."""
        last_pack = views.resources.last_pack_with(self.baker, self.name)
        if last_pack is None:
            return self._replace(digest=MISSING)
        return self._replace(digest=last_pack.stamped_digest(self.name).digest or UNSTEADY)


class OverrideDependency(NamedTuple):
    """Whether a later pack that lists `baker` hides a source of the job's own `pack`."""

    baker: str
    pack: str
    name: str
    is_overridden: bool

    def change_since_bake(self, files: PackFiles, views: Views) -> str | None:
        """Whether the source is now hidden, or no longer is."""
        return None if self.observe_again(files, views) == self else f"the pack that has {self.name} changed"

    def observe_again(self, files: PackFiles, views: Views) -> "OverrideDependency":
        """The same dependency, with what it finds now."""
        return self._replace(is_overridden=views.resources.is_overridden(self.baker, self.pack, self.name))


class ViewDependency(NamedTuple):
    """The content of some keys of a `View`."""

    view_name: str
    joined_keys: str  # sorted, with KEY_SEPARATOR between them. One string loads far sooner than hundreds
    stamp: int
    digest: str

    def open(self, files: PackFiles, views: Views) -> tuple[View, list[str]]:
        """The view as it is now, and the keys."""
        return views.get(View.by_name[self.view_name], files), self.joined_keys.split(KEY_SEPARATOR)

    def change_since_bake(self, files: PackFiles, views: Views) -> str | None:
        """Whether any of the keys has other content. That is worked out only if the stamp is not the same."""
        if self.view_name not in View.by_name:
            return "gpubake changed"
        view, keys = self.open(files, views)
        try:
            has_same_stamp = self.stamp != NO_STAMP and self.stamp == view.stamp(keys)
            is_same = has_same_stamp or self.digest == views.digest(view, keys)
        except BakeError:  # the job will run, and tell the user
            is_same = False
        return None if is_same else f"{view.describe(keys)} changed"

    def observe_again(self, files: PackFiles, views: Views) -> "ViewDependency":
        """The same dependency, with what it finds now."""
        view, keys = self.open(files, views)
        try:
            return self._replace(stamp=view.stamp(keys), digest=views.digest(view, keys))
        except BakeError:
            return self._replace(stamp=NO_STAMP, digest=UNSTEADY)


Dependency = (
    SourceDependency
    | LookupDependency
    | OutputDependency
    | ResourceLookupDependency
    | OtherPackDependency
    | OverrideDependency
    | ViewDependency
)

DEPENDENCY_TYPES = {kind.__name__: kind for kind in get_args(Dependency)}

OWN_FILE_DEPENDENCIES = (SourceDependency, LookupDependency)
"""The types that have the `name` and `stamp` of one file in the job's own pack."""


def is_within_pack(dependency: Dependency) -> bool:
    """Whether a dependency can be checked with the sources of the job's own pack alone."""
    if isinstance(dependency, ViewDependency):
        return View.by_name.get(dependency.view_name, View).is_of_pack
    return isinstance(dependency, OWN_FILE_DEPENDENCIES)


def without_stamp(dependency: Dependency) -> Dependency:
    """A dependency as it is on every machine with the same content. Of a stamp, it keeps only that a file is absent."""
    if isinstance(dependency, LookupDependency) and dependency.stamp == ABSENT.stamp:
        return dependency
    if isinstance(dependency, SourceDependency | LookupDependency | ViewDependency):
        return dependency._replace(stamp=NO_STAMP)
    return dependency


def with_current_stamp(dependency: Dependency, files: PackFiles, views: Views) -> Dependency:
    """A dependency that has not changed, with its current stamp, so that the next check is a cheap one."""
    stamp = NO_STAMP
    if isinstance(dependency, ViewDependency):
        view, keys = dependency.open(files, views)
        stamp = view.stamp(keys)
    elif isinstance(dependency, OWN_FILE_DEPENDENCIES):
        stamp = files.stats.get(dependency.name, ABSENT).stamp
        if isinstance(dependency, SourceDependency) and stamp != dependency.stamp:
            stamp = files.stamped_digest(dependency.name).stamp  # the one that goes with the content that was compared
    else:
        return dependency
    return dependency if stamp == dependency.stamp else dependency._replace(stamp=stamp)


def newest_source_date(dependencies: Iterable[Dependency], files: PackFiles, views: Views | None = None) -> int:
    """The date, in nanoseconds, of the newest of the pack's sources that a job depends on. 0 if there is none.

    The engine's baker goes by dates, and would bake again an output that is older than this. Without `views`, the
    sources that the job read through a view do not count.
    """
    newest = 0
    for dependency in dependencies:
        if isinstance(dependency, OWN_FILE_DEPENDENCIES):
            newest = max(newest, files.stats.get(dependency.name, ABSENT).modified)
        elif views and isinstance(dependency, ViewDependency) and is_within_pack(dependency):
            view, keys = dependency.open(files, views)
            newest = max(newest, view.newest_date(keys))
    return newest
