"""Thickness is how far the inward rays of a point go before they leave the model, whatever parts are buried in it.

Models are often built of solids that overlap. So a ray counts how many it is inside, and ends when that falls to 0:

          +-------------------+
    start o - - - -+- - -+- - x end          1 inside, then 2, then 1, then 0
          |        +-----+    |
          +-------------------+

A *crossing* is a ray's passage through a face. It is an *entry* from the front, and an *exit* from the back. If a part
is open, the count may never fall to 0. Such a ray ends at its last exit through the *shell*, or connected piece, that
it started on. Failing that, it ends where it leaves a solid that it entered soon after its start, so a bolt without a
back is as thick as the plate that it sits on. Any other ray is *lost*. Up to half of a packet may be lost without
effect, so a crate without a bottom is still solid. Further lost rays count as 0, so a single sheet is black.

Inward rays cost several times as much as outward ones, so a texel casts half as many, and the noise is then smoothed.

A *packet* is up to 64 rays from one origin, and a *ray mask* has a bit for each.
"""

from typing import Any, NamedTuple

import numpy as np

from gpubake.kernels.dsl import IntPointer, as_floats, as_ints, device_function, lowest_set_bit, pointer_at, single_bit
from gpubake.kernels.maps.bvh import BVH
from gpubake.kernels.maps.layout import MapPlanes, read_scalar_map, write_scalar_map
from gpubake.kernels.maps.ray_packet import (
    EXIT_DELAY,
    NO_CROSSING,
    PACKET_RAYS,
    Crossing,
    RayCrossings,
    RayPacket,
    all_rays,
    crossing_of_ray,
)
from gpubake.kernels.maps.tracer import trace_packet
from gpubake.kernels.maps.vector_math import ONE, ZERO, Float32
from gpubake.kernels.per_lane import per_lane

MAX_CROSSINGS = 32
"""The most faces that a ray is followed through. One that is still inside then ends at the last of them."""

# These two are in diagonals of the high mesh's AABB.
_SAME_PLACE = np.float32(1e-5)
_NEAR_ENTRY = np.float32(0.08)
_AWAITS_EXIT = -ONE  # stands for the length of a ray that has made such an entry

_MAX_NOISE = np.float32(0.3)  # neighbours that differ by more than this share of their thickness are not averaged

_ARRAY_WORDS = PACKET_RAYS // 2  # the int64 words that hold 32 bits for each ray

THICKNESS_SCRATCH_WORDS = 6 * _ARRAY_WORDS
"""The start of the scratch of `add_thickness`. The tracer uses the rest."""


class SmoothingArgs(NamedTuple):
    """The arguments of the two kernels that smooth the thickness map of a whole tile."""

    planes: MapPlanes
    smoothed: Any  # (height, width) float32: written by the first, and read by the second


@device_function
def crossings_in(scratch: IntPointer) -> RayCrossings:
    """The place of the rays' crossings in the scratch."""
    return RayCrossings(as_floats(scratch), as_ints(pointer_at(scratch, _ARRAY_WORDS)))


@device_function
def _is_same_crossing(shells: IntPointer, earlier: Crossing, later: Crossing) -> bool:
    """Whether two crossings of a ray are one. A ray that passes through an edge hits both its triangles."""
    is_same_kind = earlier.code != NO_CROSSING and (earlier.code & 1) == (later.code & 1)
    is_same_place = later.distance - earlier.distance < _SAME_PLACE
    return bool(is_same_kind and is_same_place and shells[earlier.code >> 1] == shells[later.code >> 1])


@device_function
def add_thickness(
    bvh: BVH, shells: IntPointer, own_triangle: int, packet: RayPacket, scratch: IntPointer, length_sum: Float32
) -> Float32:
    """Add to `length_sum` how far each ray of a packet goes inside the model. `shells` labels each triangle's shell."""
    crossings = crossings_in(scratch)
    solid_counts = as_ints(pointer_at(scratch, 2 * _ARRAY_WORDS))
    lengths = as_floats(pointer_at(scratch, 3 * _ARRAY_WORDS))
    last_crossings = crossings_in(pointer_at(scratch, 4 * _ARRAY_WORDS))
    for ray in range(packet.ray_count):
        last_crossings.distances[ray] = ZERO
        last_crossings.codes[ray] = NO_CROSSING
        crossings.distances[ray] = ZERO
        crossings.codes[ray] = 0
        solid_counts[ray] = 1
        lengths[ray] = ZERO

    rays_inside = all_rays(packet)
    crossing_count = 0
    while rays_inside:
        trace_packet(bvh, pointer_at(scratch, THICKNESS_SCRATCH_WORDS), packet, rays_inside, True, crossings)
        crossing_count += 1
        rays = rays_inside
        while rays:
            ray = lowest_set_bit(rays)
            rays ^= single_bit(ray)
            code = crossings.codes[ray]
            if code == NO_CROSSING:
                rays_inside ^= single_bit(ray)
                continue

            is_exit = (code & 1) != 0
            if not _is_same_crossing(shells, crossing_of_ray(last_crossings, ray), crossing_of_ray(crossings, ray)):
                solid_counts[ray] += -1 if is_exit else 1
            last_crossings.distances[ray] = crossings.distances[ray]
            last_crossings.codes[ray] = code

            distance = crossings.distances[ray] - (EXIT_DELAY if is_exit else ZERO)
            if solid_counts[ray] == 0 or crossing_count == MAX_CROSSINGS:
                rays_inside ^= single_bit(ray)
                lengths[ray] = distance
            elif is_exit:
                leaves_near_solid = lengths[ray] == _AWAITS_EXIT and solid_counts[ray] == 1
                if leaves_near_solid or shells[code >> 1] == shells[own_triangle]:
                    lengths[ray] = distance
            elif crossing_count == 1 and distance < _NEAR_ENTRY:
                lengths[ray] = _AWAITS_EXIT

    packet_sum = ZERO
    measured_count = 0
    for ray in range(packet.ray_count):
        if lengths[ray] > ZERO:
            packet_sum += lengths[ray]
            measured_count += 1
    counted_rays = max(measured_count, (packet.ray_count + 1) // 2)
    return length_sum + packet_sum * (np.float32(packet.ray_count) / np.float32(counted_rays))


@per_lane
def smooth_thickness(texel: int, _: IntPointer, args: SmoothingArgs) -> None:
    """Average one texel's thickness with that of its eight neighbours, as far as they are in a chart and are alike."""
    planes = args.planes
    own = read_scalar_map(planes, planes.first_planes.thickness, texel)
    x = texel % planes.width
    y = texel // planes.width
    total = ZERO
    count = 0
    if own > ZERO:  # which it is not outside the charts, so those texels neither change nor count
        for row in range(max(y - 1, 0), min(y + 2, planes.height)):
            for column in range(max(x - 1, 0), min(x + 2, planes.width)):
                other = read_scalar_map(planes, planes.first_planes.thickness, row * planes.width + column)
                if abs(other - own) <= _MAX_NOISE * (other if other > own else own):
                    total += other
                    count += 1
    args.smoothed[texel] = total / np.float32(max(count, 1))


@per_lane
def store_smoothed_thickness(texel: int, _: IntPointer, args: SmoothingArgs) -> None:
    """Put one texel's smoothed thickness into the map."""
    write_scalar_map(args.planes, args.planes.first_planes.thickness, texel, args.smoothed[texel])
