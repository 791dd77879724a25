"""Where the frames go, and what the pages hold."""

import numpy as np
import pytest

from gpubake.cli import main
from tests.support.atlases import (
    area_ratio,
    check_atlas,
    figures,
    mesh_pixels,
    read_atlas,
    read_pictures,
)
from tests.support.files import SHARED, needs_shared, read_tree, rgba

FIGURES = figures(40)
MODES = pytest.mark.parametrize("mode", [[], ["--interlock"]], ids=["rectangles", "interlocked"])


def block(width, height, red=0):
    pixels = rgba(np.full((height, width), 255))
    pixels[..., 0] = red
    return pixels


@MODES
@pytest.mark.parametrize(("padding", "extrude", "side"), [(2, 0, 2048), (0, 0, 100), (5, 2, 128)])
def test_every_frame_draws_its_source_and_no_neighbour(pack, mode, padding, extrude, side):
    sources = {**FIGURES, "dot.png": block(1, 1), "blank.png": np.zeros((5, 7, 4), np.uint8), "bar.png": block(90, 3)}
    atlas = pack(sources, *mode, f"--padding={padding}", f"--extrude={extrude}", f"--max-size={side}")
    check_atlas(atlas, sources, interlock=bool(mode), gap=padding + 2 * extrude)
    assert all(max(page.shape) <= side for page in atlas.pages)
    assert (len(atlas.pages) > 1) == (side < 2048)
    assert len(atlas.frames["bar.png"]["triangles"]) == 2
    assert sum(len(frame["triangles"]) > 2 for frame in atlas.frames.values()) > 20


def test_the_judge_sees_a_neighbour_a_short_gap_and_a_mesh_that_is_too_small(pack):
    atlas = pack(FIGURES, "--interlock")
    for options in ({"interlock": False}, {"interlock": True, "gap": 3}):
        with pytest.raises(AssertionError):
            check_atlas(atlas, FIGURES, **options)
    atlas.frames["0figure.png"]["triangles"].pop()
    with pytest.raises(AssertionError):
        check_atlas(atlas, FIGURES, interlock=True)


def test_a_small_sprite_goes_into_the_hole_of_a_large_one(pack):
    ring = block(100, 100)
    ring[10:90, 10:90] = 0
    sources = {"ring.png": ring, "small.png": block(70, 70)}
    atlas = pack(sources, "--interlock")
    check_atlas(atlas, sources, interlock=True)
    assert [page.shape for page in atlas.pages] == [(100, 100, 4)]


def test_equal_frames_are_stored_once_whatever_their_border_and_hidden_colour(pack):
    first = FIGURES["0figure.png"]
    second = np.pad(first, ((3, 1), (9, 0), (0, 0)))
    second[second[..., 3] == 0] = (1, 2, 3, 0)
    turned = {"wide.png": np.full((2, 8, 4), 9, np.uint8), "tall.png": np.full((8, 2, 4), 9, np.uint8)}
    sources = {"a.png": first, "b/b.png": second, **turned}
    atlas = pack(sources)
    check_atlas(atlas, sources)
    assert atlas.frames["a.png"]["frame"] == atlas.frames["b/b.png"]["frame"]
    assert "4 frames (3 distinct)" in atlas.out


def test_tiles_fill_a_page_exactly_and_a_sprite_may_be_as_large_as_one(pack):
    atlas = pack({f"{red}tile.png": block(16, 16, red) for red in range(17)}, "--max-size=64", "--padding=0")
    assert [page.shape[:2] for page in atlas.pages] == [(64, 64), (16, 16)]
    assert (64, 64, 4) in [page.shape for page in pack({"whole.png": block(64, 64)}, "--max-size=64").pages]


@MODES
def test_pages_can_be_powers_of_two(pack, mode):
    atlas = pack(FIGURES, *mode, "--power-of-two", "--max-size=200")
    check_atlas(atlas, FIGURES, interlock=bool(mode))
    assert {side for page in atlas.pages for side in page.shape[:2]} <= {16, 32, 64, 128}


@MODES
def test_edges_are_extruded(pack, mode):
    sources = {"a.png": block(9, 5, 1), "b.png": block(4, 7, 2)}
    atlas = pack(sources, *mode, "--extrude=3")
    for name, pixels in sources.items():
        x, y, width, height = atlas.frames[name]["frame"].values()
        extruded = atlas.pages[0][y - 3 : y + height + 3, x - 3 : x + width + 3]
        assert np.array_equal(extruded, np.pad(pixels, ((3, 3), (3, 3), (0, 0)), mode="edge"))


