"""Makes what the panel's page shows: the view of a set that is in the project, or of a quick bake.

A *quick bake* is a bake of one set with few texels and rays, on the CPU. It writes nothing. It and the meshes of the
views share the last model that was read, so that a changed setting costs neither reading nor building a BVH again.
"""

import dataclasses
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from threading import Event, Lock
from typing import NamedTuple, TypedDict

from gpubake.devices import open_cpu
from gpubake.errors import BakeError, ConfigError, within
from gpubake.meshmaps.assets.names import tile_suffix
from gpubake.meshmaps.assets.staleness import check_set_inside
from gpubake.meshmaps.baked import MeshMap
from gpubake.meshmaps.local_bake import BakeControls, bake_plan
from gpubake.meshmaps.open_model import ModelSlot, OpenModel
from gpubake.meshmaps.plan import MeshMapPlan
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.survey import survey_projection
from gpubake.panel.project import PanelProject
from gpubake.panel.resources import ResourceStore
from gpubake.web.set_view import (
    NO_RECIPE,
    MapPictures,
    MapView,
    SetView,
    describe_set,
    map_pictures,
    shorten_paths,
    stale_notes,
)
from gpubake.web.shape_view import encode_missing_shape, encode_shape

QUICK_SIDE = 256
"""The most texels along a side of a quick bake."""

_CANCEL_CHECK_SECONDS = 0.05
_MIN_QUICK_SIDE = 32
_MAX_QUICK_RAYS = 16  # with 32, a prop of half a million triangles takes over a second on two cores
_MAX_QUICK_SUPERSAMPLING = 2
_MAX_HIGH_TRIANGLES = 1_500_000  # a high mesh with more is simplified


class QuickBake(TypedDict):
    """The result of a quick bake."""

    view: SetView
    size: tuple[int, int]  # of its maps
    sets: list[str]  # the names of all sets that the recipe gives, with a name for each UDIM tile
    meshes: list[str]  # the names of all low meshes in the model, baked or not


class _PlannedTile(NamedTuple):
    """One tile of a set that a recipe gives."""

    set_name: str
    number: int  # 0 without UDIM

    @classmethod
    def of(cls, mesh_map: MeshMap) -> "_PlannedTile":
        return cls(mesh_map.mesh, mesh_map.tile)

    @property
    def label(self) -> str:
        return self.set_name + tile_suffix(self.number)


def _quick_recipe(recipe: MeshMapRecipe, tile_count: int) -> MeshMapRecipe:
    """The recipe of a quick bake that must measure so many tiles. They share the texels that one would have."""
    settings = recipe.settings.reduced_to(max(round(QUICK_SIDE / math.sqrt(tile_count)), _MIN_QUICK_SIDE))
    settings = dataclasses.replace(
        settings,
        samples=min(settings.samples, _MAX_QUICK_RAYS),
        supersampling=min(settings.supersampling, _MAX_QUICK_SUPERSAMPLING),
        format="png",
        bits=8,
    )
    return recipe._replace(settings=settings)


