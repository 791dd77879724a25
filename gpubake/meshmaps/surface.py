"""The meshes of one side of a bake as the kernels take them: joined, welded and scaled, with what follows from that."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.kernels.device import NO_SCRATCH, Device, PerLaneKernel, Scratch
from gpubake.kernels.maps import fans
from gpubake.kernels.maps.layout import Shell
from gpubake.meshmaps.read.mesh import FloatArray, InputMesh, join_corner_values
from gpubake.meshmaps.topology import IndexArray, components, following, kinds, rim_vertices, sort_into

NOTHING = np.zeros(4, np.float32)
"""For an array that a kernel will not read."""


class SurfaceBounds(NamedTuple):
    low: NDArray[np.float64]
    high: NDArray[np.float64]

    @property
    def centre(self) -> NDArray[np.float64]:
        return (self.low + self.high) / 2

    @property
    def diagonal(self) -> float:
        return float(np.sqrt(np.square(self.high - self.low).sum()))

    def scaled(self, points: NDArray[np.float64]) -> FloatArray:
        """In diagonals from the centre, where 32 bits are enough whatever the model's size and place."""
        return ((points - self.centre) / self.diagonal).astype(np.float32)


def box_of(meshes: Sequence[InputMesh]) -> SurfaceBounds:
    ends = np.array([[(axis.min(), axis.max()) for axis in mesh.points.T] for mesh in meshes])
    return SurfaceBounds(ends[..., 0].min(axis=0), ends[..., 1].max(axis=0))


def uv_areas(uvs: FloatArray) -> FloatArray:
    """Doubled, and negative where a triangle is mirrored."""
    (u1, v1), (u2, v2) = (uvs[:, 1] - uvs[:, 0]).T, (uvs[:, 2] - uvs[:, 0]).T
    areas: FloatArray = u1 * v2 - u2 * v1
    return areas


class Surface:
    def __init__(self, meshes: Sequence[InputMesh], box: SurfaceBounds, cpu: Device) -> None:
        self.meshes, self._cpu = meshes, cpu
        ends = np.cumsum([len(mesh.triangles) for mesh in meshes]).tolist()
        self.spans = {mesh.name: range(end - len(mesh.triangles), end) for mesh, end in zip(meshes, ends, strict=True)}
        points = np.concatenate([box.scaled(mesh.points) for mesh in meshes])
        welded, firsts = kinds(points)
        own = np.split(welded, np.cumsum([len(mesh.points) for mesh in meshes]))
        vertices = np.concatenate([numbers[mesh.triangles].ravel() for numbers, mesh in zip(own, meshes, strict=False)])
        self._fans = sort_into(vertices)
        normals = join_corner_values([mesh.normals for mesh in meshes], meshes, 3)
        self.shell = Shell(points[firsts], vertices, np.ascontiguousarray(normals).reshape(-1, 3))
        self._run(fans.complete_normals, self._fans, 1, scratch=Scratch(np.int64, fans.NORMAL_WORDS))

    def _run(
        self,
        kernel: PerLaneKernel,
        groups: tuple[IndexArray, IndexArray],
        size: int,
        given: FloatArray = NOTHING,
        scratch: Scratch = NO_SCRATCH,
    ) -> FloatArray:
        starts, corners = groups
        out = np.empty(size, np.float32)
        args = fans.Fans(self.shell, starts, corners, given.ravel(), out)
        self._cpu.launch(kernel, len(starts) - 1, args, scratch, batch_size=1 << 15)
        return out

    @cached_property
    def uvs(self) -> FloatArray:
        return join_corner_values([mesh.uvs for mesh in self.meshes], self.meshes, 2)

    def numbers(self, names: Sequence[str]) -> IndexArray:
        """Of these meshes' triangles."""
        return np.concatenate([np.arange(self.spans[n].start, self.spans[n].stop, dtype=np.int32) for n in names])

    def averaged_normals(self) -> FloatArray:
        return self._run(fans.average_normals, self._fans, self.shell.normals.size)

    def curvatures(self) -> FloatArray:
        values = self._run(fans.measure_curvature, self._fans, len(self.shell.points))
        values[rim_vertices(self.shell.vertices)] = 0
        return values

    def _tangent_groups(self, is_mirrored: NDArray[np.bool_]) -> IndexArray:
        """Corners share a tangent if they are alike in all else, and edges between unflipped neighbours join them."""
        alike, _ = kinds(self.shell.vertices, self.shell.normals, self.uvs.reshape(-1, 2))
        corners, ahead = np.arange(len(alike), dtype=np.int32), following(alike)
        edges, firsts = kinds(
            np.minimum(alike, ahead), np.maximum(alike, ahead), is_mirrored.astype(np.int32).repeat(3)
        )
        ones = corners[alike != alike[firsts[edges]]]  # their edges run against the first of the same kind
        others, after = firsts[edges[ones]], following(corners)
        return components(len(alike), np.append(ones, after[ones]), np.append(after[others], others))

    def tangents(self) -> tuple[FloatArray, FloatArray]:
        """For each corner, the file's or else MikkTSpace's; and the sign of each triangle's bitangent."""
        is_mirrored = uv_areas(self.uvs) < 0
        groups, signs = sort_into(self._tangent_groups(is_mirrored)), 1 - 2 * is_mirrored.astype(np.float32)
        tangents = self._run(fans.make_tangents, groups, self.shell.normals.size, self.uvs).reshape(-1, 3, 3)
        for mesh in self.meshes:
            if mesh.tangents is not None:
                lengths = np.sqrt(np.square(mesh.tangents[..., :3]).sum(axis=2, keepdims=True))
                given = np.flatnonzero((lengths > 0).all(axis=(1, 2)))
                tangents[self.spans[mesh.name].start + given] = mesh.tangents[given, :, :3] / lengths[given]
                signs[self.spans[mesh.name].start + given] = np.where(mesh.tangents[given, 0, 3] < 0, -1, 1)
        return tangents, signs

    def ids(self) -> tuple[IndexArray, bool]:
        """By material, or with fewer than two, by each mesh's connected shells; and whether it is the latter."""
        materials = np.concatenate([mesh.materials for mesh in self.meshes])
        if materials.min() < materials.max():
            return kinds(materials)[0], False
        vertices = self.shell.vertices
        if len(self.meshes) > 1:
            owners = np.arange(len(self.meshes), dtype=np.int32).repeat([3 * len(span) for span in self.spans.values()])
            vertices, _ = kinds(vertices, owners)
        return kinds(components(int(vertices.max()) + 1, vertices, following(vertices))[vertices[::3]])[0], True
