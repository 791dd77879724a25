"""The memory that the stages share: a batch of frames, and each frame's part of it."""

from typing import Any, NamedTuple

from gpubake.kernels.dsl import IntPointer, device_function, pointer_at

PADDING = 20
"""How far a vertex may lie outside its frame."""

FINE = 4
"""Costs are doubled areas with this many fractional bits."""

# Columns of `SpriteBatch.plan`.
WIDTH, HEIGHT, PRICE, BUDGET, BANNED, ALPHA_AT, STORE_AT, OUT_AT, PLAN_COLUMNS = range(9)

# Columns of `SpriteBatch.facts`.
(
    GUARDED, COMPONENTS, CONTOURS, ORIGIN, WINNER, FAMILY, TRIANGLE_COUNT, RINGS, VERTICES, AREA, LEFT, TOP, RIGHT,
    BOTTOM, FACT_COLUMNS,
) = range(15)  # fmt: skip

# Columns of `FrameView.contours`.
FIRST, COUNT, SIGNED_AREA, PARENT, MIN_X, MIN_Y, MAX_X, MAX_Y, CONTOUR_COLUMNS = range(9)

# A frame's candidates.
BOX, WHOLE, PIECES, HOLED, CANDIDATES = range(5)

# Values of ORIGIN: why a frame has no mesh, or which family its mesh is of. Where the quad wins, FAMILY and the
# columns after it describe the best candidate that lost.
ORIGINS = (
    "empty", "dilation_fills_frame", "no_valid_candidate", "score_preferred_quad", "enclosing_triangle",
    "enclosing_quad", "greedy_whole", "greedy_components", "clustered_components", "detailed_simplified",
)  # fmt: skip
EMPTY, FILLED, NONE_VALID, QUAD_WINS, TRIANGLE, QUADRILATERAL, CONVEX, ISLANDS, CLUSTERS, DETAILED = range(10)


ABANDONED = -1
"""The ORIGIN of a frame whose outline or search has had its time on a GPU. The host gives it to the CPU."""

GPU_SPAN = 1024
"""The most width plus height of a frame that a GPU is given. One lane traces a frame's outline, which would take too
long on a larger one, and `assume_int32` relies on it: twice the area of any triangle in the padded frame is below
2 ** 22."""


class SpriteBatch(NamedTuple):
    """Flat device arrays, and the settings."""

    alpha: Any  # uint8: every frame, row by row
    plan: Any  # int64 (frames x PLAN_COLUMNS), from the host
    store: Any  # int64: what one stage leaves for the next
    facts: Any  # int64 (frames x FACT_COLUMNS), for the host
    out: Any  # int32: per winner, x and y of each vertex, then the end of each ring, negated for a hole
    threshold: int
    weight: float


class FrameView(NamedTuple):
    width: int
    height: int
    words: int  # in a bitmap row: 32 cells each, and at least one spare cell
    price: int  # the cost of one triangle
    budget: int  # the most triangles
    facts: IntPointer
    guard: IntPointer  # bitmap of the cells to cover
    marks: IntPointer  # a second bitmap, for a stage's own use
    contours: IntPointer
    x: IntPointer  # corners of all contours
    y: IntPointer
    candidates: IntPointer


class Ring(NamedTuple):
    x: IntPointer
    y: IntPointer
    size: int


class MeshView(NamedTuple):
    """Rings that are not triangulated yet. Ring `r` has the vertices from `starts[r]` to `starts[r + 1]`."""

    rings: IntPointer  # one cell: how many
    starts: IntPointer
    tags: IntPointer  # one cell a ring, for a stage's own use
    x: IntPointer
    y: IntPointer


# The sizes below are plain arithmetic, so the host also applies them to whole columns.
@device_function
def corner_limit(width: int, height: int) -> int:
    return 12 * (width + height) + 64


@device_function
def contour_limit(width: int, height: int) -> int:
    return (width + height) // 2 + 8


@device_function
def mesh_size(triangles: int) -> int:
    return 8 * triangles + 2


@device_function
def store_layout(width: int, height: int, budget: int) -> tuple[int, int, int, int, int, int]:
    """Where `marks`, `contours`, `x`, `y` and `candidates` start in a frame's store, and where it ends."""
    marks = (width // 32 + 1) * height
    x = 2 * marks + CONTOUR_COLUMNS * contour_limit(width, height)
    corners = corner_limit(width, height)
    return marks, 2 * marks, x, x + corners, x + 2 * corners, x + 2 * corners + CANDIDATES * mesh_size(budget)


@device_function
def frame_at(batch: SpriteBatch, index: int) -> FrameView:
    plan = pointer_at(batch.plan, index * PLAN_COLUMNS)
    width, height, store = plan[WIDTH], plan[HEIGHT], pointer_at(batch.store, plan[STORE_AT])
    marks, contours, x, y, candidates, _ = store_layout(width, height, plan[BUDGET])
    return FrameView(
        width,
        height,
        width // 32 + 1,
        plan[PRICE],
        plan[BUDGET],
        pointer_at(batch.facts, index * FACT_COLUMNS),
        store,
        pointer_at(store, marks),
        pointer_at(store, contours),
        pointer_at(store, x),
        pointer_at(store, y),
        pointer_at(store, candidates),
    )


@device_function
def needs_search(frame: FrameView) -> bool:
    return 0 < frame.facts[GUARDED] < frame.width * frame.height and frame.facts[ORIGIN] != ABANDONED


@device_function
def mesh_at(memory: IntPointer, triangles: int) -> MeshView:
    """A mesh with room for `triangles` rings and three times as many vertices."""
    points = pointer_at(memory, 2 * triangles + 2)
    return MeshView(
        memory, pointer_at(memory, 1), pointer_at(memory, triangles + 2), points, pointer_at(points, 3 * triangles)
    )


@device_function
def candidate_at(frame: FrameView, slot: int) -> MeshView:
    return mesh_at(pointer_at(frame.candidates, slot * mesh_size(frame.budget)), frame.budget)


@device_function
def ring_at(mesh: MeshView, index: int) -> Ring:
    first = mesh.starts[index]
    return Ring(pointer_at(mesh.x, first), pointer_at(mesh.y, first), mesh.starts[index + 1] - first)


@device_function
def contour_at(frame: FrameView, index: int) -> IntPointer:
    return pointer_at(frame.contours, index * CONTOUR_COLUMNS)
