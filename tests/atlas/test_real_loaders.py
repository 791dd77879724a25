"""Real engines load an atlas and draw every frame, with their own filtering.

GPUBAKE_TEST_NODE_MODULES names a `node_modules` with `pixi.js` and `phaser`, and GPUBAKE_TEST_GODOT a Godot 3 editor,
which also needs `xvfb-run`. With the reference data, the real sprites are drawn too.
"""

import json
import os
import subprocess
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.atlas.test_inputs import STEPS, animation
from tests.support.atlases import figures, read_pictures
from tests.support.files import SHARED, write_tree

NODE_MODULES = os.environ.get("GPUBAKE_TEST_NODE_MODULES")
GODOT = os.environ.get("GPUBAKE_TEST_GODOT")
HERE = Path(__file__).parent
ENGINES = {"Pixi": "pixi.js/dist/pixi.min.js", "Phaser": "phaser/dist/phaser.min.js"}
ORIGIN = "http://127.0.0.1:8024"  # the test answers every request itself, so nothing listens there

GODOT_PROJECT = {
    # Godot's own bleeding would also change the colour of faint pixels.
    "project.godot": """config_version=4
[editor_plugins]
enabled=PoolStringArray("quit")
[importer_defaults]
texture={"process/fix_alpha_border": false}
""",
    "art/.gdignore": "",
    "addons/quit/plugin.cfg": '[plugin]\nname=""\ndescription=""\nauthor=""\nversion=""\nscript="quit.gd"\n',
    # With `--quit`, the editor would end before it has imported anything.
    "addons/quit/quit.gd": """tool
extends EditorPlugin
func _process(_seconds):
    if File.new().file_exists("res://out/atlas-0.png.import"):
        set_process(false)
        yield(get_tree().create_timer(2), "timeout")
        printerr("Quitting")
        get_tree().quit()
""",
}


def pack_samples(pack, *options):
    """The atlas, and the source of each frame."""
    stills = {**figures(30), "картинка 絵.png": STEPS[0], "blank.png": np.zeros((3, 5, 4), np.uint8)}
    if SHARED.is_dir():
        stills |= read_pictures(SHARED / "sprites/modern/Art")
    files = {**stills, "sub/a.webp": animation("WEBP", lossless=True)}
    atlas = pack(files, f"--max-size={1024 if SHARED.is_dir() else 128}", *options)
    assert len(atlas.pages) > 1
    return atlas, {**stills, **{f"sub/a.webp/{index}": step for index, step in enumerate(STEPS)}}


def assert_drawn(drawn, source, name):
    """`drawn` is premultiplied, which rounds each colour. Alpha must be exact."""
    assert drawn.shape == source.shape, name
    assert np.array_equal(drawn[..., 3], source[..., 3]), name
    assert abs(drawn[..., :3] - source[..., :3] * (source[..., 3:] / 255)).max() <= 1, name


@pytest.mark.skipif(not NODE_MODULES, reason="GPUBAKE_TEST_NODE_MODULES is not set")
@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
@pytest.mark.parametrize(
    ("engine", "as_meshes", "mode"),
    [("Pixi", False, []), ("Pixi", True, []), ("Pixi", True, ["--interlock"]), ("Phaser", False, [])],
)
def test_a_browser_engine_draws_every_frame(pack, browser, tmp_path, engine, as_meshes, mode):
    atlas, sources = pack_samples(pack, *mode)
    (tmp_path / "out/index.html").write_text("<!doctype html>")
    with browser.new_page() as tab:
        tab.route("**/*", lambda route: route.fulfill(path=tmp_path / "out" / route.request.url.rpartition("/")[2]))
        tab.goto(f"{ORIGIN}/index.html")
        for script in (Path(NODE_MODULES, ENGINES[engine]), HERE / "loaders.js"):
            tab.add_script_tag(path=script)
        options = {"side": 512, "asMeshes": as_meshes, "pageCount": len(atlas.pages)}
        drawn = tab.evaluate(f"options => drawWith{engine}(options)", options)

    assert drawn["animations"] == atlas.animations != {}
    assert drawn["frames"].keys() == sources.keys()
    for name, (width, height, data) in drawn["frames"].items():
        assert_drawn(np.frombuffer(b64decode(data), np.uint8).reshape(height, width, 4)[::-1], sources[name], name)


@pytest.mark.skipif(not GODOT, reason="GPUBAKE_TEST_GODOT is not set")
@pytest.mark.parametrize(("mode", "kinds"), [([], ["tres", "tscn"]), (["--interlock"], ["tscn"])])
def test_godot_draws_every_frame_and_plays_an_animation(pack, tmp_path, mode, kinds):
    _, sources = pack_samples(pack, "--format=godot", *mode)
    shown = [(f"atlas-frames/{name}", source, 0) for name, source in sources.items()]
    shown += [("atlas-animations/sub/a.webp", STEPS[n], time) for n, time in enumerate([0.01, 0.06, 0.29, 0.31])]
    jobs = [(f"out/{stem}.{kind}", source, time) for stem, source, time in shown for kind in kinds]

    (tmp_path / "jobs.json").write_text(json.dumps([[path, *own.shape[1::-1], time] for path, own, time in jobs]))
    write_tree(tmp_path, GODOT_PROJECT)
    home = {f"XDG_{kind}_HOME": str(tmp_path / ".home") for kind in ("CONFIG", "DATA", "CACHE")}
    godot = ["xvfb-run", "-a", "timeout", "60", GODOT, "--audio-driver", "Dummy", "--path", tmp_path]
    # The editor imports the pages. Debian's 3.2.3 sometimes crashes as it quits, so its exit code says nothing.
    subprocess.run([*godot, "--editor"], env={**os.environ, **home}, check=False)
    subprocess.run([*godot, "--script", HERE / "draw.gd"], env={**os.environ, **home}, check=True)

    for index, (path, source, _) in enumerate(jobs):
        assert_drawn(np.asarray(Image.open(tmp_path / f"drawn-{index}.png")), source, path)
