"""Works out every file that a bake of mesh maps will change in a project, and makes every check, without writing.

A project here is a folder with `Assets/` in it. A map's sidecar is a YAML file with its GUID, and with *facts* about
its bake, such as the digests of its picture and of its inputs. A sidecar has a *fault* if it must not be written again,
as when its GUID is unreadable. It has *damage* if it cannot be parsed, but its GUID is still known. A map's *tile* is
the UDIM number of its square of UV space, or 0 if it has none.

The plan keeps two promises:

- A map keeps its GUID from bake to bake, so that references to it stay valid.
- Nobody's work is lost. A map that was painted on stops the bake, unless the user allows overwriting it. Whatever is
  replaced and may have work in it is first copied aside.

A map of a set that this bake does not make again is *retired* if it is out of date: it moves to `RETIRED_FOLDER`.
"""

import dataclasses
import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from gpubake.errors import BakeError, ConfigError
from gpubake.meshmaps.assets import stored_settings, yaml_nodes
from gpubake.meshmaps.assets.earlier_bake import check_high_mesh_is_kept, dropped_option_warnings
from gpubake.meshmaps.assets.library import MAPS_FOLDER, MeshMapAsset, ScannedMap, scan_maps
from gpubake.meshmaps.assets.names import file_name, tile_suffix
from gpubake.meshmaps.assets.ownership import ModelIdentity, SetClaim, claim_sets, originals_by_tile_and_usage
from gpubake.meshmaps.assets.planned_files import PlannedFiles, read_if_present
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
from gpubake.meshmaps.assets.stored_recipe import BakeRecord, encode_json, encode_recipe, recipe_digest, stored_path
from gpubake.meshmaps.baked import BakedMeshMaps, MeshMap
from gpubake.meshmaps.recipe import baker_identity
from gpubake.meshmaps.settings import EXTENSION_BY_FORMAT

RETIRED_FOLDER = Path("Library", "StaleMeshMaps")

_MAX_KEPT_WARNINGS = 100  # in a sidecar


class PaintedMaps(BakeError):
    """A bake would replace maps that were changed by hand."""


class WriteOptions(NamedTuple):
    """What a user allows a bake to do to a project."""

    overwrite_painted: bool = False
    save_settings: bool = False  # store the bake's settings as the project's
    drop_high: bool = False  # replace sets that were baked from a high mesh by ones that were not


def _picture_digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def is_as_baked(data: bytes, sidecar: Sidecar | None) -> bool:
    """Whether a picture has the digest that its sidecar notes. Without a digest, it does not."""
    if sidecar is None or sidecar.facts.digest is None:
        return False
    return sidecar.facts.digest.lower() == _picture_digest(data)


def _lies_within(path: Path, folder: Path) -> bool:
    """Whether `path` lies under `folder`, either once links are followed or as the two are written."""
    if path.resolve().is_relative_to(folder.resolve()):
        return True
    return Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))


def _model_path_digest(model: Path, project: Path) -> str:
    """A digest of the way from a project to a model."""
    path = str(model.resolve())
    with suppress(ValueError):  # there is no relative path to another drive
        path = os.path.relpath(path, project.resolve())
    return xxh3_64_hexdigest(os.fsencode(Path(path).as_posix()))


