"""Bakes a project's stale sets of mesh maps again by their recipes, on this machine or on a cluster.

A *recipe* is the files and options that a set was baked with. Sets with one recipe are one bake, and are written all or
not at all. A bake that fails does not stop the others. The modules that bake are imported only if a set is stale.
"""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple

from gpubake.cache.options import CacheChoice, choose_cache
from gpubake.devices import check_device
from gpubake.errors import BakeError, Cancelled, ConfigError
from gpubake.meshmaps.assets import transaction
from gpubake.meshmaps.assets.plan import AssetPlan, WriteOptions
from gpubake.meshmaps.assets.staleness import SetStatus, check_sets
from gpubake.meshmaps.assets.write import write_mesh_maps
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.settings import MeshMapSettings
from gpubake.project.options import read_options

if TYPE_CHECKING:
    from gpubake.cache.shared import SharedCache
    from gpubake.cluster.client import DaskCluster, SubmittedBake
    from gpubake.meshmaps.plan import MeshMapPlan

# So much work is sent ahead, so that a cluster is busy while this process reads and writes.
_QUEUED_BANDS_PER_THREAD = 3


class RebakedMeshMaps(NamedTuple):
    """What `rebake_mesh_maps` has found and done.

    Every set is in `baked`, `failures`, `up_to_date` or `without_recipe`.
    """

    baked: dict[str, list[str]]  # by set, why it was baked; in a dry run, why it would be
    failures: dict[str, str]  # by set, why it could not be baked. Its files are as they were
    up_to_date: list[str]
    without_recipe: list[str]  # those that an earlier gpubake or another program made. They are left alone
    warnings: list[str]


class _Rebake:
    """Bakes and writes groups of stale sets, and notes in `result` how each has ended."""

    def __init__(
        self,
        project: Path,
        result: RebakedMeshMaps,
        overwrite_painted: bool,
        on_start: Callable[[str, Sequence[str]], None] | None,
        cancel: Event | None,
        cache: "SharedCache | None",
        is_forced: bool,
    ) -> None:
        self._cache = cache
        self._is_forced = is_forced
        self._project = project
        self._result = result
        self._overwrite_painted = overwrite_painted
        self._on_start = on_start
        self._cancel = cancel

    def bake_here(self, groups: Mapping[MeshMapRecipe, list[SetStatus]], device: str, jobs: int | None) -> None:
        """Bake one group after another in this process."""
        from gpubake.mesh_map_bake import run_bake
        from gpubake.meshmaps.local_bake import BakeControls

        for recipe, sets in groups.items():
            with self._noting_failure(sets):
                plan = self._plan(recipe, sets)
                if not self._write_from_cache(plan.outline, sets):
                    self._store_and_write(
                        plan.outline, run_bake(plan, BakeControls(device, jobs, cancel=self._cancel)), sets
                    )

    def bake_on_cluster(
        self, groups: Mapping[MeshMapRecipe, list[SetStatus]], device: str, cluster: "DaskCluster"
    ) -> None:
        """Keep a cluster supplied with groups, and write each as it comes back."""
        queue: deque[tuple[SubmittedBake, BakedMeshMaps, list[SetStatus]]] = deque()

        def bands_behind_oldest() -> int:
            return sum(bake.band_count for bake, _, _ in list(queue)[1:])

        def write_oldest() -> None:
            bake, outline, sets = queue.popleft()
            with self._noting_failure(sets):
                self._store_and_write(outline, cluster.wait(bake, self._check_cancelled), sets)

        for recipe, sets in groups.items():
            with self._noting_failure(sets):
                plan = self._plan(recipe, sets)
                if not self._write_from_cache(plan.outline, sets):
                    queue.append((cluster.submit(plan, device), plan.outline, sets))
            while bands_behind_oldest() >= _QUEUED_BANDS_PER_THREAD * cluster.thread_count:
                write_oldest()
        while queue:
            write_oldest()

    def _check_cancelled(self) -> None:
        if self._cancel is not None and self._cancel.is_set():
            raise Cancelled

    def _plan(self, recipe: MeshMapRecipe, sets: Sequence[SetStatus]) -> "MeshMapPlan":
        """Read a group's meshes. If the project would refuse its maps, raise before any ray is cast."""
        from gpubake.meshmaps.plan import MeshMapPlan

        self._check_cancelled()
        if self._on_start:
            for status in sets:
                self._on_start(status.name, status.reasons)
        try:
            plan = MeshMapPlan(recipe, [status.source for status in sets])
        except ConfigError as error:  # an option that no longer fits the meshes is this group's fault alone
            raise BakeError(error) from None
        AssetPlan(plan.outline, self._project, WriteOptions(self._overwrite_painted))
        return plan

    def _write_from_cache(self, outline: BakedMeshMaps, sets: Sequence[SetStatus]) -> bool:
        """Write a group's maps if the cache has them, and return whether it has."""
        if self._cache is None or self._is_forced:
            return False
        from gpubake.meshmaps.cached_maps import fetch_maps

        fetched = fetch_maps(self._cache, outline)
        if fetched:
            self._write(fetched, sets)
        return fetched is not None

    def _store_and_write(self, outline: BakedMeshMaps, baked: BakedMeshMaps, sets: Sequence[SetStatus]) -> None:
        if self._cache:
            from gpubake.meshmaps.cached_maps import store_maps

            store_maps(self._cache, outline, baked)
        self._write(baked, sets)

    def _write(self, baked: BakedMeshMaps, sets: Sequence[SetStatus]) -> None:
        written = write_mesh_maps(baked, self._project, overwrite_painted=self._overwrite_painted)
        self._result.warnings.extend(written.warnings)
        self._result.baked.update({status.name: list(status.reasons) for status in sets})

    @contextmanager
    def _noting_failure(self, sets: Sequence[SetStatus]) -> Iterator[None]:
        try:
            yield
        except BakeError as error:
            self._result.failures.update({status.name: str(error) for status in sets})


