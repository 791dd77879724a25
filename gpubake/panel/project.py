"""The project as the panel sees it: its model files, its sets and its settings, and nothing that lies outside it."""

import dataclasses
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict

from gpubake.errors import BakeError, UsageError
from gpubake.files.confinement import lies_inside, require_inside
from gpubake.meshmaps.assets import stored_settings, transaction
from gpubake.meshmaps.assets.library import MAPS_FOLDER, ScannedMap, scan_usable_maps
from gpubake.meshmaps.assets.plan import RETIRED_FOLDER
from gpubake.meshmaps.assets.planned_files import REPLACED_FOLDER
from gpubake.meshmaps.assets.sidecar import sidecar_path
from gpubake.meshmaps.assets.stored_recipe import recipe_fields, recipe_from_fields, settings_from_fields
from gpubake.meshmaps.assets.write import save_mesh_map_settings
from gpubake.meshmaps.read.model_file import MODEL_EXTENSIONS
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.web.set_view import StoredSet, gather_sets

PANEL_LOCK_FILE = Path("Library", "MeshMapPanel.lock")
MAX_LISTED_MODELS = 20_000

# What every bake may read or write, whichever model it is of.
_OWN_PATHS = (
    Path("Assets"),
    MAPS_FOLDER,
    RETIRED_FOLDER,
    REPLACED_FOLDER,
    stored_settings.PATH,
    transaction.LOCK_FILE,
    PANEL_LOCK_FILE,
)


class MapFile(TypedDict):
    """One file of a set."""

    usage: str
    path: str
    guid: str
    scale: float  # as in `MeshMapAsset`
    depth: float
    bytes: int


class SetSummary(TypedDict):
    """The last bake of a set."""

    name: str
    recipe: dict[str, object] | None  # as `recipe_fields` has it
    files: list[MapFile]
    warnings: list[str]


class ProjectListing(TypedDict):
    """What the page lets a user choose from."""

    models: list[str]  # the paths of all files that meshes can be read from
    isCutShort: bool  # there are more than those
    sets: list[SetSummary]


class PanelProject:
    """One project's folder. Each method raises `BakeError` rather than touch a file outside it."""

    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.abspath(folder))

    def check_own_paths(self) -> None:
        """Raise `BakeError` if a link takes the place of the maps, the settings or `Library` out of the project."""
        for path in _OWN_PATHS:
            require_inside(self.folder / path, self.folder)

    def listing(self) -> ProjectListing:
        """The models and the sets as they are now."""
        models = list(islice(self._model_paths(), MAX_LISTED_MODELS + 1))
        return ProjectListing(
            models=sorted(models[:MAX_LISTED_MODELS], key=str.casefold),
            isCutShort=len(models) > MAX_LISTED_MODELS,
            sets=[self._summarize(stored) for stored in self.sets()],
        )

    def sets(self) -> list[StoredSet]:
        """All sets under `Assets`."""
        self.check_own_paths()
        return gather_sets(self.folder, filter(self._is_inside, scan_usable_maps(self.folder)))

    def read_map(self, path: str) -> bytes:
        """The file of a map, by its path from the project's folder."""
        require_inside(self.folder / path, self.folder)
        try:
            return (self.folder / path).read_bytes()
        except OSError as error:
            raise BakeError(error.strerror) from None

    def settings_fields(self) -> dict[str, Any]:
        """The saved settings as a JSON object. Raises `ConfigError` if their file cannot be read."""
        require_inside(self.folder / stored_settings.PATH, self.folder)
        return dataclasses.asdict(stored_settings.read_settings_file(self.folder).settings)

    def save_settings(self, fields: object) -> None:
        """Save those settings of a JSON object that differ from the saved ones. Raises `ConfigError` for a bad one."""
        self.check_own_paths()
        try:
            wanted = dataclasses.asdict(settings_from_fields(fields))
        except ValueError as error:
            raise UsageError(error) from None
        saved = self.settings_fields()
        save_mesh_map_settings(self.folder, **{name: value for name, value in wanted.items() if value != saved[name]})

    def parse_recipe(self, fields: object) -> MeshMapRecipe:
        """The recipe in a JSON object from the page. Raises `ConfigError` if an option is wrong."""
        try:
            recipe = recipe_from_fields(fields, self.folder)
        except ValueError as error:
            raise UsageError(error) from None
        self.check_recipe(recipe)
        return recipe

    def check_recipe(self, recipe: MeshMapRecipe) -> None:
        """Raise `BakeError` if a file that a recipe names lies outside the project."""
        for path in (recipe.low, *recipe.high, *filter(None, [recipe.cage])):
            require_inside(path, self.folder)
        require_inside(sidecar_path(recipe.low), self.folder)

    def _is_inside(self, scanned: ScannedMap) -> bool:
        picture = self.folder / scanned.asset.path
        return lies_inside(picture, self.folder) and lies_inside(sidecar_path(picture), self.folder)

    def _model_paths(self) -> Iterator[str]:
        """Yield the project's model files. Hidden folders and `Library` are passed over."""
        for folder_name, subfolders, names in os.walk(self.folder):
            folder = Path(folder_name)
            subfolders[:] = [
                name
                for name in sorted(subfolders)
                if not name.startswith(".")
                and folder / name != self.folder / "Library"
                and lies_inside(folder / name, self.folder)  # `walk` would follow a junction of Windows
            ]
            for name in names:
                is_model = name.lower().endswith(MODEL_EXTENSIONS) and not name.startswith(".")
                if is_model and lies_inside(folder / name, self.folder):
                    yield (folder / name).relative_to(self.folder).as_posix()

    def _summarize(self, stored: StoredSet) -> SetSummary:
        files = [
            MapFile(
                usage=asset.usage,
                path=asset.path,
                guid=asset.guid,
                scale=asset.scale,
                depth=asset.depth,
                bytes=(self.folder / asset.path).stat().st_size,
            )
            for asset in (scanned.asset for scanned in stored.maps)
        ]
        recipe = recipe_fields(stored.recipe, self.folder) if stored.recipe else None
        return SetSummary(name=stored.name, recipe=recipe, files=files, warnings=stored.warnings)
