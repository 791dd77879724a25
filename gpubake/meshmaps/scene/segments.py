"""Makes edges and points searchable, by storing them as triangles without area in a BVH."""

from collections.abc import Sequence

import numpy as np

from gpubake.kernels.device import Device
from gpubake.kernels.maps.bvh import BVH
from gpubake.kernels.maps.bvh_build import build_bvh
from gpubake.kernels.maps.layout import Segments, WeldedMesh
from gpubake.meshmaps.read.mesh import FloatArray
from gpubake.meshmaps.scene.surface import UNUSED_FLOATS, UNUSED_INDICES
from gpubake.meshmaps.topology import IndexArray

UNUSED_BVH = BVH(UNUSED_FLOATS, UNUSED_FLOATS, depth=0)
UNUSED_SEGMENTS = Segments(WeldedMesh(UNUSED_FLOATS, UNUSED_INDICES, UNUSED_FLOATS), UNUSED_BVH)


def make_segments(cpu: Device, starts: FloatArray, ends: FloatArray, groups: Sequence[IndexArray]) -> Segments:
    """The segments between the (segments, 3) points `starts` and `ends`, with a root over each of `groups`."""
    indices = np.arange(len(starts), dtype=np.int32)
    vertices = np.column_stack([indices, indices + len(starts), indices + len(starts)])
    mesh = WeldedMesh(np.concatenate([starts, ends]), vertices.ravel(), UNUSED_FLOATS)
    return Segments(mesh, build_bvh(cpu, mesh, groups))
