"""Sends plans of mesh maps to a Dask cluster, and gathers their files.

The client reads the meshes and sends them as arrays, so the workers need no shared disk. It sends them as a task's
argument, which the scheduler keeps. So whatever a lost worker held can be worked out again on another.

A *tile* is a unit square of UV space, which is split into *bands* of rows for the workers. `tasks` draws the graph.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from types import TracebackType
from typing import Any, NamedTuple, Self

from gpubake.cluster import tasks
from gpubake.errors import BakeError, ConfigError
from gpubake.kernels.maps.texel import BLOCK_SIDE
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.meshmaps.cost import estimate_cpu_seconds
from gpubake.meshmaps.encode import SCALED_USAGES
from gpubake.meshmaps.plan import MeshMapPlan
from gpubake.meshmaps.recipe import baker_identity
from gpubake.meshmaps.tile_encoder import ScaleGroup, SetTile, scale_group

CONNECT_SECONDS = 4.0
"""How long the scheduler may take to answer, and then to have a worker."""

NO_WORKER_SECONDS = 60.0
"""How long a bake waits after the last worker has gone. One that is being restarted is back well before."""

_BAND_SECONDS = 2.0  # of one core's work: long against the cost of a task, and short enough to balance the load
_POLL_SECONDS = 0.25


class SubmittedBake(NamedTuple):
    """A plan that the cluster is working on."""

    plan: MeshMapPlan
    parts: list[Any]  # a Dask future for each `tasks.EncodedPart`
    band_count: int


def _bands(height: int, tile_seconds: float) -> list[range]:
    """Divide a tile's rows into bands of whole blocks."""
    band_count = math.ceil(tile_seconds / _BAND_SECONDS)
    band_rows = math.ceil(height / band_count / BLOCK_SIDE) * BLOCK_SIDE
    return [range(first, min(first + band_rows, height)) for first in range(0, height, band_rows)]


def _usages_by_places(plan: MeshMapPlan) -> dict[tuple[SetTile, ...], list[str]]:
    """The maps that each task of encoding makes, by its tiles. Maps that share a scale must be in one task."""
    settings = plan.recipe.settings
    usages_by_places: dict[tuple[SetTile, ...], list[str]] = {}
    places_by_group: dict[ScaleGroup, list[SetTile]] = {}
    for place in plan.places:
        for usage in settings.maps:
            if usage in SCALED_USAGES:
                places_by_group.setdefault(scale_group(usage, place, settings), []).append(place)
            else:
                usages_by_places.setdefault((place,), []).append(usage)
    for group, places in places_by_group.items():
        usages_by_places.setdefault(tuple(places), []).append(group.usage)
    return usages_by_places


