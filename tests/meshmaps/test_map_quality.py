"""Mesh maps of hard-surface work are right with the default options."""

import numpy as np
import pytest
from pytest import approx

from tests.support.surfaces import Maps, Shape, bake, ball, block, cube, floor, joined, sheet, smoothed, unit


def prism(sides, apothem=1.0, half_height=1.0):
    """Upright and closed, with hard edges, and a chart for each wall."""
    angles = 2 * np.pi * np.arange(sides + 1) / sides
    ring = apothem / np.cos(np.pi / sides) * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    parts = []
    for at in range(sides):
        start, end = ring[at], ring[at + 1]
        points = np.array([start, end, start, end]) + np.outer([-1, -1, 1, 1], (0, 0, half_height))
        wall = floor().but(points=points.round(9), normals=np.tile(unit(start + end), (4, 1)))
        parts.append(wall.at(((at + 0.21) / sides, 0.11), ((at + 0.8) / sides, 0.9)))
        for up in (1, -1):
            corners = (np.array([0 * start, start, end]) + np.array([0, 0, up * half_height])).round(9)
            parts.append(Shape(corners, np.array([[0, 1, 2][::up]]), np.zeros((3, 2)), np.tile((0, 0, up), (3, 1))))
    return joined(*parts)


def without_side(box, normal):
    return box.but(faces=box.faces[(box.normals[box.faces[:, 0]] != normal).any(axis=1)])


def degrees_from_flat(maps):
    return np.degrees(np.arccos(maps.normal[maps.covered][:, 2].clip(-1, 1)))


def places(maps, high):
    return high.points.min(axis=0) + maps.position * np.ptp(high.points, axis=0)


# Projection


@pytest.mark.parametrize("foot", [-0.02, 0.03], ids=["sunk", "floating"])
def test_a_detail_over_a_plate_is_baked(foot):
    high = [block((-1, -1, -0.2), (1, 1, 0)), block((-0.5, -0.5, foot), (0.5, 0.5, 0.08))]
    height = bake(floor(), high).height
    assert height[9:23, 9:23] == approx(0.08, abs=1e-5)
    assert height[:7] == approx(0, abs=1e-5)


def test_a_thin_sheet_keeps_its_side_even_where_the_other_is_nearer():
    maps = bake(floor(0.9), block((-1, -1, 0.01), (1, 1, 0.03)))
    assert maps.height == approx(0.03, abs=1e-5)
    assert degrees_from_flat(maps).max() < 0.1


@pytest.mark.parametrize("layout", ["one mesh", "two meshes", "only one is baked", "open sheets"])
def test_the_cage_does_not_jump_to_a_close_part(layout):
    upper = floor(z=0.05) if layout == "open sheets" else block((-1, -1, 0.05), (1, 1, 0.07))
    neighbour = upper.but(uvs=0 * upper.uvs, name="Lid")
    low = joined(floor(0.9), neighbour) if layout in ("one mesh", "open sheets") else [floor(0.9), neighbour]
    maps = bake(low, [floor(z=0.01), upper], meshes=["Thing"] * (layout == "only one is baked"))
    assert maps.height == approx(0.01, abs=1e-5)


def test_a_ray_through_a_hole_does_not_take_the_part_behind():
    lower = block((-1, -1, -0.3), (1, 1, -0.06), material="lower")
    low = joined(block((-1, -1, -0.02), (1, 1, 0)), lower.but(uvs=0 * lower.uvs))
    halves = [block((x, -1, -0.02), (x + 0.96, 1, 0), material="upper") for x in (-1, 0.04)]
    maps = bake(low, [*halves, lower], resolution=256, maps=["world", "id"])
    assert maps.height[maps.covered & (maps.world[..., 2] > 0.9)].min() > -0.045


def test_a_high_part_that_bulges_into_a_grazing_ray_is_passed():
    wall = block((0.5, -1, 0), (0.9, 1, 0.1))
    low = joined(floor(0.0005).moved(0.498, 0, 0), wall.but(uvs=0 * wall.uvs))
    assert bake(low, [floor(), wall.moved(-0.004, 0, 0)]).height == approx(0, abs=1e-5)


def test_another_level_of_detail_does_not_hold_the_cage_back():
    low = [floor(name="LOD0"), floor(z=0.01, name="LOD1")]
    assert Maps(bake(low, [floor(), floor(z=0.06)]).baked, "LOD0").height == approx(0.06, abs=1e-5)


