"""The preview's page, used in a browser."""

import re

import numpy as np
import pytest

import gpubake
from gpubake.cli import main
from gpubake.viewer import curve
from tests.inspection.test_inspect import QUAD
from tests.support.browser import MARKUP, canvas_pixels, has_color, overflow, settle, tab_to, wait_for_text
from tests.support.files import PACK, png, rgba
from tests.verification.test_verify import DISC, MESHES
from tests.viewer.test_preview import ENDING, RING, baked, blocks  # noqa: F401

MESH, CLEAR, CUT, FAINT = (0x4C, 0xFF, 0xC0), (0xFF, 0xB0, 0x2E), (0x3D, 0x6B, 0xFF), (255, 32, 160)
CLOSE_UP = "dialog canvas"


def open_preview(page, place=""):
    page.goto(gpubake.preview().absolute().as_uri() + place)


def names(page):
    return page.locator("#cards .path").all_text_contents()


@pytest.fixture
def many(baked):  # noqa: F811
    baked.bake({f"Art/tiny/{number}.png": png(rgba([[255]])) for number in range(70)}, force=True)
    return baked


def test_cards_play_and_show_the_figures_that_they_are_sorted_by(page, many):
    open_preview(page)
    page.wait_for_selector("#cards .card")
    assert names(page)[:3] == ["Art/walk.frm", "Art/ring.png", f"Art/Ёж {ENDING}{MARKUP}.png"]
    assert page.locator("#notice").is_hidden()
    for label in page.locator("#order option").all_text_contents()[:-1]:  # the last is the name
        page.select_option("#order", label=label)
        assert set(page.locator("#cards .sorted dt").all_text_contents()) == {label}
        texts = page.locator("#cards .sorted dd").all_text_contents()
        values = [float(re.match(r"-?[\d.]+", text)[0]) * (1000 if "K" in text else 1) for text in texts]
        assert values == sorted(values, reverse=True) != values[::-1]

    page.fill("#filter", "WALK")
    assert names(page) == ["Art/walk.frm"]
    for frame in (0, 1):
        page.wait_for_selector(f'#cards canvas[data-shown="{frame},true"]')
    assert has_color(canvas_pixels(page, "#cards canvas"), MESH).sum() > 100
    page.uncheck("#wires")
    assert not has_color(canvas_pixels(page, "#cards canvas"), MESH).any()


def test_back_and_reload_keep_the_place(page, many):
    open_preview(page)
    page.select_option("#order", "name")
    page.click("#cards .card >> nth=50")
    page.wait_for_selector(f"{CLOSE_UP}[data-shown]")
    name, scrolled = page.text_content("dialog h2"), page.evaluate("scrollY")
    assert (name, scrolled > 500) == (names(page)[50], True)

    page.reload()
    page.wait_for_selector(f"{CLOSE_UP}[data-shown]")
    assert (page.text_content("dialog h2"), page.evaluate("scrollY")) == (name, scrolled)
    page.evaluate("history.back()")
    page.wait_for_selector("dialog", state="hidden")
    assert (names(page)[50], page.evaluate("scrollY")) == (name, scrolled)

    page.click("#next")
    wait_for_text(page, "#range", "61 to 73 of 73")
    page.click("nav >> text=Report")
    page.click(".chart:has-text('Most triangles') a")
    wait_for_text(page, "dialog h2", "Art/ring.png")
    page.evaluate("history.go(-2)")
    wait_for_text(page, "#range:visible", "61 to 73 of 73")


def test_a_sprite_has_an_address_and_can_be_stepped_by_keyboard(page, baked):  # noqa: F811
    open_preview(page, "#/sprites?sprite=Art/walk.frm&direction=4&frame=1")
    wait_for_text(page, "#facts", "Direction 4, frame 1: 40 x 40")
    assert page.text_content("#play") == "Play"
    page.keyboard.press(".")
    page.wait_for_url("**direction=4&frame=0")
    page.keyboard.press("Space")
    wait_for_text(page, "#facts", "frame 1")
    page.keyboard.press("Space")
    tab_to(page, "#direction")
    page.keyboard.press("ArrowLeft")
    wait_for_text(page, "#facts", "Direction 3")

    page.keyboard.press("Escape")
    page.wait_for_url("**#/sprites")
    tab_to(page, "#cards .card:nth-child(3)")
    page.keyboard.press("Enter")
    wait_for_text(page, "dialog h2", MARKUP)
    page.wait_for_selector(f"{CLOSE_UP}[data-shown]")
    page.evaluate("location.hash = '#/sprites?sprite=Gone.png'")
    wait_for_text(page, "#facts", "no sprite of that name")
    assert not canvas_pixels(page, CLOSE_UP).any()


