"""Measures a texel: takes each of its samples to the source, and reads and traces there. A lane takes one texel."""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import Ints, device, popcount, root, tail
from gpubake.kernels.lanes import per_lane
from gpubake.kernels.maps.hemisphere import RAYS, aim, limit_of, sum_of_directions, trace
from gpubake.kernels.maps.layout import (
    EMPTY,
    MISSED,
    OVERLAPPED,
    PADDING,
    Planes,
    Shell,
    Strip,
    Tree,
    corners_of,
    put_grey,
    put_texel,
)
from gpubake.kernels.maps.search import Found, along_line, closest
from gpubake.kernels.maps.space import (
    NOWHERE,
    ONE,
    TINY,
    ZERO,
    Vector,
    add,
    blend,
    blend_corners,
    cross,
    dot,
    frame,
    get,
    scale,
    sub,
    unit,
)

BLOCK = 32
"""Texels are taken in squares of this side, whose rays find the same boxes in the cache. A warp takes 8 by 4."""

TURNS = 1024

SELF, LINES, CAGE = 0, 1, 2
"""How a point of the target gets to the source."""

OWN_WORDS = 128
"""Of scratch, before the hemisphere's: each sample's place in the strip, and its id."""

_LIFT, _THIRD = np.float32(1e-4), np.float32(1 / 3)


class Target(NamedTuple):
    shell: Shell
    tangents: Any  # float32: three a corner
    signs: Any  # float32: of each triangle's bitangent
    aims: Any  # float32, three a corner: the direction of projection, or the way to the cage
    roots: Any  # int32: for each triangle, the root in `Source.parts` that it is projected on


class Source(NamedTuple):
    shell: Shell
    whole: Tree
    parts: Tree
    curvatures: Any  # float32, one a vertex
    ids: Any  # int32, one a triangle
    box: Any  # float32: its low corner, and 1 over each side or else 0


class Rules(NamedTuple):
    projection: int
    search: float
    reach: float
    is_tangent_space: int
    supersampling: int
    rays: int
    pattern: Any  # float32: the rays' directions about z
    turns: Any  # float32: TURNS cosines and sines


class Scene(NamedTuple):
    target: Target
    source: Source
    rules: Rules


class Measure(NamedTuple):
    target: Target
    source: Source
    rules: Rules
    strip: Strip
    planes: Planes


@device
def _gather_samples(strip: Strip, x: int, y: int, side: int, samples_out: Ints) -> tuple[int, int]:
    """Those whose centres lie in a chart, or if there is none, those that touch one. Gives their count and marks."""
    count, marks, any_inside = 0, 0, False
    for row in range(y * side - strip.first_row, (y + 1) * side - strip.first_row):
        for sample in range(row * strip.width + x * side, row * strip.width + (x + 1) * side):
            is_inside = strip.gaps[sample] <= ZERO
            if is_inside and not any_inside:
                count, any_inside = 0, True
            if is_inside == any_inside and strip.owners[sample] >= 0:
                samples_out[count] = sample
                count += 1
                marks |= OVERLAPPED if strip.gaps[sample] < ZERO else 0
    return count, marks


@device
def _project(work: Measure, on_target: Found, point: Vector, normal: Vector, stack: Ints) -> tuple[Found, int]:
    (triangle, u, v), source, search = on_target, work.source, np.float32(work.rules.search)
    aimed, tree_root = blend_corners(work.target.aims, triangle, u, v), int(work.target.roots[triangle])
    origin, behind, ahead = point, search, search
    if work.rules.projection == CAGE:
        origin, behind, ahead = add(point, aimed), search + root(dot(aimed, aimed)), PADDING
    found = along_line(
        source.parts, tree_root, origin, unit(aimed, unit(normal, (ZERO, ZERO, ONE))), behind, ahead, stack
    )
    if found[0] >= 0:
        return found, 0
    return closest(source.parts, tree_root, source.shell, point, stack), MISSED


@device
def _decoder_inverse(work: Measure, on_target: Found, normal: Vector) -> tuple[Vector, Vector, Vector]:
    """The rows that undo a shader which leaves tangent and normal as interpolated, and makes the bitangent itself."""
    if not work.rules.is_tangent_space:
        return (ONE, ZERO, ZERO), (ZERO, ONE, ZERO), (ZERO, ZERO, ONE)
    triangle, u, v = on_target
    tangent = blend_corners(work.target.tangents, triangle, u, v)
    across = cross(normal, tangent)
    if not dot(across, across) > PADDING * PADDING:
        normal = unit(normal, (ZERO, ZERO, ONE))
        tangent, across = frame(normal)
    factor = ONE / dot(across, across)
    return (
        scale(cross(across, normal), factor),
        scale(across, factor * work.target.signs[triangle]),
        scale(cross(tangent, across), factor),
    )


@device
def _apply(rows: tuple[Vector, Vector, Vector], a: Vector) -> Vector:
    return dot(rows[0], a), dot(rows[1], a), dot(rows[2], a)


@device
def _turn_of(texel: int) -> int:
    """A hash. No product outgrows 64 bits, which the simulator's integers would not notice."""
    mixed = (texel + 1) * 0x45D9F3B & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 16) * 0x45D9F3B & 0xFFFFFFFF
    return ((mixed ^ mixed >> 16) * 0x45D9F3B >> 16) % TURNS