class AssetPlan(PlannedFiles):
    """The changes that put a bake's maps into a project. Making one raises `BakeError` if they may not be written.

    The maps of `baked` may have no data. Such a plan must not be written, but makes all checks that need no pixels,
    so that a bake can be refused before its rays are cast.

    Its `assets` are the maps as the project will have them.
    """

    def __init__(self, baked: BakedMeshMaps, project: Path, options: WriteOptions) -> None:
        super().__init__(project)
        self.assets: list[MeshMapAsset] = []

        self._baked = baked
        self._options = options
        self._extension = EXTENSION_BY_FORMAT[baked.settings.format]
        self._painted_paths: list[str] = []
        self._model = self._identify_model()
        project_maps = scan_maps(project)
        self._map_by_casefolded_path = {scanned.asset.path.casefold(): scanned.asset for scanned in project_maps}
        self._guids_in_use = {scanned.asset.guid for scanned in project_maps}

        if options.save_settings:
            self._add_settings()
        self._recipe_text = encode_recipe(baked.recipe, project)
        self._record_text = encode_json(self._make_record()._asdict())

        self._add_sets(project_maps)
        if self._painted_paths and not options.overwrite_painted:
            raise PaintedMaps(
                f"not as a bake left them, so perhaps painted on: {', '.join(self._painted_paths)}. "
                "Nothing was written; move them away, or give --overwrite-painted"
            )

    def _make_record(self) -> BakeRecord:
        """How things will stand once this plan is written."""
        baked = self._baked
        differing_settings = {}
        given = {}
        with suppress(ConfigError):  # a caller that brings settings of its own does not need the project's
            new_file = self.files.get(self._project / stored_settings.PATH)
            stored = (
                stored_settings.parse_settings(new_file)
                if new_file
                else stored_settings.read_settings_file(self._project)
            )
            given = stored.given
            for field in dataclasses.fields(baked.settings):
                if getattr(stored.settings, field.name) != getattr(baked.settings, field.name):
                    differing_settings[field.name] = stored_settings.setting_text(stored.settings, field.name)

        return BakeRecord(
            baker=baker_identity(),
            recipe=recipe_digest(self._recipe_text),
            files={stored_path(path, self._project): digest for path, digest in baked.files.items()},
            maps=list(dict.fromkeys(baked_map.usage for baked_map in baked.maps)),
            project=differing_settings,
            given=given,
        )

    def _identify_model(self) -> ModelIdentity:
        """Find the GUID of the baked model. One under `Assets/` that has no sidecar gets one with this plan."""
        path = self._baked.recipe.low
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
        if not self._options.drop_high:
            existing_maps = {claim.name: claim.existing_maps for claim in claims.values()}
            check_high_mesh_is_kept(self._baked.recipe, existing_maps, self._project)
        for mesh_name, claim in claims.items():
            self._add_set(claim, maps_by_mesh[mesh_name])

    def _add_set(self, claim: SetClaim, baked_maps: Sequence[MeshMap]) -> None:
        """Plan the maps of one mesh. A map that a user has moved or renamed is baked where it lies."""
        own_warnings = [
            *claim.warnings,
            *dropped_option_warnings(self._baked.recipe, claim.name, claim.existing_maps, self._project),
        ]
        self.warnings += own_warnings
        old_maps = originals_by_tile_and_usage(claim.existing_maps, self._project)
        painted_before = len(self._painted_paths)
        new_maps = []
        for baked_map in baked_maps:
            set_name = claim.name + tile_suffix(baked_map.tile)
            new_maps.append(
                self._add_picture(baked_map, set_name, old_maps.pop((baked_map.tile, baked_map.usage), None))
            )

        kept_warnings = [
            *self._baked.warnings_by_set.get(baked_maps[0].mesh, []),
            *own_warnings,
            *(f"{path} was changed by hand, and was overwritten" for path in self._painted_paths[painted_before:]),
        ]
        for baked_map, (asset, old_sidecar) in zip(baked_maps, new_maps, strict=True):
            self._add_sidecar(baked_map, asset, old_sidecar, kept_warnings)

        for left_out in old_maps.values():
            is_out_of_date = left_out.sidecar.facts.inputs != self._baked.inputs[left_out.asset.usage]
            if is_out_of_date:
                self._retire(left_out)

    def _check_path_is_free(self, path: str) -> None:
        """Raise `BakeError` if another map lies where a new file is to go. `path` starts from the project's folder."""
        occupant = self._map_by_casefolded_path.get(path.casefold())
        if occupant:
            raise BakeError(f"{self._project / path} is the {occupant.usage} map of {occupant.set}; rename it")

    def _add_picture(
        self, baked_map: MeshMap, set_name: str, old_map: ScannedMap | None
    ) -> tuple[MeshMapAsset, Sidecar | None]:
        """Plan a map's picture.

        Return the map as the project will have it, and the sidecar that its own takes over from.
        """
        if old_map is None:
            path = (MAPS_FOLDER / file_name(set_name, baked_map.usage, self._extension)).as_posix()
        elif old_map.asset.path.lower().endswith(self._extension):
            path = old_map.asset.path
        else:
            path = str(PurePosixPath(old_map.asset.path).with_suffix(self._extension))
        if old_map is None or path != old_map.asset.path:
            self._check_path_is_free(path)

        picture = self._project / path
        old_sidecar = read_faultless_sidecar(picture)
        self._protect_old_picture(path, old_sidecar, baked_map.data)
        if old_map and path != old_map.asset.path:
            old_sidecar = self._remove_other_format(old_map.asset.path, picture)
        old_sidecar = old_sidecar or self._retired_sidecar(picture, baked_map.mesh)

        guid = old_sidecar.guid if old_sidecar and old_sidecar.guid else new_guid()
        asset = MeshMapAsset(set_name, baked_map.usage, guid, path, self._model.guid, baked_map.scale, baked_map.depth)
        self.files[picture] = baked_map.data
        self.assets.append(asset)
        return asset, old_sidecar

    def _remove_other_format(self, old_path: str, new_picture: Path) -> Sidecar | None:
        """Plan to remove a map's file of another format than the bake's.

        Return its sidecar, which has the map's GUID.
        """
        if sidecar_path(new_picture).exists():
            raise BakeError(f"{new_picture} is an asset already, so {old_path} cannot become that file; move it away")
        old_picture = self._project / old_path
        sidecar = read_faultless_sidecar(old_picture)
        self._protect_old_picture(old_path, sidecar, b"")
        self.files[old_picture] = None
        self.replace_yaml_file(sidecar_path(old_picture), None)
        return sidecar

    def _add_sidecar(
        self, baked_map: MeshMap, asset: MeshMapAsset, old_sidecar: Sidecar | None, warnings: list[str]
    ) -> None:
        """Plan a map's sidecar, unless this plan has no pixels."""
        if not baked_map.data:
            return
        facts = MapFacts(
            usage=baked_map.usage,
            mesh=asset.set,
            model=self._model.guid,
            scale=str(baked_map.scale) if baked_map.scale else None,
            digest=_picture_digest(baked_map.data),
            source=baked_map.mesh,
            file=self._model.path_digest,
            tile=str(baked_map.tile) if baked_map.tile else None,
            inputs=self._baked.inputs[baked_map.usage],
            depth=str(baked_map.depth) if baked_map.depth else None,
            recipe=self._recipe_text,
            record=self._record_text,
            warnings=encode_json(warnings[:_MAX_KEPT_WARNINGS]) if warnings else None,
        )
        old_entries = old_sidecar.entries if old_sidecar else {}
        self.replace_yaml_file(
            sidecar_path(self._project / asset.path),
            encode_map_sidecar(asset.guid, old_entries, self._importer_content(baked_map.usage), facts),
            is_damaged=bool(old_sidecar and old_sidecar.damage),
        )

    def _importer_content(self, usage: str) -> str:
        """What the engine's importer is to take a map for."""
        settings = self._baked.settings
        if usage == "normal" and settings.space == "tangent":
            return "NormalMap"
        return "Colour" if usage == "color" and settings.format != "exr" else "Linear"

    def _protect_old_picture(self, path: str, sidecar: Sidecar | None, new_data: bytes) -> None:
        """Keep a copy of the picture at `path` unless it is as a bake left it, and note it if it is a user's work."""
        picture = self._project / path
        old_data = read_if_present(picture) or b""
        is_blank = not old_data.strip(b"\0")  # zeros are what a power cut leaves
        if is_blank or old_data == new_data or is_as_baked(old_data, sidecar):
            return

        if sidecar and sidecar.facts.digest:
            is_users_work = True  # it differs from its digest
        elif not new_data:
            is_users_work = False  # too early to tell, since it may turn out equal to the new map
        else:
            # With no digest, a bake may have made it if its sidecar names a usage, or has no readable entries.
            may_be_a_map = sidecar is not None and (sidecar.facts.usage is not None or not sidecar.entries)
            is_users_work = not may_be_a_map

        if is_users_work:
            self._painted_paths.append(path)
            self.keep_copy(picture, old_data, "was changed by hand")
        else:
            self.keep_copy(picture, old_data, "had no digest in its sidecar")

    def _retired_sidecar(self, picture: Path, mesh_name: str) -> Sidecar | None:
        """The sidecar of this mesh's retired map of a picture's name, if its GUID is free to be given back."""
        retired = self._project / RETIRED_FOLDER / picture.name
        in_any_format = (read_sidecar(retired.with_suffix(extension)) for extension in EXTENSION_BY_FORMAT.values())
        sidecar = read_sidecar(retired) or next(filter(None, in_any_format), None)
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
        data = read_if_present(picture)
        if data is None:
            return
        if scanned.sidecar.fault or not is_as_baked(data, scanned.sidecar):
            self.warnings.append(f"{path} is from another mesh or settings, but was kept, as it may be painted on")
            return

        destination = self._project / RETIRED_FOLDER / picture.name
        retired_before = read_if_present(destination)
        if retired_before and not is_as_baked(retired_before, read_sidecar(destination)):
            self.keep_copy(destination, retired_before, "was changed by hand")

        self.files[destination] = data
        self.files[sidecar_path(destination)] = yaml_nodes.read_file(sidecar_path(picture))
        self.files[picture] = None
        self.files[sidecar_path(picture)] = None
        self.warnings.append(f"{path} was from another mesh or settings, and was moved to {RETIRED_FOLDER.as_posix()}")

    def _add_settings(self) -> None:
        """Plan to store the bake's settings as the project's, unless they are that already."""
        content = stored_settings.updated_file(self._project, self._baked.settings)
        if content:
            self.replace_yaml_file(self._project / stored_settings.PATH, content)
