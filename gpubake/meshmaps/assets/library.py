"""Finds a project's maps by what their sidecars say, wherever they lie under `Assets/`."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.meshmaps.assets import documents, transaction
from gpubake.meshmaps.assets.names import parse_file_name
from gpubake.meshmaps.assets.sidecar import PREFIX, Sidecar, as_guid, beside, parse_sidecar
from gpubake.meshmaps.settings import USAGES, usage_of

FOLDER = Path("Assets", "MeshMaps")
_MARK = f"{PREFIX}usage".lower().encode()


class MeshMapAsset(NamedTuple):
    set: str
    usage: str
    guid: str
    path: str  # from the project's folder, with /
    model: str | None  # its GUID
    scale: float  # a sample s stands for (2 s - 1) times this; 0 if the map has none, or is flat


class SidecarRecord(NamedTuple):
    """A map's sidecar. The picture may be gone."""

    asset: MeshMapAsset
    sidecar: Sidecar


def _make_record(path: str, sidecar: Sidecar) -> SidecarRecord | None:
    facts, scale, name = sidecar.facts, 0.0, path.rpartition("/")[2]
    if (usage := facts.get("usage", "").lower()) not in USAGES:
        return None
    with suppress(ValueError):
        scale = number if 0 < (number := float(facts.get("scale", 0))) < math.inf else 0.0
    set_name, model = facts.get("mesh") or (parse_file_name(name) or [name[:-4]])[0], as_guid(facts.get("model", ""))
    return SidecarRecord(MeshMapAsset(set_name, usage, sidecar.guid or "", path, model, scale), sidecar)


def _sidecar_paths(project: Path) -> Iterator[Path]:
    """Links to folders are not followed, unless the maps' own folder is one."""
    linked = [project / FOLDER] if (project / FOLDER).is_symlink() else []
    for top in (project / "Assets", *linked):
        for folder, _, names in os.walk(top):
            yield from (Path(folder, name) for name in names if name.lower().endswith(".png.meta"))


def scan(project: Path, warns: bool = False) -> list[SidecarRecord]:
    """By set, then usage, and those in the maps' own folder first."""
    records = []
    for path in _sidecar_paths(project):
        with suppress(BakeError):
            if _MARK in (data := documents.read_bytes(path) or b"").lower().replace(b"\0", b""):
                records.append(_make_record(path.relative_to(project).as_posix()[:-5], sidecar := parse_sidecar(data)))
                if warns and (cause := sidecar.fault or sidecar.damage):
                    logging.getLogger("gpubake").warning("warning: %s: its map is left out: %s", path, cause)

    def order(record: SidecarRecord) -> tuple[str, int, bool, int, str]:
        set_name, usage, _, path, *_ = record.asset
        return set_name, USAGES.index(usage), Path(path).parent != FOLDER, len(path), path

    return sorted(filter(None, records), key=order)


class MeshMapLibrary:
    """A snapshot of a project's maps. Make a new one after a bake."""

    def __init__(self, project: str | os.PathLike[str] = ".") -> None:
        self._project = Path(project)
        transaction.recover(self._project)
        sound = [asset for asset, sidecar in scan(self._project, warns=True) if not sidecar.fault]
        self.maps = [asset for asset in sound if (self._project / asset.path).is_file()]
        self._by_set = {(asset.set, asset.usage): asset for asset in reversed(self.maps)}

    def resolve(self, set_name: str, usage: str) -> MeshMapAsset | None:
        """None if that map was not baked."""
        return self._by_set.get((set_name, usage_of(usage)))

    def _of_model(self, model: str | os.PathLike[str]) -> list[MeshMapAsset]:
        guid = as_guid(str(model).removeprefix("vx:"))
        guid = guid or parse_sidecar(documents.read_bytes(beside(self._project / model)) or b"").guid
        return [asset for asset in self.maps if guid and asset.model == guid]

    def sets_of(self, model: str | os.PathLike[str]) -> list[str]:
        """`model` is its GUID, or its path from the project's folder."""
        return list(dict.fromkeys(asset.set for asset in self._of_model(model)))

    def resolve_model(self, model: str | os.PathLike[str], usage: str) -> MeshMapAsset | None:
        """None unless the model has exactly one set."""
        assets, usage = self._of_model(model), usage_of(usage)
        return next((a for a in assets if a.usage == usage), None) if len({a.set for a in assets}) == 1 else None
