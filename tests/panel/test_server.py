"""The panel's server, asked as its page asks it."""

import json
import os
import socket
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import gpubake
from gpubake.cli import main
from gpubake.errors import Cancelled
from gpubake.meshmaps.assets.plan import WriteOptions
from gpubake.meshmaps.local_bake import BakeControls
from gpubake.panel import full_bake, resources
from gpubake.panel.project import PanelProject
from gpubake.panel.views import PanelViews
from tests.support.game import posix_only, wait_for
from tests.support.map_projects import MAPS, SETTINGS
from tests.support.panels import Panel, files, start_panel
from tests.support.surfaces import cube, floor, hills, pixels, save

SMALL = {"resolution": 32, "maps": ["ao"]}
RECIPE = {"low": "Assets/low.obj", "high": ["Source/high.obj"], "settings": SMALL}


@pytest.fixture(autouse=True)
def project(own_folder, monkeypatch):
    """The project is a folder of its own, so that there is an outside."""
    save("outside.obj", floor(name="Secret"))
    save("Game/Assets/low.obj", floor(name="Wall"))
    save("Game/Source/high.obj", hills())
    monkeypatch.chdir("Game")


@pytest.fixture
def panel(project):
    with Panel() as started:
        yield started


def test_a_request_needs_the_token_and_this_host_and_origin(panel):
    assert panel.parts.hostname == "127.0.0.1"
    own = panel.parts.netloc
    assert panel.request("/")[0] == panel.request("/status", headers={"Origin": f"http://{own}"})[0] == 200
    before = files()
    strangers = [
        *(
            {"query": query}
            for query in ("", "token=", f"{panel.parts.query}x", panel.parts.query[:-1], "token=%C3%A9")
        ),
        *({"headers": {"Host": host}} for host in ("game.example", f"game.example:{panel.parts.port}", "127.0.0.1")),
        *({"headers": {"Origin": origin}} for origin in ("null", "http://game.example", f"https://{own}", "")),
    ]
    requests = [("/", None), ("/project", None), ("/nothing", None), ("/settings", {"settings": SMALL})]
    for stranger in strangers:
        for path, fields in requests:
            status, body = panel.request(path, fields, **stranger)
            assert (status, b"low.obj" in body, panel.parts.query[6:].encode() in body) == (403, False, False)
    assert files() == before


def test_a_second_panel_and_a_busy_port_are_refused_and_a_killed_panel_leaves_no_lock(panel):
    second = start_panel("--no-browser")
    printed, said = second.communicate()
    assert (second.returncode, printed) == (2, "")
    assert said.startswith("error: another panel is already open on")

    Path("../Other").mkdir()
    elsewhere = start_panel("--no-browser", "--project", "../Other", "--port", panel.parts.port)
    assert f"the port {panel.parts.port} cannot be used" in elsewhere.communicate()[1]
    assert main(["mesh-maps", "panel", "--project", "Nowhere"]) == elsewhere.returncode == 2

    panel.process.kill()
    panel.process.wait()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Panel("--port", port) as again:
        assert (again.parts.port, again.request("/")[0]) == (port, 200)
        assert again.parts.query != panel.parts.query


@posix_only
def test_the_browser_is_given_the_address_and_a_signal_ends_the_panel():
    opener = Path("../open.py").absolute()
    opener.write_text(f"#!{sys.executable}\nimport sys\nopen('../opened', 'w').write(sys.argv[1])")
    opener.chmod(0o755)
    process = start_panel(BROWSER=str(opener))
    address = process.stdout.readline().strip()
    wait_for(lambda: Path("../opened").exists() and Path("../opened").read_text() == address)
    process.terminate()
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130


def test_a_bake_writes_what_the_command_line_does(panel):
    assert panel.ask("/project") == {"models": ["Assets/low.obj", "Source/high.obj"], "isCutShort": False, "sets": []}
    assert panel.bake(RECIPE)["sets"] == ["Wall"]
    from_panel = files()
    assert main(["mesh-maps", "bake", "Assets/low.obj", "--high", "Source/high.obj"]) == 0  # with the saved settings
    assert files() == from_panel

    [listed] = panel.ask("/project")["sets"]
    assert [file["usage"] for file in listed["files"]] == ["normal", "height", "ao"]
    assert listed["recipe"]["high"] == RECIPE["high"]
    view = panel.ask("/set", {"name": "Wall"})
    assert (view["notes"], panel.resource(view["maps"][2]["picture"])) == ([], from_panel[MAPS / "Wall_ao.png"])
    save("Source/high.obj", hills(height=0.02))
    assert panel.ask("/set", {"name": "Wall"})["notes"] == ["This set is stale: Source/high.obj changed."]


