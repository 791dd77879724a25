r"""The hemisphere rays of a texel: which there are, where they start, and what they add up to.

         \  |  /        outward rays: how many escape is the occlusion, and their mean direction the bent normal
          \ | /
    ~~~~~~~~o~~~~~~~~   the high mesh
          / | \
         /  |  \        their mirror images: how far they go is the thickness

All texels use one pattern of directions: a Hammersley point set on the disc, lifted to the hemisphere (Malley's
method). Its density is the cosine to the normal, so a plain mean over the rays is cosine-weighted. Each texel turns the
pattern about the normal by a hash of its index, which trades bands for noise and is the same on every device.

A texel has one *sample*, or with supersampling several, which share its rays. Of n samples, sample i takes the
pattern's directions i, i + n, i + 2n and so on. They are traced in *packets* of up to PACKET_RAYS from one origin.

Lengths are in diagonals of the high mesh's AABB.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.dsl import IntPointer, by_target, device_function, pointer_at, popcount
from gpubake.kernels.maps.barycentric import interpolate
from gpubake.kernels.maps.layout import TURNS, MapScene, PerMap, WeldedMesh, is_wanted, triangle_positions
from gpubake.kernels.maps.packet_traversal import trace_together
from gpubake.kernels.maps.ray_packet import PACKET_RAYS, RayPacket
from gpubake.kernels.maps.single_ray_traversal import trace_singly
from gpubake.kernels.maps.vector_math import (
    ONE,
    TINY,
    Float32,
    Vector,
    VectorTriple,
    add,
    length,
    orthonormal_basis,
    scale,
    sub,
    transform,
)

_RAY_OFFSET = np.float32(1e-4)  # how far from a surface a ray starts, so that it does not hit that surface
_THIRD = np.float32(1 / 3)

_HASH_MULTIPLIER = 0x45D9F3B  # that of a common xorshift-multiply hash of 32-bit integers
_LOW_32_BITS = 0xFFFFFFFF

_TABLE_DECIMALS = 9  # rounding to these hides that machines differ in the last bit of a sine

_OUTWARDS = 0
_INWARDS = 1

_trace_packet = by_target(cpu=trace_together, cuda=trace_singly)


class RayTables(NamedTuple):
    """The two tables from which every ray's direction is made."""

    pattern: NDArray[np.float32]  # (rays, 3): unit directions in the hemisphere about z
    turns: NDArray[np.float32]  # (TURNS, 2): the cosine and sine of each step round the circle


class RaySource(NamedTuple):
    """One sample of a texel on the high mesh, from which its part of the texel's rays start."""

    texel: int
    sample: int  # its index among the texel's samples
    sample_count: int
    position: Vector
    normal: Vector  # of unit length
    to_map_space: VectorTriple  # the rows of the matrix that takes a direction to tangent or object space


class RayWindow(NamedTuple):
    """The rays of a texel that one launch traces. They are counted through all of its samples, one after another."""

    first: int
    end: int


class RaySums(NamedTuple):
    """Sums over the rays of a texel that were traced so far."""

    escaped: Float32  # the number of outward rays that hit nothing
    bent: Vector  # their directions, in the map's space
    thickness: Float32  # the inward rays' lengths, each divided by the most that a ray can reach


def ray_tables(ray_count: int) -> RayTables:
    """Make the tables for texels of so many rays."""
    indices = np.arange(ray_count)
    squared_radii = (indices + 0.5) / ray_count
    radii = squared_radii**0.5

    # The azimuth is the index's radical inverse in base 2: bit 0 is half a turn, bit 1 a quarter, and so on.
    bit_positions = np.arange(ray_count.bit_length())
    bits = (indices[:, None] >> bit_positions) & 1
    azimuths = (bits @ 0.5**bit_positions) * np.pi
    pattern = np.column_stack([radii * np.cos(azimuths), radii * np.sin(azimuths), (1 - squared_radii) ** 0.5])

    angles = np.arange(TURNS) * (2 * np.pi / TURNS)
    turns = np.column_stack([np.cos(angles), np.sin(angles)])
    return RayTables(pattern.round(_TABLE_DECIMALS).astype(np.float32), turns.round(_TABLE_DECIMALS).astype(np.float32))


