"""The structures that the host and the mesh-map kernels exchange: the scene that goes in, and the planes that come out.

A *corner* is one triangle's use of a vertex. Triangle t has the corners 3t, 3t + 1 and 3t + 2. A *chart* is a connected
piece of the UV layout, and the *gutter* is the margin that dilation fills round the charts. A texel has one *sample*,
or with supersampling a square of them. A *tile* is a unit square of the UV layout, and gets one picture for each map.
A *cage* is a blown-up copy of the low mesh, from which the rays of projection start.

The comments give each array's shape on the host. A kernel sees it flat. Lengths are in diagonals of the high mesh.
"""

from typing import Any, NamedTuple

from gpubake.kernels.dsl import device_function
from gpubake.kernels.maps.bvh import BVH
from gpubake.kernels.maps.vector_math import ZERO, Float32, Vector, VectorTriple, load_vector

# The values of `MapRules.projection`: how a point of the low mesh gets to the high mesh.
NO_PROJECTION = 0  # they are the same mesh
ALONG_NORMALS = 1  # to the nearest hit either way along the averaged normal
FROM_CAGE = 2  # to the first hit on the way in from the cage

TURNS = 1024
"""The number of equal steps in a full circle by which a texel's rays can be turned about the normal."""

EMPTY = 32767
"""The dilation round of a texel that is in no chart, and not yet in the gutter. It is later than any real round."""

# The bits of a texel's marks.
MISSED = 1  # the projection of one of its samples hit nothing, and took the closest point
OVERLAPPED = 2  # the centre of one of its samples lies in more than one UV triangle

NOT_WANTED = -1
"""The first plane of a map that is not being measured."""


class WeldedMesh(NamedTuple):
    """Triangles in which all corners at the same position share one vertex."""

    positions: Any  # (vertices, 3) float32
    corner_vertices: Any  # (corners,) int32
    normals: Any  # (corners, 3) float32, of unit length


class LowMesh(NamedTuple):
    """The mesh whose UVs lay the maps out, with what takes its points to the high mesh."""

    mesh: WeldedMesh
    tangents: Any  # (corners, 3) float32
    bitangent_signs: Any  # (triangles,) float32: 1 or -1
    projection_vectors: Any  # (corners, 3) float32: the averaged normal, or the offset from the corner to the cage
    bvh_roots: Any  # (triangles,) int32: the root in `HighMesh.projection_bvh` that each triangle is projected on


class HighMesh(NamedTuple):
    """The mesh that is measured. An array that no wanted map needs may be a placeholder."""

    mesh: WeldedMesh
    occlusion_bvh: BVH  # one root over all triangles, for the rays of occlusion and thickness
    projection_bvh: BVH  # a root for each group of meshes that were matched by name; without any, `occlusion_bvh`
    curvatures: Any  # (vertices,) float32
    ids: Any  # (triangles,) int32: the labels of the id map
    position_range: Any  # (2, 3) float32: the low corner of its AABB, and 1 over each side, or 0 for a flat side


class MapRules(NamedTuple):
    """The settings of a bake, as kernels need them."""

    projection: int  # NO_PROJECTION, ALONG_NORMALS or FROM_CAGE
    search_radius: float  # how far projection looks
    occlusion_radius: float  # how far the rays of occlusion and thickness reach
    is_tangent_space: int  # 0 or 1
    supersampling: int  # the samples along a texel's side
    ray_count: int  # for each texel, shared among its samples
    ray_pattern: Any  # (ray_count, 3) float32: unit directions in the hemisphere about z
    turns: Any  # (TURNS, 2) float32: the cosine and sine of each step


class MapScene(NamedTuple):
    """All that the kernels read which is the same for every tile."""

    low: LowMesh
    high: HighMesh
    rules: MapRules


class PerMap(NamedTuple):
    """An integer for each of the nine maps, in the order in which maps are written."""

    normal: int
    height: int
    ao: int
    bent: int  # the bent normal: the mean direction of the rays that are not occluded
    curvature: int
    thickness: int
    position: int
    world: int  # the high mesh's normal, always in the file's axes
    id: int


PLANE_COUNTS = PerMap(normal=3, height=1, ao=1, bent=3, curvature=1, thickness=1, position=3, world=3, id=1)
"""How many planes each map has: one for a number, and three for a vector."""


class MapPlanes(NamedTuple):
    """The maps of one tile, as floats. A *plane* has one value for each texel, row after row from v = 0.

    A texel that is in neither a chart nor the gutter is 0 in every plane. That is why the id map holds the id plus 1.
    """

    side: int  # in texels
    first_planes: PerMap  # the index of each map's first plane, or NOT_WANTED
    plane_count: int
    values: Any  # (plane_count, side, side) float32
    dilation_rounds: Any  # (side, side) int16: 0 in a chart; else the round of dilation that filled the texel, or EMPTY
    marks: Any  # (side, side) uint8: MISSED and OVERLAPPED


@device_function
def triangle_positions(mesh: WeldedMesh, triangle: int) -> VectorTriple:
    """The positions of a triangle's three corners."""
    first_corner = 3 * triangle
    return (
        load_vector(mesh.positions, mesh.corner_vertices[first_corner]),
        load_vector(mesh.positions, mesh.corner_vertices[first_corner + 1]),
        load_vector(mesh.positions, mesh.corner_vertices[first_corner + 2]),
    )


@device_function
def read_vector_map(planes: MapPlanes, first_plane: int, texel: int) -> Vector:
    """A texel's value in a map of three planes. The map must be wanted."""
    plane_size = planes.side * planes.side
    offset = first_plane * plane_size + texel
    return planes.values[offset], planes.values[offset + plane_size], planes.values[offset + 2 * plane_size]


@device_function
def write_vector_map(planes: MapPlanes, first_plane: int, texel: int, vector: Vector) -> None:
    """Set a texel's value in a map of three planes, if the map is wanted."""
    if is_wanted(first_plane):
        plane_size = planes.side * planes.side
        offset = first_plane * plane_size + texel
        planes.values[offset], planes.values[offset + plane_size], planes.values[offset + 2 * plane_size] = vector


@device_function
def read_scalar_map(planes: MapPlanes, plane: int, texel: int) -> Float32:
    """A texel's value in a map of one plane, or 0 if the map is not wanted."""
    return planes.values[plane * planes.side * planes.side + texel] if is_wanted(plane) else ZERO


@device_function
def write_scalar_map(planes: MapPlanes, plane: int, texel: int, value: Float32) -> None:
    """Set a texel's value in a map of one plane, if the map is wanted."""
    if is_wanted(plane):
        planes.values[plane * planes.side * planes.side + texel] = value


@device_function
def is_wanted(first_plane: int) -> bool:
    """Whether the map with this first plane is being measured."""
    return first_plane > NOT_WANTED
