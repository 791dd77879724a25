"""Works out every file that a bake of mesh maps will change in a project, and makes every check, without writing.

A project here is a folder with `Assets/` in it. A map's sidecar is a YAML file with its GUID, and with *facts* about
its bake, such as the digests of its picture and of its inputs. A sidecar has a *fault* if it must not be written again,
as when its GUID is unreadable. It has *damage* if it cannot be parsed, but its GUID is still known. A map's *tile* is
the UDIM number of its square of UV space, or 0 if it has none.

The plan keeps two promises:

- A map keeps its GUID from bake to bake, so that references to it stay valid.
- Nobody's work is lost. A map that was painted on stops the bake, unless the user allows overwriting it. Whatever is
  replaced and may have work in it is first copied to `REPLACED_FOLDER`.

A map of a set that this bake does not make again is *retired* if it is out of date: it moves to `RETIRED_FOLDER`.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from gpubake.errors import BakeError
from gpubake.meshmaps.assets import stored_settings, yaml_nodes
from gpubake.meshmaps.assets.library import MAPS_FOLDER, MeshMapAsset, ScannedMap, scan_maps
from gpubake.meshmaps.assets.names import file_name, tile_suffix
from gpubake.meshmaps.assets.ownership import ModelIdentity, SetClaim, claim_sets, tile_of
from gpubake.meshmaps.assets.sidecar import (
    MapFacts,
    Sidecar,
    encode_map_sidecar,
    encode_model_sidecar,
    new_guid,
    read_faultless_sidecar,
    read_sidecar,
    sidecar_path,
)
from gpubake.meshmaps.baked import BakedMeshMaps, MeshMap

RETIRED_FOLDER = Path("Library", "StaleMeshMaps")
REPLACED_FOLDER = Path("Library", "ReplacedFiles")

# A `#` that starts a line or follows a blank, with no quote before it in the line.
_YAML_COMMENT = re.compile(rb"(?m)^[^'\"\n]*?(?<![^ \t\n])#")


def _picture_digest(png: bytes) -> str:
    return f"sha256:{hashlib.sha256(png).hexdigest()}"


def _is_as_baked(png: bytes, sidecar: Sidecar | None) -> bool:
    """Whether a picture has the digest that its sidecar notes. Without a digest, it does not."""
    if sidecar is None or sidecar.facts.digest is None:
        return False
    return sidecar.facts.digest.lower() == _picture_digest(png)


def _read_if_present(path: Path) -> bytes | None:
    """A file's bytes, or None if there is no such file. Raises `BakeError` if it cannot be read."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BakeError(f"{path}: {error.strerror}") from None


def _lies_within(path: Path, folder: Path) -> bool:
    """Whether `path` lies under `folder`, either once links are followed or as the two are written."""
    if path.resolve().is_relative_to(folder.resolve()):
        return True
    return Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))


def _model_path_digest(model: Path, project: Path) -> str:
    """A digest of the way from a project to a model. The path itself stays out of the files that users commit."""
    path = str(model.resolve())
    with suppress(ValueError):  # there is no relative path to another drive
        path = os.path.relpath(path, project.resolve())
    return xxh3_64_hexdigest(os.fsencode(Path(path).as_posix()))


