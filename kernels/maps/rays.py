"""The rays of a texel: which there are, where they start, and what they add up to."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.dsl import Ints, device, popcount, root, tail
from gpubake.kernels.maps.hemisphere import RAYS, aim, limit_of, sum_of_directions, trace
from gpubake.kernels.maps.layout import TURNS, Places, Scene, Shell, corners_of
from gpubake.kernels.maps.space import NOWHERE, ONE, TINY, ZERO, Vector, add, blend, dot, frame, scale, sub

_LIFT, _THIRD = np.float32(1e-4), np.float32(1 / 3)


def ray_tables(count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """`Rules.pattern`, a Hammersley set of cosine density, and `Rules.turns`."""
    numbers, places = np.arange(count), np.arange(count.bit_length())
    shares, azimuths = (numbers + 0.5) / count, (numbers[:, None] >> places & 1) @ 0.5**places * np.pi
    pattern = np.column_stack([shares**0.5 * np.cos(azimuths), shares**0.5 * np.sin(azimuths), (1 - shares) ** 0.5])
    angles = np.arange(TURNS) * (2 * np.pi / TURNS)
    turns = np.column_stack([np.cos(angles), np.sin(angles)])
    return pattern.round(9).astype(np.float32), turns.round(9).astype(np.float32)  # machines differ in the last bit


@device
def turn_of(texel: int) -> int:
    """A hash. No product outgrows 64 bits, which the simulator's integers would not notice."""
    mixed = (texel + 1) * 0x45D9F3B & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 16) * 0x45D9F3B & 0xFFFFFFFF
    return ((mixed ^ mixed >> 16) * 0x45D9F3B >> 16) % TURNS


@device
def off_the_edge(shell: Shell, triangle: int, point: Vector) -> Vector:
    """A little towards the middle of its triangle, since a point on the edge may lie in a wall that stands there."""
    a, b, c = corners_of(shell, triangle)
    inwards = sub(blend(a, b, c, _THIRD, _THIRD), point)
    room = root(dot(inwards, inwards)) + TINY
    return add(point, scale(inwards, _LIFT / room if room > _LIFT else ONE))


@device
def shoot(
    scene: Scene, places: Places, own: Ints, share: tuple[int, int, int], point: Vector, normal: Vector
) -> tuple[int, Vector, Any]:
    """`share` is a texel, its first ray to take, and the step to the next.

    Gives how many escape, the sum of their directions, and the sum of the mirrored rays' lengths over their reach.
    """
    (texel, first, step), rules, reach = share, scene.rules, np.float32(scene.rules.reach)
    (a, b), turn = frame(normal), tail(rules.turns, 2 * turn_of(texel))
    x, y = add(scale(a, turn[0]), scale(b, turn[1])), sub(scale(b, turn[0]), scale(a, turn[1]))
    escaped, bent, depth = 0, NOWHERE, ZERO
    for inwards in range(int(places.ao < 0 and places.bent < 0), 1 + int(places.thickness >= 0)):
        up = scale(normal, -ONE if inwards else ONE)
        for start in range(first, rules.rays, RAYS * step):
            count = min((rules.rays - start + step - 1) // step, RAYS)
            aim(own, tail(rules.pattern, 3 * start), step, count, (x, y, up), reach)
            alive = trace(scene.source.whole, own, count, add(point, scale(up, _LIFT)), up, reach, inwards > 0)
            if inwards:
                for ray in range(count):
                    depth += limit_of(own, ray) / reach
                continue
            escaped += popcount(alive)
            if places.bent >= 0:
                bent = add(bent, sum_of_directions(own, alive))
    return escaped, bent, depth
