"""Poses an armature on the device: works out the matrix from each node's space to the world, at one time of a clip.

An *armature* is a tree of *nodes*, such as bones. A *clip* is an animation. For each node that it moves it has three
*tracks* of keys: translation, rotation and scale. Each lane poses the armature at a time of its own.

This is forward kinematics. A node's world matrix is its parent's world matrix times its own local matrix. Parents come
before their children, so one pass over the nodes is enough. All matrices are affine, and are kept as four columns of
three: the x, y and z axes, and the translation.
"""

from typing import NamedTuple

from gpubake.kernels.bounds.layout import (
    ONE,
    REST_MATRIX_FLOATS,
    TWO,
    ZERO,
    ArmatureView,
    ClipView,
    Scalar,
    ScalarTriple,
    count_nodes,
    parent_of,
    read_int,
    read_triple,
)
from gpubake.kernels.bounds.tracks import sample_quaternion, sample_vector
from gpubake.kernels.dsl import FloatPointer, IntPointer, device_function, pointer_at
from gpubake.kernels.float3 import Float3, add, load, make_float3, multiply, store


class LanePose(NamedTuple):
    """The world matrices of all nodes in one lane's pose. They lie in the warp's scratch."""

    columns: FloatPointer  # four float3s for each node
    stride: int  # between the floats of a float3: the number of lanes, whose poses are interleaved


class WorldMatrix(NamedTuple):
    """The transform from a node's space to the world."""

    x_axis: Float3
    y_axis: Float3
    z_axis: Float3
    translation: Float3


class _LocalMatrix(NamedTuple):
    """The transform from a node's space to its parent's."""

    x_axis: ScalarTriple
    y_axis: ScalarTriple
    z_axis: ScalarTriple
    translation: ScalarTriple


@device_function
def load_world_matrix(pose: LanePose, node: int) -> WorldMatrix:
    """Read a node's matrix from a pose."""
    first_column = 4 * node
    return WorldMatrix(
        load(pose.columns, first_column, pose.stride),
        load(pose.columns, first_column + 1, pose.stride),
        load(pose.columns, first_column + 2, pose.stride),
        load(pose.columns, first_column + 3, pose.stride),
    )


@device_function
def transform_vector(matrix: WorldMatrix, vector: ScalarTriple) -> Float3:
    """Multiply a vector by a matrix, without the matrix's translation."""
    x, y, z = vector
    return add(add(multiply(matrix.x_axis, x), multiply(matrix.y_axis, y)), multiply(matrix.z_axis, z))


@device_function
def transform_point(matrix: WorldMatrix, point: ScalarTriple) -> Float3:
    """Multiply a point by a matrix, with the matrix's translation."""
    return add(transform_vector(matrix, point), matrix.translation)


@device_function
def _identity_matrix() -> WorldMatrix:
    """The matrix that changes nothing, which stands in for the parent of a root."""
    return WorldMatrix(
        make_float3(ONE, ZERO, ZERO),
        make_float3(ZERO, ONE, ZERO),
        make_float3(ZERO, ZERO, ONE),
        make_float3(ZERO, ZERO, ZERO),
    )


@device_function
def _rest_matrix(armature: ArmatureView, node: int) -> _LocalMatrix:
    """The local matrix that a node has when no clip moves it."""
    floats = pointer_at(armature.floats, REST_MATRIX_FLOATS * node)
    return _LocalMatrix(read_triple(floats, 0), read_triple(floats, 3), read_triple(floats, 6), read_triple(floats, 9))


@device_function
def _animated_matrix(clip: ClipView, first_track: int, time: Scalar) -> _LocalMatrix:
    """The local matrix that a node's three tracks give it at `time`: translation x rotation x scale."""
    translation = sample_vector(clip, first_track, time)
    x, y, z, w = sample_quaternion(clip, first_track + 1, time)
    scale_x, scale_y, scale_z = sample_vector(clip, first_track + 2, time)

    # The usual matrix of a quaternion has 2 where this has k, which normalises it without a square root.
    k = TWO / (x * x + y * y + z * z + w * w)
    x_axis = (ONE - k * (y * y + z * z)) * scale_x, k * (x * y + z * w) * scale_x, k * (x * z - y * w) * scale_x
    y_axis = k * (x * y - z * w) * scale_y, (ONE - k * (x * x + z * z)) * scale_y, k * (y * z + x * w) * scale_y
    z_axis = k * (x * z + y * w) * scale_z, k * (y * z - x * w) * scale_z, (ONE - k * (x * x + y * y)) * scale_z
    return _LocalMatrix(x_axis, y_axis, z_axis, translation)


@device_function
def pose_armature(
    armature: ArmatureView, clip: ClipView, first_tracks: IntPointer, time: Scalar, pose: LanePose
) -> None:
    """Fill `pose` with the world matrix of every node at `time`, which is in seconds.

    `first_tracks` has for each node the first of its three tracks in `clip`, or NO_TRACK if the node stays at rest.
    """
    for node in range(count_nodes(armature)):
        first_track = read_int(first_tracks, node)
        local = _animated_matrix(clip, first_track, time) if first_track >= 0 else _rest_matrix(armature, node)

        parent = parent_of(armature, node)
        parent_matrix = load_world_matrix(pose, parent) if parent >= 0 else _identity_matrix()

        first_column = 4 * node
        store(pose.columns, first_column, pose.stride, transform_vector(parent_matrix, local.x_axis))
        store(pose.columns, first_column + 1, pose.stride, transform_vector(parent_matrix, local.y_axis))
        store(pose.columns, first_column + 2, pose.stride, transform_vector(parent_matrix, local.z_axis))
        store(pose.columns, first_column + 3, pose.stride, transform_point(parent_matrix, local.translation))
