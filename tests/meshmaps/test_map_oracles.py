"""Mesh maps against scenes whose answers are known in closed form."""

import numpy as np
import pytest
from pytest import approx

from gpubake.kernels.maps.rays import ray_pattern
from tests.support.surfaces import Maps, bake, ball, block, centres, cube, diagonal, floor, sheet, unit


def reach(length, *shapes):
    return {"occlusion_radius": length / diagonal(*shapes)}


def test_the_rays_have_the_cosine_density():
    pattern = ray_pattern(4096)
    assert 0.660 < pattern[:, 2].mean() < 0.674
    assert np.linalg.norm(pattern, axis=1) == approx(1, abs=1e-6)
    assert np.arctan2(pattern[:4, 1], pattern[:4, 0]) % (2 * np.pi) == approx(np.array([0, 2, 1, 3]) * np.pi / 2)


@pytest.mark.parametrize("high", [None, ball(cuts=96)], ids=["alone", "projected"])
def test_a_sphere_is_open_and_its_position_lies_along_its_normal(high):
    maps = bake(ball(), high)
    assert maps.ao.min() > 0.97
    assert maps.ao.mean() > 0.995
    assert np.linalg.norm(2 * maps.position - 1, axis=2) == approx(1, abs=0.01)
    assert 2 * maps.position - 1 == approx(maps.world, abs=0.01)


@pytest.mark.parametrize("radius", [1, 100])
def test_the_curvature_of_a_sphere_runs_across_its_seam(radius):
    maps = bake(ball(radius))
    assert maps.scale("curvature") == approx(1 / radius, rel=0.02)
    assert maps.curvature == approx(1 / radius, rel=0.02)


def test_the_inside_of_a_sphere_is_concave_and_dark():
    maps = bake(ball(2).flipped(), occlusion_radius=1)
    assert maps.curvature == approx(-1 / 2, rel=0.02)
    assert maps.ao.max() == 0
    assert maps.bent == approx(maps.normal)


def test_the_curvature_of_a_cylinder_is_the_same_up_to_its_rims():
    maps = bake(sheet(lambda u, v: (3 * np.cos(2 * np.pi * u), 3 * np.sin(2 * np.pi * u), 4 * v), 64, 8))
    assert maps.curvature == approx(1 / 6, rel=0.03)


def test_a_spike_does_not_set_the_scale_of_curvature():
    spiky = ball(cuts=128).but(normals=None)
    spiky.points[129 * 32 + 40] *= 1.02
    maps = bake(spiky, resolution=256, maps="curvature")
    assert maps.scale("curvature") == approx(1, rel=0.02)
    assert maps.stored("curvature").min() < 60_000


def test_a_plane_is_flat_open_and_has_nothing_behind_it():
    maps = bake(floor(cuts=4), bits=8)
    assert (maps.stored("normal") == (128, 128, 255)).all()
    assert (maps.stored("world") == (128, 128, 255)).all()
    assert (maps.stored("height") == 128).all()
    assert (maps.stored("curvature") == 128).all()
    assert (maps.scale("height"), maps.scale("curvature")) == (0, 0)
    assert (maps.ao.min(), maps.stored("thickness").max(), maps.position[..., 2].max()) == (1, 0, 0)
    assert maps.bent[..., 2].min() > 0.99
    assert maps.position[..., :2] == approx(np.stack(centres(32), axis=2), abs=0.5 / 255)


def test_a_tilted_plane_with_rounded_positions_is_flat_too():
    tilted = sheet(lambda u, v: (u, 0.77 * v, 0.3137 * u + 0.7093 * v), 20)
    maps = bake(tilted, tilted.but(points=tilted.points.round(6)), bits=8)
    assert (maps.scale("height"), maps.scale("curvature")) == (0, 0)


def test_a_floor_under_a_wide_ceiling_is_black():
    maps = bake(floor(), [floor(), floor(9, 0.1)], search_radius=0.001)
    assert (maps.ao.max(), maps.stored("thickness").max()) == (0, 0)


