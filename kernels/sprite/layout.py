"""The memory that the meshing kernels share: a batch of frames, and each frame's part of it.

The host fills a frame's row of `plan`, and reads its row of `facts` and its part of `winners`. The *store* stays on the
device, and holds what one kernel leaves for the next. A frame's part of the store is, in int64 words:

    | mask bitmap | spare bitmap | contour table | x of corners | y of corners | four candidate meshes |

Its size follows from the frame's size and triangle budget alone, so nothing is allocated while the kernels run. The
functions that give sizes are plain arithmetic, and the host also applies them to whole NumPy columns.

An *island* is a 4-connected component of the mask, and a *cluster* is a group of islands that are covered together.
Areas are in pixels and doubled, which keeps them integers. The *price* of a triangle is the area that it must save to
be worth drawing, and the *cost* of a mesh is its area plus the price of its triangles.
"""

from typing import Any, NamedTuple

from gpubake.kernels.dsl import IntPointer, device_function, pointer_at

PADDING = 20
"""The most pixels that a vertex may lie outside its frame. A frame's plan can allow fewer."""

COST_FRACTION_BITS = 4
"""A cost or a price is a doubled area in fixed point, with this many fractional bits."""

GPU_SPAN = 1024
"""The most width plus height of a frame that a GPU is given. One lane traces a frame's outline, which would take too
long on a larger one. A GPU's 32-bit arithmetic (`dsl.assume_int32`) also relies on it: twice the area of any triangle
in the padded frame is below 2 ** 22."""

FULL_WORD = (1 << 32) - 1
"""A bitmap's word in which every pixel is set. A word has 32 pixels, of which the leftmost is the lowest bit."""

NO_CONTOUR = -1
"""In place of a contour's index: the empty space round the whole mask."""

# The columns of `SpriteBatch.plan`. The host works on whole columns, so they are numbers and not a record's fields.
WIDTH = 0
HEIGHT = 1
TRIANGLE_PRICE = 2  # the area that a triangle must save to be worth drawing, as a cost
TRIANGLE_BUDGET = 3  # the most triangles that the mesh may have
BANNED_SLOTS = 4  # a bit for each candidate that the host has ruled out
ALPHA_OFFSET = 5  # where the frame's part of `SpriteBatch.alpha` starts
STORE_OFFSET = 6
WINNER_OFFSET = 7
OVERHANG = 8  # how many pixels a vertex may lie outside the frame, from 0 to PADDING
PLAN_COLUMNS = 9

# The columns of `SpriteBatch.facts`, which all start at 0.
MASK_PIXELS = 0  # how many pixels are visible, or next to a visible one
ISLAND_COUNT = 1  # the mask's 4-connected components; 0 if it was too intricate to trace
CONTOUR_COUNT = 2
ORIGIN = 3  # why the frame has no mesh, or else its mesh's family: an index into ORIGIN_NAMES, or ABANDONED
WINNER = 4  # the slot of the best valid candidate, or NO_SLOT. The columns below describe it, even if the quad wins
FAMILY = 5  # the kind of its shape: an index into ORIGIN_NAMES, from TRIANGLE on
TRIANGLE_COUNT = 6
RING_COUNT = 7
VERTEX_COUNT = 8
AREA = 9  # doubled
LEFT = 10  # this and the next three are its bounds in the frame
TOP = 11
RIGHT = 12
BOTTOM = 13
FACT_COLUMNS = 14

# A frame has a slot for the best candidate mesh of each kind.
BOX = 0  # the mask's bounding box
WHOLE = 1  # one ring round the whole mask
PIECES = 2  # several rings side by side, each round a cluster of islands
HOLED = 3  # one ring or several, with holes cut out
SLOT_COUNT = 4
NO_SLOT = -1

# The values of ORIGIN for a frame without a mesh.
ABANDONED = -1  # a GPU has run out of time, and the host must give the frame to the CPU
EMPTY = 0  # no pixel is visible
FILLED = 1  # the mask fills the frame
NONE_VALID = 2  # no candidate passes validation
QUAD_WINS = 3  # the best valid candidate does not beat the quad

