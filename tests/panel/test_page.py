"""The panel's page, used in a browser."""

from pathlib import Path

import pytest

import gpubake
from gpubake.cli import main
from tests.support.browser import MARKUP, overflow, tab_to, type_into, wait_for_meshes, wait_for_text
from tests.support.map_projects import MAPS
from tests.support.panels import Panel, files
from tests.support.surfaces import floor, hills, save

LOW = f"Assets/a {MARKUP}.obj"
HIGH = "Source/high.obj"
MESH = "<img/src=x/onerror=alert(1)>"


@pytest.fixture
def panel(page):
    save(LOW, floor(name=MESH))
    save(HIGH, hills())
    gpubake.save_mesh_map_settings(resolution=64, maps=["ao"])
    with Panel() as started:
        page.goto(started.address)
        page.wait_for_selector("body[data-ready]")
        yield started
        page.goto("about:blank")


def choose_meshes(page):
    page.select_option("#low", LOW)
    page.select_option("#high-0", HIGH)
    wait_for_text(page, ".missed-count", "of 64 x 64")


def test_tune_bake_and_read_the_result(page, panel):
    before = files()
    assert page.input_value("#option-resolution") == "64"
    choose_meshes(page)
    assert page.text_content("#shown option:checked") == f"Quick bake: {MESH}"
    assert page.text_content(".missed-count").startswith("0 texels")

    type_into(page, "#option-search_radius", "0,01")  # with a decimal comma
    wait_for_text(page, ".set-viewer .warnings", "missed the high mesh")
    assert page.locator(".option.unsaved label").all_text_contents() == ["Search radius *"]
    assert files() == before

    page.click("#bake")
    wait_for_text(page, "#bake-state", "Baked 1 set")
    wait_for_text(page, "#last-bake .warnings", "missed the high mesh")
    paths = page.locator("#last-bake td:nth-child(2)").all_text_contents()
    assert paths == [asset.path for asset in gpubake.MeshMapLibrary().maps] != []
    assert gpubake.load_mesh_map_settings().search_radius == 0.01
    page.click("#last-bake button:text-is('ao')")
    wait_for_text(page, ".map-view .caption", "_ao.png: 64 x 64")

    assert page.locator("#use-recipe").is_hidden()
    type_into(page, "#option-samples", "7")
    page.select_option("#shown", index=1)
    page.click("#use-recipe")
    assert page.input_value("#option-samples") == "64"

    type_into(page, "#option-samples", "5")
    page.wait_for_url("**#/quick?**")
    page.reload()
    page.wait_for_selector(".map-view[data-shown=ao]")
    assert [page.input_value(one) for one in ("#low", "#high-0", "#option-samples")] == [LOW, HIGH, "5"]

    page.set_viewport_size({"width": 340, "height": 700})
    assert overflow(page) == 0


def test_all_by_keyboard(page, panel):
    for choice, letter in (("#low", "A"), ("#high-0", "S")):
        tab_to(page, choice)
        page.keyboard.press(letter)
    wait_for_text(page, ".missed-count", "of 64 x 64")
    tab_to(page, "#option-resolution")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("48x16")
    wait_for_text(page, ".missed-count", "of 48 x 16")
    wait_for_meshes(page)

    tab_to(page, "[name=shown-map]")
    page.keyboard.press("ArrowRight")
    page.wait_for_selector(".map-view[data-shown=height]")
    tab_to(page, ".map-view canvas")
    wait_for_text(page, ".map-view .readout", "Texel 24, 8")
    tab_to(page, ".mesh-view canvas")

    page.focus("#low")
    for _ in range(2):  # past Save settings; Cancel is disabled
        page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    wait_for_text(page, "#bake-state", "Baked 1 set")
    assert page.evaluate("document.activeElement.id") == "bake"
    assert gpubake.load_mesh_map_settings().size == (48, 16)


def test_settings_are_shared_with_the_command_line(page, panel):
    type_into(page, "#option-samples", "5")
    assert main(["mesh-maps", "settings", "--occlusion-cone", "77", "--samples", "9"]) == 0
    page.locator("#option-occlusion_cone").evaluate(
        "async input => { while (input.value !== '77') await new Promise(done => setTimeout(done, 20)) }"
    )
    page.click("#save")
    wait_for_text(page, "#bake-state", "Saved the settings")
    saved = gpubake.load_mesh_map_settings()
    assert (saved.samples, saved.occlusion_cone, MAPS.exists()) == (5, 77, False)


def test_cancel_also_after_a_reload(page, panel):
    choose_meshes(page)
    type_into(page, "#option-resolution", "4096")
    type_into(page, "#option-samples", "4096")
    before = files()
    page.click("#bake")
    wait_for_text(page, "#bake-state", "Baking:")
    page.reload()
    page.click("#cancel")
    wait_for_text(page, "#bake-state", "Cancelled")
    assert files() == before


def test_failures_are_told(page, panel):
    page.click("#bake")
    wait_for_text(page, "#bake-error", "Choose a low mesh")
    choose_meshes(page)
    type_into(page, "#option-samples", "0")
    wait_for_text(page, "#view-error", "the samples is 0; it must be whole")
    type_into(page, "#option-samples", "4")
    page.click("#bake")
    wait_for_text(page, "#bake-state", "Baked 1 set")

    painted = Path(gpubake.MeshMapLibrary().maps[-1].path)
    painted.write_bytes(b"painted")
    page.click("#last-bake button:text-is('ao')")
    wait_for_text(page, ".set-viewer .error", "The ao map cannot be shown")
    page.click("#bake")
    wait_for_text(page, "#bake-error", "perhaps painted on")
    page.click("#permit")
    wait_for_text(page, "#last-bake .warnings", "a copy of it was kept")

    save(HIGH, "v 0 0 0")
    page.click("#bake")
    wait_for_text(page, "#bake-error", "high.obj: holds no faces")
    type_into(page, "#option-samples", "5")
    wait_for_text(page, "#view-error", "high.obj: holds no faces")

    panel.process.terminate()
    wait_for_text(page, "#connection", "does not answer")
