"""Turns the low or the high meshes of a bake into one mesh for the kernels: joined, scaled and welded.

Welding gives all corners at the same position one vertex, even across UV seams and between meshes. So what depends on a
vertex's neighbours, such as a smoothed normal or the curvature, has no seam there. Triangles keep their order.

A *corner* is one vertex of one triangle, and the triangle `t` has the corners `3 * t` to `3 * t + 2`. A *fan* is a
group of corners at one vertex, and a *shell* is a connected piece of a mesh. In *kernel space*, the origin is the
centre of the high meshes' AABB, and the unit is its diagonal.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import NO_SCRATCH, Device, PerLaneKernel, Scratch
from gpubake.kernels.maps.layout import WeldedMesh
from gpubake.kernels.maps.vertex_attributes import (
    NORMAL_SCRATCH_WORDS,
    FanArgs,
    average_normals,
    complete_normals,
    make_tangents,
    measure_curvature,
)
from gpubake.meshmaps.read.mesh import FloatArray, InputMesh, join_corner_values
from gpubake.meshmaps.topology import (
    IndexArray,
    IndexGroups,
    at_next_corner,
    boundary_vertices,
    connected_components,
    group_by_label,
    label_rows,
)

UNUSED_FLOATS = np.zeros(4, np.float32)
"""Stands in for an array that a kernel will not touch, since its arguments' types must be the same in every launch."""

_BATCH_FANS = 1 << 15  # what a thread takes at once


class SurfaceBounds(NamedTuple):
    """The AABB of some meshes, in the units of their file."""

    low: NDArray[np.float64]  # (3,): the least x, y and z
    high: NDArray[np.float64]  # (3,): the greatest

    @property
    def centre(self) -> NDArray[np.float64]:
        """The point halfway between the two corners."""
        return (self.low + self.high) / 2

    @property
    def diagonal(self) -> float:
        """The distance between the two corners."""
        return float(np.sqrt(np.square(self.high - self.low).sum()))

    def to_kernel_space(self, points: NDArray[np.float64]) -> FloatArray:
        """Express (..., 3) points in diagonals from the centre, where 32 bits suit a model of any size and place."""
        return ((points - self.centre) / self.diagonal).astype(np.float32)


class TangentFrames(NamedTuple):
    """What makes tangent space, together with a mesh's normals."""

    tangents: FloatArray  # (triangles, 3, 3): of unit length, or 0 where there is none
    bitangent_signs: FloatArray  # (triangles,): 1 or -1


class TriangleIds(NamedTuple):
    """The labels of the id map, which shows each material or shell in a colour of its own."""

    ids: IndexArray  # (triangles,): from 0, in the order in which they first occur
    are_shells: bool  # whether they label connected shells, and not materials


def bounds_of(meshes: Sequence[InputMesh]) -> SurfaceBounds:
    """The AABB of all points of the meshes."""
    # NumPy reduces one column at a time much faster than it does `points.min(axis=0)`.
    lows = np.array([[column.min() for column in mesh.points.T] for mesh in meshes])
    highs = np.array([[column.max() for column in mesh.points.T] for mesh in meshes])
    return SurfaceBounds(lows.min(axis=0), highs.max(axis=0))


def uv_areas(uvs: FloatArray) -> FloatArray:
    """Twice the area of each triangle of the (triangles, 3, 2) `uvs`. It is negative where the UVs are mirrored."""
    u1, v1 = (uvs[:, 1] - uvs[:, 0]).T
    u2, v2 = (uvs[:, 2] - uvs[:, 0]).T
    areas: FloatArray = u1 * v2 - u2 * v1
    return areas


def _weld(meshes: Sequence[InputMesh], bounds: SurfaceBounds) -> WeldedMesh:
    """Join the meshes in kernel space, and merge the points that are equal there. The normals are still the files'."""
    points = np.concatenate([bounds.to_kernel_space(mesh.points) for mesh in meshes])
    point_vertices, first_points = label_rows(points)  # equal rows get one label, and each label has its first row

    mesh_starts = np.cumsum([len(mesh.points) for mesh in meshes])[:-1]
    vertices_by_mesh = np.split(point_vertices, mesh_starts)
    corner_vertices = np.concatenate(
        [vertices[mesh.triangles].ravel() for vertices, mesh in zip(vertices_by_mesh, meshes, strict=True)]
    )

    normals = join_corner_values([mesh.normals for mesh in meshes], meshes, 3)
    return WeldedMesh(points[first_points], corner_vertices, np.ascontiguousarray(normals).reshape(-1, 3))