@pytest.mark.parametrize("grown", [0, 0.03, -0.03])
@pytest.mark.parametrize("sides", [3, 6, 12])
def test_no_texel_of_a_hard_edged_prism_shows_the_next_face(sides, grown):
    maps = bake(prism(sides), prism(sides, 1 + grown, 1 + grown), resolution=128, maps="id")
    assert degrees_from_flat(maps).max() < 0.1
    assert "missed" not in maps.warnings


def test_rays_along_a_beam_do_not_lean_towards_its_ends():
    low, high = block((-1, -0.04, -0.04), (1, 0.04, 0.04)), block((-1.02, -0.06, -0.06), (1.02, 0.06, 0.06))
    own, projected = (bake(smoothed(low), other, resolution=128, maps=["position", "id"]) for other in (None, high))
    along = places(own, low)[..., 0]
    middle = own.covered & (abs(along) < 0.8)
    assert places(projected, high)[..., 0][middle] == approx(
        along[middle], abs=0.009
    )  # an eighth of a texel at the rim


def test_a_high_mesh_that_is_wound_against_its_normals_is_baked_as_it_is_shaded():
    high = ball(1.02)
    expected = bake(ball(cuts=16), high)
    maps = bake(ball(cuts=16), high.but(faces=np.fliplr(high.faces)))
    assert maps.normal == approx(expected.normal, abs=1e-3)
    assert maps.thickness == approx(expected.thickness, rel=0.01)


# Curvature


def rounded_step(radius, segments=4):
    """Flat, then down over a quarter circle, then flat again. Its chart is even along it."""
    arc = np.linspace(0, np.pi / 2, segments + 1)
    angles = np.r_[0, arc, np.pi / 2]
    x = np.r_[-1, radius * np.sin(arc), radius]
    z = np.r_[0, radius * (np.cos(arc) - 1), -1 - radius]
    shape = sheet(lambda u, v: (np.tile(x, 2), 2 * v, np.tile(z, 2)), len(x) - 1, 1)
    lengths = np.r_[0, np.hypot(np.diff(x), np.diff(z)).cumsum()]
    normals = np.tile(np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]), (2, 1))
    return shape.but(
        uvs=np.column_stack([np.tile(lengths / lengths[-1], 2), shape.uvs[:, 1]]), normals=normals
    ), lengths[-1]


@pytest.mark.parametrize("radius", [0.0005, 0.01, 0.03, 0.2])
@pytest.mark.parametrize("sign", [1, -1], ids=["convex", "concave"])
def test_a_bevel_of_any_width_holds_half_its_angle_and_leaves_the_flats_neutral(radius, sign):
    shape, length = rounded_step(radius)
    maps = bake(shape if sign > 0 else shape.flipped(), resolution=101, maps="curvature", curvature_scale=100)
    assert maps.curvature[10:-10].sum(axis=1) * length / 101 == approx(sign * np.pi / 4, rel=0.15)
    assert abs(maps.curvature[:, np.r_[:38, 63:101]]).max() < 0.002


@pytest.mark.parametrize("shape", [cube(), smoothed(cube()), cube().but(normals=None)], ids=["hard", "smooth", "bare"])
def test_a_cube_shows_its_edges_however_it_is_shaded(shape):
    maps = bake(shape, resolution=128, bits=8, maps=["curvature", "position", "id"])
    from_edge = 1 - np.sort(abs(2 * maps.position - 1), axis=2)[..., 1]
    greys = maps.stored("curvature")[..., 0]
    assert (greys[maps.covered & (from_edge > 0.2)] == 128).all()
    assert greys[maps.covered & (from_edge < 0.03)].min() > 190


def test_a_coarse_smooth_mesh_does_not_show_its_triangles():
    curvature = bake(ball(cuts=8, band=0.7), resolution=128, maps="curvature").curvature
    assert curvature == approx(1, abs=0.002)


def test_edges_under_a_surface_do_not_show_on_it():
    high = [block((-1, -1, -0.5), (1, 1, 0)), block((-0.4, -0.4, -0.3), (0.4, 0.4, -0.005))]
    assert abs(bake(floor(0.6), high, maps="curvature").curvature).max() == 0


# Thickness

