"""The rays of a texel: which there are, where they start, and what they add up to."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.dsl import IntPointer, by_target, device_function, pointer_at, popcount, sqrt
from gpubake.kernels.maps.hemisphere import trace_together
from gpubake.kernels.maps.layout import TURNS, MapScene, Places, Shell, corners_of
from gpubake.kernels.maps.packet import RAYS, Packet
from gpubake.kernels.maps.single import trace_singly
from gpubake.kernels.maps.space import ONE, TINY, Vector, add, apply_rows, blend, dot, frame, scale, sub

_LIFT, _THIRD = np.float32(1e-4), np.float32(1 / 3)

_trace = by_target(cpu=trace_together, cuda=trace_singly)


class Sample(NamedTuple):
    """A point on the source, from which some of a texel's rays start."""

    texel: int
    number: int  # among the texel's samples; it takes the ray of that number, and then every `samples`th
    samples: int
    point: Vector
    normal: Vector
    to_map: tuple[Vector, Vector, Vector]  # the rows of the matrix that takes a direction to the map's space


class Window(NamedTuple):
    """Some of a texel's rays, counted through all of its samples."""

    first: int
    end: int


class RaySums(NamedTuple):
    """Over the rays of a texel that were traced so far."""

    escaped: Any  # how many, as a float
    bent: Vector  # the directions of those, in the map's space
    depth: Any  # the mirrored rays' lengths, over their reach


def ray_tables(count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """`Rules.pattern`, a Hammersley set of cosine density, and `Rules.turns`."""
    numbers, places = np.arange(count), np.arange(count.bit_length())
    shares, azimuths = (numbers + 0.5) / count, (numbers[:, None] >> places & 1) @ 0.5**places * np.pi
    pattern = np.column_stack([shares**0.5 * np.cos(azimuths), shares**0.5 * np.sin(azimuths), (1 - shares) ** 0.5])
    angles = np.arange(TURNS) * (2 * np.pi / TURNS)
    turns = np.column_stack([np.cos(angles), np.sin(angles)])
    return pattern.round(9).astype(np.float32), turns.round(9).astype(np.float32)  # machines differ in the last bit


@device_function
def turn_of(texel: int) -> int:
    """A hash. No product outgrows 64 bits, which the simulator's integers would not notice."""
    mixed = (texel + 1) * 0x45D9F3B & 0xFFFFFFFF
    mixed = (mixed ^ mixed >> 16) * 0x45D9F3B & 0xFFFFFFFF
    return ((mixed ^ mixed >> 16) * 0x45D9F3B >> 16) % TURNS


@device_function
def off_the_edge(shell: Shell, triangle: int, point: Vector) -> Vector:
    """A little towards the middle of its triangle, since a point on the edge may lie in a wall that stands there."""
    a, b, c = corners_of(shell, triangle)
    inwards = sub(blend(a, b, c, _THIRD, _THIRD), point)
    room = sqrt(dot(inwards, inwards)) + TINY
    return add(point, scale(inwards, _LIFT / room if room > _LIFT else ONE))


@device_function
def rays_before(rays: int, samples: int, number: int) -> int:
    """How many of a texel's rays belong to the samples before the one with this number."""
    return number * (rays // samples) + min(number, rays % samples)


@device_function
def shoot(scene: MapScene, places: Places, own: IntPointer, sample: Sample, window: Window, sums: RaySums) -> RaySums:
    """Add a sample's rays to `sums`, a packet at a time.

    Only the packets are traced whose first ray is in `window`. However a texel's rays are divided into windows, the
    sums come out the same.
    """
    rules = scene.rules
    a, b = frame(sample.normal)
    turn = turn_of(sample.texel)
    cosine, sine = rules.turns[2 * turn], rules.turns[2 * turn + 1]
    x = add(scale(a, cosine), scale(b, sine))
    y = sub(scale(b, cosine), scale(a, sine))
    before = rays_before(rules.rays, sample.samples, sample.number)
    count = rays_before(rules.rays, sample.samples, sample.number + 1) - before
    escaped, bent, depth = sums
    for inwards in range(int(places.ao < 0 and places.bent < 0), 1 + int(places.thickness >= 0)):
        up = scale(sample.normal, -ONE if inwards else ONE)
        origin = add(sample.point, scale(up, _LIFT))
        for first in range(0, count, RAYS):
            if not window.first <= before + first < window.end:
                continue
            pattern = pointer_at(rules.pattern, 3 * (sample.number + first * sample.samples))
            size = min(count - first, RAYS)
            packet = Packet(pattern, sample.samples, size, (x, y, up), turn, origin, np.float32(rules.reach))
            free, directions, depth = _trace(scene.source.whole, own, packet, inwards > 0, places.bent >= 0, depth)
            escaped += np.float32(popcount(free))
            bent = add(bent, apply_rows(sample.to_map, directions))
    return RaySums(escaped, bent, depth)
