"""Gathers the meshes that the preview page shows its mesh maps on, by reading the files of each set's recipe.

A browser must still be able to load the page. So once the meshes have used a budget of bytes, the remaining sets are
shown without theirs.
"""

from pathlib import Path

from gpubake.errors import BakeError, ConfigError
from gpubake.meshmaps.open_model import ModelSlot
from gpubake.meshmaps.survey import survey_projection
from gpubake.web.set_view import NO_RECIPE, Publish, StoredSet, shorten_paths
from gpubake.web.shape_view import encode_missing_shape, encode_shape

MAX_SHAPE_BYTES = 64 << 20
"""The budget of all meshes of a page. The set that uses it up is still shown whole."""

_MAX_HIGH_TRIANGLES = 600_000  # a high mesh with more is simplified
_NO_ROOM = "This page has no room for the meshes of all sets. `gpubake mesh-maps panel` shows any of them."


class ShapeGatherer:
    """Publishes the `ShapeForPage` of one set after another."""

    def __init__(self, project: Path, publish: Publish, threads: int) -> None:
        self._project = project
        self._publish = publish
        self._threads = threads
        self._size_by_key: dict[str, int] = {}  # of the resources so far, which sets of one model share
        self._slot = ModelSlot()

    def add(self, stored: StoredSet) -> str:
        """Publish a set's shape, or the reason why there is none, and return its key."""
        return self._publish(self._encode(stored))

    def _encode(self, stored: StoredSet) -> bytes:
        if stored.recipe is None:
            return encode_missing_shape(NO_RECIPE)
        if sum(self._size_by_key.values()) >= MAX_SHAPE_BYTES:
            return encode_missing_shape(_NO_ROOM)
        try:
            model = self._slot.open(stored.recipe)
            survey = survey_projection(model, stored.recipe, stored.source, stored.tile, self._threads)
            return encode_shape(survey, model.cache, _MAX_HIGH_TRIANGLES, self._publish_and_count)
        except (BakeError, ConfigError) as error:
            return encode_missing_shape(f"The meshes cannot be shown: {shorten_paths(str(error), self._project)}")

    def _publish_and_count(self, content: bytes) -> str:
        key = self._publish(content)
        self._size_by_key[key] = len(content)
        return key
