"""Plans the mesh maps of a model. A plan has the steps of its bake, which `local_bake` or a cluster carries out.

    making a `MeshMapPlan`    read the meshes, and divide them into sets and tiles        pairing.py, atlas.py
    `prepare`                 on the CPU, weld the meshes and build their BVHs            scene/
    for each of `places`      on a device, measure the tile; then pad and encode it       kernels/maps/, tile_encoder.py
    `finish`                  put the files in order, and word the warnings               diagnostics.py

An *atlas* is the UV layout of one set. A *tile* is a unit square of that layout, and gets one picture for each usage;
only with UDIM can a set have several. In a *self-bake* there is no high mesh, and the low meshes are measured.

The kernels see the meshes scaled so that the diagonal of the high mesh's AABB is 1. Nothing here writes a file.
"""

import dataclasses
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from gpubake.errors import BakeError, within
from gpubake.kernels.device import Device
from gpubake.kernels.maps.tile import TileLayout
from gpubake.meshmaps import diagnostics
from gpubake.meshmaps.atlas import make_atlases
from gpubake.meshmaps.baked import BakedMeshMaps, MeshMap
from gpubake.meshmaps.bounds import bounds_of
from gpubake.meshmaps.encode import MapEncoding
from gpubake.meshmaps.input_digests import digest_inputs
from gpubake.meshmaps.mesh_names import quote_names
from gpubake.meshmaps.pairing import Pairing, read_pairing
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.scene.cache import SceneCache
from gpubake.meshmaps.scene.colors import has_colors
from gpubake.meshmaps.scene.ids import choose_id_source
from gpubake.meshmaps.scene.prepare import PreparedScene, prepare_scene
from gpubake.meshmaps.settings import USAGES
from gpubake.meshmaps.tile_encoder import EncodedMap, EncodedTiles, SetTile


class PreparedBake(NamedTuple):
    """All that measuring and encoding a bake's tiles needs. It can be sent to another process."""

    meshes: PreparedScene
    encoding: MapEncoding

    def tile_layout(self, place: SetTile) -> TileLayout:
        """Where the low mesh lies in one tile."""
        triangles, lengths = self.meshes.set_layouts[place.set_index]
        width, height = self.encoding.settings.size
        return TileLayout(self.meshes.uvs, triangles, place.tile.origin, width, height, lengths)


