"""Decides which set each mesh of a model is baked into. A *set* is the maps of one mesh, under one name.

Many models have a mesh called `Cube`, and a bake of one must never overwrite the maps of another. So a mesh has a row
of candidate names: `Cube`, `Cube_2`, and so on.

1. If the sidecars say that one of those sets is this mesh's of this model, the mesh keeps it.
2. Otherwise the mesh takes the first candidate that is free: it has no maps, or only maps that name no model.

All meshes go through step 1 before any goes through step 2, so that a new mesh cannot take the set of an old one.
Names that differ only in letter case are one name, as they are on Windows. A mesh with several UDIM tiles has
a set for each, named with the tile as a suffix, and these are claimed together.
"""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.meshmaps.assets.library import MAPS_FOLDER, ScannedMap
from gpubake.meshmaps.assets.names import (
    MAX_SETS_OF_ONE_NAME,
    candidate_set_names,
    parse_mesh_map_name,
    safe_name,
    tile_suffix,
)

_TILE_DIGITS = 4  # UDIM counts from 1001


class ModelIdentity(NamedTuple):
    """The model that is being baked, as the sidecars of its maps know it."""

    guid: str | None  # None for a model that lies outside `Assets/` and has no sidecar
    path_digest: str  # stands in for a missing GUID; else empty
    mesh_names: Collection[str]  # all that the model has, baked or not


class SetClaim(NamedTuple):
    """The set that a mesh is baked into."""

    name: str  # without the suffix of a tile
    existing_maps: list[ScannedMap]  # in all its tiles
    warnings: Sequence[str] = ()


def tile_of(scanned: ScannedMap) -> int:
    """The UDIM tile that a map's sidecar names, or 0 if it names none."""
    tile = scanned.sidecar.facts.tile or ""
    return int(tile) if tile.isdecimal() and len(tile) == _TILE_DIGITS else 0


def originals_by_tile_and_usage(maps: Sequence[ScannedMap], project: Path) -> dict[tuple[int, str], ScannedMap]:
    """One of a set's maps for each tile and usage: the first that still has its picture, or else the first.

    Any other is a user's copy, and is left alone.
    """
    originals: dict[tuple[int, str], ScannedMap] = {}
    for scanned in sorted(maps, key=lambda scanned: not (project / scanned.asset.path).is_file()):
        originals.setdefault((tile_of(scanned), scanned.asset.usage), scanned)
    return originals


def name_without_tile(scanned: ScannedMap) -> str:
    """The name of a map's set, less the suffix of its UDIM tile."""
    return scanned.asset.set.removesuffix(tile_suffix(tile_of(scanned)))


def _names_blocked_by_files(project_maps: Sequence[ScannedMap]) -> set[str]:
    """The casefolded names that no new set can have, because a user has renamed another set's map to such a file."""
    blocked = set()
    for scanned in project_maps:
        path = Path(scanned.asset.path)
        parsed = parse_mesh_map_name(path.name)
        if path.parent == MAPS_FOLDER and parsed and parsed.set.casefold() != scanned.asset.set.casefold():
            blocked.add(parsed.set.casefold())
    return blocked


def _warnings_for_new_set(mesh_name: str, set_name: str, adopted_maps: list[ScannedMap]) -> list[str]:
    """What a user should know when a mesh takes a set that it did not have before."""
    warnings = []
    if set_name.casefold() != safe_name(mesh_name).casefold():
        warnings.append(f"the set {safe_name(mesh_name)} belongs to another model or mesh, so this one is {set_name}")
    if any(scanned.sidecar.facts.file is not None for scanned in adopted_maps):
        warnings.append(f"the set {set_name} was of a file outside the project, and is now this model's")
    return warnings