def test_the_guards_hold_until_the_user_gives_permission(panel):
    panel.bake(RECIPE)
    (MAPS / "Wall_ao.png").write_bytes(b"painted")
    before = files()
    alone = {**RECIPE, "high": []}
    assert panel.bake(RECIPE)["permission"] == "overwrite_painted"
    assert panel.bake(alone)["permission"] == "drop_high"
    assert files() == before
    done = panel.bake(alone, ["overwrite_painted", "drop_high"])
    assert "a copy of it was kept as" in done["warnings"][-1]
    assert b"painted" in files().values()


def test_a_quick_bake_follows_settings_and_files_and_writes_nothing(panel):
    def quick_map(usage, **settings):
        result = panel.ask("/quick-bake", {"recipe": {**RECIPE, "settings": settings}})
        return panel.resource(next(one for one in result["view"]["maps"] if one["usage"] == usage)["picture"])

    def real_map(usage, **settings):
        settings = gpubake.MeshMapSettings(**settings)
        baked = gpubake.bake_mesh_maps("Assets/low.obj", "Source/high.obj", settings)
        return next(one.data for one in baked.maps if one.usage == usage)

    before = files()
    assert pixels(quick_map("ao", resolution=4096, resolution_y=1024, format="exr")).shape == (64, 256, 4)
    for changes in ({}, {"search_radius": 0.01}, {"resolution": 24}, {"occlusion_cone": 90}):
        settings = {"resolution": 48, "samples": 8, **changes}
        for usage in ("ao", "curvature"):
            assert quick_map(usage, **settings) == real_map(usage, **settings)
    assert files() == before

    save("Source/high.obj", hills(height=0.02))
    assert quick_map("normal", **SMALL) == real_map("normal", **SMALL)


def test_a_quick_bake_is_of_the_chosen_set_or_tile(panel):
    save("Assets/two.obj", [floor(name="A"), floor(z=1, name="B").at((0, 0), (2, 1))])
    recipe = {"low": "Assets/two.obj", "udim": True, "settings": SMALL}
    result = panel.ask("/quick-bake", {"recipe": recipe, "set": "B.1002"})
    assert (result["sets"], result["meshes"]) == (["A.1001", "B.1001", "B.1002"], ["A", "B"])
    assert (result["view"]["name"], len(result["view"]["maps"])) == ("B.1002", 3)

    shape = json.loads(panel.resource(result["view"]["shape"]))
    is_in_set = np.frombuffer(panel.resource(shape["low"]["isInSet"]), "<f4") > 0
    uvs = np.frombuffer(panel.resource(shape["low"]["uvs"]), "<f4").reshape(-1, 2)
    assert is_in_set.tolist() == [False] * 6 + [True] * 6
    assert (uvs[is_in_set].min(axis=0).tolist(), shape["high"], shape["cage"]) == ([-1, 0], None, None)


def test_saving_settings_bakes_nothing_and_the_command_line_sees_them(panel, capsys):
    assert panel.ask("/settings", {"settings": {"gutter": 9}})["settings"]["gutter"] == 9
    assert gpubake.load_mesh_map_settings().gutter == 9
    assert not MAPS.exists()
    assert main(["mesh-maps", "settings", "--samples", "7"]) == 0
    assert {"samples": 7, "gutter": 9}.items() <= panel.ask("/status")["settings"].items()

    SETTINGS.write_text("resolution: many")
    assert "resolution must be a whole number" in panel.ask("/status")["settingsError"]
    assert "resolution must be" in panel.ask("/settings", {"settings": {}})["error"]
    assert SETTINGS.read_text() == "resolution: many"


def test_what_is_wrong_gets_a_message_that_names_it(panel):
    save("Assets/broken.glb", b"glTF and no more")
    before = files()
    message_by_change = {
        "Assets/broken.glb: ": {"low": "Assets/broken.glb"},
        "Source/gone.obj: ": {"high": ["Source/gone.obj"]},
        "has no mesh called 'Door'": {"meshes": ["Door"]},
    }
    for message, change in message_by_change.items():
        assert message in panel.ask("/quick-bake", {"recipe": RECIPE | change})["error"]
        failed = panel.bake(RECIPE | change)
        assert (failed["state"], message in failed["error"], str(Path.cwd()) in failed["error"]) == (
            "failed",
            True,
            False,
        )

    for route in ("/quick-bake", "/bake"):
        assert "the samples is 0" in panel.ask(route, {"recipe": RECIPE | {"settings": {"samples": 0}}})["error"]
        for body in (
            {},
            {"recipe": []},
            {"recipe": {"low": 1}},
            {"recipe": RECIPE | {"what": 1}},
            [],
            b"{",
            b"[" * 10**5,
        ):
            assert panel.request(route, body)[0] in (400, 422)
    assert panel.request("/set", {"name": "Nothing"})[0] == 422
    assert panel.request("/resource/nothing")[0] == 404
    assert files() == before


