"""Runs the panel's real bakes, one at a time and on a thread of their own, and tells how the latest one stands.

    idle --> baking --+--> writing --+--> done
                      |              +--> failed
                      +--> failed
                      +--> cancelled

Cancel counts at once: a bake writes only if it can still go from `baking` to `writing`. Its thread may be in a step
that cannot be stopped, such as reading a mesh, and then ends unnoticed.
"""

import logging
import time
from collections.abc import Sequence
from functools import partial
from threading import Event, Lock, Thread
from typing import Any, NamedTuple

from gpubake.errors import BakeError, Cancelled, ConfigError, UsageError
from gpubake.files.confinement import require_inside
from gpubake.mesh_map_bake import plan_bake, run_bake
from gpubake.meshmaps.assets.earlier_bake import HighMeshLeftOut
from gpubake.meshmaps.assets.plan import AssetPlan, PaintedMaps, WriteOptions
from gpubake.meshmaps.assets.sidecar import sidecar_path
from gpubake.meshmaps.assets.write import write_mesh_maps
from gpubake.meshmaps.baked import BakedMeshMaps
from gpubake.meshmaps.local_bake import BakeControls
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.panel.project import PanelProject
from gpubake.web.set_view import shorten_paths

_PERMISSION_BY_REFUSAL: dict[type, str] = {PaintedMaps: "overwrite_painted", HighMeshLeftOut: "drop_high"}


class FullBakeStatus(NamedTuple):
    """How the latest bake stands."""

    number: int = 0  # counts the bakes of this panel
    state: str = "idle"
    fraction: float | None = None  # of the rows of texels that are measured; None while the meshes are prepared
    error: str | None = None  # why it failed
    permission: str | None = None  # the field of `WriteOptions` with which it would not have been refused
    sets: Sequence[str] = ()  # the names of those that it has written
    warnings: Sequence[str] = ()
    seconds: float = 0
    device: str = ""


class FullBakes:
    """The bakes of one panel. Threads may share it."""

    def __init__(self, project: PanelProject, controls: BakeControls) -> None:
        self.status = FullBakeStatus()
        self._project = project
        self._controls = controls
        self._cancel = Event()
        self._thread: Thread | None = None
        self._lock = Lock()

    def start(self, recipe: MeshMapRecipe, options: WriteOptions) -> None:
        """Start a bake, and return at once. Raises `UsageError` if one is running."""
        with self._lock:
            if self.status.state in ("baking", "writing"):
                raise UsageError("a bake is running; wait for it, or cancel it")
            number = self.status.number + 1
            self.status = FullBakeStatus(number, "baking")
            self._cancel = Event()
            controls = self._controls._replace(cancel=self._cancel, progress=partial(self._report_rows, number))
            self._thread = Thread(target=self._run, args=(number, recipe, options, controls), daemon=True)
            self._thread.start()

    def cancel(self) -> None:
        """Make sure that the running bake changes no file, unless it has already begun to write."""
        with self._lock:
            if self.status.state == "baking":
                self._cancel.set()
                self.status = self.status._replace(state="cancelled")

    def close(self) -> None:
        """Cancel the running bake, or wait until it has been written."""
        self.cancel()
        if self._thread and self.status.state == "writing":
            self._thread.join()

    def _update(self, number: int, **changes: Any) -> bool:
        """Change the status of one bake. Returns False, and changes nothing, if that has been cancelled."""
        with self._lock:
            is_current = self.status.number == number and self.status.state != "cancelled"
            if is_current:
                self.status = self.status._replace(**changes)
            return is_current

    def _report_rows(self, number: int, done: int, total: int) -> None:
        self._update(number, fraction=done / total)

    def _run(self, number: int, recipe: MeshMapRecipe, options: WriteOptions, controls: BakeControls) -> None:
        try:
            self._bake_and_write(number, recipe, options, controls)
        except Cancelled:
            pass
        except (BakeError, ConfigError) as error:
            message = shorten_paths(str(error), self._project.folder)
            self._update(number, state="failed", error=message, permission=_PERMISSION_BY_REFUSAL.get(type(error)))
        except MemoryError:
            self._update(number, state="failed", error="there is not enough memory; bake fewer maps at once")
        except Exception as error:  # the page must not wait for ever
            logging.getLogger("gpubake").exception("error: the bake failed")
            self._update(number, state="failed", error=f"gpubake itself failed, with {error!r}")

    def _bake_and_write(
        self, number: int, recipe: MeshMapRecipe, options: WriteOptions, controls: BakeControls
    ) -> None:
        started = time.perf_counter()
        folder = self._project.folder
        plan = plan_bake(recipe, controls, inside=folder)
        self._check_writes(plan.outline, options)
        baked = run_bake(plan, controls)
        self._check_writes(plan.outline, options)  # the project may have changed meanwhile

        if self._update(number, state="writing"):
            written = write_mesh_maps(baked, folder, **options._asdict())
            self._update(
                number,
                state="done",
                sets=list(dict.fromkeys(asset.set for asset in written.maps)),
                warnings=[shorten_paths(warning, folder) for warning in written.warnings],
                seconds=time.perf_counter() - started,
                device=baked.device,
            )

    def _check_writes(self, outline: BakedMeshMaps, options: WriteOptions) -> None:
        """Raise `BakeError` if the project would refuse these maps, or a link would take a file out of it."""
        folder = self._project.folder
        self._project.check_own_paths()
        plan = AssetPlan(outline, folder, options)
        for path in (*plan.files, *(sidecar_path(folder / asset.path) for asset in plan.assets)):
            require_inside(path, folder)
