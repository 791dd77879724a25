"""The options that other bakers have too: sets, ids, occlusion, sizes, scales, dither and file formats."""

import io

import numpy as np
import OpenEXR
import pytest
import tifffile
from pytest import approx

import gpubake
from gpubake import BakeError, ConfigError, MeshMapLibrary
from tests.support.map_projects import MAPS, everything, guids, meta
from tests.support.surfaces import Maps, bake, ball, block, cube, diagonal, floor, obj, ply, save, sheet


def set_names(maps):
    return list(dict.fromkeys(one.mesh for one in maps.baked.maps))


def one_object(*shapes):
    return obj(shapes[0], *(shape.but(name="") for shape in shapes[1:]))


def test_materials_get_a_set_each_when_their_uvs_overlap_or_when_asked():
    wood, steel = floor(material="Wood"), floor(material="Steel").moved(3, 0, 0)
    maps = bake(one_object(wood, steel))
    assert (set_names(maps), maps.warnings) == (["Thing_Steel", "Thing_Wood"], "")
    assert (
        Maps(maps.baked, "Thing_Steel").position[..., 0].min()
        > 0.5
        > Maps(maps.baked, "Thing_Wood").position.max(axis=(0, 1))[0]
    )
    assert set_names(bake(one_object(wood, steel), name="Cart")) == ["Cart_Steel", "Cart_Wood"]
    assert "UVs overlap" in bake(one_object(wood, steel), sets="mesh").warnings

    halves = wood.at((0, 0), (0.5, 1)), steel.at((0.5, 0), (1, 1))
    assert set_names(bake(one_object(*halves))) == ["Thing"]
    more_wood = wood.moved(0, 3, 0).at((0.6, 0), (1, 1)).but(name="Other")
    maps = bake([*(half.but(name=half.material) for half in halves), more_wood], sets="material")
    assert set_names(maps) == ["Steel", "Wood"]
    assert Maps(maps.baked, "Wood").covered[16, [2, 18, 30]].tolist() == [True, False, True]


def test_ids_stand_for_what_is_asked():
    strips = [floor(0.3).moved(x, 0, 0) for x in (-0.7, 0, 0.7)]
    high = obj(
        strips[0].but(name="A", material="x"),
        strips[1].but(name="B", material="x"),
        strips[2].but(name="", material="y"),
    )
    for source, expected in {"auto": [1, 0], "material": [1, 0], "object": [0, 1], "shell": [0, 0]}.items():
        left, middle, right = bake(floor(), high, ids=source).stored("id")[16, [4, 16, 27]]
        assert [(left == middle).all(), (middle == right).all()] == expected, source
    for source in ("vertex-color", "material-color"):
        with pytest.raises(BakeError, match=f"high.obj: has no .* --ids {source} needs"):
            bake(floor(), high, ids=source)
    with pytest.raises(ConfigError, match="ids is 'colour'"):
        bake(floor(), ids="colour")


@pytest.mark.parametrize("height", [0.2, 0.6])
def test_linear_falloff_under_a_ceiling(height):
    """A ray at the cosine c meets it after h / c, and is stopped by 1 - h / c.

    Over the density 2c, that is (1 - h)^2.
    """
    scene = [floor(), floor(4, height).flipped()]
    maps = bake(floor(), scene, occlusion_falloff="linear", occlusion_radius=1 / diagonal(*scene), maps="ao")
    assert maps.ao.mean() == approx(1 - (1 - height) ** 2, abs=0.005)
    assert maps.ao.std() < 0.04


def test_a_cone_sees_only_what_lies_within_it():
    """The ball fills 30 degrees to each side, which takes in half of the rays within 45."""
    scene = [floor(), ball(1, 96).moved(0, 0, 2)]
    for cone, expected in {58: 0, 90: 0.5}.items():
        maps = bake(floor(0.001), scene, resolution=4, samples=512, occlusion_radius=1, occlusion_cone=cone)
        assert maps.ao == approx(expected, abs=0.005)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_ground_plane_shades_like_a_floor(axis):
    maps = bake(cube(), ground="xyz"[axis], occlusion_radius=10, samples=256)
    rise, ao = maps.world[maps.covered][:, axis].round(), maps.ao[maps.covered]
    assert ao == approx((1 + rise) / 2, abs=0.05)


def test_other_parts_shade_only_if_they_may():
    parts = [floor(name="Floor"), block((-9, -9, 0.1), (9, 9, 0.2), name="Roof")]
    assert Maps(bake(parts).baked, "Floor").ao.max() == 0
    assert Maps(bake(parts, occluders="own").baked, "Floor").ao.min() == 1
    high = [parts[0].but(name="a_high"), parts[1].but(name="a_high_top"), floor(9, 0.05, name="b_high")]
    options = {"match_names": True, "occluders": "own", "search_radius": 1e-4}
    assert bake(floor(name="a_low"), high, **options).ao.max() == 0
    assert bake(floor(name="a_low"), high[::2], **options).ao.min() == 1


