"""Decides which set's name each of a model's meshes gets."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.meshmaps.assets.library import FOLDER, SidecarRecord
from gpubake.meshmaps.assets.names import MOST_SETS, candidates, parse_file_name, safe_name, tile_name


class Model(NamedTuple):
    guid: str | None
    file: str  # without a GUID, what tells it from other files outside the project
    meshes: Collection[str]


class Claim(NamedTuple):
    name: str
    records: list[SidecarRecord]  # of the maps that it has already, in all its tiles


def tile_of(record: SidecarRecord) -> int:
    tile = record.sidecar.facts.get("tile", "")
    return int(tile) if tile.isdecimal() and len(tile) == 4 else 0


def _name_of(record: SidecarRecord) -> str:
    return record.asset.set.removesuffix(tile_name("", tile_of(record)))


class _Sets:
    """Names that differ only in case are one name, as they are on Windows."""

    def __init__(self, records: Sequence[SidecarRecord], model: Model) -> None:
        self._model, self._siblings = model, {safe_name(mesh).casefold() for mesh in model.meshes}
        self._records: dict[str, list[SidecarRecord]] = {}
        self._blocked: set[str] = set()  # by a map that was renamed to one of their files
        for record in records:
            self._records.setdefault(_name_of(record).casefold(), []).append(record)
            path = Path(record.asset.path)
            named = parse_file_name(path.name) if path.parent == FOLDER else None
            if named and named[0].casefold() != record.asset.set.casefold():
                self._blocked.add(named[0].casefold())
        self._claimed: set[str] = set()

    def _is_for_another(self, name: str, mesh: str) -> bool:
        return name.casefold() in self._siblings and name != safe_name(mesh)

    def _fits(self, record: SidecarRecord, name: str, mesh: str) -> bool:
        """The editor does not record the mesh. There a set called Cube_2 is that mesh's, if the model has one."""
        source = record.sidecar.facts.get("source")
        return source == mesh if source else not self._is_for_another(name, mesh)

    def _is_of_model(self, record: SidecarRecord) -> bool:
        if self._model.guid:
            return record.asset.model == self._model.guid
        return not record.asset.model and record.sidecar.facts.get("file") == self._model.file

    def _may_adopt(self, record: SidecarRecord) -> bool:
        return not record.asset.model and bool(self._model.guid or "file" not in record.sidecar.facts)

    def _claim(self, name: str, records: list[SidecarRecord]) -> Claim:
        self._claimed.add(name.casefold())
        return Claim(name, records)

    def _unclaimed(self, mesh: str) -> list[tuple[str, list[SidecarRecord]]]:
        names = [name for name in candidates(mesh) if name.casefold() not in self._claimed]
        return [(name, self._records.get(name.casefold(), [])) for name in names]

    def find_own(self, mesh: str) -> Claim | None:
        """A bake with no model owns a set that has none."""
        for owns in [self._is_of_model, *([] if self._model.guid else [self._may_adopt])]:
            for name, records in self._unclaimed(mesh):
                if own := [record for record in records if owns(record) and self._fits(record, name, mesh)]:
                    return self._claim(_name_of(own[0]), own)
        return None

    def take_free(self, mesh: str) -> Claim:
        for name, records in self._unclaimed(mesh):
            is_free = all(self._may_adopt(record) and self._fits(record, name, mesh) for record in records)
            if is_free and name.casefold() not in self._blocked and not self._is_for_another(name, mesh):
                return self._claim(_name_of(records[0]) if records else name, records)
        raise BakeError(
            f"all {MOST_SETS} sets that can be called {safe_name(mesh)!r} belong to others; rename the mesh"
        )


def claim_sets(
    records: Sequence[SidecarRecord], model: Model, meshes: Sequence[str], warnings: list[str]
) -> dict[str, Claim]:
    """What a mesh owns is looked for before any free name is taken."""
    sets = _Sets(records, model)
    owned, claims = {mesh: sets.find_own(mesh) for mesh in meshes}, {}
    for mesh, claim in owned.items():
        claims[mesh] = claim or sets.take_free(mesh)
        if not claim and claims[mesh].name.casefold() != safe_name(mesh).casefold():
            warnings.append(
                f"the set {safe_name(mesh)} belongs to another model or mesh, so this one is {claims[mesh].name}"
            )
        if not claim and any("file" in record.sidecar.facts for record in claims[mesh].records):
            warnings.append(f"the set {claims[mesh].name} was of a file outside the project, and is now this model's")
    return claims
