"""Projection, the options of a mesh-map bake, its warnings, and its progress."""

from threading import Event

import numpy as np
import pytest
from pytest import approx

import gpubake
from gpubake import BakeError, ConfigError
from tests.support.surfaces import Maps, Shape, bake, ball, centres, cube, floor, joined, sheet


def test_rays_lean_at_a_hard_edge_and_leave_no_gap():
    maps = bake(cube(), cube(1.1), resolution=96, search_radius=0.1)
    reached = np.sort(abs(2 * maps.position[maps.covered] - 1), axis=1)
    assert reached.max(axis=0) == approx(1, abs=0.02)  # along its own normals, a side would end at 1 / 1.1
    assert "missed" not in maps.warnings


def test_a_card_with_two_sides_is_projected_along_each_sides_own_normal():
    card = joined(floor().at((0, 0), (0.4, 1)), floor().flipped().at((0.6, 0), (1, 1)))
    height = bake(card, floor(z=0.1)).height
    assert (height[16, 5], height[16, 26]) == approx((0.1, -0.1), abs=1e-5)


def test_a_cage_takes_the_first_hit_from_outside():
    layers = [floor(z=0.01), floor(z=0.3), floor(z=0.6)]
    assert bake(floor(), layers, search_radius=0.01).height == approx(0.01, abs=1e-5)
    assert bake(floor(), layers, cage=floor(z=0.5).but(uvs=None)).height == approx(0.3, abs=1e-5)
    assert bake(floor(), floor(z=-0.1), cage=floor(z=0.5)).height == approx(-0.1, abs=1e-5)
    assert bake(floor(), floor(z=-0.1), cage=floor()).height == approx(-0.1, abs=1e-5)


def test_a_cage_whose_quad_splits_the_other_way_leans_the_rays():
    low = sheet(lambda u, v: (u + 0.2 * v, v, 0), normal=lambda *_: (0, 0, 1)).but(faces=[[0, 1, 3, 2]])
    cage = low.but(points=sheet(lambda u, v: (u - 0.2 * v, v, 1)).points)
    maps, (u, v) = bake(low, floor(2, 0.5), cage=cage), centres(32)
    assert 4 * maps.position[..., :2] - 2 == approx(np.stack([u, v], axis=2), abs=1e-4)


def test_a_cage_that_does_not_fit_is_refused():
    low = floor(cuts=4)
    shuffled = low.but(faces=np.random.default_rng(0).permutation(low.faces.ravel()).reshape(-1, 3))
    for cage, cause in ((floor(), "2 triangles for the 32"), ([low, low], "2 for 1"), (shuffled, "not those of")):
        with pytest.raises(BakeError, match=f"cage.obj: .*{cause}"):
            bake(low, floor(), cage=cage)
    with pytest.raises(ConfigError, match="there is none"):
        bake(low, cage=low)


@pytest.mark.parametrize("one_file", [False, True])
def test_matching_names_limits_projection_but_not_occlusion(one_file):
    low = [floor(name="Lid_low").at((0, 0), (0.4, 1)), floor(name="box_LP.001").at((0.6, 0), (1, 1))]
    high = [floor(z=0.08, name="lid_high_top"), floor(z=0.02, name="Box_hp"), floor(z=5, name="Lid_hi")]
    assert bake(low, high, merge=True).height[16, [5, 26]] == approx((0.08, 0.08), abs=1e-5)
    maps = bake(*([low + high] if one_file else [low, high]), merge=True, match_names=True)
    assert maps.height[16, [5, 26]] == approx((0.08, 0.02), abs=1e-5)
    assert maps.ao[16, 5] > 0.9 > 0.1 > maps.ao[16, 26]
    with pytest.raises(BakeError, match=r"no high mesh matches 'box_LP.001'.* 'lid_high_top'"):
        bake(low, high[:1], match_names=True)


def test_each_mesh_gets_a_set_and_one_can_be_baked_alone():
    pair = [floor(name="A"), floor(9, 0.1, name="B")]
    baked = bake(pair).baked
    assert (Maps(baked, "A").ao.max(), Maps(baked, "B").ao.min()) == (0, 1)
    alone = bake(pair, meshes="A", name="Mine")
    assert ({one.mesh for one in alone.baked.maps}, alone.ao.min()) == ({"Mine"}, 1)
    with pytest.raises(ConfigError, match="no mesh called 'C'; it has 'A', 'B'"):
        bake(pair, meshes=["C"])
    with pytest.raises(ConfigError, match="gives 2 sets"):
        bake(pair, name="Mine")


def test_ids_are_materials_or_else_the_shells_of_each_mesh():
    left, right = floor().at((0, 0), (0.4, 1)), floor().moved(2, 0, 0).at((0.6, 0), (1, 1))
    scenes = {"welded": joined(left, right), "apart": joined(left, right.moved(1, 0, 0)), "two meshes": [left, right]}
    ids = {name: bake(scene, merge=True).stored("id")[16] for name, scene in scenes.items()}
    assert [(row[5] != row[26]).any() for row in ids.values()] == [False, True, True]
    assert "connected shells: 2 of them" in bake(scenes["apart"]).warnings


