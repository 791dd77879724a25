"""Holds the meshes of a recipe in memory, so that they can be baked again and again without being read each time."""

from collections.abc import Collection, Hashable
from pathlib import Path

from gpubake.files.stamps import digest_of_file
from gpubake.meshmaps.pairing import color_options, read_pairing
from gpubake.meshmaps.plan import MeshMapPlan
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.scene.cache import SceneCache


def _reading_choices(recipe: MeshMapRecipe) -> Hashable:
    """All in a recipe that decides what `read_pairing` gives."""
    files = (recipe.low, recipe.high, recipe.cage)
    return files, recipe.meshes, recipe.match_names, recipe.udim, recipe.uv_set, color_options(recipe)


class OpenModel:
    """A recipe's meshes, with what bakes have worked out of them so far. It serves one thread at a time.

    With `inside`, a file that lies outside that folder is refused. Raises `BakeError` or `ConfigError`.
    """

    def __init__(self, recipe: MeshMapRecipe, inside: Path | None = None) -> None:
        self._reading_choices = _reading_choices(recipe)
        self._pairing = read_pairing(recipe, inside)
        self.cache = SceneCache()

    def serves(self, recipe: MeshMapRecipe) -> bool:
        """Whether reading the files of `recipe` now would give these very meshes."""
        if _reading_choices(recipe) != self._reading_choices:
            return False
        return all(digest_of_file(path) == digest for path, digest in self._pairing.files.items())

    def plan(self, recipe: MeshMapRecipe, set_names: Collection[str] = ()) -> MeshMapPlan:
        """Plan a bake of these meshes, as `MeshMapPlan` does."""
        return MeshMapPlan(recipe, set_names, self._pairing, self.cache)


class ModelSlot:
    """Keeps the model that was opened last. `inside` is as for `OpenModel`."""

    def __init__(self, inside: Path | None = None) -> None:
        self._inside = inside
        self._model: OpenModel | None = None

    def open(self, recipe: MeshMapRecipe) -> OpenModel:
        """The meshes of a recipe, as their files are now. Raises `BakeError` or `ConfigError`."""
        if self._model is None or not self._model.serves(recipe):
            self._model = None  # frees its memory before the next is read
            self._model = OpenModel(recipe, self._inside)
        return self._model