class PanelViews:
    """Makes views, whose resources go into `resources`. Threads may share it."""

    def __init__(self, project: PanelProject, resources: ResourceStore, controls: BakeControls) -> None:
        self._project = project
        self._resources = resources
        self._controls = controls
        self._slot = ModelSlot(inside=project.folder)
        self._slot_lock = Lock()
        self._latest_cancel = Event()  # that of the quick bake which was asked for last
        self._cancel_lock = Lock()
        self._map_pictures = lru_cache(maxsize=1)(map_pictures)  # the page asks for both pictures of a map in turn

    def stored_set(self, name: str) -> SetView:
        """The view of a set in the project. Its files are read only when the page asks for them."""
        stored = next((stored for stored in self._project.sets() if stored.name == name), None)
        if stored is None:
            raise BakeError(f"there is no set called {name!r}")

        maps = [
            MapView(
                usage=asset.usage,
                path=asset.path,
                scale=asset.scale,
                depth=asset.depth,
                picture=self._resources.promise(partial(self._read_high_bytes, asset.path)),
                lowBytes=self._resources.promise(partial(self._read_low_bytes, asset.path)),
                stride=1,
            )
            for asset in (scanned.asset for scanned in stored.maps)
        ]
        notes = stale_notes(check_set_inside(self._project.folder, name, stored.maps).reasons)
        shape = self._promise_shape(stored.recipe, _PlannedTile(stored.source, stored.tile))
        return describe_set(name, maps, stored.recipe, notes, shape)

    def quick_bake(self, recipe: MeshMapRecipe, label: str | None) -> QuickBake:
        """Bake the set with this label, or else the first. Raises `Cancelled` if a later quick bake is asked for."""
        controls = self._controls._replace(cancel=self.cancel_quick_bake())
        with self._open_model(recipe, controls) as model:
            outline = model.plan(recipe).outline
            tiles = list(dict.fromkeys(map(_PlannedTile.of, outline.maps)))
            chosen = next((tile for tile in tiles if tile.label == label), tiles[0])
            plan = self._plan_quick_bake(model, recipe, tiles, chosen)
            baked = bake_plan(plan, controls, lambda measure: measure(open_cpu()))

        maps = [
            MapView(
                usage=mesh_map.usage,
                path=None,
                scale=mesh_map.scale,
                depth=mesh_map.depth,
                picture=self._resources.publish(mesh_map.data),
                lowBytes=None,
                stride=1,
            )
            for mesh_map in baked.maps
            if _PlannedTile.of(mesh_map) == chosen
        ]
        shape = self._promise_shape(baked.recipe, chosen)
        view = describe_set(chosen.label, maps, baked.recipe, baked.warnings, shape)
        return QuickBake(view=view, size=baked.settings.size, sets=[tile.label for tile in tiles], meshes=baked.meshes)

    def cancel_quick_bake(self) -> Event:
        """Stop the quick bake that is running, if any. Returns the event that will stop the next one."""
        with self._cancel_lock:
            self._latest_cancel.set()
            self._latest_cancel = Event()
            return self._latest_cancel

    @contextmanager
    def _open_model(self, recipe: MeshMapRecipe, controls: BakeControls) -> Iterator[OpenModel]:
        """Wait for the slot, and open a recipe's meshes in it. A cancelled wait ends, and frees its server thread."""
        while not self._slot_lock.acquire(timeout=_CANCEL_CHECK_SECONDS):
            controls.check_cancelled()
        try:
            controls.check_cancelled()
            yield self._slot.open(recipe)
        finally:
            self._slot_lock.release()

    def _read_high_bytes(self, path: str) -> bytes:
        return self._read_pictures(path).high_bytes

    def _read_low_bytes(self, path: str) -> bytes:
        return self._read_pictures(path).low_bytes

    def _read_pictures(self, path: str) -> MapPictures:
        with within(path):
            return self._map_pictures(self._project.read_map(path))

    @staticmethod
    def _plan_quick_bake(
        model: OpenModel, recipe: MeshMapRecipe, tiles: list[_PlannedTile], chosen: _PlannedTile
    ) -> MeshMapPlan:
        # The tiles that share a scale with the chosen one are measured too.
        tile_count = sum(recipe.settings.shared_scale or tile.set_name == chosen.set_name for tile in tiles)
        return model.plan(_quick_recipe(recipe, tile_count), [chosen.set_name])

    def _promise_shape(self, recipe: MeshMapRecipe | None, tile: _PlannedTile) -> str:
        if recipe is None:
            return self._resources.publish(encode_missing_shape(NO_RECIPE))
        return self._resources.promise(partial(self._encode_shape, recipe, tile))

    def _encode_shape(self, recipe: MeshMapRecipe, tile: _PlannedTile) -> bytes:
        try:
            self._project.check_recipe(recipe)
            with self._open_model(recipe, self._controls) as model:
                survey = survey_projection(model, recipe, tile.set_name, tile.number, self._controls.thread_count)
                return encode_shape(survey, model.cache, _MAX_HIGH_TRIANGLES, self._resources.publish)
        except (BakeError, ConfigError) as error:
            reason = shorten_paths(str(error), self._project.folder)
            return encode_missing_shape(f"The meshes cannot be shown: {reason}")
