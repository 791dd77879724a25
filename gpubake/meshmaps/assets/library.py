"""Finds a project's mesh maps by what their sidecars say, wherever they lie under `Assets/`.

A *set* is the maps of one mesh, and a map's *usage* says what it shows, such as `ao`. Both are read from the map's
sidecar (see `sidecar.py`), so users may move and rename the files.

Here a project is a folder of the Vixen engine's editor, which knows each asset by the GUID in its sidecar.
"""

import logging
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpubake.errors import BakeError, within
from gpubake.meshmaps.assets import transaction, yaml_nodes
from gpubake.meshmaps.assets.names import parse_mesh_map_name
from gpubake.meshmaps.assets.sidecar import KEY_PREFIX, Sidecar, parse_guid, parse_sidecar, read_sidecar, sidecar_path
from gpubake.meshmaps.assets.stored_recipe import parse_recipe, parse_warnings
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.settings import EXTENSION_BY_FORMAT, USAGES, parse_usage

MAPS_FOLDER = Path("Assets", "MeshMaps")  # where new maps go

_LOWER_CASE_USAGE_KEY = f"{KEY_PREFIX}usage".lower().encode()
_SIDECAR_ENDINGS = tuple(f"{extension}.meta" for extension in EXTENSION_BY_FORMAT.values())
_GUID_REFERENCE_PREFIX = "vx:"  # the editor's files write a reference to an asset as this and its GUID


class MeshMapAsset(NamedTuple):
    """One map in a project."""

    set: str  # the name of its set
    usage: str
    guid: str
    path: str  # from the project's folder, with forward slashes
    model: str | None  # the GUID of the model that it was baked from
    scale: float  # a texel's value s, from 0 to 1, stands for (2 s - 1) times this; 0 if the map has none, or is flat
    depth: float = 0  # in a thickness map, s stands for s times this


class ScannedMap(NamedTuple):
    """A map whose sidecar was found. The sidecar may have a fault, and the picture may be gone."""

    asset: MeshMapAsset
    sidecar: Sidecar


def _sidecar_paths(project: Path) -> Iterator[Path]:
    """The sidecars of all files of a map's format under `Assets/`. Of links to folders, it follows `MAPS_FOLDER`."""
    roots = [project / "Assets"]
    if (project / MAPS_FOLDER).is_symlink():
        roots.append(project / MAPS_FOLDER)
    for root in roots:
        for folder, _, names in os.walk(root):
            yield from (Path(folder, name) for name in names if name.lower().endswith(_SIDECAR_ENDINGS))


def _read_if_of_a_map(path: Path) -> Sidecar | None:
    """Parse the sidecar at `path`, unless it is unreadable or never mentions a usage, as most pictures' do not."""
    try:
        data = yaml_nodes.read_file(path) or b""
    except BakeError:
        return None
    # The search is loose, so that a sidecar in UTF-16 or in the wrong letter case is reported and not overlooked.
    if _LOWER_CASE_USAGE_KEY not in data.lower().replace(b"\0", b""):
        return None
    return parse_sidecar(data)


def _parse_scale(text: str | None) -> float:
    """A map's scale, or 0 unless the text is a positive and finite number."""
    try:
        scale = float(text or 0)
    except ValueError:
        return 0.0
    return scale if 0 < scale < math.inf else 0.0


def _set_name_from_path(path: str) -> str:
    """The set of a map whose sidecar names none: that in `<set>_<usage>.png`, or else the file's whole stem."""
    name = path.rpartition("/")[2]
    parsed = parse_mesh_map_name(name)
    return parsed.set if parsed else name.rpartition(".")[0]


def _describe_asset(path: str, sidecar: Sidecar) -> MeshMapAsset | None:
    """The map that a sidecar describes, for the picture at `path`. It is None if the usage is not a known one."""
    facts = sidecar.facts
    usage = (facts.usage or "").lower()
    if usage not in USAGES:
        return None
    return MeshMapAsset(
        set=facts.mesh or _set_name_from_path(path),
        usage=usage,
        guid=sidecar.guid or "",
        path=path,
        model=parse_guid(facts.model or ""),
        scale=_parse_scale(facts.scale),
        depth=_parse_scale(facts.depth),
    )


def _listing_order(scanned: ScannedMap) -> tuple[str, int, bool, int, str]:
    asset = scanned.asset
    lies_elsewhere = Path(asset.path).parent != MAPS_FOLDER
    return asset.set, USAGES.index(asset.usage), lies_elsewhere, len(asset.path), asset.path