def test_udim_tiles_share_their_scales():
    low = joined(floor().at((0, 0), (2, 1)), floor().moved(0, 2, 0).at((1, 2), (2, 3)))
    high = sheet(lambda u, v: (2 * u - 1, 4 * v - 1, 0.1 * u))
    baked = bake(low, high, udim=True).baked
    tiles = {tile: Maps(baked, tile=tile) for tile in dict.fromkeys(one.tile for one in baked.maps)}
    assert list(tiles) == [1001, 1002, 1022]
    assert len({maps.scale("height") for maps in tiles.values()}) == 1
    assert np.hstack([tiles[1001].height, tiles[1002].height]) == approx(0.1 * centres(64)[0][:32], abs=1e-5)
    assert "outside" not in tiles[1001].warnings
    assert "4 of 4 triangles reach outside the square from 0 to 1" in bake(low, high).warnings
    with pytest.raises(BakeError, match="110 tiles, past the limit of 100"):
        bake(floor().at((0, 0), (10, 11)), udim=True)


def test_supersampling_averages_within_a_texel_and_shares_the_rays():
    """Three quarters of each texel in one column lie on the first material."""
    edge = 2 * 16.75 / 32 - 1
    high = [floor(z=0.1, material="a").moved(edge - 1, 0, 0), floor(z=0.02, material="b").moved(edge + 1, 0, 0)]
    maps = bake(floor(), high, supersampling=4)
    assert maps.height[9, 15:18] == approx((0.1, 0.08, 0.02), abs=1e-5)
    assert (maps.stored("id")[9, 16] == maps.stored("id")[9, 15]).all()
    for side, rays in ((3, 100), (8, 5)):
        assert bake(floor(), supersampling=side, samples=rays).ao.min() == 1
    scene = [floor(), floor(4, 0.5).flipped()]
    assert bake(floor(), scene, supersampling=3, samples=900, occlusion_radius=1 / 128.25**0.5).ao == approx(
        0.25, abs=0.01
    )


def test_object_space_is_the_world_normal():
    maps = bake(ball(cuts=12), ball(), space="object")
    assert maps.files["normal"].png == maps.files["world"].png
    assert maps.bent == approx(maps.world, abs=0.05)


def test_only_the_wanted_maps_are_baked_and_they_are_the_same():
    low, high = ball(cuts=12), [ball(), floor(z=1.5)]
    every = bake(low, high).files
    for usage in every:
        assert bake(low, high, maps=usage).files == {name: every[name] for name in ("normal", "height", usage)}


def test_warnings_name_what_is_wrong_and_a_sound_pair_has_none():
    assert bake(ball(cuts=24), ball(), maps="ao").warnings == ""
    assert bake(floor(0.1), floor(), maps="ao").warnings == ""
    shifted = bake(ball(cuts=24), ball().moved(0.8, 0, 0), maps="ao").warnings
    assert "not aligned: their boxes' centres are 0.8 apart" in shifted
    assert "missed the high mesh" in shifted
    assert "diagonals 3.464 and 346.4" in bake(ball(cuts=24), ball(100), maps="ao").warnings
    assert "UVs overlap in 256 texels" in bake(joined(floor(), floor().at((0, 0), (0.5, 0.51)))).warnings


def test_many_faces_stacked_on_the_whole_atlas_are_baked():
    stack = floor()
    stack = Shape(
        np.vstack([stack.points, stack.points - (0, 0, 1)]),
        [*stack.faces, *np.tile(stack.faces + 4, (2000, 1))],
        np.tile(stack.uvs, (2, 1)),
    )
    assert bake(stack, resolution=256, maps="position").position[..., 2].min() == 1


def test_a_float_that_equals_a_bit_depth_is_that_depth():
    assert bake(floor(), bits=16.0).baked.maps == bake(floor(), bits=16).baked.maps


@pytest.mark.parametrize(
    "wrong",
    [{"resolution": 0}, {"resolution": 8193}, {"resolution": 1.5}, {"gutter": -1}, {"samples": 5000},
     {"bits": 32}, {"search_radius": float("nan")}, {"occlusion_radius": 0},
     {"supersampling": 9}, {"resolution_y": -1}, {"occlusion_cone": 181}, {"format": "jpg"}, {"dither": "no"},
     {"thickness_scale": -1}, {"space": "world"}, {"maps": "oa"}],
)  # fmt: skip
def test_a_wrong_setting_is_named(wrong):
    ((name, value),) = wrong.items()
    with pytest.raises(ConfigError, match=f"{name.replace('_', ' ')} is {value!r}|no map called 'oa'"):
        gpubake.MeshMapSettings(**wrong)


def test_progress_counts_rows_and_cancelling_stops_it():
    pair, seen, cancel = [floor(name="A"), floor(z=1, name="B")], [], Event()
    bake(pair, resolution=100, progress=lambda *counts: seen.append(counts))
    assert (seen[0], seen[-1]) == ((0, 200), (200, 200))
    assert seen == sorted(seen) and len(set(seen)) > 10

    def stop(done, total):
        seen.append(done)
        if done:
            cancel.set()

    with pytest.raises(gpubake.Cancelled):
        bake(pair, resolution=512, progress=stop, cancel=cancel, jobs=1)
    assert seen[-1] < 100
