"""Finds the sets of a project that are stale, says why, and gives the recipe that brings each up to date.

A set's sidecars have its *recipe*, which is its files and options, and a *record* of how things stood when it was
baked. A set is stale if one of its files, its recipe or the baker has changed since, or if one of its maps is missing.

A set keeps its own settings, but follows a setting that someone has edited in the project's file since its bake. A
value that another bake has merely saved there does not spread, or one small prop would shrink every other set.
"""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from gpubake.errors import BakeError
from gpubake.files.confinement import lies_inside
from gpubake.files.stamps import digest_of_file
from gpubake.meshmaps.assets.library import ScannedMap, scan_maps, stored_recipe_of
from gpubake.meshmaps.assets.ownership import name_without_tile, originals_by_tile_and_usage, tile_of
from gpubake.meshmaps.assets.plan import is_as_baked
from gpubake.meshmaps.assets.sidecar import read_sidecar
from gpubake.meshmaps.assets.stored_recipe import BakeRecord, parse_record, recipe_digest, stored_path
from gpubake.meshmaps.assets.stored_settings import read_settings_file, setting_text
from gpubake.meshmaps.recipe import MeshMapRecipe, baker_identity
from gpubake.meshmaps.settings import MeshMapSettings


class SetStatus(NamedTuple):
    """How one set of a project stands. All UDIM tiles of a mesh count as one set here."""

    name: str
    source: str  # what a bake calls it: its mesh's or material's own name
    recipe: MeshMapRecipe | None  # None if it has none, or one that cannot be read
    reasons: Sequence[str] = ()  # why it is stale; empty if it is not
    fault: str | None = None  # why its recipe cannot be read


def _paths_by_guid(project: Path) -> dict[str, Path]:
    """Every model under `Assets/` that has a sidecar, by its GUID."""
    paths = {}
    for folder, _, names in os.walk(project / "Assets"):
        for name in names:
            if name.lower().endswith((".fbx", ".obj", ".gltf", ".glb", ".ply")):
                sidecar = read_sidecar(Path(folder, name))
                if sidecar and sidecar.guid:
                    paths[sidecar.guid] = Path(folder, name)
    return paths


