"""Makes edges and points searchable, by storing them as triangles without area in a BVH."""

from collections.abc import Sequence

import numpy as np

from gpubake.kernels.maps.bvh import BVH
from gpubake.kernels.maps.bvh_build import build_bvh
from gpubake.kernels.maps.layout import Segments, WeldedMesh
from gpubake.meshmaps.scene.surface import UNUSED_FLOATS, UNUSED_INDICES, Surface
from gpubake.meshmaps.scene.topology import IndexArray

UNUSED_BVH = BVH(UNUSED_FLOATS, UNUSED_FLOATS, depth=0)
UNUSED_SEGMENTS = Segments(WeldedMesh(UNUSED_FLOATS, UNUSED_INDICES, UNUSED_FLOATS), UNUSED_BVH)


def make_segments(surface: Surface, starts: IndexArray, ends: IndexArray, groups: Sequence[IndexArray]) -> Segments:
    """The segments from the corners `starts` to the corners `ends` of a surface, with a root over each of `groups`."""
    vertices = surface.welded.corner_vertices[np.column_stack([starts, ends, ends])]
    mesh = WeldedMesh(surface.welded.positions, vertices.ravel(), UNUSED_FLOATS)
    return Segments(mesh, build_bvh(surface.cpu, mesh, groups))