class DaskCluster:
    """A connection to a Dask scheduler whose workers all have this very gpubake. Use it in a `with` statement.

    Raises `ConfigError` if Dask is not installed, the scheduler does not answer, or its workers are unfit.
    """

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise ConfigError("--scheduler needs Dask; install gpubake with its cluster extra") from None

        self._address = address
        self._priority = 0
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="gpubake")
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            raise ConfigError(f"the scheduler {address} cannot be reached: {error}") from None
        try:
            self.thread_count = self._check_machines()
        except BaseException:
            self._close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._close()

    def submit(self, plan: MeshMapPlan, device_name: str) -> SubmittedBake:
        """Send a plan to the cluster, and return at once. The workers take the device `device_name`."""
        import dask

        identity = baker_identity()
        settings = plan.recipe.settings
        tile_seconds = estimate_cpu_seconds(settings, plan.recipe.is_projected, thread_count=1)
        bands = _bands(settings.size[1], tile_seconds)
        usages_by_places = _usages_by_places(plan)
        reader_counts = Counter(place for places in usages_by_places for place in places)

        no_size_warning = {"distributed.admin.large-graph-warning-threshold": "1TB"}  # large meshes are meant to go
        with dask.config.set(no_size_warning):
            prepared = self._submit(tasks.prepare, client_identity=identity, plan=plan)
        encoding = self._submit(tasks.encoding_of, prepared)
        measure = partial(
            self._submit,
            tasks.measure_band,
            prepared,
            client_identity=identity,
            device_name=device_name,
            cpu_seconds=tile_seconds * len(plan.places),
        )

        # Tasks run in the order in which they are made. So a tile is encoded and freed before many more are measured.
        parts = []
        inputs: dict[tuple[SetTile, ...], list[Any]] = {places: [] for places in usages_by_places}
        for place in plan.places:
            measured = [measure(place=place, rows=rows) for rows in bands]
            for places, usages in usages_by_places.items():
                if place not in places:
                    continue
                if reader_counts[place] == 1:
                    inputs[places] += measured
                else:
                    inputs[places] += [self._submit(tasks.select_maps, band, usages=usages) for band in measured]
                if place == places[-1]:
                    own_bands = inputs.pop(places)
                    parts.append(
                        self._submit(tasks.encode_tiles, encoding, *own_bands, client_identity=identity, places=places)
                    )
        return SubmittedBake(plan, parts, len(bands) * len(plan.places))

    def wait(self, bake: SubmittedBake, check_cancelled: Callable[[], None]) -> BakedMeshMaps:
        """Wait for a bake's files. Raises `BakeError` if the bake fails, and `ConfigError` if the cluster does."""
        import distributed

        try:
            parts: list[tasks.EncodedPart] = [self._result(future, check_cancelled) for future in bake.parts]
        except distributed.KilledWorker:
            raise BakeError(
                f"{bake.plan.recipe.low}: several workers died while baking it; they may lack memory"
            ) from None
        except MemoryError:
            raise BakeError(f"{bake.plan.recipe.low}: a worker has not enough memory for it") from None
        except (OSError, CancelledError, distributed.client.FutureCancelledError):
            raise ConfigError(f"the connection to the scheduler {self._address} was lost") from None

        device_names = sorted({name for part in parts for name in part.device_names})
        return bake.plan.finish([part.tiles for part in parts], parts[0].id_count, " and ".join(device_names))

    def _submit(self, function: Callable[..., Any], *futures: Any, **keywords: Any) -> Any:
        """Make a task of `function(*results of the futures, **keywords)`, to run after all earlier ones."""
        self._priority -= 1
        try:
            # Dask would search the keywords for futures, and rebuild their named tuples. A partial hides them.
            return self._client.submit(partial(function, **keywords), *futures, pure=False, priority=self._priority)
        except OSError:
            raise ConfigError(f"the connection to the scheduler {self._address} was lost") from None

    def _result(self, future: Any, check_cancelled: Callable[[], None]) -> Any:
        """Wait for a task, but not on a cluster that has lost all its workers."""
        last_seen_workers = time.monotonic()
        while True:
            check_cancelled()
            with suppress(TimeoutError):
                future.exception(_POLL_SECONDS)
                return future.result()
            if self._client.nthreads():
                last_seen_workers = time.monotonic()
            elif time.monotonic() - last_seen_workers > NO_WORKER_SECONDS:
                raise ConfigError(f"the scheduler {self._address} has lost all its workers")

    def _check_machines(self) -> int:
        """Make sure that the scheduler and all workers have this gpubake. Return how many threads the workers have."""
        try:
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise ConfigError(f"the scheduler {self._address} has no workers; start some with `dask worker`") from None

        identities = {
            f"the worker {name}": answer for name, answer in self._client.run(baker_identity, on_error="return").items()
        }
        try:
            identities["the scheduler"] = self._client.run_on_scheduler(baker_identity)  # it unpacks the tasks too
        except (ImportError, AttributeError) as error:
            identities["the scheduler"] = error
        for machine, identity in identities.items():
            if identity != baker_identity() and not isinstance(identity, OSError):  # that one has only just gone
                found = f"gpubake {identity}" if isinstance(identity, str) else "another version of gpubake, or none"
                raise ConfigError(
                    f"{machine} has {found}, and this machine has {baker_identity()}; install the same version there, "
                    "and start it again"
                )
        return sum(self._client.nthreads().values())

    def _close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)
