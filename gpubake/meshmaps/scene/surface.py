"""Turns the low or the high meshes of a bake into one mesh for the kernels: joined, scaled and welded.

Welding gives all corners at the same position one vertex, even across UV seams and between meshes. So what depends on a
vertex's neighbours, such as a smoothed normal or the curvature, has no seam there. Triangles keep their order.

A *corner* is one vertex of one triangle, and the triangle `t` has the corners `3 * t` to `3 * t + 2`. A corner also
stands for the edge to the next one, and its *twin* is the corner that stands for that edge in the neighbouring
triangle. A *fan* is a group of corners at one vertex, and a *shell* is a connected piece of a mesh. In *kernel space*,
the origin is the centre of the high meshes' AABB, and the unit is its diagonal.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import NO_SCRATCH, Device, PerLaneKernel, Scratch
from gpubake.kernels.maps.edges import NO_TWIN, EdgeArgs, measure_edge
from gpubake.kernels.maps.layout import WeldedMesh
from gpubake.kernels.maps.vertex_attributes import (
    NORMAL_SCRATCH_WORDS,
    FanArgs,
    complete_normals,
    make_mitres,
    make_tangents,
    smooth_face_normals,
)
from gpubake.meshmaps.bounds import SurfaceBounds
from gpubake.meshmaps.read.mesh import FloatArray, InputMesh, join_corner_values, uv_areas
from gpubake.meshmaps.topology import (
    IndexArray,
    IndexGroups,
    at_next_corner,
    connected_components,
    group_by_label,
    label_rows,
    next_corners,
)

UNUSED_FLOATS = np.zeros(4, np.float32)
"""Stands in for an array that a kernel will not touch, since its arguments' types must be the same in every launch."""

UNUSED_INDICES = np.zeros(1, np.int32)

BATCH_ITEMS = 1 << 15
"""How many fans, corners or triangles a thread takes at once."""


class TangentFrames(NamedTuple):
    """What makes tangent space, together with a mesh's normals."""

    tangents: FloatArray  # (triangles, 3, 3): of unit length, or 0 where there is none
    bitangent_signs: FloatArray  # (triangles,): 1 or -1


class Edges(NamedTuple):
    """For each corner, what lies across its edge. Angles are in radians, and positive where the surface is convex."""

    twins: IndexArray  # (corners,): NO_TWIN for an open edge
    bends: FloatArray  # (corners,): the angle between the two faces, or 0 if that is under 30 degrees
    splits: FloatArray  # (corners,): the angle between the shading normals on the two sides


def triangle_shells(corner_vertices: IndexArray) -> IndexArray:
    """For each triangle, the lowest vertex that it is connected with."""
    vertex_shells = connected_components(
        int(corner_vertices.max()) + 1, corner_vertices, at_next_corner(corner_vertices)
    )
    return vertex_shells[corner_vertices[::3]]