def test_frames_move_by_the_sum_of_their_steps(page, game):
    frames = "".join(f"frm_{n} = dot.png\nnext_x_{n} = 10\nnext_y_{n} = -5\n" for n in range(3))
    game.bake({"Art/dot.png": png(rgba(np.full((10, 10), 255))), "Art/run.fofrm": f"count = 3\n{frames}"})
    open_preview(page, "#/sprites?sprite=Art/run.fofrm&frame=0")
    page.wait_for_selector(f"{CLOSE_UP}[data-shown]")

    def places():
        """Each frame's top left corner, in the sprite's pixels from the first's."""
        boxes = []
        for _ in range(3):
            rows, columns = np.nonzero(canvas_pixels(page, CLOSE_UP)[..., 3] == 255)
            boxes.append(np.array([columns.min(), rows.min()]))
            page.click("#next-frame")
        return np.rint((boxes - boxes[0]) * 10 / np.ptp(columns)).tolist()

    assert places() == [[0, 0], [10, -5], [20, -10]]
    page.uncheck("#moves")
    assert places() == [[0, 0]] * 3


def test_the_close_up_zooms_and_shows_what_is_cut_away(page, game):
    alpha = np.zeros((80, 80), int)
    alpha[20:60, 20:60] = DISC
    alpha[2:6, 70:74] = 9  # a faint speck, far outside what is stored
    game.bake({"Game.fomain": "SpriteMesh.AlphaThreshold = 16\n" + MESHES, "Art/a.png": png(rgba(alpha))})
    open_preview(page, "#/sprites?sprite=Art/a.png")
    page.wait_for_selector(f"{CLOSE_UP}[data-shown]")

    picture = canvas_pixels(page, CLOSE_UP)
    rows, columns = np.nonzero(picture[..., 3])
    scale = np.ptp(rows) / 80
    report = game.report()["bakers"][0]["details"]["spriteMesh"]["area"]
    drawn, visible = report["submittedGeometryAreaPixels"], report["visiblePixels"]
    for color, area in ((FAINT, 16), (CUT, 80 * 80 - drawn - 16), (CLEAR, drawn - visible)):
        assert has_color(picture, color).sum() / scale**2 == pytest.approx(area, rel=0.2)

    box = page.locator(CLOSE_UP).bounding_box()
    page.mouse.move(round(box["x"] + columns.min() + 71.5 * scale), round(box["y"] + rows.min() + 3.5 * scale))
    wait_for_text(page, "#pixel", "Pixel 71, 3: alpha 9, cut away")
    page.mouse.wheel(0, -240)
    settle(page)
    assert has_color(canvas_pixels(page, CLOSE_UP), FAINT).sum() > 2 * has_color(picture, FAINT).sum()


def test_a_sprite_that_has_not_arrived_is_not_shown_as_another(page, baked):  # noqa: F811
    path = gpubake.preview()
    first_name = blocks(path)["data"]["sprites"][0][0]
    text = path.read_text("utf-8")
    path.write_text(text[: text.index('id="sprite-1"') + 200], "utf-8")
    page.goto(f"{path.absolute().as_uri()}#/sprites?sprite={first_name}")
    page.wait_for_selector(f"{CLOSE_UP}[data-shown]")
    page.click("#close")
    page.click("#cards .card >> nth=1")
    wait_for_text(page, "#facts", "cut short")
    assert not canvas_pixels(page, CLOSE_UP).any()


def test_the_weight_tab_and_the_notice_tell_how_things_stand(page, baked):  # noqa: F811
    open_preview(page, "#/weight")
    page.wait_for_selector("#curve circle")
    assert page.locator("#points .chosen td").first.inner_text() == "32"
    assert page.locator("#curve circle").count() == len(curve.WEIGHTS) + 1

    baked.bake({"Game.fomain": PACK})
    baked.write({"Art/ring.png": png(rgba(RING[1:]))})
    gpubake.preview()
    page.reload()
    wait_for_text(page, "#weight-state", "Meshes are off")
    assert page.locator("#points .chosen td").first.inner_text() == "quads"
    wait_for_text(page, "#notice", "ring.png changed")


def test_every_view_fits_a_narrow_window(page, baked):  # noqa: F811
    baked.bake({"Wall.obj": QUAD, f"Art/{'long' * 40}.png": png(rgba(RING))}, force=True)
    assert main(["mesh-maps", "bake", "Wall.obj", "--resolution", "8", "--maps", "ao", "--name", "W" * 90]) == 0
    page.set_viewport_size({"width": 320, "height": 640})
    open_preview(page)
    steps = [("text=Weight", "#curve circle"), ("text=Report", ".chart"), ("text=Mesh maps", "#maps img")]
    for link, content in [*steps, ("text=Sprites", "#cards .card")]:
        page.click(f"nav >> {link}")
        page.wait_for_selector(content)
        assert overflow(page) == 0
    page.click("#cards .card")
    page.wait_for_selector(f"{CLOSE_UP}[data-shown]")
    assert overflow(page) == 0
    page.click("#close")
    page.click("nav >> text=Mesh maps")
    page.click("#maps .card >> nth=2")
    page.wait_for_selector(".map-view[data-shown=ao]")
    assert overflow(page) == 0
