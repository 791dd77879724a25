"""Views, by which a job depends on a small part of something large.

A map uses a few of the game's thousands of prototypes. If it depended on the file that holds them all, every edit of a
prototype would bake every map again. So it consults a view with the *keys* of those few, and is stale only when the
content of one of those keys changes.
"""

from collections.abc import Sequence
from threading import Lock
from typing import ClassVar, TypeVar

from xxhash import xxh3_64_intdigest

from gpubake.bakers.resources import Resources, digest_or_missing
from gpubake.files.stamps import NO_STAMP, digest_of
from gpubake.project.sources import PackFiles
from gpubake.workers.shared import Shared

_ViewType = TypeVar("_ViewType", bound="View")


class View:
    """A table from keys to content. One view serves all the jobs of an order, on several threads.

    It must give the same answers all through that order, so it keeps what it has read.
    """

    by_name: ClassVar[dict[str, type["View"]]] = {}  # every subclass, since the journal knows a view by its name
    is_of_pack = False  # whether it looks only at the sources of the job's own pack

    def __init_subclass__(cls) -> None:
        View.by_name[cls.__name__] = cls

    def __init__(self, files: PackFiles, resources: Resources) -> None:
        self.files = files
        self.resources = resources

    def content(self, key: str) -> bytes:
        """All that a job may learn about a key."""
        raise NotImplementedError

    def stamp(self, keys: Sequence[str]) -> int:
        """A number that is cheaper to get than the keys' content, and changes whenever that does.

        A view that has no such number returns NO_STAMP.
        """
        return NO_STAMP

    def stamp_of_outputs(self, paths: Sequence[str]) -> int:
        """A stamp for content that comes from some outputs alone. It is made of their digests, so none is read."""
        digests = " ".join(map(self.resources.output_digest, paths))
        return xxh3_64_intdigest(digests.encode())

    def newest_date(self, keys: Sequence[str]) -> int:
        """The date, in nanoseconds, of the newest source behind the keys. It is asked only if `is_of_pack`."""
        return 0

    def describe(self, keys: Sequence[str]) -> str:
        """What the keys stand for, as the subject of "... changed" in `--explain`."""
        raise NotImplementedError


class Views:
    """The views of one order. Each is made when it is first asked for."""

    def __init__(self, resources: Shared[Resources]) -> None:
        self._resources = resources
        self._lock = Lock()
        self._views: dict[tuple[type[View], PackFiles | None], View] = {}
        self._digests: dict[tuple[View, tuple[str, ...]], str] = {}
        self._common_resources: dict[str, tuple[bytes | None, str]] = {}

    def __reduce__(self) -> tuple[type["Views"], tuple[Shared[Resources]]]:
        """A helper process makes its own views, and gets the resources only if a job asks about them."""
        return Views, (self._resources,)

    @property
    def resources(self) -> Resources:
        """The other packs, and the outputs of lower orders."""
        return self._resources.get()

    def get(self, view_type: type[_ViewType], files: PackFiles) -> _ViewType:
        """The view of a type, for a job of the pack with these files."""
        key = (view_type, files if view_type.is_of_pack else None)
        with self._lock:
            if key not in self._views:
                self._views[key] = view_type(files, self.resources)
            view = self._views[key]
        assert isinstance(view, view_type)
        return view

    def common_resource(self, path: str) -> tuple[bytes | None, str]:
        """The content and the digest of a resource, which is read only once. None and MISSING if there is none."""
        if path not in self._common_resources:
            content = self.resources.read_output(self.resources.find_resource(path))
            self._common_resources[path] = (content, digest_or_missing(content))
        return self._common_resources[path]

    def digest(self, view: View, keys: Sequence[str]) -> str:
        """One digest of the content of all the keys, in their order."""
        question = (view, tuple(keys))
        if question not in self._digests:
            contents = list(map(view.content, keys))
            sizes = repr(list(map(len, contents))).encode()  # so that bytes cannot move between keys unseen
            self._digests[question] = digest_of(sizes + b"".join(contents))
        return self._digests[question]