# The families of meshes, which are the other values of ORIGIN.
TRIANGLE = 4
QUADRILATERAL = 5  # a convex one
CONVEX = 6  # one convex ring of five or more vertices
ISLANDS = 7  # several rings, as many as there are islands
CLUSTERS = 8  # several rings, but not as many as there are islands
DETAILED = 9  # one concave ring, or any mesh with a hole

ORIGIN_NAMES = (
    "empty",
    "dilation_fills_frame",
    "no_valid_candidate",
    "score_preferred_quad",
    "enclosing_triangle",
    "enclosing_quad",
    "greedy_whole",
    "greedy_components",
    "clustered_components",
    "detailed_simplified",
)
"""What the bake's report calls each value of ORIGIN."""

IntCell = IntPointer
"""A pointer to one integer, which is read and written as `cell[0]`. It is how a record gets a field that can change."""


class SpriteBatch(NamedTuple):
    """The arguments of all four kernels: flat device arrays for a batch of frames, and two settings."""

    alpha: Any  # uint8: every frame, row by row
    plan: Any  # int64 (frames, PLAN_COLUMNS), from the host
    store: Any  # int64: what one kernel leaves for the next
    facts: Any  # int64 (frames, FACT_COLUMNS), for the host
    winners: Any  # int32, for the host. For each frame: x and y of each vertex, then each ring's end, negated if a hole
    threshold: int  # a pixel is visible if its alpha is above this
    weight: float  # how many triangles a frame's whole area is worth


class FrameView(NamedTuple):
    """One frame of a batch, as the kernels see it."""

    width: int
    height: int
    row_words: int  # in a row of a bitmap, which ends in at least one clear bit past the frame
    triangle_price: int  # the area that a triangle must save to be worth drawing, as a cost
    triangle_budget: int  # the most triangles that the mesh may have
    overhang: int  # how many pixels a vertex may lie outside the frame
    facts: IntPointer  # the frame's row of `SpriteBatch.facts`
    mask: IntPointer  # a bitmap of the pixels to cover
    spare_bitmap: IntPointer  # for any kernel's own use
    contours: IntPointer  # a table that `contour_at` reads
    corner_x: IntPointer  # the corners of all contours, one contour after another
    corner_y: IntPointer
    candidates: IntPointer  # a mesh for each slot, which `candidate_at` finds


class Contour(NamedTuple):
    """The border of an island of the mask, or of a hole in one. It runs along the sides of pixels."""

    first_corner: int  # an index into the frame's corners
    corner_count: int
    area: int  # doubled, and negative for a hole
    parent: int  # the innermost contour that goes round this one, or NO_CONTOUR
    left: int
    top: int
    right: int
    bottom: int


class Ring(NamedTuple):
    """A closed polygon. Its last vertex is joined to its first."""

    x: IntPointer
    y: IntPointer
    size: int  # the number of vertices


class MeshView(NamedTuple):
    """Rings that are not triangulated yet. Ring `r` has the vertices from `starts[r]` up to `starts[r + 1]`."""

    ring_count: IntCell
    starts: IntPointer
    owners: IntPointer  # for each ring: in the search its cluster, and in validation the outer ring that it belongs to
    x: IntPointer
    y: IntPointer


class StoreLayout(NamedTuple):
    """Where the parts of a frame's store start, in words. The mask starts at 0."""

    spare_bitmap: int
    contours: int
    corner_x: int
    corner_y: int
    candidates: int
    end: int


_CONTOUR_WORDS = len(Contour._fields)


@device_function
def cost_of_area(area: int) -> int:
    """A doubled area in the fixed point of costs and prices."""
    return area << COST_FRACTION_BITS


@device_function
def area_of_cost(cost: int) -> int:
    """A cost or a price as a doubled area, rounded down."""
    return cost >> COST_FRACTION_BITS


# Sizes


@device_function
def max_corners(width: int, height: int) -> int:
    """How many corners a frame's contours may have in all. A mask with more is coarsened until it fits."""
    return 12 * (width + height) + 64


@device_function
def max_contours(width: int, height: int) -> int:
    """How many contours, and how many islands, a frame may have. A mask with more is coarsened until it fits."""
    return (width + height) // 2 + 8


