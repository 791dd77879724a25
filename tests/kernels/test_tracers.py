"""The CPU's way of tracing a packet against a GPU's, both compiled, on rays that are made to tell them apart."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pytest

from gpubake.cpu_fallback.launcher import Cpu
from gpubake.kernels.device import Scratch
from gpubake.kernels.dsl import LOCAL_WORDS, pointer_at
from gpubake.kernels.maps import bvh_build
from gpubake.kernels.maps.bvh import BVH, MAX_DEPTH
from gpubake.kernels.maps.bvh_build import build_bvh
from gpubake.kernels.maps.layout import WeldedMesh
from gpubake.kernels.maps.packet_traversal import packet_scratch_words, trace_together
from gpubake.kernels.maps.ray_packet import NO_FADE, PACKET_RAYS, RayPacket, all_rays
from gpubake.kernels.maps.rays import ray_pattern
from gpubake.kernels.maps.single_ray_traversal import trace_singly
from gpubake.kernels.maps.thickness import THICKNESS_SCRATCH_WORDS, crossings_in
from gpubake.kernels.maps.vector_math import ZERO, load_vector, orthonormal_basis
from gpubake.kernels.per_lane import per_lane

REACH = np.float32(0.5)


class Probes(NamedTuple):
    bvh: BVH
    pattern: Any
    origins: Any
    ups: Any
    escaped: Any  # for each probe, together and singly
    sums: Any  # likewise: of the codes and of the distances of each ray's first two crossings


@per_lane
def trace_both_ways(probe, scratch, work):
    up = load_vector(work.ups, probe)
    x, y = orthonormal_basis(up)
    size = PACKET_RAYS if probe % 3 else 1 + probe % PACKET_RAYS
    horizon = up if probe % 5 else load_vector(work.ups, probe // 5)
    fade = NO_FADE if probe % 7 else probe
    origin = load_vector(work.origins, probe)
    packet = RayPacket(work.pattern, 1, size, (x, y, up), horizon, probe % 1024, origin, REACH, fade, 0)
    crossings, rays = crossings_in(scratch), all_rays(packet)
    rest = pointer_at(scratch, THICKNESS_SCRATCH_WORDS)
    work.escaped[2 * probe] = trace_together(work.bvh, rest, packet, rays, False, crossings)
    work.escaped[2 * probe + 1] = trace_singly(work.bvh, rest, packet, rays, False, crossings)
    for way in range(2):
        for ray in range(size):
            crossings.distances[ray], crossings.codes[ray] = ZERO, 0
        for _ in range(2):
            if way:
                trace_singly(work.bvh, rest, packet, rays, True, crossings)
            else:
                trace_together(work.bvh, rest, packet, rays, True, crossings)
            for ray in range(size):
                work.sums[4 * probe + 2 * way] += np.float32(crossings.codes[ray] % 10_007)
                work.sums[4 * probe + 2 * way + 1] += crossings.distances[ray]


def trace(corners, origins, ups, pattern):
    """`corners` is (triangles, 3, 3). Gives the BVH, and (probes, 2, ...) arrays of each tracer's results."""
    points = corners.reshape(-1, 3).astype(np.float32)
    mesh = WeldedMesh(points, np.arange(len(points), dtype=np.int32), points)
    with ThreadPoolExecutor(2) as pool:
        cpu = Cpu().with_threads(pool)
        bvh = build_bvh(cpu, mesh, [np.arange(len(corners), dtype=np.int32)])
        escaped, sums = np.empty((len(origins), 2), np.int64), np.zeros((len(origins), 2, 2), np.float32)
        probes = Probes(bvh, pattern, origins.astype(np.float32), ups.astype(np.float32), escaped, sums)
        cpu.launch(
            trace_both_ways,
            len(origins),
            probes,
            Scratch(np.int64, THICKNESS_SCRATCH_WORDS + packet_scratch_words(bvh.depth)),
            batch_size=1000,
        )
    return bvh, escaped, sums


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def assert_equal_and_telling(escaped, sums):
    assert (escaped[:, 0] == escaped[:, 1]).all()
    assert (sums[:, 0] == sums[:, 1]).all()
    assert len(np.unique(escaped)) > len(escaped) // 20


def test_clutter_with_slivers():
    random = np.random.default_rng(0)
    corners = random.uniform(-0.25, 0.25, (3000, 1, 3)) + random.normal(0, 0.01, (3000, 3, 3))
    corners[::2, 2] = corners[::2, 1] + random.normal(0, 1e-6, (1500, 3))
    origins, ups = random.uniform(-0.25, 0.25, (20_000, 3)), unit(random.normal(size=(20_000, 3)))
    assert_equal_and_telling(*trace(corners, origins, ups, ray_pattern(PACKET_RAYS))[1:])


def test_rays_that_lie_in_the_plane_of_the_triangles():
    """The test of the edges takes such a ray for a hit, wherever it points. Only the AABBs tell."""
    random = np.random.default_rng(1)
    turn = np.linalg.qr(random.normal(size=(3, 3)))[0]

    def in_the_plane(points):
        return (points * (1, 1, 0) + random.normal(0, 1e-7, points.shape)) @ turn

    corners = in_the_plane(random.uniform(-0.25, 0.25, (200, 1, 3)) + random.normal(0, 0.005, (200, 3, 3)))
    origins = in_the_plane(random.uniform(-0.25, 0.25, (5000, 3)))
    up = turn[0]
    x, y = np.array(orthonormal_basis(tuple(up)))
    angles = random.uniform(-1.57, 1.57, (PACKET_RAYS, 1))
    directions = np.cos(angles) * up + np.sin(angles) * turn[1]
    pattern = (directions @ np.transpose([x, y, up])).astype(np.float32)
    assert_equal_and_telling(*trace(corners, origins, np.tile(up, (5000, 1)), pattern)[1:])


@pytest.mark.parametrize("most_levels", [MAX_DEPTH, 5])
def test_triangles_of_ever_smaller_sizes_keep_to_the_depth_that_a_ray_has_room_for(monkeypatch, most_levels):
    assert 3 * MAX_DEPTH <= LOCAL_WORDS
    random = np.random.default_rng(2)
    sizes = 0.25 * 0.96 ** np.arange(1000)[:, None, None]
    corners = sizes * (1 + random.uniform(-0.5, 0.5, (1000, 3, 3)))
    probes = random.uniform(0, 0.1, (2000, 3)), unit(random.normal(size=(2000, 3))), ray_pattern(PACKET_RAYS)
    free_bvh, expected, _ = trace(corners, *probes)
    monkeypatch.setattr(bvh_build, "MAX_DEPTH", most_levels)
    bvh, escaped, sums = trace(corners, *probes)
    assert free_bvh.depth > 5
    assert bvh.depth <= most_levels
    assert_equal_and_telling(escaped, sums)
    assert (escaped != expected).mean() < 0.01