class MeshMapPlan:
    """The maps that a recipe will give. Making a plan finds most faults of the meshes. It can be pickled.

    With `set_names`, only the sets of those names are made. The meshes are read from the recipe's files, unless
    `pairing` has them already; `cache` may then have the work of its earlier bakes.

    Raises `BakeError` if they cannot be baked, and `ConfigError` if an option does not fit.
    """

    outline: BakedMeshMaps
    """The result as far as it is known beforehand: every map is listed, but with empty `data` and no scale."""

    recipe: MeshMapRecipe
    """The recipe as it is carried out: with no choice left open, and without a map that the meshes cannot give."""

    places: list[SetTile]
    """The tiles to measure, set by set."""

    def __init__(
        self,
        recipe: MeshMapRecipe,
        set_names: Collection[str] = (),
        pairing: Pairing | None = None,
        cache: SceneCache | None = None,
    ) -> None:
        recipe.check()
        self._pairing = pairing or read_pairing(recipe)
        self._cache = cache
        self._high_box = bounds_of(self._pairing.measured)
        measured_files = ", ".join(map(str, recipe.high or [recipe.low]))
        with within(measured_files):
            diagnostics.check_sizes(self._pairing, self._high_box)
        with within(str(recipe.low)):
            self._atlases, self._warnings = make_atlases(self._pairing.low, recipe)
        with within(measured_files):
            self.recipe = self._settle_choices(recipe)

        self._set_names = self._choose_sets(set_names)
        all_places = [SetTile(index, tile) for index, atlas in enumerate(self._atlases) for tile in atlas.tiles]
        wanted_places = [place for place in all_places if self._set_name(place) in self._set_names]
        self.places = all_places if recipe.settings.shared_scale else wanted_places
        self.outline = BakedMeshMaps(
            recipe=recipe,
            maps=[
                MeshMap(self._set_name(place), place.tile.number, usage, data=b"")
                for place in wanted_places
                for usage in self.recipe.settings.maps
            ],
            warnings_by_set={},
            device="",
            meshes=[mesh.name for mesh in (*self._pairing.low, *self._pairing.other_low)],
            inputs=digest_inputs(self._pairing, recipe),
            files=dict(self._pairing.files),
        )

    @property
    def is_projected(self) -> bool:
        """Whether the bake has high meshes that are not its low ones."""
        return bool(self._pairing.high)

    def prepare(self, cpu: Device) -> PreparedBake:
        """Work out all that the kernels read of the meshes."""
        triangles_by_set = [atlas.triangles for atlas in self._atlases]
        meshes = prepare_scene(
            self._pairing, self.recipe, triangles_by_set, self._high_box, cpu, self._cache or SceneCache()
        )
        return PreparedBake(meshes, MapEncoding(self.recipe.settings, meshes.id_palette, self._high_box.diagonal))

    def finish(self, results: Iterable[EncodedTiles], id_count: int, device_name: str) -> BakedMeshMaps:
        """Gather the files of all `places`. `id_count` is the size of the id map's palette.

        Raises `BakeError` if a set has come out empty.
        """
        encoded_maps = []
        texels_by_place: dict[SetTile, diagnostics.TexelCounts] = {}
        for result in results:
            encoded_maps += [encoded for encoded in result.maps if self._set_name(encoded.place) in self._set_names]
            texels_by_place |= result.texels
        encoded_maps.sort(key=lambda encoded: (encoded.place, USAGES.index(encoded.usage)))

        all_texels = diagnostics.sum_texel_counts(list(texels_by_place.values()))
        common_warnings = [
            *diagnostics.projection_warnings(self._pairing, self._high_box, self.recipe.settings, all_texels),
            *self._warnings,
        ]
        if self.recipe.ids == "shell" and self.outline.recipe.ids == "auto" and id_count > 1:
            common_warnings.append(
                f"no faces differ in material, so the id map labels connected shells: {id_count:,} of them"
            )

        warnings_by_set = {}
        for index, atlas in enumerate(self._atlases):
            if atlas.name in self._set_names:
                texels = diagnostics.sum_texel_counts([texels_by_place[SetTile(index, tile)] for tile in atlas.tiles])
                if not texels.covered:
                    raise BakeError(f"{self.recipe.low}: the mesh {atlas.name!r}: its UVs cover no texel")
                own_warnings = [*atlas.warnings, *diagnostics.set_warnings(atlas.name, texels)]
                warnings_by_set[atlas.name] = common_warnings + own_warnings

        maps = [self._to_mesh_map(encoded) for encoded in encoded_maps]
        return self.outline._replace(maps=maps, warnings_by_set=warnings_by_set, device=device_name)

    def _settle_choices(self, recipe: MeshMapRecipe) -> MeshMapRecipe:
        """Decide what the ids stand for, and leave out a colour map of meshes that have no colours."""
        settings = recipe.settings
        if "id" in settings.maps:
            recipe = recipe._replace(ids=choose_id_source(self._pairing.measured, recipe.ids))
        if "color" in settings.maps and not has_colors(self._pairing.measured):
            self._warnings.append("no color map is baked, as there are no vertex colours, textures or material colours")
            other_usages = [usage for usage in settings.maps if usage != "color"]
            recipe = recipe._replace(settings=dataclasses.replace(settings, maps=other_usages))
        return recipe

    def _choose_sets(self, wanted_names: Collection[str]) -> set[str]:
        """The names of the sets to make. Raises `BakeError` for a wanted one that the meshes do not give."""
        names = [atlas.name for atlas in self._atlases]
        lost_names = sorted(set(wanted_names) - set(names))
        if lost_names:
            raise BakeError(
                f"{self.recipe.low}: no longer gives {quote_names(lost_names)}, but {quote_names(names)}; "
                "bake it anew, and delete the maps that are left over"
            )
        return set(wanted_names or names)

    def _set_name(self, place: SetTile) -> str:
        return self._atlases[place.set_index].name

    def _to_mesh_map(self, encoded: EncodedMap) -> MeshMap:
        """An encoded map as the caller gets it, with its scale in the model's units and not in diagonals."""
        power_of_length = -1 if encoded.usage == "curvature" else 1  # a curvature is 1 / a length
        scale = np.float32(encoded.scale * self._high_box.diagonal**power_of_length)
        short_scale = float(str(scale))  # the fewest digits that give this float32: 0.05, not 0.05000000074505806
        mesh_map = MeshMap(self._set_name(encoded.place), encoded.place.tile.number, encoded.usage, encoded.data)
        return (
            mesh_map._replace(depth=short_scale)
            if encoded.usage == "thickness"
            else mesh_map._replace(scale=short_scale)
        )
