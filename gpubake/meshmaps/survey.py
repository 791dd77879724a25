"""Finds out how one set is projected, for an artist to look at: its meshes, its cage, and the texels whose rays miss.

The *cage* is the shell round the low mesh from which the rays to the high mesh start. A *tile* is one unit square of UV
space. A bake keeps none of this, so a survey casts the rays of projection again, on the CPU.
"""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.launcher import Cpu
from gpubake.errors import BakeError
from gpubake.kernels.maps.layout import MISSED, LowMesh, WeldedMesh
from gpubake.kernels.maps.tile import TileMeasurer, find_cage_points
from gpubake.meshmaps.open_model import OpenModel
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.recipe import MeshMapRecipe
from gpubake.meshmaps.topology import IndexArray

MAX_SURVEY_SIDE = 1024
"""A larger set is surveyed with fewer texels, so that it takes well under a second."""


class ProjectionSurvey(NamedTuple):
    """One tile of one set. Positions are from the centre of the high mesh's AABB, in diagonals of that."""

    low: LowMesh  # all low meshes of the bake, with their tangents
    uvs: FloatArray  # (low triangles, 3, 2), from 0 to 1 in this tile
    triangles: IndexArray  # the low triangles that belong to the set

    # These are None if the bake has no high mesh.
    high: WeldedMesh | None = None
    cage_points: FloatArray | None = None  # (low corners, 3)
    is_missed: NDArray[np.bool_] | None = None  # (height, width), with the row at v = 0 first


def survey_projection(
    model: OpenModel, recipe: MeshMapRecipe, set_name: str, tile_number: int, threads: int
) -> ProjectionSurvey:
    """Survey the set that a bake calls `set_name`. `tile_number` is that of a UDIM tile, or 0 without UDIM.

    `model` has the recipe's meshes. Raises `BakeError` if they give no such set or tile.
    """
    # Asking for a bent normal in tangent space has the tangents worked out, and nothing else that is slow.
    settings = recipe.settings.reduced_to(MAX_SURVEY_SIDE)
    settings = dataclasses.replace(settings, maps=["bent"], space="tangent", shared_scale=False, supersampling=1)
    plan = model.plan(recipe._replace(settings=settings), [set_name])
    place = next((place for place in plan.places if place.tile.number == tile_number), None)
    if place is None:
        raise BakeError(f"{recipe.low}: {set_name!r} no longer has the tile {tile_number}")

    with ThreadPoolExecutor(threads) as pool:
        cpu = Cpu().with_threads(pool)
        prepared = plan.prepare(cpu)
        scene = prepared.meshes.scene
        layout = prepared.tile_layout(place)
        survey = ProjectionSurvey(scene.low, layout.uvs - np.array(place.tile.origin, np.float32), layout.triangles)
        if not plan.is_projected:
            return survey

        measurer = TileMeasurer(cpu, cpu.upload_args(scene), ["height"])
        [planes] = measurer.measure(layout, range(layout.height), lambda _: None)
        return survey._replace(
            high=scene.high.mesh,
            cage_points=find_cage_points(cpu, scene),
            is_missed=(planes.marks & MISSED).astype(bool).reshape(layout.height, layout.width),
        )
