"""Pages in Chromium and Firefox, where those are installed. GPUBAKE_TEST_BROWSER insists on both, and on WebGL."""

import os
import shutil
import subprocess
import sys
from base64 import b64decode
from contextlib import ExitStack
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

MARKUP = "&amp;$data'" if os.name == "nt" else "<!--<script><img src=x onerror=alert(1)>&amp;$data'"
"""A part of a file's name that a page must show as text."""


def lacking(what):
    (pytest.fail if os.environ.get("GPUBAKE_TEST_BROWSER") else pytest.skip)(f"{what} is not installed")


def _display(closing):
    """Firefox has WebGL on Linux only if there is a screen, even when it opens no window."""
    if sys.platform != "linux" or os.environ.get("DISPLAY") or not shutil.which("Xvfb"):
        return {}
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    screen = closing.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    closing.callback(screen.terminate)
    return {"DISPLAY": f":{screen.stdout.readline().strip()}"}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    """For one module only, since Playwright's event loop would disturb other tests."""
    program = shutil.which(request.param) or shutil.which(f"{request.param}-esr")
    if not program:
        lacking(request.param)
    from playwright.sync_api import sync_playwright

    with ExitStack() as closing:
        driver = closing.enter_context(sync_playwright())
        if request.param == "chromium":
            launched = driver.chromium.launch(executable_path=program)
        else:
            launched = driver.firefox.launch(
                channel="moz-firefox",
                executable_path=program,
                env={**os.environ, **_display(closing)},
                firefox_user_prefs={"webgl.force-enabled": True},
            )
        closing.callback(launched.close)
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test if a script throws, a dialog opens, or anything is asked of another machine."""
    page = browser.new_page(viewport={"width": 1280, "height": 860})
    page.set_default_timeout(90_000)  # a kernel may have to be compiled
    events = []
    own_places = ("file:", "data:", "http://127.0.0.1:")
    for kind in ("pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.on("request", lambda request: request.url.startswith(own_places) or events.append(request.url))
    page.on("console", lambda message: "THREE" in message.text and events.append(message.text))
    yield page
    page.context.close()
    assert events == []


def wait_for_text(page, selector, text):
    page.locator(selector).filter(has_text=text).first.wait_for()


def type_into(page, selector, text):
    """Replace a field's text. In Firefox, `page.fill` adds to a number."""
    page.focus(selector)
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(text)


def settle(page):
    """Let the page draw what it has been asked to."""
    page.evaluate("async () => { for (let n = 0; n < 3; n++) await new Promise(requestAnimationFrame) }")


def canvas_pixels(page, selector):
    """(height, width, 4) integers."""
    settle(page)
    url = page.locator(selector).first.evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(BytesIO(b64decode(url.partition(",")[2]))).convert("RGBA")).astype(int)


def has_color(pixels, color, tolerance=12):
    return (abs(pixels[..., :3] - color) <= tolerance).all(axis=-1) & (pixels[..., 3] > 0)


def wait_for_meshes(page):
    if not page.evaluate("Boolean(document.createElement('canvas').getContext('webgl2'))"):
        lacking("WebGL")
    page.wait_for_selector(".mesh-view[data-shown]")


def tab_to(page, selector):
    """Press Tab until an element has the focus."""
    for _ in range(120):
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {selector}")


def overflow(page):
    """By how many pixels the page, or an open dialog, is wider than it has room for."""
    settle(page)
    widths = "[document.documentElement, ...document.querySelectorAll('dialog[open]')]"
    return page.evaluate(f"Math.max(...{widths}.map(element => element.scrollWidth - element.clientWidth))")