@device_function
def texel_turn(texel: int) -> int:
    """By how many steps a texel turns the ray pattern: a hash of its index, below TURNS.

    No product outgrows 64 bits. If one did, Python's integers in the CUDA simulator would not wrap as compiled ones do.
    """
    mixed = ((texel + 1) * _HASH_MULTIPLIER) & _LOW_32_BITS
    mixed = ((mixed ^ (mixed >> 16)) * _HASH_MULTIPLIER) & _LOW_32_BITS
    mixed = (mixed ^ (mixed >> 16)) * _HASH_MULTIPLIER
    return (mixed >> 16) % TURNS


@device_function
def move_off_edge(mesh: WeldedMesh, triangle: int, position: Vector) -> Vector:
    """Move a point a little towards its triangle's centroid, since on an edge it may lie in an adjoining wall."""
    a, b, c = triangle_positions(mesh, triangle)
    to_centroid = sub(interpolate(a, b, c, _THIRD, _THIRD), position)
    distance = length(to_centroid) + TINY
    fraction = _RAY_OFFSET / distance if distance > _RAY_OFFSET else ONE
    return add(position, scale(to_centroid, fraction))


@device_function
def rays_before(sample: int, sample_count: int, ray_count: int) -> int:
    """How many of a texel's rays belong to the samples before this one. The first samples take the remainder."""
    return sample * (ray_count // sample_count) + min(sample, ray_count % sample_count)


@device_function
def _turned_basis(normal: Vector, cosine: Float32, sine: Float32) -> tuple[Vector, Vector]:
    """The x and y axes of an orthonormal basis about `normal`, turned by the angle with this cosine and sine."""
    x, y = orthonormal_basis(normal)
    return add(scale(x, cosine), scale(y, sine)), sub(scale(y, cosine), scale(x, sine))


@device_function
def trace_sample(
    scene: MapScene, first_planes: PerMap, scratch: IntPointer, source: RaySource, window: RayWindow, sums: RaySums
) -> RaySums:
    """Trace one sample's rays a packet at a time, as far as the wanted maps need them, and add them to `sums`.

    A packet is traced, whole, if its first ray is in `window`. So however a texel's rays are divided into windows, the
    same numbers are added in the same order. `scratch` is for the device's tracer. `first_planes` says where each map
    is stored, and serves here only to tell which maps are wanted.
    """
    rules = scene.rules
    turn = texel_turn(source.texel)
    x_axis, y_axis = _turned_basis(source.normal, rules.turns[2 * turn], rules.turns[2 * turn + 1])
    earlier_rays = rays_before(source.sample, source.sample_count, rules.ray_count)
    ray_count = rays_before(source.sample + 1, source.sample_count, rules.ray_count) - earlier_rays
    escaped, bent, thickness = sums

    # The two hemispheres share a loop, so that the kernel holds only one copy of the tracer.
    wants_bent = is_wanted(first_planes.bent)
    first_hemisphere = _OUTWARDS if is_wanted(first_planes.ao) or wants_bent else _INWARDS
    last_hemisphere = _INWARDS if is_wanted(first_planes.thickness) else _OUTWARDS
    for hemisphere in range(first_hemisphere, last_hemisphere + 1):
        is_inwards = hemisphere != _OUTWARDS
        up = scale(source.normal, -ONE if is_inwards else ONE)
        origin = add(source.position, scale(up, _RAY_OFFSET))
        for first_ray in range(0, ray_count, PACKET_RAYS):
            if not window.first <= earlier_rays + first_ray < window.end:
                continue
            packet = RayPacket(
                pattern=pointer_at(rules.ray_pattern, 3 * (source.sample + first_ray * source.sample_count)),
                stride=source.sample_count,
                ray_count=min(ray_count - first_ray, PACKET_RAYS),
                axes=(x_axis, y_axis, up),
                turn=turn,
                origin=origin,
                reach=np.float32(rules.occlusion_radius),
            )
            result = _trace_packet(scene.high.occlusion_bvh, scratch, packet, is_inwards, wants_bent, thickness)
            escaped += np.float32(popcount(result.escaped))
            bent = add(bent, transform(source.to_map_space, result.direction_sum))
            thickness = result.thickness_sum
    return RaySums(escaped, bent, thickness)
