"""Thickness is how far the inward rays of a point go before they leave the model, whatever parts are buried in it.

Models are often built of solids that overlap. So a ray counts how many it is inside, and ends when that falls to 0:

          +-------------------+
    start o - - - -+- - -+- - x end          1 inside, then 2, then 1, then 0
          |        +-----+    |
          +-------------------+

A *crossing* is a ray's passage through a face. It is an *entry* from the front, and an *exit* from the back. If a part
is open, the count may never fall to 0. Such a ray ends at its last exit through the *shell*, or connected piece, that
it started on. Without one it has no length, so a single sheet is as thin as can be.

A *packet* is up to 64 rays from one origin, and a *ray mask* has a bit for each.
"""

from gpubake.kernels.dsl import IntPointer, as_floats, as_ints, device_function, lowest_set_bit, pointer_at, single_bit
from gpubake.kernels.maps.bvh import BVH
from gpubake.kernels.maps.ray_packet import NO_CROSSING, PACKET_RAYS, RayCrossings, RayPacket, all_rays
from gpubake.kernels.maps.tracer import trace_packet
from gpubake.kernels.maps.vector_math import ZERO, Float32

MAX_CROSSINGS = 32
"""The most faces that a ray is followed through. One that is still inside then ends at the last of them."""

_ARRAY_WORDS = PACKET_RAYS // 2  # the int64 words that hold 32 bits for each ray

THICKNESS_SCRATCH_WORDS = 4 * _ARRAY_WORDS
"""The start of the scratch of `add_thickness`. The tracer uses the rest."""


@device_function
def crossings_in(scratch: IntPointer) -> RayCrossings:
    """The place of the rays' crossings in the scratch."""
    return RayCrossings(as_floats(scratch), as_ints(pointer_at(scratch, _ARRAY_WORDS)))


@device_function
def add_thickness(
    bvh: BVH, shells: IntPointer, own_triangle: int, packet: RayPacket, scratch: IntPointer, length_sum: Float32
) -> Float32:
    """Add to `length_sum` how far each ray of a packet goes inside the model. `shells` labels each triangle's shell."""
    crossings = crossings_in(scratch)
    solid_counts = as_ints(pointer_at(scratch, 2 * _ARRAY_WORDS))
    lengths = as_floats(pointer_at(scratch, 3 * _ARRAY_WORDS))
    for ray in range(packet.ray_count):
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
            solid_counts[ray] += -1 if is_exit else 1
            if solid_counts[ray] == 0 or crossing_count == MAX_CROSSINGS:
                rays_inside ^= single_bit(ray)
                lengths[ray] = crossings.distances[ray]
            elif is_exit and shells[code >> 1] == shells[own_triangle]:
                lengths[ray] = crossings.distances[ray]

    for ray in range(packet.ray_count):
        length_sum += lengths[ray]
    return length_sum