def scan_maps(project: Path, warns: bool = False) -> list[ScannedMap]:
    """Find all maps of a project, sorted by set and then by usage.

    Where a user has copied a map, the likely original comes first: that in `MAPS_FOLDER`, then the shortest path.
    With `warns`, each sidecar that is faulty or damaged is logged.
    """
    scanned = []
    for path in _sidecar_paths(project):
        sidecar = _read_if_of_a_map(path)
        if sidecar is None:
            continue

        problem = sidecar.fault or sidecar.damage
        if warns and problem:
            logging.getLogger("gpubake").warning("warning: %s: its map is left out: %s", path, problem)

        picture_path = path.relative_to(project).as_posix()[: -len(".meta")]
        asset = _describe_asset(picture_path, sidecar)
        if asset:
            scanned.append(ScannedMap(asset, sidecar))
    return sorted(scanned, key=_listing_order)


def scan_usable_maps(project: Path, warns: bool = False) -> list[ScannedMap]:
    """Those of `scan_maps` that have a picture and a faultless sidecar. A write that was cut short is settled first."""
    transaction.recover(project)
    return [
        scanned
        for scanned in scan_maps(project, warns)
        if not scanned.sidecar.fault and (project / scanned.asset.path).is_file()
    ]


def stored_recipe_of(scanned: ScannedMap, project: Path) -> MeshMapRecipe | None:
    """The recipe in a map's sidecar, or None if it has none. Raises `BakeError`, which names the sidecar."""
    text = scanned.sidecar.facts.recipe
    with within(str(sidecar_path(project / scanned.asset.path))):
        return parse_recipe(text, project) if text else None


class MeshMapLibrary:
    """A snapshot of a project's maps, which are listed in `maps`. Make a new one after a bake.

    A map whose picture is gone is left out. So is one whose sidecar cannot be read, with a warning.
    """

    def __init__(self, project: str | os.PathLike[str] = ".") -> None:
        self._project = Path(project)
        usable_maps = scan_usable_maps(self._project, warns=True)
        self.maps = [scanned.asset for scanned in usable_maps]
        # A set's first map is its normal map, which every bake makes.
        self._first_map_by_set = {scanned.asset.set: scanned for scanned in reversed(usable_maps)}
        # Reversed, so that an original wins over its copies.
        self._by_set_and_usage = {(asset.set, asset.usage): asset for asset in reversed(self.maps)}

    def resolve(self, set_name: str, usage: str) -> MeshMapAsset | None:
        """A set's map of one usage, or None if that was not baked. Raises `ConfigError` for an unknown usage."""
        return self._by_set_and_usage.get((set_name, parse_usage(usage)))

    def resolve_model(self, model: str | os.PathLike[str], usage: str) -> MeshMapAsset | None:
        """A model's map of one usage. It is None if that was not baked, or unless the model has exactly one set.

        `model` is a GUID, or a path from the project's folder. Raises `ConfigError` for an unknown usage.
        """
        assets = self._maps_of_model(model)
        usage = parse_usage(usage)
        if len({asset.set for asset in assets}) != 1:
            return None
        return next((asset for asset in assets if asset.usage == usage), None)

    def sets_of(self, model: str | os.PathLike[str]) -> list[str]:
        """The names of a model's sets, sorted. `model` is a GUID, or a path from the project's folder."""
        return list(dict.fromkeys(asset.set for asset in self._maps_of_model(model)))

    def recipe(self, set_name: str) -> MeshMapRecipe | None:
        """The files and options that a set was last baked with. It is None if there is no such set, or it has none.

        Raises `BakeError` if the recipe cannot be read.
        """
        first_map = self._first_map_by_set.get(set_name)
        return stored_recipe_of(first_map, self._project) if first_map else None

    def warnings(self, set_name: str) -> list[str]:
        """The warnings of a set's last bake."""
        first_map = self._first_map_by_set.get(set_name)
        return parse_warnings(first_map.sidecar.facts.warnings) if first_map else []

    def _maps_of_model(self, model: str | os.PathLike[str]) -> list[MeshMapAsset]:
        guid = parse_guid(str(model).removeprefix(_GUID_REFERENCE_PREFIX))
        if guid is None:
            sidecar = read_sidecar(self._project / model)
            guid = sidecar.guid if sidecar else None
        if guid is None:
            return []
        return [asset for asset in self.maps if asset.model == guid]
