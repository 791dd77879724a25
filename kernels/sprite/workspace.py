"""The scratch memory of the candidate search, which a warp uses for one frame at a time."""

from typing import NamedTuple

from gpubake.kernels.dsl import IntPointer, device_function, pointer_at
from gpubake.kernels.sprite.layout import MeshView, contour_limit, corner_limit, mesh_at, mesh_size

LINE_BITS = 12
"""A line's number fits in the low bits of a cost."""

JOINTS_A_LINE = 48
"""When the table of lines is full; with fewer lines, each has more room."""

STARTS = 32
"""How many lines a cycle is sought from. All of them would gain 0.002 points a frame for 45% more time."""

SPOTS = 21
"""A 5 x 5 square without its corners. 13 spots lose 0.013 points a frame, and 49 gain 0.005 for twice the time."""

# Columns of `Lines.table`.
START, END, DX, DY, AHEAD, BEHIND, HORIZON, ADDED, JOINTS, LINE_COLUMNS = range(10)

# Columns of `Lattice.vertices`.
AT_X, AT_Y, SPLIT, WALL_FIRST, WALL_END, SPOT_COUNT, CHOSEN, VERTEX_COLUMNS = range(8)

# Columns of `Lattice.spots`.
SPOT_X, SPOT_Y, FORE_X, FORE_Y, AFT_X, AFT_Y, PATH, SPOT_COLUMNS = range(8)

# Columns of `Clusters.members`.
CONTOUR, CLUSTER, PARTS, COST, TRIANGLES, GAP, NEAR, FAR, PARTNER, MEMBER_COLUMNS = range(10)


class Lines(NamedTuple):
    """An outline, and the lines that a cover's edges may lie on."""

    limit: int
    x: IntPointer  # the outline, stored three times over, so that no index wraps
    y: IntPointer
    swept: IntPointer  # running shoelace sum along it
    table: IntPointer
    joints: IntPointer  # per line, those that may follow it: added cost << LINE_BITS | how many lines on
    paths: IntPointer  # per start and line: cost so far << LINE_BITS | the line before
    laps: IntPointer  # per start: the cost of the cheapest cycle through it
    cycle: IntPointer  # the lines of one cycle


class Lattice(NamedTuple):
    """One cycle on its way to whole coordinates."""

    vertices: IntPointer
    spots: IntPointer  # SPOTS places that each vertex might take
    walls: IntPointer  # per edge, the outline points that it must keep on its inner side
    x: IntPointer  # the result
    y: IntPointer


class Clusters(NamedTuple):
    """The contours that lie side by side in one hole, or in none, as they are joined into ever fewer outlines."""

    members: IntPointer
    corner: IntPointer  # outlines are linked lists; per node, its corner in the frame
    successor: IntPointer  # and the next node
    opened: IntPointer  # per contour: whether it is a hole of the mesh


class Workspace(NamedTuple):
    lines: Lines
    lattice: Lattice
    clusters: Clusters
    best_x: IntPointer  # the best ring so far for one outline
    best_y: IntPointer
    mesh: MeshView  # the candidate being built
    room: int  # in `mesh`, as triangles
    size: int


@device_function
def carve(memory: IntPointer, width: int, height: int, budget: int) -> Workspace:
    """Lay the workspace out in `memory`. Its `size` grows with every argument."""
    contours = contour_limit(width, height)
    nodes = corner_limit(width, height) + 2 * contours
    limit = min(max(16 * budget, 512), (1 << LINE_BITS) - 1)
    vertices, room = min(budget + 2, limit), 2 * budget + 8

    table = 9 * nodes
    joints = table + limit * LINE_COLUMNS
    paths = joints + limit * JOINTS_A_LINE
    laps = paths + 2 * STARTS * (limit + 1)
    cycle = laps + STARTS
    lines = Lines(
        limit,
        memory,
        pointer_at(memory, 3 * nodes),
        pointer_at(memory, 6 * nodes),
        pointer_at(memory, table),
        pointer_at(memory, joints),
        pointer_at(memory, paths),
        pointer_at(memory, laps),
        pointer_at(memory, cycle),
    )

    spots = cycle + limit + vertices * VERTEX_COLUMNS
    walls = spots + vertices * SPOTS * SPOT_COLUMNS
    points = walls + 3 * (nodes + vertices)
    lattice = Lattice(
        pointer_at(memory, cycle + limit),
        pointer_at(memory, spots),
        pointer_at(memory, walls),
        pointer_at(memory, points),
        pointer_at(memory, points + vertices),
    )

    members = points + 4 * vertices
    links = members + contours * MEMBER_COLUMNS
    clusters = Clusters(
        pointer_at(memory, members),
        pointer_at(memory, links),
        pointer_at(memory, links + nodes),
        pointer_at(memory, links + 2 * nodes),
    )

    mesh = links + 2 * nodes + contours
    return Workspace(
        lines, lattice, clusters, pointer_at(memory, points + 2 * vertices), pointer_at(memory, points + 3 * vertices),
        mesh_at(pointer_at(memory, mesh), room), room, mesh + mesh_size(room),
    )  # fmt: skip