class _SetAllocator:
    """Hands out a project's sets to the meshes of one model, each set at most once. All its keys are casefolded."""

    def __init__(self, project_maps: Sequence[ScannedMap], model: ModelIdentity) -> None:
        self._model = model
        self._model_mesh_names = {safe_name(mesh_name).casefold() for mesh_name in model.mesh_names}
        self._blocked = _names_blocked_by_files(project_maps)
        self._claimed: set[str] = set()
        self._maps_by_set: dict[str, list[ScannedMap]] = {}
        for scanned in project_maps:
            self._maps_by_set.setdefault(name_without_tile(scanned).casefold(), []).append(scanned)

    def claim_owned_set(self, mesh_name: str) -> SetClaim | None:
        """Claim the set that the mesh was baked into before, if there is one.

        For a model without a GUID, a set that names no model at all counts as its own too.
        """
        claim = self._claim_first_with(mesh_name, self._is_of_model)
        if claim is None and not self._model.guid:
            claim = self._claim_first_with(mesh_name, self._may_adopt)
        return claim

    def claim_free_set(self, mesh_name: str) -> SetClaim:
        """Claim the first of the mesh's candidate names that is free. Raises `BakeError` if none is."""
        for name, maps in self._unclaimed_candidates(mesh_name):
            if name.casefold() in self._blocked or self._is_name_of_other_mesh(name, mesh_name):
                continue
            if all(self._may_adopt(scanned) and self._is_of_mesh(scanned, name, mesh_name) for scanned in maps):
                set_name = name_without_tile(maps[0]) if maps else name  # an old set keeps its letter case
                self._claimed.add(set_name.casefold())
                return SetClaim(set_name, maps, _warnings_for_new_set(mesh_name, set_name, maps))
        raise BakeError(
            f"all {MAX_SETS_OF_ONE_NAME} sets that can be called {safe_name(mesh_name)!r} belong to others; "
            "rename the mesh"
        )

    def _claim_first_with(self, mesh_name: str, is_owned: Callable[[ScannedMap], bool]) -> SetClaim | None:
        """Claim the first candidate that has maps of this mesh which pass `is_owned`. The claim has only those maps."""
        for name, maps in self._unclaimed_candidates(mesh_name):
            owned = [scanned for scanned in maps if is_owned(scanned) and self._is_of_mesh(scanned, name, mesh_name)]
            if owned:
                self._claimed.add(name.casefold())
                return SetClaim(name_without_tile(owned[0]), owned)
        return None

    def _unclaimed_candidates(self, mesh_name: str) -> list[tuple[str, list[ScannedMap]]]:
        """Each candidate name that no mesh has claimed yet, with the maps that the project has under it."""
        names = [name for name in candidate_set_names(mesh_name) if name.casefold() not in self._claimed]
        return [(name, self._maps_by_set.get(name.casefold(), [])) for name in names]

    def _is_name_of_other_mesh(self, set_name: str, mesh_name: str) -> bool:
        """Whether a candidate such as `Cube_2` is the very name of another mesh of the model."""
        return set_name.casefold() in self._model_mesh_names and set_name != safe_name(mesh_name)

    def _is_of_mesh(self, scanned: ScannedMap, set_name: str, mesh_name: str) -> bool:
        """Whether a map of the set `set_name` can have been baked from a mesh of this name."""
        if scanned.sidecar.facts.source:
            return scanned.sidecar.facts.source == mesh_name
        # Sidecars that the Vixen engine's editor wrote do not name the mesh, so only the set's name can tell.
        return not self._is_name_of_other_mesh(set_name, mesh_name)

    def _is_of_model(self, scanned: ScannedMap) -> bool:
        """Whether a map's sidecar names this model: by its GUID, or by its path if it has none."""
        if self._model.guid:
            return scanned.asset.model == self._model.guid
        return not scanned.asset.model and scanned.sidecar.facts.file == self._model.path_digest

    def _may_adopt(self, scanned: ScannedMap) -> bool:
        """Whether this model may take over a map whose sidecar does not name it.

        A map that names a model by GUID is never taken. One that names a model by path is taken only by a model with
        a GUID, which may be that file moved into the project. One that names no model is free to all.
        """
        if scanned.asset.model:
            return False
        return bool(self._model.guid) or scanned.sidecar.facts.file is None


def claim_sets(
    project_maps: Sequence[ScannedMap], model: ModelIdentity, mesh_names: Sequence[str]
) -> dict[str, SetClaim]:
    """Choose a set for each baked mesh, by mesh name. Raises `BakeError` if no name is left for one."""
    allocator = _SetAllocator(project_maps, model)

    owned_sets = {}
    for mesh_name in mesh_names:
        owned_sets[mesh_name] = allocator.claim_owned_set(mesh_name)

    claims = {}
    for mesh_name, owned_set in owned_sets.items():
        if owned_set:
            claims[mesh_name] = owned_set
        else:
            claims[mesh_name] = allocator.claim_free_set(mesh_name)
    return claims
