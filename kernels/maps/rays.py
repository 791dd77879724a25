r"""The hemisphere rays of a texel: which there are, where they start, and what they add up to.

         \  |  /        outward rays: how many escape is the occlusion, and their mean direction the bent normal
          \ | /
    ~~~~~~~~o~~~~~~~~   the high mesh
          / | \
         /  |  \        inward rays: how far they go is the thickness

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

from gpubake.kernels.dsl import IntPointer, device_function, lowest_set_bit, pointer_at, popcount, single_bit
from gpubake.kernels.maps.barycentric import interpolate
from gpubake.kernels.maps.layout import TURNS, HighMesh, MapRules, PerMap, WeldedMesh, is_wanted, triangle_positions
from gpubake.kernels.maps.ray_packet import (
    NO_FADE,
    PACKET_RAYS,
    RayPacket,
    all_rays,
    ray_direction,
    ray_reach,
    to_mesh_space,
)
from gpubake.kernels.maps.thickness import THICKNESS_SCRATCH_WORDS, add_thickness, crossings_in
from gpubake.kernels.maps.tracer import trace_packet
from gpubake.kernels.maps.vector_math import (
    ONE,
    TINY,
    ZERO_VECTOR,
    Float32,
    Vector,
    VectorTriple,
    add,
    cross,
    dot,
    length,
    load_vector,
    normalize,
    orthonormal_basis,
    scale,
    sub,
    transform,
)

_RAY_OFFSET = np.float32(1e-4)  # how far from a surface a ray starts, so that it does not hit that surface
_THICKNESS_REACH = np.float32(1.01)  # right through the high mesh
_FADE_MIXER = 389  # an odd factor that parts a texel's phase of fading from its turn
_THIRD = np.float32(1 / 3)

_HASH_MULTIPLIER = 0x45D9F3B  # that of a common xorshift-multiply hash of 32-bit integers
_LOW_32_BITS = 0xFFFFFFFF

_TABLE_DECIMALS = 9  # rounding to these hides that machines differ in the last bit of a sine


class RaySource(NamedTuple):
    """One sample of a texel on the high mesh, from which its part of the texel's rays start."""

    texel: int
    sample: int  # its index among the texel's samples
    sample_count: int
    triangle: int
    position: Vector
    normal: Vector  # the shading normal, of unit length
    to_map_space: VectorTriple  # the rows of the matrix that takes a direction to tangent or object space


class RayWindow(NamedTuple):
    """The rays of a texel that one launch traces. They are counted through all of its samples, one after another."""

    first: int
    end: int


class RaySums(NamedTuple):
    """Sums over the rays of a texel that were traced so far."""

    escaped: Float32  # the number of outward rays that hit nothing
    bent: Vector  # their directions, in the map's space
    thickness: Float32  # the inward rays' lengths


def ray_pattern(ray_count: int, cone_degrees: float = 180) -> NDArray[np.float32]:
    """The (rays, 3) unit directions of a texel's rays. They fill a cone about z that is so wide from side to side."""
    indices = np.arange(ray_count)
    squared_radii = (indices + 0.5) / ray_count * np.sin(np.radians(cone_degrees / 2)) ** 2
    radii = squared_radii**0.5

    # The azimuth is the index's radical inverse in base 2: bit 0 is half a turn, bit 1 a quarter, and so on.
    bit_positions = np.arange(ray_count.bit_length())
    bits = (indices[:, None] >> bit_positions) & 1
    azimuths = (bits @ 0.5**bit_positions) * np.pi
    pattern = np.column_stack([radii * np.cos(azimuths), radii * np.sin(azimuths), (1 - squared_radii) ** 0.5])
    return pattern.round(_TABLE_DECIMALS).astype(np.float32)


def turn_table() -> NDArray[np.float32]:
    """The cosine and sine of each step by which a texel can turn the pattern, (TURNS, 2)."""
    angles = np.arange(TURNS) * (2 * np.pi / TURNS)
    return np.column_stack([np.cos(angles), np.sin(angles)]).round(_TABLE_DECIMALS).astype(np.float32)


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
def _start_and_face_normal(mesh: WeldedMesh, source: RaySource) -> tuple[Vector, Vector]:
    """Return the point of the surface that a source's rays start above and below, and the unit normal of its face.

    The point is a little nearer to the triangle's centroid than the source, which may lie in an adjoining wall.
    """
    a, b, c = triangle_positions(mesh, source.triangle)
    to_centroid = sub(interpolate(a, b, c, _THIRD, _THIRD), source.position)
    distance = length(to_centroid) + TINY
    fraction = _RAY_OFFSET / distance if distance > _RAY_OFFSET else ONE
    return add(source.position, scale(to_centroid, fraction)), normalize(cross(sub(b, a), sub(c, a)), source.normal)