def test_the_bent_normal_leans_away_from_a_ceiling():
    assert bake(floor(), [floor(), floor(1, 0.3).moved(1, 0, 0)], search_radius=0.01).bent[..., 0].mean() < -0.05


@pytest.mark.parametrize("height", [0.3, 0.8])
def test_a_ceiling_within_reach(height):
    scene = [floor(), floor(4, height)]
    maps = bake(floor(), scene, samples=1000, search_radius=0.001, **reach(1, *scene))
    assert maps.ao == approx(height**2, abs=0.003)


def test_the_edge_of_a_ceiling():
    scene = [floor(), floor(40, 1).moved(40, 0, 0)]
    maps, x = bake(floor(), scene, samples=1024, search_radius=0.001, occlusion_radius=1), 2 * centres(32)[0] - 1
    assert maps.ao == approx((1 - x / np.hypot(x, 1)) / 2, abs=0.015)
    assert maps.ao.mean(axis=0) == approx((1 - x[0] / np.hypot(x[0], 1)) / 2, abs=0.004)


def test_a_sphere_overhead():
    maps = bake(floor(0.01), [floor(), ball(1, 96).moved(0, 0, 2)], samples=1024, occlusion_radius=1)
    assert maps.ao == approx(1 - (1 / 2) ** 2, abs=0.003)


def test_the_foot_of_a_wall():
    wall = sheet(lambda u, v: (0.01, 100 * u - 50, 50 * v))
    maps = bake(floor(0.01), [floor(0.01), wall], samples=1024, search_radius=1e-6, occlusion_radius=1)
    assert maps.ao == approx(0.5, abs=0.01)
    assert maps.bent == approx(np.broadcast_to((-0.537, 0, 0.844), (32, 32, 3)), abs=0.015)


@pytest.mark.parametrize("depth", [0.01, 0.05])
def test_the_thickness_of_a_wide_slab(depth):
    """A ray at the cosine c goes depth / c. Over the density 2c, that is twice the depth."""
    maps = bake(floor(), block((-9, -9, -depth), (9, 9, 0)), samples=2000, thickness_scale=1)
    ray_offset = 1e-4 * 18 * 2**0.5
    assert maps.thickness == approx(2 * (depth - ray_offset), rel=0.02)


@pytest.mark.parametrize("occlusion_radius", [0.01, 1])
def test_the_thickness_of_a_sphere_is_its_mean_chord(occlusion_radius):
    maps = bake(ball(3, cuts=96), samples=256, occlusion_radius=occlusion_radius)
    assert maps.thickness == approx(4, rel=0.005)
    assert maps.stored("thickness").min() > 0.99 * 65535


@pytest.mark.parametrize("height", [0.05, -0.05])
def test_a_parallel_source(height):
    maps = bake(floor(), floor(z=height), bits=8)
    assert maps.scale("height") == approx(0.05, rel=1e-5)
    assert maps.height == approx(height, rel=1e-5)
    assert (maps.stored("normal") == (128, 128, 255)).all()
    assert "missed" not in maps.warnings