SLAB = block((-1, -1, -0.5), (1, 1, 0))


@pytest.mark.parametrize(
    "high",
    [
        [SLAB, block((-0.6, -0.6, -0.4), (0.6, 0.6, -0.1))],
        [SLAB, block((-0.6, -0.6, -0.5), (0.6, 0.6, -0.1))],
        [SLAB, without_side(block((-0.6, -0.6, -0.4), (0.6, 0.6, -0.3)), (0, 0, -1))],
        [block((-1, -1, -0.2), (1, 1, 0)), block((-1, -1, -0.5), (1, 1, -0.2))],
        [SLAB, block((-1, -1, -0.9), (1, 1, -0.6))],
    ],
    ids=["buried", "flush", "buried and open", "two that touch", "another beyond"],
)
def test_thickness_is_that_of_the_solid_that_the_parts_make(high):
    expected = bake(floor(0.9), SLAB, maps="thickness").thickness
    assert bake(floor(0.9), high, maps="thickness").thickness == approx(expected, rel=0.01)


def test_a_bolt_without_a_back_is_as_thick_as_its_plate_and_a_sheet_is_thin():
    bolt = without_side(block((-0.3, -0.3, -0.01), (0.3, 0.3, 0.03)), (0, 0, -1))
    plate = bake(floor(0.1), SLAB, maps="thickness").thickness.mean()
    assert bake(floor(0.1), [SLAB, bolt], maps="thickness").thickness == approx(plate, rel=0.15)
    assert bake(floor(0.1, 1), [SLAB, floor(z=1)], maps="thickness").stored("thickness").max() == 0


def test_a_crate_without_a_bottom_is_still_solid():
    closed, opened = (bake(box, maps=["thickness", "id"]) for box in (cube(), without_side(cube(), (0, 0, -1))))
    assert opened.thickness[opened.covered].mean() == approx(closed.thickness[closed.covered].mean(), rel=0.1)


# Occlusion and stacked UVs


@pytest.mark.parametrize(
    "shape", [smoothed(cube()), smoothed(prism(3)), ball(cuts=4, band=0.5)], ids=["cube", "prism", "band"]
)
def test_a_smoothly_shaded_convex_mesh_does_not_shadow_itself(shape):
    maps = bake(shape, resolution=64)
    assert maps.ao[maps.covered].min() == 1
    assert maps.bent[maps.covered][:, 2].min() > 0.995


@pytest.mark.parametrize("has_high", [False, True])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mirrored", [False, True])
def test_stacked_uvs_show_the_copy_in_the_open(mirrored, order, has_high):
    corners = ((0.103, 0.2), (0.87, 0.71))
    seen = floor(0.3, 0.4, cuts=3).at(*corners)
    buried = floor(0.3, -0.25, cuts=2).at(*corners[:: -1 if mirrored else 1])
    low = joined(*[seen, buried][::order], SLAB.but(uvs=0 * SLAB.uvs))
    for usages in (["ao", "position", "id"], ["position", "id"]):
        maps = bake(low, low if has_high else None, maps=usages)
        assert maps.position[maps.covered][:, 2].min() > 0.999


# Ids and padding


@pytest.mark.parametrize("kind", ["materials", "objects", "shells"])
def test_ids_survive_a_reordered_export(kind):
    strips = [floor(0.3).moved(0.7 * at - 0.7, 0, 0) for at in range(3)]
    if kind != "shells":
        field = "material" if kind == "materials" else "name"
        strips = [strip.but(**{field: name}) for strip, name in zip(strips, ["steel", "brass", "wood"], strict=True)]
    exports = [strips, [strips[2], strips[0], strips[1]]]
    one, other = (bake(floor(), joined(*parts) if kind == "shells" else parts).stored("id") for parts in exports)
    assert len(np.unique(one.reshape(-1, 3), axis=0)) == 3
    assert (one[16, [4, 16, 27]] == other[16, [4, 16, 27]]).all()


def test_no_mip_of_a_lone_chart_takes_in_a_background():
    maps = bake(floor().at((0.4, 0.4), (0.55, 0.6)), bits=8, background="fill", gutter=4, resolution=64)
    assert (maps.stored("ao") == 255).all()
    assert (maps.stored("normal") == (128, 128, 255)).all()
    assert maps.position[0, :20, 0] == approx(0, abs=0.01)