class Surface:
    """The low or the high meshes of a bake as one `WeldedMesh`, with the attributes that can be derived from it.

    `bounds` is the AABB of the high meshes, which sets the kernels' space for both. `cpu` runs the kernels.
    """

    def __init__(self, meshes: Sequence[InputMesh], bounds: SurfaceBounds, cpu: Device) -> None:
        self._meshes = meshes
        self._cpu = cpu

        self._triangle_ranges: dict[str, range] = {}  # by the mesh's name
        self.triangle_count = 0
        for mesh in meshes:
            self._triangle_ranges[mesh.name] = range(self.triangle_count, self.triangle_count + len(mesh.triangles))
            self.triangle_count += len(mesh.triangles)

        self.welded = _weld(meshes, bounds)
        self._vertex_fans = group_by_label(self.welded.corner_vertices)
        scratch = Scratch(np.int64, NORMAL_SCRATCH_WORDS)
        self._launch_on_fans(complete_normals, self._vertex_fans, UNUSED_FLOATS, scratch=scratch)

    @cached_property
    def uvs(self) -> FloatArray:
        """The UVs of all corners, (triangles, 3, 2). A mesh that has none gets zeros."""
        return join_corner_values([mesh.uvs for mesh in self._meshes], self._meshes, 2)

    def triangle_indices(self, mesh_names: Sequence[str]) -> IndexArray:
        """The indices in the welded mesh of the triangles of the named meshes, one mesh after another."""
        ranges = [self._triangle_ranges[name] for name in mesh_names]
        return np.concatenate([np.arange(indices.start, indices.stop, dtype=np.int32) for indices in ranges])

    def averaged_normals(self) -> FloatArray:
        """Unit normals that are averaged across hard edges, so that projection leaves no gap there. (corners, 3)."""
        normals: FloatArray = np.empty_like(self.welded.normals)
        self._launch_on_fans(average_normals, self._vertex_fans, normals)
        return normals

    def curvatures(self) -> FloatArray:
        """The mean curvature at each vertex, in 1 / diagonals. It is positive where convex, and 0 on a boundary."""
        curvatures = np.empty(len(self.welded.positions), np.float32)
        self._launch_on_fans(measure_curvature, self._vertex_fans, curvatures)
        curvatures[boundary_vertices(self.welded.corner_vertices)] = 0
        return curvatures

    def tangent_frames(self) -> TangentFrames:
        """The file's tangents for each triangle that has all three, and MikkTSpace's for the others."""
        is_mirrored = uv_areas(self.uvs) < 0
        signs = 1 - 2 * is_mirrored.astype(np.float32)
        tangents = np.empty((self.triangle_count, 3, 3), np.float32)
        self._launch_on_fans(make_tangents, self._tangent_fans(is_mirrored), tangents, uvs=self.uvs)

        for mesh in self._meshes:
            if mesh.tangents is None:
                continue
            directions = mesh.tangents[..., :3]
            first_corner_signs = mesh.tangents[:, 0, 3]
            lengths = np.sqrt(np.square(directions).sum(axis=2, keepdims=True))
            complete = np.flatnonzero((lengths > 0).all(axis=(1, 2)))
            triangles = self._triangle_ranges[mesh.name].start + complete
            tangents[triangles] = directions[complete] / lengths[complete]
            signs[triangles] = np.where(first_corner_signs[complete] < 0, -1, 1)
        return TangentFrames(tangents, signs)

    def triangle_ids(self) -> TriangleIds:
        """Label the triangles by material, or if all have the same, by the connected shells of each mesh."""
        materials = np.concatenate([mesh.materials for mesh in self._meshes])
        if materials.min() < materials.max():
            return TriangleIds(label_rows(materials).labels, are_shells=False)

        vertices = self.welded.corner_vertices
        if len(self._meshes) > 1:
            # Undo the welding between meshes, so that two which touch are still two shells.
            corner_counts = [3 * len(mesh.triangles) for mesh in self._meshes]
            corner_meshes = np.arange(len(self._meshes), dtype=np.int32).repeat(corner_counts)
            vertices = label_rows(vertices, corner_meshes).labels
        vertex_shells = connected_components(int(vertices.max()) + 1, vertices, at_next_corner(vertices))
        triangle_shells = vertex_shells[vertices[::3]]
        return TriangleIds(label_rows(triangle_shells).labels, are_shells=True)

    def _tangent_fans(self, is_mirrored: NDArray[np.bool_]) -> IndexGroups:
        """Group the corners that share a tangent. `is_mirrored` says for each triangle whether its UVs are.

        Two triangles share their tangents at both ends of an edge if they agree there in position, normal and UV, if
        both or neither are mirrored, and if they run along the edge in opposite directions:

                  corner ------------> next corner          one triangle
             next corner <------------ partner              its neighbour
        """
        start_labels = label_rows(self.welded.corner_vertices, self.welded.normals, self.uvs.reshape(-1, 2)).labels
        end_labels = at_next_corner(start_labels)
        edges = label_rows(
            np.minimum(start_labels, end_labels),
            np.maximum(start_labels, end_labels),
            is_mirrored.astype(np.int32).repeat(3),
        )

        # Pair each corner with the first corner that has the same edge, if that runs along it the other way.
        all_corners = np.arange(len(start_labels), dtype=np.int32)
        first_with_edge = edges.first_rows[edges.labels]
        corners = all_corners[start_labels != start_labels[first_with_edge]]
        partners = first_with_edge[corners]

        next_corner = at_next_corner(all_corners)
        link_starts = np.append(corners, next_corner[corners])
        link_ends = np.append(next_corner[partners], partners)
        return group_by_label(connected_components(len(all_corners), link_starts, link_ends))

    def _launch_on_fans(
        self,
        kernel: PerLaneKernel,
        fans: IndexGroups,
        results: FloatArray,
        uvs: FloatArray = UNUSED_FLOATS,
        scratch: Scratch = NO_SCRATCH,
    ) -> None:
        """Run a kernel of `vertex_attributes` for each group of corners. It fills `results`, which is contiguous."""
        args = FanArgs(self.welded, fans.starts, fans.members, uvs.ravel(), results.ravel())
        self._cpu.launch(kernel, len(fans.starts) - 1, args, scratch, batch_size=_BATCH_FANS)
