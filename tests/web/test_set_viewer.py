"""The viewer of a set of mesh maps, in a browser. It is tried in the preview, and the panel has the same."""

import re
from pathlib import Path

import numpy as np
import pytest

import gpubake
from gpubake.cli import main
from tests.support.browser import canvas_pixels, has_color, overflow, tab_to, wait_for_meshes, wait_for_text
from tests.support.surfaces import floor, hills, pixels, save

MISSED, OUTLINE, BACKGROUND = (255, 32, 160), (0x4C, 0xFF, 0xC0), (0x26, 0x2A, 0x33)
MESH_CANVAS, MAP_CANVAS = ".mesh-view canvas", ".map-view canvas"


def open_set(page, *options, low=None, usage="normal"):
    save("low.obj", (low or floor()).but(name="Wall"))
    save("high.obj", hills(cuts=120))
    assert (
        main(["mesh-maps", "bake", "low.obj", "--high", "high.obj", "--resolution", "128", "--maps", "ao", *options])
        == 0
    )
    page.goto("about:blank")
    page.goto(f"{gpubake.preview().absolute().as_uri()}#/maps?set=Wall&map={usage}")
    page.wait_for_selector(f".map-view[data-shown={usage}]")
    page.wait_for_selector(".missed-count:not(:empty)")


@pytest.mark.parametrize("options", [[], ["--bits", "16"]], ids=["8 bits", "16 bits"])
def test_the_value_under_the_cursor_is_the_files(page, options):
    open_set(page, *options, usage="height")
    levels = pixels(Path("Assets/MeshMaps/Wall_height.png").read_bytes())[::-1]
    scale = gpubake.MeshMapLibrary().resolve("Wall", "height").scale

    def texel():
        canvas_pixels(page, MAP_CANVAS)
        text = page.text_content(".map-view .readout")
        x, y, red, height = re.search(r"Texel (\d+), (\d+) .* RGB (\d+),.* height (\S+)", text).groups()
        assert int(red) == levels[int(y), int(x), 0]
        assert float(height) == pytest.approx((2 * int(red) / np.iinfo(levels.dtype).max - 1) * scale, rel=0.01)
        return int(x), int(y)

    box = page.locator(MAP_CANVAS).bounding_box()
    x, y = round(box["x"] + box["width"] * 0.3), round(box["y"] + box["height"] * 0.4)
    page.mouse.move(x, y)
    pointed = texel()
    assert pointed == pytest.approx((37, 51), abs=3)
    page.mouse.wheel(0, -500)  # zooming keeps the texel under the cursor
    assert texel() == pointed
    page.mouse.down()
    page.mouse.move(x + 60, y + 30, steps=3)  # and so does dragging
    page.mouse.up()
    assert texel() == pointed

    page.keyboard.press("0")
    assert texel() == (64, 64)
    page.keyboard.press("1")
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("ArrowUp")
    assert (texel(), page.text_content(".map-view .zoom-level")) == ((65, 24), "100%")


def test_missed_texels_the_outline_and_the_cage_are_marked(page):
    open_set(page, "--search-radius", "0.012", low=floor().at((0.25, 0), (1, 0.5)))
    [warning] = gpubake.MeshMapLibrary().warnings("Wall")[-1:]
    assert page.text_content(".missed-count").split()[0] == re.search(r"rays of (\S+) texels", warning)[1]

    flat = canvas_pixels(page, MAP_CANVAS)
    rows, columns = np.nonzero(flat[..., 3])
    side = np.ptp(columns)
    for color, tolerance in ((MISSED, 12), (OUTLINE, 70)):
        marked_rows, marked_columns = np.nonzero(has_color(flat, color, tolerance))
        assert 0.49 < (marked_rows.min() - rows.min()) / side < 0.6  # v = 0 is at the bottom
        assert 0.24 < (marked_columns.min() - columns.min()) / side < 0.35

    wait_for_meshes(page)
    assert has_color(canvas_pixels(page, MESH_CANVAS), MISSED).sum() > 500
    page.uncheck(".missed-key input")
    assert not has_color(canvas_pixels(page, MAP_CANVAS), MISSED).any()
    without_cage = canvas_pixels(page, MESH_CANVAS)
    assert not has_color(without_cage, MISSED).any()
    page.check(".mesh-view label:has-text('Cage') input")
    assert (canvas_pixels(page, MESH_CANVAS) != without_cage).any(axis=2).sum() > 500

    page.set_viewport_size({"width": 340, "height": 700})
    assert overflow(page) == 0


@pytest.mark.parametrize(
    ("options", "low"),
    [
        ([], floor()),
        (["--green", "directx"], floor().but(uvs=floor().uvs[:, ::-1])),
        (["--space", "object", "--format", "exr"], floor()),
    ],
    ids=["usual", "mirrored UVs and green down", "object space"],
)
def test_the_low_mesh_with_its_normal_map_is_lit_like_the_high_mesh(page, options, low):
    def mean_difference():
        picture = canvas_pixels(page, MESH_CANVAS)[..., :3]
        half = picture.shape[1] // 2
        left, right = picture[:, :half], picture[:, -half:]
        is_on_both = (abs(left - BACKGROUND).max(axis=2) > 8) & (abs(right - BACKGROUND).max(axis=2) > 8)
        assert is_on_both.sum() > 10_000
        return abs(left - right)[is_on_both].mean()

    open_set(page, *options, low=low)
    wait_for_meshes(page)
    tab_to(page, MESH_CANVAS)
    from_aside = mean_difference()
    for key in ("ArrowRight", "ArrowRight", "ArrowUp"):  # to look straight at it, so that no hill leans over
        page.keyboard.press(key)
    with_map = mean_difference()
    page.uncheck(".mesh-view label:has-text('Normal map') input")
    assert with_map < min(from_aside, mean_difference() / 3)


def test_without_webgl_or_meshes_the_flat_map_is_still_shown(page):
    page.add_init_script(
        "const real = HTMLCanvasElement.prototype.getContext;"
        "HTMLCanvasElement.prototype.getContext = function (kind) {"
        "  return kind == '2d' ? real.call(this, kind) : null }"
    )
    open_set(page)
    wait_for_text(page, ".mesh-message", "no WebGL 2")
    Path("high.obj").unlink()
    gpubake.preview()
    page.reload()
    wait_for_text(page, ".mesh-message", "high.obj")
    wait_for_text(page, ".set-viewer .warnings", "stale: high.obj is missing")
    page.wait_for_selector(".map-view[data-shown]")
