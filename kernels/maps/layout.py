"""The structures that the host and the mesh-map kernels exchange: the scene that goes in, and the planes that come out.

A *corner* is one triangle's use of a vertex. Triangle t has the corners 3t, 3t + 1 and 3t + 2. A *chart* is a connected
piece of the UV layout, and the *gutter* is the margin that dilation fills round the charts. A texel has one *sample*,
or with supersampling a square of them. A *tile* is a unit square of the UV layout, and gets one picture for each map.
A *cage* is a blown-up copy of the low mesh, from which the rays of projection start. A *shell* is a connected piece
of a mesh, and a *root* is the top node of one of the hierarchies in a BVH.

The comments give each array's shape on the host. A kernel sees it flat. Lengths are in diagonals of the high mesh.
"""

from typing import Any, NamedTuple

from gpubake.kernels.dsl import device_function
from gpubake.kernels.maps.bvh import BVH
from gpubake.kernels.maps.vector_math import ZERO, Float32, Vector, VectorTriple, load_vector

# The values of `MapRules.projection`: how a point of the low mesh gets to the high mesh.
NO_PROJECTION = 0  # they are the same mesh
FROM_AUTOMATIC_CAGE = 1
FROM_GIVEN_CAGE = 2

NO_ROOT = -1
NO_TEXTURE = -1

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


class Segments(NamedTuple):
    """Line segments and points that can be searched. Each is stored as a triangle without area: a b b, or a a a."""

    mesh: WeldedMesh  # its normals are not used
    bvh: BVH


class Cage(NamedTuple):
    """What takes the points of the low mesh to the high mesh. A cage from a file needs only `offsets`.

    A *crease* is a sharp edge of the low mesh, and a *patch* is a piece of it that has no crease across it.
    """

    offsets: Any  # (corners, 3) float32: to the given cage; or else the face normal, smoothed within the patch
    mitres: Any  # (corners, 3) float32: where the vertex goes if all its faces move outwards by 1
    creases: Segments  # two roots for each patch with creases: one over those, and the next over their ends
    crease_roots: Any  # (triangles,) int32: the first of those two roots, or NO_ROOT
    low_bvh: BVH  # a root over each low mesh, and one over all that the file has
    own_roots: Any  # (triangles,) int32: the root in `low_bvh` of the triangle's own mesh
    shared_root: int  # the root over all low meshes; NO_ROOT if there is only one, or each has high meshes of its own


class LowMesh(NamedTuple):
    """The mesh whose UVs lay the maps out."""

    mesh: WeldedMesh
    tangents: Any  # (corners, 3) float32
    bitangent_signs: Any  # (triangles,) float32: 1 or -1
    cage: Cage
    bvh_roots: Any  # (triangles,) int32: the root in `HighMesh.bvh` that each triangle is projected on


class Curvature(NamedTuple):
    """The mean curvature of the high mesh: a smooth part, and *edges* for hard edges and tightly curved triangles."""

    at_corners: Any  # (corners,) float32
    edges: Segments
    hard_root: int  # over the hard edges; NO_ROOT if there are none
    bevel_root: int  # likewise, over the edges that stand for tightly curved triangles
    edge_angles: Any  # (edges,) float32: in radians, and positive where convex
    edge_tightness: Any  # (edges,) float32: the size of a triangle's curvature, or FAR for a hard edge
    edge_normals: Any  # (edges, 3) float32: the sum of the normals round it
    edge_shells: Any  # (edges,) int32


class Colors(NamedTuple):
    """The colour of the high mesh, in linear light: that of its corners, times that of its textures."""

    at_corners: Any  # (corners, 3) float32
    corner_uvs: Any  # (corners, 2) float32
    triangle_textures: Any  # (triangles,) int32: a row of `textures`, or NO_TEXTURE
    textures: Any  # (textures, 5) int64: the fields of `color.TextureLayout`
    pixels: Any  # (pixels, 4) uint8: sRGB and an unused byte, of one texture after another, each from its top row
    to_linear: Any  # (256,) float32: what each sRGB byte stands for


class HighMesh(NamedTuple):
    """The mesh that is measured. An array that no wanted map needs may be a placeholder."""

    mesh: WeldedMesh
    bvh: BVH  # root 0 is over all triangles. Further ones are over the parts that are projected on, or shade, alone
    part_roots: Any  # (triangles,) int32: the root over the triangle's own part
    shells: Any  # (triangles,) int32: equal for the triangles of one shell
    curvature: Curvature
    colors: Colors
    ids: Any  # (triangles,) int32: the labels of the id map
    position_range: Any  # (2, 3) float32: the low corner of its AABB, and 1 over each side, or 0 for a flat side