class _SetChecker:
    """Checks the sets of one project.

    `overrides` has values, by field, that all sets are to take for their settings. With `stays_inside`, a file outside
    the project is not read, and counts as unchanged.
    """

    def __init__(self, project: Path, overrides: Mapping[str, Any], stays_inside: bool = False) -> None:
        self._project = project
        self._stays_inside = stays_inside
        self._overrides = overrides
        self._stored = read_settings_file(project)
        self._digest_of_file = cache(digest_of_file)  # many sets have the same files
        self._paths_by_guid = cache(_paths_by_guid)

    def check(self, name: str, all_maps: Sequence[ScannedMap]) -> SetStatus:
        """How the set with these maps stands. They are in the order of their usages."""
        maps = list(originals_by_tile_and_usage(all_maps, self._project).values())
        maps.sort(key=all_maps.index)
        first_map = maps[0]  # the normal map, which every bake makes
        facts = first_map.sidecar.facts
        source = facts.source or name
        try:
            recipe = stored_recipe_of(first_map, self._project)
        except BakeError as error:
            return SetStatus(name, source, None, fault=str(error))
        if recipe is None:
            return SetStatus(name, source, None)

        record = parse_record(facts.record)
        is_edited = record is not None and record.recipe != recipe_digest(facts.recipe or "")
        settings = self._current_settings(recipe.settings, None if is_edited else record)
        reasons = list(self._changes_since(record))
        if is_edited:
            reasons.append("its recipe was edited")
        reasons += _setting_changes(recipe.settings, settings)
        reasons += self._missing_maps(maps, record)

        # Maps that the last bake left out stay in the set, so they are brought up to date with it.
        left_out = [
            scanned for scanned in maps if scanned.asset.usage not in settings.maps and self._is_as_baked(scanned)
        ]
        if left_out and settings.maps == recipe.settings.maps:
            settings = dataclasses.replace(
                settings, maps=[*settings.maps, *(scanned.asset.usage for scanned in left_out)]
            )
            for scanned in left_out:
                if not reasons and any(self._changes_since(parse_record(scanned.sidecar.facts.record))):
                    reasons.append(f"its {scanned.asset.usage} map is older than the rest")

        recipe = recipe._replace(settings=settings)
        if first_map.asset.model and self._may_read(str(recipe.low.absolute())) and not recipe.low.exists():
            moved_model = self._paths_by_guid(self._project).get(first_map.asset.model)
            if moved_model:
                reasons = [f"its model has moved to {stored_path(moved_model, self._project)}"]
                recipe = recipe._replace(low=moved_model)
        return SetStatus(name, source, recipe, reasons)

    def _current_settings(self, own: MeshMapSettings, record: BakeRecord | None) -> MeshMapSettings:
        """A set's own settings, with the edits of the project's file since its bake, and then the overrides."""
        if record is None:
            return dataclasses.replace(own, **self._overrides)
        edited = {}
        for field in dataclasses.fields(own):
            name = field.name
            now = setting_text(self._stored.settings, name)
            was_saved_by_a_bake = self._stored.given.get(name) == now and record.given.get(name) != now
            if now != record.project.get(name, setting_text(own, name)) and not was_saved_by_a_bake:
                edited[name] = getattr(self._stored.settings, name)
        return dataclasses.replace(own, **(edited | dict(self._overrides)))

    def _changes_since(self, record: BakeRecord | None) -> Iterator[str]:
        """Yield what has changed of the files and the baker since a bake."""
        if record is None:
            yield "the record of its bake is damaged"
            return
        for path, digest in record.files.items():
            if not self._may_read(path):
                continue
            current_digest = self._digest_of_file(self._project / path)
            if current_digest != digest:
                yield f"{path} changed" if current_digest else f"{path} is missing"
        if record.baker != baker_identity():
            yield "gpubake changed"

    def _missing_maps(self, maps: Sequence[ScannedMap], record: BakeRecord | None) -> list[str]:
        """A reason for each usage of the last bake that some tile no longer has."""
        present = {(tile_of(one), one.asset.usage) for one in maps if (self._project / one.asset.path).is_file()}
        tiles = {tile_of(one) for one in maps if one.sidecar.facts.record == maps[0].sidecar.facts.record}
        usages = record.maps if record else []
        return [
            f"its {usage} map is missing" for usage in usages if any((tile, usage) not in present for tile in tiles)
        ]

    def _may_read(self, path: str) -> bool:
        return not self._stays_inside or lies_inside(self._project / path, self._project)

    def _is_as_baked(self, scanned: ScannedMap) -> bool:
        if not self._may_read(scanned.asset.path):
            return False
        try:
            return is_as_baked((self._project / scanned.asset.path).read_bytes(), scanned.sidecar)
        except OSError:
            return False


def _setting_changes(old: MeshMapSettings, new: MeshMapSettings) -> Iterator[str]:
    for field in dataclasses.fields(old):
        before = setting_text(old, field.name)
        after = setting_text(new, field.name)
        if before != after:
            yield f"the setting {field.name.replace('_', '-')} changed from {before} to {after}"


def check_sets(project: Path, overrides: Mapping[str, Any]) -> list[SetStatus]:
    """How every set of a project stands, if its settings are to take the values of `overrides`, which are by field.

    Raises `ConfigError` if the project's settings cannot be read, or an override is not allowed.
    """
    maps_by_set: dict[str, list[ScannedMap]] = {}
    for scanned in scan_maps(project, warns=True):
        maps_by_set.setdefault(name_without_tile(scanned), []).append(scanned)
    checker = _SetChecker(project, overrides)
    return [checker.check(name, maps) for name, maps in maps_by_set.items()]


def check_set_inside(project: Path, name: str, maps: Sequence[ScannedMap]) -> SetStatus:
    """How the set with these maps stands, as far as the files inside the project tell. Raises `ConfigError`."""
    return _SetChecker(project, {}, stays_inside=True).check(name, maps)