@pytest.mark.parametrize(
    ("options", "green"), [({}, 1), ({"green": "directx"}, -1), ({"green": "directx", "space": "object"}, 1)]
)
def test_a_sloping_source(options, green):
    slope = sheet(lambda u, v: (4 * u - 2, 4 * v - 2, 0.1 * (4 * u - 2) + 0.2 * (4 * v - 2)))
    maps, (u, v) = bake(floor(), slope, search_radius=0.1, **options), centres(32)
    assert maps.normal == approx(np.broadcast_to(unit([-0.1, -0.2 * green, 1]), (32, 32, 3)), abs=4e-5)
    assert maps.bent == approx(maps.normal, abs=0.05)
    assert maps.world[0, 0] == approx(unit([-0.1, -0.2, 1]), abs=4e-5)
    assert maps.height == approx(0.1 * (2 * u - 1) + 0.2 * (2 * v - 1), abs=2e-5)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_shader_decodes_the_normal_map_to_the_world_normal(mirrored):
    """On a coarse band of a sphere, away from its seam."""
    low = ball(cuts=8, band=0.5)
    low.uvs[:, 0] = 1 - low.uvs[:, 0] if mirrored else low.uvs[:, 0]
    maps = bake(low, ball(cuts=64).scaled((1, 0.8, 1.3)).but(normals=None), search_radius=0.2)
    u, v = (part[8:24, 4:28] for part in centres(32))
    u, sign = (1 - u, -1) if mirrored else (u, 1)
    (column, across), (row, up) = np.divmod(8 * u, 1), np.divmod(4 * v, 1)
    first = (9 * row + column).astype(int)
    corners = np.stack([first, first + np.where(across > up, 1, 9), first + 10], axis=2)
    weights = np.stack([1 - np.maximum(across, up), abs(across - up), np.minimum(across, up)], axis=2)[..., None]
    normal = (low.normals[corners] * weights).sum(axis=2)
    tangent = sign * (mikk_tangents(low, sign)[corners] * weights).sum(axis=2)
    x, y, z = np.moveaxis(maps.normal[8:24, 4:28], 2, 0)[..., None]
    decoded = unit(x * tangent + y * sign * np.cross(normal, tangent) + z * normal)
    assert decoded == approx(maps.world[8:24, 4:28], abs=2e-5 + 2 / 65535)
    assert abs(maps.normal[..., :2]).max() > 0.02


def mikk_tangents(shape, sign):
    """For a chart without seams, in doubles and from the definition; along +u before any mirroring."""
    total = np.zeros_like(shape.points)
    for face in shape.faces:
        along = np.linalg.solve(
            shape.uvs[face[1:]] - shape.uvs[face[0]], shape.points[face[1:]] - shape.points[face[0]]
        )[0]
        for own, *others in (np.roll(face, turn) for turn in range(3)):
            flat = np.eye(3) - np.outer(shape.normals[own], shape.normals[own])
            one, other = unit((shape.points[others] - shape.points[own]) @ flat)
            total[own] += sign * unit(along @ flat) * np.arccos(one @ other)
    return unit(total)


@pytest.mark.parametrize(("factor", "shift"), [(1024, 0), (2**-20, 0), (1, 2**20)])
def test_size_and_place_change_only_the_scales(factor, shift):
    low = ball(cuts=16)
    high = ball(1.02, 32)
    high.points[:, 2] *= 1 + 0.05 * np.sin(9 * high.points[:, 0])
    low, high = (shape.but(points=(shape.points * 2**20).round() / 2**20) for shape in (low, high))
    plain, other = bake(low, high), bake(*(shape.scaled(factor).moved(shift, 0, 0) for shape in (low, high)))
    assert [one.png for one in other.baked.maps] == [one.png for one in plain.baked.maps]
    assert other.scale("height") == approx(plain.scale("height") * factor)
    assert other.scale("curvature") == approx(plain.scale("curvature") / factor)


def test_rays_at_the_edges_of_a_room_do_not_start_in_its_walls():
    """Texels that only touch a chart are sampled on its very edge."""
    room = bake(cube().flipped(), resolution=50, occlusion_radius=1)
    assert room.ao[room.covered].max() == 0
    solid = bake(cube(), resolution=50, occlusion_radius=1)
    assert solid.ao[solid.covered].min() == 1
    assert 0.3 < solid.thickness[solid.covered].min() < solid.thickness.max() < 2


def test_a_self_bake_does_not_take_the_far_side_of_a_thin_wall():
    maps = Maps(bake([floor(name="Front"), floor(z=-0.01, name="Back").flipped()]).baked, "Front")
    assert (maps.world[..., 2].min(), maps.scale("height")) == (1, 0)
    assert "missed" not in maps.warnings