@device_function
def rays_before(sample: int, sample_count: int, ray_count: int) -> int:
    """How many of a texel's rays belong to the samples before this one. The first samples take the remainder."""
    return sample * (ray_count // sample_count) + min(sample, ray_count % sample_count)


@device_function
def _rays_of_sample(source: RaySource, ray_count: int) -> int:
    """How many of its texel's `ray_count` rays a source casts."""
    return ray_count // source.sample_count + int(source.sample < ray_count % source.sample_count)


@device_function
def _turned_basis(normal: Vector, cosine: Float32, sine: Float32) -> tuple[Vector, Vector]:
    """The x and y axes of an orthonormal basis about `normal`, turned by the angle with this cosine and sine."""
    x, y = orthonormal_basis(normal)
    return add(scale(x, cosine), scale(y, sine)), sub(scale(y, cosine), scale(x, sine))


@device_function
def _rays_above_ground(packet: RayPacket, rules: MapRules) -> int:
    """The ray mask of a packet's rays that do not end on the ground plane."""
    rays = all_rays(packet)
    if not rules.has_ground:
        return rays
    ground_normal = load_vector(rules.ground_plane, 0)
    height = dot(packet.origin, ground_normal) - rules.ground_plane[3]
    for ray in range(packet.ray_count):
        direction = ray_direction(packet, load_vector(packet.pattern, packet.stride * ray))
        drop = -dot(direction, ground_normal) * ray_reach(packet, ray)
        if drop > TINY and drop >= height:
            rays ^= single_bit(ray)
    return rays


@device_function
def _direction_sum(packet: RayPacket, rays: int) -> Vector:
    """The sum of the directions of a ray mask's rays, in the meshes' space.

    It takes them as they were before any was mirrored in the face, or the bent normal would show the mesh's facets.
    """
    in_pattern = ZERO_VECTOR
    while rays:
        ray = lowest_set_bit(rays)
        rays ^= single_bit(ray)
        in_pattern = add(in_pattern, load_vector(packet.pattern, packet.stride * ray))
    return to_mesh_space(in_pattern, packet.axes)


@device_function
def trace_sample(
    high: HighMesh,
    rules: MapRules,
    first_planes: PerMap,
    scratch: IntPointer,
    source: RaySource,
    window: RayWindow,
    sums: RaySums,
) -> RaySums:
    """Trace one sample's rays a packet at a time, as far as the wanted maps need them, and add them to `sums`.

    A packet is traced, whole, if its first ray is in `window`. So however a texel's rays are divided into windows, the
    same numbers are added in the same order. `scratch` has THICKNESS_SCRATCH_WORDS, and then room for the device's
    tracer. `first_planes` says where each map is stored, and serves here only to tell which maps are wanted.
    """
    turn = texel_turn(source.texel)
    x_axis, y_axis = _turned_basis(source.normal, rules.turns[2 * turn], rules.turns[2 * turn + 1])
    start, face_normal = _start_and_face_normal(high.mesh, source)
    root = high.part_roots[source.triangle] + 0 if rules.parts_are_alone else 0  # adding 0 widens it to int64
    earlier_rays = rays_before(source.sample, source.sample_count, rules.ray_count)
    ray_count = _rays_of_sample(source, rules.ray_count)
    inward_ray_count = _rays_of_sample(source, rules.thickness_ray_count)
    escaped, bent, thickness = sums

    for first_ray in range(0, ray_count, PACKET_RAYS):
        if not window.first <= earlier_rays + first_ray < window.end:
            continue

        if is_wanted(first_planes.ao) or is_wanted(first_planes.bent):
            outwards = RayPacket(
                pattern=pointer_at(rules.occlusion_pattern, 3 * (source.sample + first_ray * source.sample_count)),
                stride=source.sample_count,
                ray_count=min(ray_count - first_ray, PACKET_RAYS),
                axes=(x_axis, y_axis, source.normal),
                up=face_normal,
                turn=turn,
                origin=add(start, scale(face_normal, _RAY_OFFSET)),
                reach=np.float32(rules.occlusion_radius),
                fade_phase=(turn + earlier_rays + first_ray) * _FADE_MIXER if rules.occlusion_fades else NO_FADE,
                root=root,
            )
            tracer_scratch = pointer_at(scratch, THICKNESS_SCRATCH_WORDS)
            rays = _rays_above_ground(outwards, rules)
            rays = trace_packet(high.bvh, tracer_scratch, outwards, rays, False, crossings_in(scratch))
            escaped += np.float32(popcount(rays))
            if is_wanted(first_planes.bent):
                bent = add(bent, transform(source.to_map_space, _direction_sum(outwards, rays)))

        first_inward_ray = first_ray // 2  # each packet of outward rays comes with half as many inward ones
        if is_wanted(first_planes.thickness) and first_inward_ray < inward_ray_count:
            inwards = RayPacket(
                pattern=pointer_at(
                    rules.thickness_pattern, 3 * (source.sample + first_inward_ray * source.sample_count)
                ),
                stride=source.sample_count,
                ray_count=min(inward_ray_count - first_inward_ray, PACKET_RAYS // 2),
                axes=(x_axis, y_axis, scale(source.normal, -ONE)),
                up=scale(face_normal, -ONE),
                turn=turn,
                origin=sub(start, scale(face_normal, _RAY_OFFSET)),
                reach=_THICKNESS_REACH,
                fade_phase=NO_FADE,
                root=root,
            )
            thickness = add_thickness(high.bvh, high.shells, source.triangle, inwards, scratch, thickness)
    return RaySums(escaped, bent, thickness)