@MODES
def test_every_clear_pixel_beside_a_sprite_has_that_sprites_colour(pack, mode):
    atlas = pack(FIGURES, *mode)
    page = np.pad(atlas.pages[0], ((1, 1), (1, 1), (0, 0)))
    is_on_page = np.pad(np.ones(atlas.pages[0].shape[:2], bool), 1)
    for name, frame in atlas.frames.items():
        x, y, _, _ = frame["frame"].values()
        rows, columns = np.nonzero(mesh_pixels(frame)[0])
        is_visible = page[rows + y + 1, columns + x + 1, 3] > 0
        for down, right in np.ndindex(3, 3):
            neighbours = rows[is_visible] + y + down, columns[is_visible] + x + right
            assert (page[neighbours][is_on_page[neighbours], 0] == FIGURES[name][0, 0, 0]).all()


@MODES
def test_pixels_up_to_the_alpha_threshold_become_clear(pack, mode):
    atlas = pack(FIGURES, *mode, "--alpha-threshold=100")
    check_atlas(
        atlas, {name: pixels * (pixels[..., 3:] > 100) for name, pixels in FIGURES.items()}, interlock=bool(mode)
    )


def test_the_mesh_settings_steer_the_meshes(pack):
    def most_triangles(*options):
        return max(len(frame["triangles"]) for frame in pack(FIGURES, *options).frames.values())

    assert most_triangles("--area-savings-weight=0") == 2
    assert 2 < most_triangles("--max-triangles=4") <= 4 < most_triangles() < most_triangles("--area-savings-weight=200")


@MODES
def test_an_animation_stays_on_one_page_if_it_can(pack, mode):
    sources = {f"{'abcdefghij'[index % 10]}_{index // 10}.png": pixels for index, pixels in enumerate(FIGURES.values())}
    atlas = pack(sources, *mode, "--max-size=128")
    check_atlas(atlas, sources, interlock=bool(mode))
    assert len(atlas.pages) > 2 and len(atlas.animations) == 10 and "several pages" not in atlas.err
    for document in atlas.documents:
        assert {name for names in document["animations"].values() for name in names} == set(document["frames"])
    assert atlas.documents[0]["meta"]["related_multi_packs"] == [f"atlas-{n}.json" for n in range(1, len(atlas.pages))]


def test_an_animation_that_is_larger_than_a_page_is_named(pack):
    sources = {f"big_{index}.png": block(40, 40, index) for index in range(5)}
    atlas = pack(sources, "--max-size=64")
    check_atlas(atlas, sources)
    assert atlas.animations == {"big": list(sources)}
    assert "several pages" in atlas.err and atlas.err.endswith(": big\n")


def test_a_sprite_larger_than_a_page_is_named(pack, tmp_path):
    sources = {
        "ui/wide.png": block(65, 3),
        "tall.png": block(3, 70),
        "airy.png": np.pad(block(9, 9), [[50], [50], [0]]),
    }
    result = pack(sources, "--max-size=64")
    assert (result.code, result.err.count("error: ")) == (1, 2)
    assert "art/ui/wide.png: is 65x3" in result.err and "art/tall.png: is 3x70" in result.err
    assert not (tmp_path / "out").exists()
    assert "tall.png: is 3x70 without its clear border and needs 1 more" in pack({}, "--max-size=71", "--extrude=1").err


@MODES
def test_threads_do_not_change_a_byte(pack, tmp_path, mode):
    for jobs in "15":
        pack(FIGURES, *mode, "--max-size=128", "--format=cocos", f"--jobs={jobs}", output=jobs)
    assert read_tree(tmp_path / "1") == read_tree(tmp_path / "5") != {}


@needs_shared
@pytest.mark.parametrize(("mode", "most"), [([], 1.12), (["--interlock"], 0.97)])
def test_real_sprites_are_packed_tightly(tmp_path, mode, most):
    folder = SHARED / "sprites/modern/Art"
    assert main(["atlas", str(folder), "--output=out", "--padding=2", *mode]) == 0
    atlas, sources = read_atlas(tmp_path / "out"), read_pictures(folder)
    check_atlas(atlas, sources, interlock=bool(mode))
    assert area_ratio(atlas, sources) <= most