@pytest.mark.parametrize(("width", "height"), [(70, 9), (8, 45)])
@pytest.mark.parametrize("supersampling", [1, 2])
def test_a_map_need_not_be_square(width, height, supersampling):
    maps = bake(floor(), resolution=width, resolution_y=height, supersampling=supersampling)
    expected = np.stack(np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height), axis=2)
    assert maps.position[..., :2] == approx(expected, abs=1e-4)


def test_a_size_on_the_command_line_is_saved_whole(run):
    assert "of 16 x 4 px" in run("a.obj", floor(), "--resolution", "16X4").out
    assert gpubake.load_mesh_map_settings().size == gpubake.inspect(MAPS / "Thing_ao.png")["size"] == (16, 4)
    run("a.obj", None, "--resolution", 8)
    assert gpubake.load_mesh_map_settings().size == (8, 8)


def test_several_high_files_are_baked_as_one():
    plate, bolt = block((-1, -1, -0.2), (1, 1, 0), name="A"), block((-0.1, -0.1, 0), (0.1, 0.1, 0.05), name="B")
    apart = bake(floor(), (save("plate.obj", plate), save("B.ply", ply(bolt))))
    assert apart.baked.maps == bake(floor(), [plate, bolt]).baked.maps
    assert apart.height.max() == approx(0.05)


def test_sets_share_their_scales_when_asked():
    balls = [ball(1, name="Small"), ball(2, name="Large").moved(4, 0, 0)]
    own, shared = (bake(balls, resolution=64, shared_scale=flag).baked for flag in (False, True))
    for baked, expected in ((own, [1, 1, 1, 1]), (shared, [1, 0.5, 0.75, 1])):
        sets = [Maps(baked, name) for name in ("Small", "Large")]
        greys = [maps.stored(usage).mean() / 65535 for maps in sets for usage in ("curvature", "thickness")]
        assert greys == approx(expected, abs=0.02)
    fixed = bake(balls[0], curvature_scale=4, thickness_scale=8)
    assert (fixed.scale("curvature"), fixed.files["thickness"].depth) == (4, 8)
    assert fixed.stored("thickness").mean() / 65535 == approx(4 / 3 / 8, abs=0.003)


def test_dither_keeps_a_gentle_slope_that_rounding_would_band():
    high = floor().but(normals=np.array([(x, 0, 1) for x in (0.01, 0.03, 0.01, 0.03)]))
    exact = bake(floor(), high, resolution=64).normal[..., 0]

    def worst_error(**options):
        errors = bake(floor(), high, resolution=64, bits=8, **options).normal[..., 0] - exact
        return abs(errors.reshape(16, 4, 16, 4).mean(axis=(1, 3))).max() * 127.5

    assert worst_error() < 0.1 < 0.35 < worst_error(dither=False)
    assert (bake(floor(), high, bits=8).stored("normal")[..., 1] == 128).all()


def test_tiff_and_exr_hold_what_png_does():
    low, high = sheet(lambda u, v: (u, v, 0)), ball(3).moved(0.5, 0.5, -2.95)
    expected = bake(low, high, resolution_y=20)
    tiffs, exrs = (bake(low, high, resolution_y=20, format=name).files for name in ("tiff", "exr"))
    for usage in expected.files:
        stored = expected.stored(usage)[::-1]
        assert (tifffile.imread(io.BytesIO(tiffs[usage].data))[..., :3] == stored).all()
        floats = OpenEXR.File(io.BytesIO(exrs[usage].data)).channels()["RGB"].pixels
        assert floats.dtype == np.float32
        assert floats == approx(stored / 65535, abs=1e-5)


def test_another_format_replaces_the_files_and_keeps_their_guids(run):
    run("Assets/a.obj", cube())
    before = guids()
    for name, extension in (("tiff", ".tif"), ("exr", ".exr"), ("png", ".png")):
        assert run("Assets/a.obj", None, "--format", name).err == ""
        assert guids() == before
        assert {path.name.partition(".")[2] for path in MAPS.iterdir()} == {extension[1:], f"{extension[1:]}.meta"}
        summary = gpubake.inspect(MeshMapLibrary().resolve("Thing", "ao").path)
        assert (summary["kind"], summary["channels"][0]["least"]) == (f"{name.upper()} picture", 255)

    (MAPS / "Thing_ao.png").write_bytes(b"painted")
    save(MAPS / "Thing_id.exr", b"the artist's own")
    before = everything()
    assert "Thing_ao.png" in run("Assets/a.obj", None, "--format", "exr", code=1).err
    assert everything() == before
    run("Assets/a.obj", None, "--format", "exr", "--overwrite-painted")
    assert {b"painted", b"the artist's own"} <= set(everything().values())


def test_the_color_map_is_declared_as_colour_and_is_left_out_where_there_is_none(run):
    save("a.mtl", "newmtl Red\nKd 1 0 0\n")
    run("a.obj", "mtllib a.mtl\n" + obj(floor(material="Red")), "--maps", "all,color")
    assert meta("Thing_color.png")["importer"]["content"] == "Colour"
    assert "no color map is baked" in run("b.obj", floor(name="Bare")).err
    assert len(guids()) == 19
    assert run.command("rebake").out.endswith("2 up to date.\n")