def test_no_file_outside_the_project_is_read(panel):
    save("../outside.mtl", "newmtl Paint\nKd 1 0 0")
    save("Source/painted.obj", "mtllib ../../outside.mtl\nusemtl Paint\n" + Path("Source/high.obj").read_text())
    outside_paths = ["../outside.obj", "Assets/../../outside.obj", str(Path("../outside.obj").resolve())]
    if os.name != "nt":
        Path("Assets/link.obj").symlink_to("../../outside.obj")
        Path("Linked").symlink_to("..")
        outside_paths += ["Assets/link.obj", "Linked/outside.obj"]
    assert panel.ask("/project")["models"] == ["Assets/low.obj", "Source/high.obj", "Source/painted.obj"]

    for path in outside_paths:
        for change in ({"low": path}, {"high": [path]}, {"cage": path}):
            for route in ("/quick-bake", "/bake"):
                assert "lies outside the project" in panel.ask(route, {"recipe": RECIPE | change})["error"]
    colored = RECIPE | {"high": ["Source/painted.obj"], "settings": {"resolution": 8, "maps": ["color"]}}
    assert "lies outside the project" in panel.ask("/quick-bake", {"recipe": colored})["error"]
    assert "lies outside the project" in panel.bake(colored)["error"]

    # The command line may bake from outside. The panel then shows the maps, but not the meshes.
    assert main(["mesh-maps", "bake", "Assets/low.obj", "--high", "../outside.obj", "--resolution", "8"]) == 0
    save("../outside.obj", cube())
    view = panel.ask("/set", {"name": "Wall"})
    assert view["notes"] == []
    assert "lies outside the project" in json.loads(panel.resource(view["shape"]))["fault"]


@posix_only
@pytest.mark.parametrize(
    "linked", ["Assets/MeshMaps", "ProjectSettings", "Library/ReplacedFiles", "Assets/MeshMaps/Wall_ao.png"]
)
def test_no_link_takes_a_bake_or_a_map_out_of_the_project(panel, linked):
    panel.bake(RECIPE)
    link = Path(linked)
    outside = Path("../Elsewhere").resolve()
    if link.exists():
        link.rename(outside)
    else:
        outside.mkdir()
    link.symlink_to(outside)
    before = {path: path.read_bytes() for path in outside.parent.rglob("*") if path.is_file()}

    failed = panel.bake(RECIPE | {"settings": SMALL | {"gutter": 1}}, ["overwrite_painted"])
    assert "lies outside the project" in failed["error"]
    assert "ao" not in [one["usage"] for one in panel.ask("/set", {"name": "Wall"}).get("maps", [])]
    assert {path: path.read_bytes() for path in outside.parent.rglob("*") if path.is_file()} == before


@posix_only
def test_a_link_in_the_place_of_a_temporary_file_is_not_followed(panel):
    MAPS.mkdir()
    (MAPS / ".Wall_ao.png.new.tmp").symlink_to(Path("../outside.obj").resolve())
    before = Path("../outside.obj").read_bytes()
    assert panel.bake(RECIPE)["state"] == "done"
    assert Path("../outside.obj").read_bytes() == before


def test_cancel_stops_a_large_bake_and_changes_no_file(panel):
    panel.bake(RECIPE)
    before = files()
    large = {"recipe": RECIPE | {"settings": {"resolution": 4096, "samples": 1024}}}
    panel.ask("/bake", large)
    wait_for(lambda: panel.ask("/status")["bake"]["fraction"] is not None)
    assert "a bake is running" in panel.ask("/bake", large)["error"]
    assert panel.ask("/cancel", {})["bake"]["state"] == "cancelled"
    assert files() == before
    assert panel.bake(RECIPE)["state"] == "done"
    assert files() == before


def test_a_bake_that_ends_after_cancel_writes_nothing(monkeypatch):
    project = PanelProject(Path())
    bakes = full_bake.FullBakes(project, BakeControls())

    def bake_and_cancel(*arguments, real=full_bake.run_bake):
        baked = real(*arguments)
        bakes.cancel()
        return baked

    monkeypatch.setattr(full_bake, "run_bake", bake_and_cancel)
    before = files()
    bakes.start(project.parse_recipe(RECIPE), WriteOptions(save_settings=True))
    bakes._thread.join()
    assert (bakes.status.state, files()) == ("cancelled", before)


def test_a_later_quick_bake_ends_one_that_waits():
    project = PanelProject(Path())
    views = PanelViews(project, resources.ResourceStore(), BakeControls())
    first_cancel = views._latest_cancel

    def replace_it():
        wait_for(first_cancel.is_set)
        views.cancel_quick_bake()

    with views._slot_lock, pytest.raises(Cancelled):
        threading.Thread(target=replace_it).start()
        views.quick_bake(project.parse_recipe(RECIPE), None)


def test_the_oldest_resources_are_dropped(monkeypatch):
    monkeypatch.setattr(resources, "_MAX_BYTES", 25)
    store = resources.ResourceStore()
    keys = [store.publish(bytes([number]) * 10) for number in (1, 2, 3, 1, 4)]
    assert [store.get(key) is not None for key in keys] == [True, False, True, True, True]