@device
def _shoot(
    work: Measure, own: Ints, turn: int, first: int, step: int, point: Vector, normal: Vector
) -> tuple[int, Vector, Any]:
    """Every `step`th ray from `first`. Gives how many escape, the sum of those, and that of the distances inwards."""
    rules, places, reach, escaped, bent, depth = (
        work.rules,
        work.planes.places,
        np.float32(work.rules.reach),
        0,
        NOWHERE,
        ZERO,
    )
    (a, b), cosine, sine = frame(normal), rules.turns[2 * turn], rules.turns[2 * turn + 1]
    x, y = add(scale(a, cosine), scale(b, sine)), sub(scale(b, cosine), scale(a, sine))
    for inwards in range(int(places.ao < 0 and places.bent < 0), 1 + int(places.thickness >= 0)):
        up = scale(normal, -ONE if inwards else ONE)
        for start in range(first, rules.rays, RAYS * step):
            count = min((rules.rays - start + step - 1) // step, RAYS)
            aim(own, tail(rules.pattern, 3 * start), step, count, (x, y, up), reach)
            alive = trace(work.source.whole, own, count, add(point, scale(up, _LIFT)), up, reach, inwards > 0)
            if inwards:
                for ray in range(count):
                    depth += limit_of(own, ray) / reach
                continue
            escaped += popcount(alive)
            if places.bent >= 0:
                bent = add(bent, sum_of_directions(own, alive))
    return escaped, bent, depth


@device
def _commonest(ids: Ints, count: int) -> int:
    """Of equals, the first."""
    best, most, at = 0, 0, 0
    while most < count - at:
        votes = 0
        for other in range(at, count):
            votes += int(ids[other] == ids[at])
        if votes > most:
            best, most = ids[at], votes
        at += 1
    return best


@per_lane
def measure_texel(element: int, own: Ints, work: Measure) -> None:
    source, rules, planes, places = work.source, work.rules, work.planes, work.planes.places
    block, across = element // (BLOCK * BLOCK), (planes.side + BLOCK - 1) // BLOCK
    x = block % across * BLOCK + (element & 7) + (element >> 3 & 8) + (element >> 4 & 16)
    y = block // across * BLOCK + (element >> 3 & 7) + (element >> 4 & 8) + (element >> 5 & 16)
    y += work.strip.first_row // rules.supersampling
    if x >= planes.side or y >= planes.side:
        return
    texel, ids, rest = y * planes.side + x, tail(own, OWN_WORDS // 2), tail(own, OWN_WORDS)
    count, marks = _gather_samples(work.strip, x, y, rules.supersampling, own)
    normal = bent = position = world = NOWHERE
    height = curvature = depth = ZERO
    escaped = 0
    for at in range(count):
        found = on_target = (
            int(work.strip.owners[own[at]]),
            work.strip.weights[2 * own[at]],
            work.strip.weights[2 * own[at] + 1],
        )
        a, b, c = corners_of(work.target.shell, found[0])
        start, shading = blend(a, b, c, found[1], found[2]), blend_corners(work.target.shell.normals, *found)
        if rules.projection != SELF:
            found, missed = _project(work, on_target, start, shading, rest)
            marks |= missed
        triangle, u, v = found
        a, b, c = corners_of(source.shell, triangle)
        point = blend(a, b, c, u, v)
        there = unit(blend_corners(source.shell.normals, triangle, u, v), get(source.shell.normals, 3 * triangle))
        rows, way = _decoder_inverse(work, on_target, shading), sub(point, start)
        normal, world, position = (
            add(normal, unit(_apply(rows, there), NOWHERE)),
            add(world, there),
            add(position, point),
        )
        distance = root(dot(way, way))
        if distance > PADDING:  # less is rounding, which the map's scale would blow up
            height += distance if dot(way, shading) >= ZERO else -distance
        if places.curvature >= 0:
            vertices = tail(source.shell.vertices, 3 * triangle)
            own_value = source.curvatures[vertices[0]]
            curvature += (
                own_value
                + (source.curvatures[vertices[1]] - own_value) * u
                + (source.curvatures[vertices[2]] - own_value) * v
            )
        ids[at] = int(source.ids[triangle]) if places.id >= 0 else 0
        # A point on its triangle's edge may lie in the wall that stands there, so the rays start a little inside.
        inwards = sub(blend(a, b, c, _THIRD, _THIRD), point)
        room = root(dot(inwards, inwards)) + TINY
        origin = add(point, scale(inwards, _LIFT / room if room > _LIFT else ONE))
        own_escaped, own_bent, own_depth = _shoot(work, rest, _turn_of(texel), at, count, origin, there)
        escaped, bent, depth = escaped + own_escaped, add(bent, _apply(rows, own_bent)), depth + own_depth
    share, normal = ONE / np.float32(max(count, 1)), unit(normal, NOWHERE)
    position, sides = sub(scale(position, share), get(source.box, 0)), get(source.box, 1)
    planes.rounds[texel], planes.marks[texel] = 0 if count else EMPTY, marks
    put_texel(planes, places.normal, texel, normal)
    put_grey(planes, places.height, texel, height * share)
    put_grey(planes, places.ao, texel, np.float32(escaped) / np.float32(rules.rays))
    put_texel(planes, places.bent, texel, unit(bent, normal))
    put_grey(planes, places.curvature, texel, curvature * share)
    put_grey(planes, places.thickness, texel, depth / np.float32(rules.rays))
    put_texel(
        planes,
        places.position,
        texel,
        (position[0] * sides[0], position[1] * sides[1], position[2] * sides[2]) if count else NOWHERE,
    )
    put_texel(planes, places.world, texel, unit(world, NOWHERE))
    put_grey(planes, places.id, texel, np.float32(_commonest(ids, count) + 1) if count else ZERO)
