"""The scratch memory of the search for candidate meshes, which a warp uses for one frame at a time.

A kernel cannot allocate. So the host gives each warp one block of int64 words, and the search cuts it into tables whose
sizes follow from the frame's size and its *budget*, which is the most triangles that its mesh may have. The tables are:

    clusters   the mask's *contours* (borders), joined by *bridges* into one closed *outline* for each group of them
    graph      an outline's *chords*, the lines that a ring's edges can lie on, and the *joints* where two can meet
    cycles     the cheapest paths once round that graph, from each of a few starting chords
    snapping   for each vertex of such a ring, the *positions* with whole coordinates that it may move to; and for each
               edge its *obstacles*, the points of the outline that it must not cut off
"""

from typing import NamedTuple

from gpubake.kernels.dsl import IntPointer, device_function, pointer_at
from gpubake.kernels.sprite.chords import CHORD_MASK, CHORD_WORDS, ChordGraph, OutlinePoints
from gpubake.kernels.sprite.clusters import MEMBER_WORDS, ClusterTables
from gpubake.kernels.sprite.cycles import MAX_STARTS, CycleTables
from gpubake.kernels.sprite.joints import JOINTS_PER_CHORD
from gpubake.kernels.sprite.layout import MeshView, max_contours, max_corners, mesh_at, mesh_words
from gpubake.kernels.sprite.snap_tables import POSITION_WORDS, VERTEX_WORDS, SnapTables

# An outline is simplified until its chords fit, so these two bound the detail of a ring and the time that it takes.
_CHORDS_PER_TRIANGLE = 16  # of the budget
_MIN_CHORD_CAPACITY = 512


class SearchWorkspace(NamedTuple):
    """All tables of the search."""

    graph: ChordGraph
    cycles: CycleTables
    snapping: SnapTables
    best_x: IntPointer  # the best ring so far for one outline
    best_y: IntPointer
    clusters: ClusterTables
    is_cut_out: IntPointer  # for each contour that is a hole: 1 if `mesh` has a ring for it, else 0
    mesh: MeshView  # the candidate that is being built
    mesh_capacity: int  # in triangles. It is above the budget, as clusters have rings of their own before they merge
    word_count: int  # of the whole workspace


@device_function
def _take(memory: IntPointer, used: int, word_count: int) -> tuple[IntPointer, int]:
    """Take the next `word_count` words after the `used` ones. Returns a pointer to them, and the new `used`."""
    return pointer_at(memory, used), used + word_count


@device_function
def lay_out_workspace(memory: IntPointer, width: int, height: int, triangle_budget: int) -> SearchWorkspace:
    """Cut `memory` into the tables for a frame of this size and budget. It is neither read nor written."""
    contour_capacity = max_contours(width, height)
    point_capacity = max_corners(width, height) + 2 * contour_capacity  # each bridge adds two points to an outline
    # A chord's number shares a word with a cost, so it must fit in CHORD_MASK.
    chord_capacity = min(max(_CHORDS_PER_TRIANGLE * triangle_budget, _MIN_CHORD_CAPACITY), CHORD_MASK)
    vertex_capacity = min(triangle_budget + 2, chord_capacity)  # of one ring
    mesh_capacity = 2 * triangle_budget + 8

    # An outline's points are stored three times in a row, so that no index need wrap.
    outline_x, used = _take(memory, 0, 3 * point_capacity)
    outline_y, used = _take(memory, used, 3 * point_capacity)
    shoelace_sums, used = _take(memory, used, 3 * point_capacity)
    chord_rows, used = _take(memory, used, chord_capacity * CHORD_WORDS)
    joints, used = _take(memory, used, chord_capacity * JOINTS_PER_CHORD)
    graph = ChordGraph(OutlinePoints(outline_x, outline_y, shoelace_sums), chord_capacity, chord_rows, joints)

    paths, used = _take(memory, used, 2 * MAX_STARTS * (chord_capacity + 1))  # a walk goes round up to twice
    cycle_costs, used = _take(memory, used, MAX_STARTS)
    traced_chords, used = _take(memory, used, chord_capacity)
    start_chords, used = _take(memory, used, MAX_STARTS)
    cycles = CycleTables(start_chords, paths, cycle_costs, traced_chords)

    vertices, used = _take(memory, used, vertex_capacity * VERTEX_WORDS)
    positions, used = _take(memory, used, vertex_capacity * POSITION_WORDS)
    obstacles, used = _take(memory, used, 3 * (point_capacity + vertex_capacity))  # a point serves up to three edges
    ring_x, used = _take(memory, used, vertex_capacity)
    ring_y, used = _take(memory, used, vertex_capacity)
    snapping = SnapTables(vertices, positions, obstacles, ring_x, ring_y)

    best_x, used = _take(memory, used, vertex_capacity)
    best_y, used = _take(memory, used, vertex_capacity)

    members, used = _take(memory, used, contour_capacity * MEMBER_WORDS)
    node_corner, used = _take(memory, used, point_capacity)
    next_node, used = _take(memory, used, point_capacity)
    clusters = ClusterTables(members, node_corner, next_node)

    is_cut_out, used = _take(memory, used, contour_capacity)
    mesh_memory, used = _take(memory, used, mesh_words(mesh_capacity))
    mesh = mesh_at(mesh_memory, mesh_capacity)
    return SearchWorkspace(graph, cycles, snapping, best_x, best_y, clusters, is_cut_out, mesh, mesh_capacity, used)


def workspace_words(span: int, triangle_budget: int) -> int:
    """For the host: the words that suffice for every frame with at most this width plus height, and this budget."""
    return lay_out_workspace(memoryview(b""), span, 0, triangle_budget).word_count
