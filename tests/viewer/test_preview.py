"""`gpubake preview`: the data that it puts into its page."""

import json
import os
import re
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest

import gpubake
from gpubake.cli import main
from gpubake.viewer import curve, mesh_maps, resolution, shapes
from tests.inspection.test_inspect import QUAD
from tests.support.browser import MARKUP
from tests.support.files import frm, png, rgba
from tests.support.surfaces import ball, save
from tests.verification.test_verify import DISC, MESHES

ENDING = "" if os.name == "nt" else "</script>"  # in a path, its slash makes a folder
RING = 255 * (abs(np.hypot(*(np.indices((90, 90)) - 45)) - 35) < 5)


def blocks(path="Baking-preview.html"):
    found = re.findall(r'<script type="application/json" id="(.*?)">(.*?)</script>', Path(path).read_text("utf-8"))
    return {name: json.loads(text) for name, text in found}


@pytest.fixture
def baked(game):
    walk = frm([[DISC // 255, RING[:40, :40] // 255]] * 6, rate=20)
    files = {"ring.png": png(rgba(RING)), "walk.frm": walk, f"Ёж {ENDING}{MARKUP}.png": png(rgba(DISC))}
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
        assert estimate["weight"] == exact["weight"]
        assert estimate["area"] == pytest.approx(exact["area"], rel=0.1)
        assert estimate["triangles"] == pytest.approx(exact["triangles"], rel=0.11)  # from only 30 frames
    shown = {row[0]: part[f"sprite-{at}"] for at, row in enumerate(part["data"]["sprites"])}
    assert sum(np.prod(own["frames"][0]["sheet"][2:]) for own in shown.values()) <= 200_000
    assert shown["Art/20.png"]["stride"] == 1 < shown["Art/120.png"]["stride"]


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


def test_a_wrong_folder_is_an_error_even_if_there_is_something_else_to_show(baked, capsys):
    baked.write({"Wall.obj": QUAD, "Empty/file": ""})
    assert main(["mesh-maps", "bake", "Wall.obj", "--resolution", "8", "--maps", "ao"]) == 0
    wrong_options = [
        *(["--mesh-maps", folder] for folder in ("Nowhere", "Empty", "Assets")),
        *(["--output", folder] for folder in ("Nowhere", "Empty")),
        ["--output-root", "Nowhere"],
        ["-Baking.BakeOutput", "Nowhere"],
    ]
    for option, folder in wrong_options:
        assert main(["preview", option, folder]) != 0
        assert folder in capsys.readouterr().err
    assert not list(Path().glob("*.html"))


@pytest.mark.parametrize(
    "edit",
    [
        {"Art/ring.png": png(rgba(DISC))},
        {"Art/new.png": png(rgba(DISC))},
        {"Art/ring.png": None},
        {"Game.fomain": "SpriteMesh.MaxTriangles = 5\n" + MESHES},
    ],
    ids=["edited", "added", "deleted", "a setting"],
)
def test_a_stale_bake_is_flagged(baked, edit, capsys):
    assert blocks(gpubake.preview())["data"]["notice"] is None
    baked.write(edit)
    assert main(["preview"]) == 0
    assert "stale" in capsys.readouterr().err
    assert blocks()["data"]["notice"].startswith("This bake is stale: ")


def test_the_curve_meshes_many_frames_in_each_launch(game, monkeypatch):
    game.bake({"Game.fomain": MESHES, **{f"Art/{n}.png": png(rgba(DISC[: n + 9])) for n in range(30)}})
    frame_counts = []

    def fit(mesher, pictures, device, real=curve.Mesher.fit):
        frame_counts.append(len(pictures))
        return real(mesher, pictures, device)

    monkeypatch.setattr(curve.Mesher, "fit", fit)
    gpubake.preview(jobs=8)
    assert frame_counts == [30] * len(curve.WEIGHTS)


def test_mesh_maps_past_the_budgets_are_shrunk_and_lose_their_meshes(game, monkeypatch):
    for name in ("A", "B"):
        save(f"{name}.obj", ball(name=name))
        assert main(["mesh-maps", "bake", f"{name}.obj", "--resolution", "64", "--maps", "world"]) == 0
    assert gpubake.preview().read_bytes() == gpubake.preview().read_bytes()
    assert {one["stride"] for own in blocks()["data"]["sets"] for one in own["maps"]} == {1}

    monkeypatch.setattr(mesh_maps, "MAX_MAP_BYTES", 6000)
    monkeypatch.setattr(shapes, "MAX_SHAPE_BYTES", 1)
    page = blocks(gpubake.preview())
    sets = page["data"]["sets"]
    assert [one["stride"] > 1 for one in sets[0]["maps"]] == [False, False, True]
    assert ["fault" in json.loads(b64decode(page[f"resource-{own['shape']}"])) for own in sets] == [False, True]