def weld(meshes: Sequence[InputMesh], bounds: SurfaceBounds) -> WeldedMesh:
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
        self.meshes = meshes
        self.cpu = cpu

        self._triangle_ranges: dict[str, range] = {}  # by the mesh's name
        self.triangle_count = 0
        for mesh in meshes:
            self._triangle_ranges[mesh.name] = range(self.triangle_count, self.triangle_count + len(mesh.triangles))
            self.triangle_count += len(mesh.triangles)

        self.welded = weld(meshes, bounds)
        self.vertex_fans = group_by_label(self.welded.corner_vertices)
        scratch = Scratch(np.int64, NORMAL_SCRATCH_WORDS)
        self._launch_on_fans(complete_normals, self.vertex_fans, UNUSED_FLOATS, scratch=scratch)

    @cached_property
    def uvs(self) -> FloatArray:
        """The UVs of all corners, (triangles, 3, 2). A mesh that has none gets zeros."""
        return join_corner_values([mesh.uvs for mesh in self.meshes], self.meshes, 2)

    def triangle_indices(self, mesh_names: Sequence[str]) -> IndexArray:
        """The indices in the welded mesh of the triangles of the named meshes, one mesh after another."""
        ranges = [self._triangle_ranges[name] for name in mesh_names]
        return np.concatenate([np.arange(indices.start, indices.stop, dtype=np.int32) for indices in ranges])

    @cached_property
    def triangle_meshes(self) -> IndexArray:
        """For each triangle, the index of its mesh."""
        return np.arange(len(self.meshes), dtype=np.int32).repeat([len(mesh.triangles) for mesh in self.meshes])

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """The area of each triangle."""
        a, b, c = self.welded.positions[self.welded.corner_vertices.reshape(-1, 3).T]
        areas: NDArray[np.float64] = np.sqrt(np.square(np.cross(b - a, c - a), dtype=float).sum(axis=1)) / 2
        return areas

    @cached_property
    def edges(self) -> Edges:
        """The twin and the angles of every edge."""
        corner_count = 3 * self.triangle_count
        edges = Edges(np.empty(corner_count, np.int32), *np.empty((2, corner_count), np.float32))
        args = EdgeArgs(self.welded, self.vertex_fans.starts, self.vertex_fans.members, *edges)
        self.cpu.launch(measure_edge, corner_count, args, batch_size=BATCH_ITEMS)
        return edges

    @cached_property
    def shells(self) -> IndexArray:
        """For each triangle, a number that it shares with the others of its shell. Meshes that touch are one shell."""
        return triangle_shells(self.welded.corner_vertices)

    def corner_positions(self, corners: IndexArray) -> FloatArray:
        """The positions of an array of corners, which gains an axis of 3."""
        positions: FloatArray = self.welded.positions[self.welded.corner_vertices[corners]]
        return positions

    def joined_corners(self, is_hard: NDArray[np.bool_]) -> IndexArray:
        """The corners whose edges have a twin and are not among the (corners,) `is_hard`."""
        return np.flatnonzero((self.edges.twins != NO_TWIN) & ~is_hard).astype(np.int32)

    def pieces(self, joined_corners: IndexArray) -> IndexArray:
        """Label the triangles, from 0, by the pieces that hang together through the edges of these corners."""
        neighbours = self.edges.twins[joined_corners] // 3
        return label_rows(connected_components(self.triangle_count, joined_corners // 3, neighbours)).labels

    def fans(self, joined_corners: IndexArray) -> IndexGroups:
        """Group the corners of each vertex that hang together through the edges of these corners."""
        across = next_corners(self.edges.twins[joined_corners])
        return group_by_label(connected_components(3 * self.triangle_count, joined_corners, across))

    def face_normals(self, fans: IndexGroups) -> FloatArray:
        """For each corner, the unit mean of the face normals of its fan. (corners, 3)."""
        normals: FloatArray = np.empty_like(self.welded.normals)
        self._launch_on_fans(smooth_face_normals, fans, normals)
        return normals

    def mitres(self) -> FloatArray:
        """For each corner, where its vertex goes if all its faces move outwards by 1. (corners, 3)."""
        mitres: FloatArray = np.empty_like(self.welded.normals)
        self._launch_on_fans(make_mitres, self.vertex_fans, mitres)
        return mitres

    def tangent_frames(self) -> TangentFrames:
        """The file's tangents for each triangle that has all three, and MikkTSpace's for the others."""
        is_mirrored = uv_areas(self.uvs) < 0
        signs = 1 - 2 * is_mirrored.astype(np.float32)
        tangents = np.empty((self.triangle_count, 3, 3), np.float32)
        self._launch_on_fans(make_tangents, self._tangent_fans(is_mirrored), tangents, uvs=self.uvs)

        for mesh in self.meshes:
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
        self.cpu.launch(kernel, len(fans.starts) - 1, args, scratch, batch_size=BATCH_ITEMS)