def _choose_sets(statuses: list[SetStatus], names: Collection[str]) -> list[SetStatus]:
    """The sets with these names, or all if there are none. Raises `ConfigError` for a name that no set has."""
    known_names = [status.name for status in statuses]
    for name in names:
        if name not in known_names:
            raise ConfigError(f"there is no set called {name!r}; the sets are {', '.join(map(repr, known_names))}")
    return [status for status in statuses if not names or status.name in names]


def rebake_mesh_maps(
    project: str | os.PathLike[str] = ".",
    *,
    sets: Collection[str] = (),
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
    dry_run: bool = False,
    overwrite_painted: bool = False,
    scheduler: str | None = None,
    device: str = "auto",
    jobs: int | None = None,
    cache: CacheChoice = None,
    on_start: Callable[[str, Sequence[str]], None] | None = None,
    cancel: Event | None = None,
) -> RebakedMeshMaps:
    """Bake every set of a project whose meshes, options or baker have changed. The options are the command line's.

    `settings` has new values for those sets' settings, by keyword of `MeshMapSettings`. `on_start(set, reasons)` is
    called on this thread as each set is begun. What could not be baked is in the result's `failures`. Raises
    `ConfigError` if an option, the device or the cluster is wrong, and `Cancelled`.
    """
    folder = Path(project)
    if not folder.is_dir():
        raise ConfigError(f"the project {folder} is not a folder")
    if jobs is not None and jobs < 1:
        raise ConfigError(f"jobs is {jobs}; it must be at least 1")
    MeshMapSettings(**settings or {})  # refuses a wrong value even if there is no set
    check_device("auto" if scheduler and device == "cuda" else device)  # only the workers need a card
    cache_options = choose_cache(cache, read_options(folder))

    with ExitStack() as closing:
        cluster = None
        if scheduler is not None and not dry_run:
            from gpubake.cluster.client import DaskCluster

            cluster = closing.enter_context(DaskCluster(scheduler))
        transaction.recover(folder)

        result = RebakedMeshMaps({}, {}, [], [], [])
        groups: dict[MeshMapRecipe, list[SetStatus]] = {}
        for status in _choose_sets(check_sets(folder, settings or {}), [sets] if isinstance(sets, str) else sets):
            if status.fault:
                result.failures[status.name] = status.fault
            elif status.recipe is None:
                result.without_recipe.append(status.name)
            elif status.reasons or force:
                groups.setdefault(status.recipe, []).append(
                    status._replace(reasons=status.reasons or ["it was forced"])
                )
            else:
                result.up_to_date.append(status.name)

        shared_cache = None
        if cache_options and groups and not dry_run:
            from gpubake.cache.shared import SharedCache

            shared_cache = SharedCache(cache_options)
            closing.callback(shared_cache.close)
        rebake = _Rebake(folder, result, overwrite_painted, on_start, cancel, shared_cache, is_forced=force)
        if dry_run:
            result.baked.update({status.name: list(status.reasons) for group in groups.values() for status in group})
        elif cluster:
            rebake.bake_on_cluster(groups, device, cluster)
        elif groups:
            rebake.bake_here(groups, device, jobs)
    return result
