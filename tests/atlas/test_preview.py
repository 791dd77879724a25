"""The preview's Atlas tab."""

import numpy as np

import gpubake
from gpubake.cli import main
from tests.support.atlases import figures
from tests.support.browser import MARKUP, canvas_pixels, has_color, wait_for_text
from tests.support.files import DOT

MESH_COLOR = (0x4C, 0xC9, 0xA0)


def test_the_preview_shows_the_pages_with_their_meshes(pack, tmp_path, page):
    red = np.full((64, 64, 4), (255, 0, 0, 255), np.uint8)
    atlas = pack({**figures(3), f"{MARKUP}.png": red}, "--max-size=64")
    assert main(["preview", "out"]) == 0
    page.goto((tmp_path / "out-preview.html").as_uri())
    name = f"atlas-{atlas.frames[f'{MARKUP}.png']['page']}.png"
    page.goto(f"{page.url.partition('#')[0]}#/atlas?page={name}")
    page.wait_for_selector(f'#atlas-view[data-shown="{name}"]')
    assert page.locator("#atlas-page option").count() == len(atlas.pages) > 1

    pixels = canvas_pixels(page, "#atlas-view canvas")
    assert has_color(pixels, (255, 0, 0)).mean() > 0.2 and has_color(pixels, MESH_COLOR, 60).any()
    page.click("#atlas-meshes")
    assert not has_color(canvas_pixels(page, "#atlas-view canvas"), MESH_COLOR, 60).any()
    page.hover("#atlas-view canvas")
    wait_for_text(page, "#atlas-frame", f"{MARKUP}.png: 64 x 64 at 0, 0; 2 triangles")


def test_a_page_that_was_changed_is_named(pack, tmp_path):
    pack({"a.png": DOT})
    (tmp_path / "out/atlas-0.json").write_text("{}")
    assert "atlas-0.json: has changed" in gpubake.preview(gpubake.load_project("art", output="out")).read_text("utf-8")
