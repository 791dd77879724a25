"""`gpubake preview`. With Chromium on the path the page is also used; GPUBAKE_TEST_BROWSER insists on that."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import gpubake
from gpubake.cli import main
from gpubake.viewer import curve, resolution
from tests.inspection.test_inspect import QUAD
from tests.support.files import frm, png, rgba
from tests.verification.test_verify import DISC, MESHES

MARKUP = "&amp;$data'" if os.name == "nt" else "<!--<script></script><img src=x onerror=alert(1)>&amp;$data'"
RING = 255 * (abs(np.hypot(*(np.indices((90, 90)) - 45)) - 35) < 5)


def blocks(path="Baking-preview.html"):
    found = re.findall(r'<script type="application/json" id="(.*?)">(.*?)</script>', Path(path).read_text("utf-8"))
    return {name: json.loads(text) for name, text in found}


@pytest.fixture
def baked(game):
    walk = frm([[DISC // 255, RING[:40, :40] // 255]] * 6, rate=20)
    files = {"ring.png": png(rgba(RING)), "walk.frm": walk, f"Ёж {MARKUP}.png": png(rgba(DISC))}
    game.bake({"Game.fomain": MESHES, **{f"Art/{name}": content for name, content in files.items()}})
    return game


def test_its_figures_are_the_reports_and_its_curve_is_that_of_real_bakes(baked):
    assert gpubake.preview() == Path("Baking-preview.html")
    data = blocks()["data"]
    _, frames, pixels, drawn, visible, triangles = zip(*data["sprites"], strict=True)
    mesh = baked.report()["bakers"][0]["details"]["spriteMesh"]
    assert (sum(frames), sum(triangles)) == (mesh["frames"]["unique"], mesh["geometry"]["submittedTriangles"])
    areas = [mesh["area"][key] for key in ("baselineQuadAreaPixels", "submittedGeometryAreaPixels", "visiblePixels")]
    assert [sum(pixels), sum(drawn), sum(visible)] == areas
    for point in data["curve"]["points"][::3]:
        report = baked.bake(settings={"SpriteMesh.AreaSavingsWeight": str(point["weight"])}).report
        mesh = report["bakers"][0]["details"]["spriteMesh"]
        assert point["triangles"] == mesh["geometry"]["submittedTriangles"]
        assert point["area"] == pytest.approx(100 - mesh["area"]["savedFrameAreaPercent"])


def test_a_sample_estimates_the_curve_and_large_frames_make_room(game, monkeypatch):
    discs = {f"Art/{n}.png": png(rgba(255 * (np.hypot(*np.indices((n, n))) < n * 0.9))) for n in range(8, 128)}
    game.bake({"Game.fomain": MESHES, **discs})
    whole = blocks(gpubake.preview())
    monkeypatch.setattr(curve, "SAMPLE_SIZE", 30)
    monkeypatch.setattr(resolution, "MAX_PAGE_PIXELS", 200_000)
    part = blocks(gpubake.preview())
    assert part["data"]["curve"]["sample"] <= 30 < whole["data"]["curve"]["sample"]
    for exact, estimate in zip(whole["data"]["curve"]["points"], part["data"]["curve"]["points"], strict=True):
        assert estimate == pytest.approx(exact, rel=0.1)
    shown = {row[0]: part[f"sprite-{at}"] for at, row in enumerate(part["data"]["sprites"])}
    assert sum(np.prod(own["frames"][0]["sheet"][2:]) for own in shown.values()) <= 200_000
    assert shown["Art/20.png"]["step"] == 1 < shown["Art/120.png"]["step"]


def test_what_is_wrong_is_shown_and_the_rest_too(baked, capsys):
    baked.write({"Art/bad.png": "damaged"})
    baked.try_bake()
    baked.write({"Baking/Art/ring.png": "+"})
    data = blocks(gpubake.preview(to="Out/a.html"))["data"]
    assert (len(data["sprites"]), len(data["faults"]), len(data["bake"]["failures"])) == (2, 1, 1)
    assert main(["preview", "--to", "Game.fomain"]) == main(["preview", "--output", "Nothing"]) == 1
    assert Path("Game.fomain").read_text() == MESHES
    assert "bake the project first" in capsys.readouterr().err


def test_a_report_with_an_empty_row_is_a_failure_on_the_page(baked):
    report = baked.report()
    report["bakers"][0]["details"]["spriteMesh"]["triangleHistogram"] = [{}]
    for name in ("Baking.report.json", "Baking.full.report.json"):
        baked.write({f"Baking/{name}": json.dumps(report)})
    [failure] = blocks(gpubake.preview())["data"]["bake"]["failures"]
    assert "is no report of schema 1" in failure


def test_mesh_maps_need_no_bake(game):
    game.write({"Wall.obj": QUAD})
    assert main(["mesh-maps", "bake", "Wall.obj", "--resolution", "8", "--maps", "ao"]) == main(["preview"]) == 0
    [own] = blocks()["data"]["sets"]
    assert (own["name"], [one["usage"] for one in own["maps"]]) == ("Wall", ["normal", "height", "ao"])


@pytest.fixture
def page(baked):
    if not (browser := shutil.which("chromium")):
        (pytest.fail if os.environ.get("GPUBAKE_TEST_BROWSER") else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    baked.write({"Wall.obj": QUAD})
    assert main(["mesh-maps", "bake", "Wall.obj", "--resolution", "8", "--maps", "ao"]) == 0
    baked.bake({f"Art/tiny/{number}.png": png(rgba([[255]])) for number in range(70)}, force=True)
    address, events = gpubake.preview().absolute().as_uri(), []
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=browser).new_page()
        for kind in ("pageerror", "dialog"):
            page.on(kind, lambda event: events.append(str(event)))
        page.on("console", lambda message: message.type == "error" and events.append(message.text))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or events.append(request.url))
        page.goto(address)
        yield page
    assert events == []


def test_in_a_browser(page):
    def names():
        return page.locator("#cards .path").all_text_contents()

    assert names()[:3] == ["Art/ring.png", "Art/walk.frm", f"Art/Ёж {MARKUP}.png"]
    assert page.locator("img").count() == 3
    page.click("#next")
    assert (len(names()), page.text_content("#range")) == (13, "61 to 73 of 73")
    page.select_option("#order", "Frames")
    assert names()[0] == "Art/walk.frm"
    page.fill("#filter", "WALK")
    assert names() == ["Art/walk.frm"]

    def wire_pixels(state):
        canvas = page.wait_for_selector(f'#cards canvas[data-shown$="{state}"]')
        pixels = np.reshape(canvas.evaluate("c => [...c.getContext('2d').getImageData(0, 0, 240, 200).data]"), (-1, 4))
        return np.count_nonzero((abs(pixels[:, :3] - (0x4C, 0xFF, 0xC0)) < 9).all(1)), np.count_nonzero(pixels[:, 3])

    for frame in (0, 1):  # it moves
        page.wait_for_selector(f'#cards canvas[data-shown="0,{frame},true"]')
    assert wire_pixels("true")[0] > 100
    page.uncheck("#wires")
    assert wire_pixels("false")[0] == 0 < wire_pixels("false")[1]

    page.click("#cards .card")
    page.wait_for_selector("dialog canvas[data-shown]")
    page.fill("#direction", "4")
    page.fill("#frame", "1")
    page.wait_for_selector("#facts:has-text('Direction 4, frame 1: 40 x 40')")
    page.keyboard.press("Escape")

    page.click("text=Weight")
    assert page.locator("#points .chosen td").first.inner_text() == "32"
    assert page.locator("#curve circle").count() == len(curve.WEIGHTS) + 1
    page.click("nav >> text=Report")
    page.click(".chart:has-text('Most triangles') a")
    assert page.inner_text("dialog h2") == "Art/ring.png"
    page.keyboard.press("Escape")
    page.click("nav >> text=Mesh maps")
    page.wait_for_selector("#maps img")
    assert page.locator("#maps img").first.evaluate("async image => (await image.decode(), image.naturalWidth)") == 8
