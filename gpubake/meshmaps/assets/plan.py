"""Works out every file that a bake will change, and makes every check, without changing any."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from gpubake.errors import BakeError
from gpubake.meshmaps.assets import documents, stored_settings
from gpubake.meshmaps.assets.library import FOLDER, MeshMapAsset, SidecarRecord, scan
from gpubake.meshmaps.assets.names import file_name, tile_name
from gpubake.meshmaps.assets.ownership import Claim, Model, claim_sets, tile_of
from gpubake.meshmaps.assets.sidecar import (
    Sidecar,
    bare_sidecar,
    beside,
    map_sidecar,
    new_guid,
    parse_sidecar,
    read_sidecar,
)
from gpubake.meshmaps.baked import BakedMeshMaps, MeshMap

RETIRED = Path("Library", "StaleMeshMaps")
KEPT = Path("Library", "ReplacedFiles")

_COMMENT = re.compile(rb"(?m)^[^'\"\n]*?(?<![^ \t\n])#")


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _picture(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None


class AssetPlan:
    """Raises `BakeError` for a bake that may not be written. Maps without bytes are checked as far as they can be."""

    def __init__(self, baked: BakedMeshMaps, project: Path, overwrite_painted: bool, save_settings: bool) -> None:
        self.files: dict[Path, bytes | None] = {}  # None is to be removed
        self.assets: list[MeshMapAsset] = []
        self.warnings: list[str] = []
        self._baked, self._project, self._painted = baked, project, list[str]()
        self._model, by_mesh = self._identify_model(), dict[str, list[MeshMap]]()
        for one in baked.maps:
            by_mesh.setdefault(one.mesh, []).append(one)
        records = scan(project)
        self._records = {record.asset.path.casefold(): record for record in records}
        self._guids = {record.asset.guid for record in records}
        for mesh, claim in claim_sets(records, self._model, list(by_mesh), self.warnings).items():
            self._add_set(claim, by_mesh[mesh])
        if self._painted and not overwrite_painted:
            raise BakeError(
                f"not as a bake left them, so perhaps painted on: {', '.join(self._painted)}. Nothing was written; "
                "move them away, or give --overwrite-painted"
            )
        if save_settings and (content := stored_settings.updated_file(project, baked.settings)):
            self._replace_document(project / stored_settings.PATH, content, is_damaged=False)

    def _keep_copy(self, place: Path, content: bytes, why: str) -> None:
        """Of a file that is about to be replaced, and may have somebody's work in it."""
        for number in count(1):
            copy = self._project / KEPT / str(number) / place.name
            if self.files.get(copy, _picture(copy)) in (None, content):
                break
        self.files[copy] = content
        self.warnings.append(f"{place} {why}, so a copy of it was kept as {copy}")

    def _replace_document(self, place: Path, content: bytes, is_damaged: bool) -> None:
        """The new one has all the keys of a sound old one, but not its comments."""
        old = documents.read_bytes(place)
        if content and old and (is_damaged or _COMMENT.search(old)):
            self._keep_copy(place, old, "was damaged" if is_damaged else "had comments")
        self.files[place] = content

    def _identify_model(self) -> Model:
        """One under `Assets/` gets a sidecar if it has none. The path of one outside stays out of the project."""
        path, assets = self._baked.model, self._project / "Assets"
        if sidecar := read_sidecar(path):
            return Model(sidecar.guid, "", self._baked.meshes)
        if any(resolve(path).is_relative_to(resolve(assets)) for resolve in (Path.resolve, _absolute)):
            self.files[beside(path)] = bare_sidecar(guid := new_guid())
            return Model(guid, "", self._baked.meshes)
        place = str(path.resolve())
        with suppress(ValueError):  # on another drive
            place = os.path.relpath(place, self._project.resolve())
        return Model(None, xxh3_64_hexdigest(os.fsencode(Path(place).as_posix())), self._baked.meshes)

    def _add_set(self, claim: Claim, maps: Sequence[MeshMap]) -> None:
        """A map that was moved or renamed is baked where it lies. A second of its kind is a copy, and left alone."""
        present = sorted(claim.records, key=lambda record: not (self._project / record.asset.path).is_file())
        own = {(tile_of(record), record.asset.usage): record for record in reversed(present)}
        for one in maps:
            set_name = tile_name(claim.name, one.tile)
            record = own.pop((one.tile, one.usage), None)
            path = record.asset.path if record else (FOLDER / file_name(set_name, one.usage)).as_posix()
            if not record and (other := self._records.get(path.casefold())):
                raise BakeError(
                    f"{self._project / path} is the {other.asset.usage} map of {other.asset.set}; rename it"
                )
            self._add_map(one, set_name, path)
        for record in own.values():
            if record.sidecar.facts.get("inputs") != self._baked.inputs[record.asset.usage]:
                self._retire(record)

    def _retired_sidecar(self, path: str, mesh: str) -> Sidecar | None:
        """So that a map which is baked again has its old GUID."""
        old = parse_sidecar(documents.read_bytes(beside(self._project / RETIRED / Path(path).name)) or b"")
        owner = [old.facts.get(key, "") for key in ("model", "file", "source")]
        is_own = owner in ([self._model.guid or "", self._model.file, source] for source in (mesh, ""))
        return old if is_own and not old.fault and old.guid not in self._guids else None

    def _add_map(self, one: MeshMap, set_name: str, path: str) -> None:
        place = self._project / path
        old, picture = read_sidecar(place), _picture(place)
        is_damaged = bool(old and old.damage)
        if picture and picture != one.png and picture.strip(b"\0"):  # zeros are what a power cut leaves
            digest = old.facts.get("digest", "").lower() if old else ""
            was_a_map = old and ("usage" in old.facts or not old.entries)
            if digest != _digest(picture):
                is_foreign = bool(digest) or (bool(one.png) and not was_a_map)
                self._painted += [path] * is_foreign
                self._keep_copy(place, picture, "was changed by hand" if is_foreign else "had no digest in its sidecar")
        old = old or self._retired_sidecar(path, one.mesh)
        facts = {
            "usage": one.usage,
            "mesh": set_name,
            "model": self._model.guid or "",
            "scale": str(one.scale or ""),
            "digest": _digest(one.png),
            "source": one.mesh,
            "file": self._model.file,
            "tile": str(one.tile or ""),
            "inputs": self._baked.inputs[one.usage],
        }
        guid, is_normal_map = (
            (old and old.guid) or new_guid(),
            (one.usage, self._baked.settings.space) == ("normal", "tangent"),
        )
        content = map_sidecar(guid, old.entries if old else {}, is_normal_map, facts) if one.png else b""
        self.files[place] = one.png
        self._replace_document(beside(place), content, is_damaged)
        self.assets.append(MeshMapAsset(set_name, one.usage, guid, path, self._model.guid, one.scale))

    def _retire(self, record: SidecarRecord) -> None:
        """Take a map that no longer fits its set out of `Assets/`, unless work may have gone into it."""
        path, place = record.asset.path, self._project / record.asset.path
        if (picture := _picture(place)) is None:
            return
        if record.sidecar.fault or record.sidecar.facts.get("digest", "").lower() != _digest(picture):
            self.warnings.append(f"{path} is from another mesh or settings, but was kept, as it may be painted on")
            return
        retired = self._project / RETIRED / place.name
        if earlier := _picture(retired):
            facts = parse_sidecar(documents.read_bytes(beside(retired)) or b"").facts
            if facts.get("digest", "").lower() != _digest(earlier):
                self._keep_copy(retired, earlier, "was changed by hand")
        self.files |= {retired: picture, beside(retired): documents.read_bytes(beside(place))}
        self.files |= {place: None, beside(place): None}
        self.warnings.append(f"{path} was from another mesh or settings, and was moved to {RETIRED.as_posix()}")


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