@device_function
def mesh_words(triangle_capacity: int) -> int:
    """The size of the mesh that `mesh_at` lays out.

    At worst each triangle is a ring, with a start, an owner and six coordinates. The count and the last end add two.
    """
    return 8 * triangle_capacity + 2


@device_function
def store_layout(width: int, height: int, triangle_budget: int) -> StoreLayout:
    """The layout of the store for a frame of this size and budget."""
    bitmap_words = (width // 32 + 1) * height
    contours = 2 * bitmap_words
    corner_x = contours + _CONTOUR_WORDS * max_contours(width, height)
    corner_y = corner_x + max_corners(width, height)
    candidates = corner_y + max_corners(width, height)
    end = candidates + SLOT_COUNT * mesh_words(triangle_budget)
    return StoreLayout(bitmap_words, contours, corner_x, corner_y, candidates, end)


# Views of the memory


@device_function
def plan_at(batch: SpriteBatch, frame_index: int) -> IntPointer:
    """A frame's row of the plan."""
    return pointer_at(batch.plan, frame_index * PLAN_COLUMNS)  # type: ignore[no-any-return]


@device_function
def frame_at(batch: SpriteBatch, frame_index: int) -> FrameView:
    """A view of one frame's size, limits and memory."""
    plan = plan_at(batch, frame_index)
    store = pointer_at(batch.store, plan[STORE_OFFSET])
    offsets = store_layout(plan[WIDTH], plan[HEIGHT], plan[TRIANGLE_BUDGET])
    return FrameView(
        width=plan[WIDTH],
        height=plan[HEIGHT],
        row_words=plan[WIDTH] // 32 + 1,
        triangle_price=plan[TRIANGLE_PRICE],
        triangle_budget=plan[TRIANGLE_BUDGET],
        overhang=plan[OVERHANG],
        facts=pointer_at(batch.facts, frame_index * FACT_COLUMNS),
        mask=store,
        spare_bitmap=pointer_at(store, offsets.spare_bitmap),
        contours=pointer_at(store, offsets.contours),
        corner_x=pointer_at(store, offsets.corner_x),
        corner_y=pointer_at(store, offsets.corner_y),
        candidates=pointer_at(store, offsets.candidates),
    )


@device_function
def needs_search(frame: FrameView) -> bool:
    """Whether a frame's mask is neither empty nor the whole frame, and no earlier kernel has given the frame up."""
    return 0 < frame.facts[MASK_PIXELS] < frame.width * frame.height and frame.facts[ORIGIN] != ABANDONED


@device_function
def mesh_at(memory: IntPointer, triangle_capacity: int) -> MeshView:
    """The mesh in `memory`, which has room for `triangle_capacity` rings and three times as many vertices."""
    starts = pointer_at(memory, 1)
    owners = pointer_at(starts, triangle_capacity + 1)
    x = pointer_at(owners, triangle_capacity)
    y = pointer_at(x, 3 * triangle_capacity)
    return MeshView(memory, starts, owners, x, y)


@device_function
def candidate_at(frame: FrameView, slot: int) -> MeshView:
    """The candidate mesh in one of a frame's slots. It has no rings if the slot is empty."""
    return mesh_at(pointer_at(frame.candidates, slot * mesh_words(frame.triangle_budget)), frame.triangle_budget)


@device_function
def ring_at(mesh: MeshView, index: int) -> Ring:
    """One ring of a mesh. It points into the mesh's memory."""
    first = mesh.starts[index]
    return Ring(pointer_at(mesh.x, first), pointer_at(mesh.y, first), mesh.starts[index + 1] - first)


@device_function
def contour_at(frame: FrameView, index: int) -> Contour:
    """Read a row of the frame's table of contours."""
    row = pointer_at(frame.contours, index * _CONTOUR_WORDS)
    return Contour(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7])


@device_function
def store_contour(frame: FrameView, index: int, contour: Contour) -> None:
    """Write a row of the frame's table of contours."""
    row = pointer_at(frame.contours, index * _CONTOUR_WORDS)
    row[0] = contour.first_corner
    row[1] = contour.corner_count
    row[2] = contour.area
    row[3] = contour.parent
    row[4] = contour.left
    row[5] = contour.top
    row[6] = contour.right
    row[7] = contour.bottom