class MapRules(NamedTuple):
    """The settings of a bake, as kernels need them. A flag is 0 or 1."""

    projection: int  # NO_PROJECTION, FROM_AUTOMATIC_CAGE or FROM_GIVEN_CAGE
    search_radius: float  # how far projection looks
    occlusion_radius: float  # how far the rays of occlusion reach
    occlusion_fades: int  # a flag: the farther away a face is, the less it occludes
    parts_are_alone: int  # a flag: rays meet only the part that they start on
    has_ground: int  # a flag
    ground_plane: Any  # (4,) float32: its normal, and its distance from the origin along that
    is_tangent_space: int  # a flag
    supersampling: int  # the samples along a texel's side
    ray_count: int  # for each texel, shared among its samples
    thickness_ray_count: int  # half of that, rounded up
    occlusion_pattern: Any  # (ray_count, 3) float32: unit directions in a cone about z
    thickness_pattern: Any  # (thickness_ray_count, 3) float32: unit directions in the hemisphere about z
    turns: Any  # (TURNS, 2) float32: the cosine and sine of each step


class SetLengths(NamedTuple):
    """The lengths that follow from how densely a set's texels cover its mesh."""

    texel: float  # the mean side of a texel on the mesh
    edge_radius: float  # how far to either side of a hard edge its curvature is spread
    bevel_radius: float  # and that of a tightly curved triangle


class MapScene(NamedTuple):
    """All that the kernels read which is the same for every tile."""

    low: LowMesh
    high: HighMesh
    rules: MapRules


class PerMap(NamedTuple):
    """An integer for each map, in the order in which maps are written."""

    normal: int
    height: int
    ao: int
    bent: int  # the bent normal: the mean direction of the rays that are not occluded
    curvature: int
    thickness: int
    position: int
    world: int  # the high mesh's normal, always in the file's axes
    id: int
    color: int


PLANE_COUNTS = PerMap(normal=3, height=1, ao=1, bent=3, curvature=1, thickness=1, position=3, world=3, id=1, color=3)
"""How many planes each map has: one for a number, and three for a vector."""


class MapPlanes(NamedTuple):
    """The maps of one tile or of some of its rows, as floats. A *plane* has one value for each texel, from v = 0 on.

    A texel that nothing has filled is 0 in every plane. That is why the id map holds the id plus 1.
    """

    width: int  # in texels
    height: int  # how many of the tile's rows the planes have
    first_row: int  # among the tile's rows
    first_planes: PerMap  # the index of each map's first plane, or NOT_WANTED
    plane_count: int
    values: Any  # (plane_count, height, width) float32
    dilation_rounds: Any  # (height, width) int16: 0 in a chart; else the round of dilation that filled it, or EMPTY
    marks: Any  # (height, width) uint8: MISSED and OVERLAPPED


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
    plane_size = planes.width * planes.height
    offset = first_plane * plane_size + texel
    return planes.values[offset], planes.values[offset + plane_size], planes.values[offset + 2 * plane_size]


@device_function
def write_vector_map(planes: MapPlanes, first_plane: int, texel: int, vector: Vector) -> None:
    """Set a texel's value in a map of three planes, if the map is wanted."""
    if is_wanted(first_plane):
        plane_size = planes.width * planes.height
        offset = first_plane * plane_size + texel
        planes.values[offset], planes.values[offset + plane_size], planes.values[offset + 2 * plane_size] = vector


@device_function
def read_scalar_map(planes: MapPlanes, plane: int, texel: int) -> Float32:
    """A texel's value in a map of one plane, or 0 if the map is not wanted."""
    return planes.values[plane * planes.width * planes.height + texel] if is_wanted(plane) else ZERO


@device_function
def write_scalar_map(planes: MapPlanes, plane: int, texel: int, value: Float32) -> None:
    """Set a texel's value in a map of one plane, if the map is wanted."""
    if is_wanted(plane):
        planes.values[plane * planes.width * planes.height + texel] = value


@device_function
def is_wanted(first_plane: int) -> bool:
    """Whether the map with this first plane is being measured."""
    return first_plane > NOT_WANTED
