"""What the host and the mesh-map kernels agree on. A corner is three times its triangle, plus 0 to 2."""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import device_function
from gpubake.kernels.maps.space import ZERO, Vector, get

NODE, LINKS = 16, 12
"""A node is a cache line of integers. For x, y and z in turn, each of four children has a word with its box's high
bound in the upper half and the low bound in the lower, in steps of GRID. Their links follow: a node's number, the
inverted bits of a leaf's, or 0 for none."""

GRID = 2.0**-15

MAX_DEPTH = 31
"""The most levels of nodes. A ray's stack has at most three entries for each, and fits in `local_words`."""

LEAF, SIZES, NUMBERS, BOX = 48, 9, 40, 11
"""A leaf holds up to four triangles as float4s of x, y and z: a corner, and the two edges from it, divided by the
triangle's size. Then come those sizes, and the triangles' numbers as integers. A spare place has the size 0. The last
float4 starts with the three words that its parent has for its box."""

TOLERANCE = np.float32(6e-7)
"""A ray that passes this near an edge hits the triangle. Rounding moves it less, so none slips between two."""

PADDING = np.float32(2e-6)
"""Round every box, so that a ray which hits a triangle is sure to enter its boxes."""

FAR = np.float32(1e18)
"""Beyond every distance, squared or not."""

TURNS = 1024

SELF, LINES, CAGE = 0, 1, 2
"""How a point of the target gets to the source."""

EMPTY = 32767
"""In `Planes.rounds`, a texel that neither a chart nor the gutter has reached."""

MISSED, OVERLAPPED = 1, 2
"""The bits of `Planes.marks`."""


class BVH(NamedTuple):
    """The first nodes are roots."""

    nodes: Any  # float32
    leaves: Any  # float32
    depth: int


class Shell(NamedTuple):
    """Welded triangles."""

    points: Any  # float32, three a vertex
    vertices: Any  # int32, one a corner
    normals: Any  # float32, three a corner


class Target(NamedTuple):
    shell: Shell
    tangents: Any  # float32: three a corner
    signs: Any  # float32: of each triangle's bitangent
    aims: Any  # float32, three a corner: the direction of projection, or the way to the cage
    roots: Any  # int32: for each triangle, the root in `HighMesh.parts` that it is projected on


class HighMesh(NamedTuple):
    shell: Shell
    whole: BVH
    parts: BVH
    curvatures: Any  # float32, one a vertex
    ids: Any  # int32, one a triangle
    box: Any  # float32: its low corner, and 1 over each side or else 0


class MapRules(NamedTuple):
    projection: int
    search: float
    reach: float
    is_tangent_space: int
    supersampling: int
    rays: int
    pattern: Any  # float32: the rays' directions about z
    turns: Any  # float32: TURNS cosines and sines


class MapScene(NamedTuple):
    target: Target
    source: HighMesh
    rules: MapRules


class Places(NamedTuple):
    """The first plane of each map, or -1 if it is not wanted. In the order in which maps are written."""

    normal: int
    height: int
    ao: int
    bent: int
    curvature: int
    thickness: int
    position: int
    world: int
    id: int  # holds the id plus 1


WIDTHS = Places(3, 1, 1, 3, 1, 1, 3, 3, 1)


class Planes(NamedTuple):
    """A square of texels, row after row from v = 0."""

    side: int
    places: Places
    layers: int
    values: Any  # float32: so many planes, 0 where nothing has reached
    rounds: Any  # int16: 0 in a chart; else the round of padding that filled it, or EMPTY
    marks: Any  # uint8


class Strip(NamedTuple):
    """For each sample in some whole rows of them, the nearest triangle that touches its square."""

    width: int
    first_row: int
    owners: Any  # int32, or -1
    gaps: Any  # float32: the distance squared from its centre; 0 inside, and -1 if also inside a later triangle
    weights: Any  # float32: `u` and `v`


@device_function
def corners_of(shell: Shell, triangle: int) -> tuple[Vector, Vector, Vector]:
    points, vertices, at = shell.points, shell.vertices, 3 * triangle
    return get(points, vertices[at]), get(points, vertices[at + 1]), get(points, vertices[at + 2])


@device_function
def get_texel(planes: Planes, place: int, texel: int) -> Vector:
    size = planes.side * planes.side
    at = place * size + texel
    return planes.values[at], planes.values[at + size], planes.values[at + 2 * size]


@device_function
def put_texel(planes: Planes, place: int, texel: int, a: Vector) -> None:
    """Unless that map is not wanted."""
    if place >= 0:
        size = planes.side * planes.side
        at = place * size + texel
        planes.values[at], planes.values[at + size], planes.values[at + 2 * size] = a


@device_function
def get_grey(planes: Planes, place: int, texel: int) -> Any:
    """0 if that map is not wanted."""
    return planes.values[place * planes.side * planes.side + texel] if place >= 0 else ZERO


@device_function
def put_grey(planes: Planes, place: int, texel: int, value: Any) -> None:
    if place >= 0:
        planes.values[place * planes.side * planes.side + texel] = value