class AssetPlan:
    """The changes that put a bake's maps into a project. Making one raises `BakeError` if they may not be written.

    The maps of `baked` may have empty PNGs. Such a plan must not be written, but makes all checks that need no pixels,
    so that a bake can be refused before its rays are cast.

    files:    the new content of each file, or None for a file to remove.
    assets:   the maps as the project will have them.
    warnings: what to tell the user once the files are written.
    """

    def __init__(self, baked: BakedMeshMaps, project: Path, overwrite_painted: bool, save_settings: bool) -> None:
        self.files: dict[Path, bytes | None] = {}
        self.assets: list[MeshMapAsset] = []
        self.warnings: list[str] = []

        self._baked = baked
        self._project = project
        self._painted_paths: list[str] = []
        self._model = self._identify_model()
        project_maps = scan_maps(project)
        self._map_by_casefolded_path = {scanned.asset.path.casefold(): scanned.asset for scanned in project_maps}
        self._guids_in_use = {scanned.asset.guid for scanned in project_maps}

        self._add_sets(project_maps)
        if self._painted_paths and not overwrite_painted:
            raise BakeError(
                f"not as a bake left them, so perhaps painted on: {', '.join(self._painted_paths)}. "
                "Nothing was written; move them away, or give --overwrite-painted"
            )
        if save_settings:
            self._add_settings()

    def _identify_model(self) -> ModelIdentity:
        """Find the GUID of the baked model. One under `Assets/` that has no sidecar gets one with this plan."""
        path = self._baked.model
        sidecar = read_faultless_sidecar(path)
        if sidecar:
            guid = sidecar.guid
        elif _lies_within(path, self._project / "Assets"):
            guid = new_guid()
            self.files[sidecar_path(path)] = encode_model_sidecar(guid)
        else:
            return ModelIdentity(None, _model_path_digest(path, self._project), self._baked.meshes)
        return ModelIdentity(guid, "", self._baked.meshes)

    def _add_sets(self, project_maps: Sequence[ScannedMap]) -> None:
        """Choose a set for each baked mesh, and plan its files."""
        maps_by_mesh: dict[str, list[MeshMap]] = {}
        for baked_map in self._baked.maps:
            maps_by_mesh.setdefault(baked_map.mesh, []).append(baked_map)

        claims = claim_sets(project_maps, self._model, list(maps_by_mesh))
        for claim in claims.values():
            self.warnings += claim.warnings
        for mesh_name, claim in claims.items():
            self._add_set(claim, maps_by_mesh[mesh_name])

    def _add_set(self, claim: SetClaim, baked_maps: Sequence[MeshMap]) -> None:
        """Plan the maps of one mesh. A map that a user has moved or renamed is baked where it lies."""
        old_maps = self._originals_by_tile_and_usage(claim.existing_maps)
        for baked_map in baked_maps:
            set_name = claim.name + tile_suffix(baked_map.tile)
            old_map = old_maps.pop((baked_map.tile, baked_map.usage), None)
            path = old_map.asset.path if old_map else self._path_for_new_map(set_name, baked_map.usage)
            self._add_map(baked_map, set_name, path)

        for left_out in old_maps.values():
            is_out_of_date = left_out.sidecar.facts.inputs != self._baked.inputs[left_out.asset.usage]
            if is_out_of_date:
                self._retire(left_out)

    def _originals_by_tile_and_usage(self, maps: Sequence[ScannedMap]) -> dict[tuple[int, str], ScannedMap]:
        """One of a set's maps for each tile and usage: the first that still has its picture, or else the first.

        Any other is a user's copy, and is left alone.
        """
        with_pictures_first = sorted(maps, key=lambda scanned: not (self._project / scanned.asset.path).is_file())
        return {(tile_of(scanned), scanned.asset.usage): scanned for scanned in reversed(with_pictures_first)}

    def _path_for_new_map(self, set_name: str, usage: str) -> str:
        """The path from the project's folder for a map that is new. Raises `BakeError` if another map lies there."""
        path = (MAPS_FOLDER / file_name(set_name, usage)).as_posix()
        occupant = self._map_by_casefolded_path.get(path.casefold())
        if occupant:
            raise BakeError(f"{self._project / path} is the {occupant.usage} map of {occupant.set}; rename it")
        return path

    def _add_map(self, baked_map: MeshMap, set_name: str, path: str) -> None:
        """Plan a map's picture and sidecar. `path` is the picture's, from the project's folder."""
        picture = self._project / path
        old_sidecar = read_faultless_sidecar(picture)
        self._protect_old_picture(path, old_sidecar, baked_map.png)

        is_damaged = bool(old_sidecar and old_sidecar.damage)
        old_sidecar = old_sidecar or self._retired_sidecar(picture.name, baked_map.mesh)
        guid = old_sidecar.guid if old_sidecar and old_sidecar.guid else new_guid()

        new_sidecar = b""  # for a plan without pixels
        if baked_map.png:
            old_entries = old_sidecar.entries if old_sidecar else {}
            is_normal_map = baked_map.usage == "normal" and self._baked.settings.space == "tangent"
            new_sidecar = encode_map_sidecar(guid, old_entries, is_normal_map, self._facts_of(baked_map, set_name))

        self.files[picture] = baked_map.png
        self._replace_yaml_file(sidecar_path(picture), new_sidecar, is_damaged)
        self.assets.append(MeshMapAsset(set_name, baked_map.usage, guid, path, self._model.guid, baked_map.scale))

    def _facts_of(self, baked_map: MeshMap, set_name: str) -> MapFacts:
        return MapFacts(
            usage=baked_map.usage,
            mesh=set_name,
            model=self._model.guid,
            scale=str(baked_map.scale) if baked_map.scale else None,
            digest=_picture_digest(baked_map.png),
            source=baked_map.mesh,
            file=self._model.path_digest,
            tile=str(baked_map.tile) if baked_map.tile else None,
            inputs=self._baked.inputs[baked_map.usage],
        )

    def _protect_old_picture(self, path: str, sidecar: Sidecar | None, new_png: bytes) -> None:
        """Keep a copy of the picture at `path` unless it is as a bake left it, and note it if it is a user's work."""
        picture = self._project / path
        old_png = _read_if_present(picture) or b""
        is_blank = not old_png.strip(b"\0")  # zeros are what a power cut leaves
        if is_blank or old_png == new_png or _is_as_baked(old_png, sidecar):
            return

        if sidecar and sidecar.facts.digest:
            is_users_work = True  # it differs from its digest
        elif not new_png:
            is_users_work = False  # too early to tell, since it may turn out equal to the new map
        else:
            # With no digest, a bake may have made it if its sidecar names a usage, or has no readable entries.
            may_be_a_map = sidecar is not None and (sidecar.facts.usage is not None or not sidecar.entries)
            is_users_work = not may_be_a_map

        if is_users_work:
            self._painted_paths.append(path)
            self._keep_copy(picture, old_png, "was changed by hand")
        else:
            self._keep_copy(picture, old_png, "had no digest in its sidecar")

    def _retired_sidecar(self, picture_name: str, mesh_name: str) -> Sidecar | None:
        """The sidecar of this mesh's retired map of that file name, if its GUID is free to be given back to the map."""
        sidecar = read_sidecar(self._project / RETIRED_FOLDER / picture_name)
        if sidecar is None or sidecar.fault or sidecar.guid in self._guids_in_use:
            return None
        facts = sidecar.facts
        has_same_guid = (facts.model or None) == self._model.guid
        has_same_path = (facts.file or "") == self._model.path_digest
        has_same_mesh = not facts.source or facts.source == mesh_name
        return sidecar if has_same_guid and has_same_path and has_same_mesh else None

    def _retire(self, scanned: ScannedMap) -> None:
        """Move a map that is out of date from `Assets/` to `RETIRED_FOLDER`, unless work may have gone into it."""
        path = scanned.asset.path
        picture = self._project / path
        png = _read_if_present(picture)
        if png is None:
            return
        if scanned.sidecar.fault or not _is_as_baked(png, scanned.sidecar):
            self.warnings.append(f"{path} is from another mesh or settings, but was kept, as it may be painted on")
            return

        destination = self._project / RETIRED_FOLDER / picture.name
        png_retired_before = _read_if_present(destination)
        if png_retired_before and not _is_as_baked(png_retired_before, read_sidecar(destination)):
            self._keep_copy(destination, png_retired_before, "was changed by hand")

        self.files[destination] = png
        self.files[sidecar_path(destination)] = yaml_nodes.read_file(sidecar_path(picture))
        self.files[picture] = None
        self.files[sidecar_path(picture)] = None
        self.warnings.append(f"{path} was from another mesh or settings, and was moved to {RETIRED_FOLDER.as_posix()}")

    def _add_settings(self) -> None:
        """Plan to store the bake's settings as the project's, unless they are that already."""
        content = stored_settings.updated_file(self._project, self._baked.settings)
        if content:
            self._replace_yaml_file(self._project / stored_settings.PATH, content, is_damaged=False)

    def _replace_yaml_file(self, path: Path, content: bytes, is_damaged: bool) -> None:
        """Plan a new sidecar or settings file, and keep a copy of the old one if the new one loses anything of it.

        The new one has all keys of a sound old one, but neither its comments nor the keys of a damaged one.
        """
        old_content = yaml_nodes.read_file(path)
        if content and old_content:
            if is_damaged:
                self._keep_copy(path, old_content, "was damaged")
            elif _YAML_COMMENT.search(old_content):
                self._keep_copy(path, old_content, "had comments")
        self.files[path] = content

    def _keep_copy(self, path: Path, content: bytes, reason: str) -> None:
        """Plan a copy of a file that is about to be replaced, and a warning in which `reason` follows its path.

        The copy goes into the first numbered subfolder of `REPLACED_FOLDER` that has no other file of its name.
        """
        for number in count(1):
            copy = self._project / REPLACED_FOLDER / str(number) / path.name
            occupant = self.files.get(copy, _read_if_present(copy))
            if occupant is None or occupant == content:
                break
        self.files[copy] = content
        self.warnings.append(f"{path} {reason}, so a copy of it was kept as {copy}")
