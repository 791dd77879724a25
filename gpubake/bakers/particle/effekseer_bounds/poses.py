"""Transforms of instances, and the rotations that Effekseer builds them from. Matrices act on column vectors."""

from typing import NamedTuple

import numpy as np

from gpubake.bakers.particle.effekseer_bounds.lanes import NO_VECTOR, Lanes, length_of, stack_lanes

_IDENTITY: Lanes = np.eye(3).reshape(3, 3, 1, 1)


class InstancePose(NamedTuple):
    """A scale, then a turn, then a move. The default changes nothing."""

    position: Lanes = NO_VECTOR
    axes: Lanes | None = None  # a matrix with columns of length 1, or None for no turn
    scale: Lanes = np.ones((1, 1, 1))  # one component only if it is uniform and the axes are square to each other

    @classmethod
    def from_matrix(cls, position: Lanes, matrix: Lanes) -> "InstancePose":
        """The pose of any matrix, which may be sheared or flat."""
        scale = length_of(matrix)
        return cls(position, matrix / np.maximum(scale, 1e-30), scale)

    def matrix(self) -> Lanes:
        """The scale and the turn as one matrix."""
        return (_IDENTITY if self.axes is None else self.axes) * self.scale

    def place(self, points: Lanes) -> Lanes:
        """Where points of this pose's own space are."""
        return self.position + turn(self.axes, points * self.scale)

    def carry(self, inner: "InstancePose") -> "InstancePose":
        """The pose, in the outer space, of one that is given in this pose's own space."""
        position = self.place(inner.position)
        if inner.axes is None or len(self.scale) == 1:
            return InstancePose(position, chain(self.axes, inner.axes), self.scale * inner.scale)
        matrix = inner.axes * self.scale[:, None]
        stretched = InstancePose.from_matrix(position, matrix if self.axes is None else _product(self.axes, matrix))
        return stretched._replace(scale=stretched.scale * inner.scale)

    def unmirrored(self) -> "InstancePose":
        """The same transform with a scale that is not negative, which is how the runtime takes one apart."""
        if self.scale.min() >= 0:
            return self
        axes = _IDENTITY if self.axes is None else self.axes
        return InstancePose(self.position, axes * np.where(self.scale < 0, -1.0, 1.0), np.abs(self.scale))


def _product(outer: Lanes, inner: Lanes) -> Lanes:
    product: Lanes = outer[:, 0, None] * inner[0] + outer[:, 1, None] * inner[1] + outer[:, 2, None] * inner[2]
    return product


def chain(outer: Lanes | None, inner: Lanes | None) -> Lanes | None:
    """The matrix that applies `inner` and then `outer`. None is the identity."""
    if outer is None or inner is None:
        return inner if outer is None else outer
    return _product(outer, inner)


def turn(matrix: Lanes | None, vectors: Lanes) -> Lanes:
    """Vectors after a matrix. None is the identity."""
    if matrix is None:
        return vectors
    turned: Lanes = matrix[:, 0] * vectors[0] + matrix[:, 1] * vectors[1] + matrix[:, 2] * vectors[2]
    return turned


def euler_turn(angles: Lanes) -> Lanes | None:
    """The turn about Z, then X, then Y, by a vector of radians. None if they are all 0."""
    matrix = None
    for axis in (2, 0, 1):
        if angles[axis].any():
            matrix = chain(turn_about(axis, angles[axis]), matrix)
    return matrix


def turn_about(axis: int, angle: Lanes) -> Lanes:
    """The right-handed turn about X, Y or Z (0, 1 or 2) by radians."""
    first = (axis + 1) % 3
    second = (axis + 2) % 3
    matrix = np.zeros((3, 3, *angle.shape))
    matrix[axis, axis] = 1.0
    matrix[first, first] = matrix[second, second] = np.cos(angle)
    matrix[second, first] = np.sin(angle)
    matrix[first, second] = -matrix[second, first]
    return matrix


def axis_turn(axis: Lanes, angle: Lanes) -> Lanes:
    """The right-handed turn about a vector of length 1 by radians (Rodrigues' formula)."""
    x, y, z = axis
    zero = np.zeros_like(x)
    crossing = stack_lanes(zero, -z, y, z, zero, -x, -y, x, zero).reshape(3, 3, *x.shape)
    along = axis[:, None] * axis
    matrix: Lanes = along + (_IDENTITY - along) * np.cos(angle) + crossing * np.sin(angle)
    return matrix


def heading_turn(direction: Lanes) -> Lanes:
    """The turn without roll that points Z along a vector. One that is nearly 0 gives no turn."""
    length = length_of(direction)
    rise = np.where(length > 3e-3, direction[1] / np.maximum(length, 3e-3), 0.0)
    yaw = np.where((length > 3e-3) & (np.abs(rise) < 0.999), np.arctan2(direction[0], direction[2]), 0.0)
    return _product(turn_about(1, yaw), turn_about(0, -np.arcsin(np.clip(rise, -1.0, 1.0))))


def _quaternion(axes: Lanes) -> Lanes:
    """(w, x, y, z) by Shepperd's method. Its length is not 1 for axes that are mirrored or sheared."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = axes
    products = stack_lanes(
        *(1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        *(zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
        *(xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
        *(yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
    ).reshape(4, 4, *xx.shape)
    pivot = np.where(xx + yy + zz > 0, 0, np.where((xx > yy) & (xx > zz), 1, np.where(yy > zz, 2, 3)))
    row = np.take_along_axis(products, pivot[None, None], axis=0)[0]
    quaternion: Lanes = row / (2 * np.sqrt(np.take_along_axis(row, pivot[None], axis=0)))
    return quaternion


def between_frames(before: InstancePose, after: InstancePose, part: Lanes) -> InstancePose:
    """The pose some part of the way from one frame to the next, where a part of 0 is `before` itself.

    The runtime blends quaternions, which cannot hold a mirror or a shear. The turn and the size that such a pose gets
    instead are kept, since the game draws with them.
    """
    before = before.unmirrored()
    after = after.unmirrored()
    first, second = (_quaternion(_IDENTITY if pose.axes is None else pose.axes) for pose in (before, after))
    cosine = (first * second).sum(axis=0)
    arc = np.arccos(np.minimum(np.abs(cosine), 1 - 1e-12))
    blend = (first * np.sin(arc - arc * part) + second * np.copysign(np.sin(arc * part), cosine)) / np.sin(arc)
    sine = length_of(blend[1:])
    axes = axis_turn(blend[1:] / np.maximum(sine, 1e-30), 2 * np.arctan2(sine, blend[0]))
    scale = (before.scale + (after.scale - before.scale) * part) * length_of(blend) ** 2
    position = before.position + (after.position - before.position) * part
    return InstancePose.from_matrix(position, np.where(part > 0, axes * scale, before.matrix()))
