"""How quickly the panel and the preview answer in a browser. Run it with `-s` to see the figures."""

import shutil
import time
from pathlib import Path
from statistics import median

import pytest

import gpubake
from bench.test_mesh_maps import meshes  # noqa: F401
from tests.support.browser import browser, page, type_into, wait_for_text  # noqa: F401
from tests.support.panels import Panel, files

NOTE_THE_FIRST_SPRITE = """new MutationObserver(() => (window.firstSpriteMs ??= performance.now()))
  .observe(document, { subtree: true, attributeFilter: ["data-shown"] })"""

SCROLL_FOR_THREE_SECONDS = """async () => {
  const start = performance.now();
  let frames = 0;
  for (; performance.now() - start < 3000; frames++) {
    await new Promise(requestAnimationFrame);
    scrollTo(0, Math.abs(((20 * frames + 2200) % 4400) - 2200));
  }
  return frames / 3;
}"""


def seconds_for(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def report(benchmark, figures):
    benchmark.extra_info.update(figures)
    print("", *(f"{name}: {value:.3f}" for name, value in figures.items()), sep="\n")


def test_panel(benchmark, meshes, page, tmp_path, monkeypatch):  # noqa: F811
    low, high = (Path(shutil.copy(path, tmp_path)).name for path in meshes)
    monkeypatch.chdir(tmp_path)

    def change_setting(value):
        """From the first key until the new map is in the page."""
        with page.expect_response(lambda response: "/resource/" in response.url):
            type_into(page, "#option-search_radius", value)

    with Panel("--device=cpu") as panel:
        page.goto(panel.address)
        page.wait_for_selector("body[data-ready]")
        page.select_option("#low", low)
        page.select_option("#high-0", high)
        page.wait_for_selector(".missed-count:not(:empty)")
        quick_seconds = []
        for value in ("0.01", "0.02", "0.03", "0.04", "0.02"):
            page.wait_for_timeout(4000)  # for the meshes to be drawn, which is slow without a GPU
            quick_seconds.append(seconds_for(lambda value=value: change_setting(value)))

        type_into(page, "#option-resolution", "4096")
        page.wait_for_timeout(4000)
        before = files()
        page.click("#bake")
        answer_seconds = []
        while (panel.ask("/status")["bake"]["fraction"] or 0) < 0.25:
            answer_seconds.append(seconds_for(lambda: panel.ask("/status")))
            time.sleep(0.05)
        quick_while_baking = seconds_for(lambda: change_setting("0.03"))
        page.wait_for_timeout(6000)

        def cancel():
            page.click("#cancel")
            wait_for_text(page, "#bake-state", "Cancelled")

        cancel_seconds = benchmark.pedantic(seconds_for, (cancel,))
        page.wait_for_timeout(2000)
        assert files() == before
    figures = {
        "quick bake, median": median(quick_seconds),
        "quick bake, worst": max(quick_seconds),
        "an answer during a bake of 4096 px, median": median(answer_seconds),
        "an answer during a bake of 4096 px, worst": max(answer_seconds),
        "a quick bake during it": quick_while_baking,
        "Cancel": cancel_seconds,
    }
    report(benchmark, figures)


def test_preview(benchmark, page, request, tmp_path):  # noqa: F811
    art = request.config.getoption("--art") or pytest.skip("needs --art")
    project = gpubake.load_project(art, output=tmp_path / "Baking")
    gpubake.bake(project)
    address = benchmark.pedantic(gpubake.preview, (project,)).as_uri()

    page.add_init_script(NOTE_THE_FIRST_SPRITE)
    page.wait_for_timeout(5000)  # for the bake's files to reach the disk
    page.goto(address)
    page.wait_for_selector("#cards canvas[data-shown]")
    figures = {"first sprites": page.evaluate("window.firstSpriteMs") / 1000}
    page.wait_for_timeout(1000)
    report(benchmark, figures | {"frames a second": page.evaluate(SCROLL_FOR_THREE_SECONDS)})
