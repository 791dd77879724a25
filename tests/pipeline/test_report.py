"""Baking.report.json, and the measurements behind it."""

import numpy as np
import pytest
import shapely

from gpubake import read_sprite
from gpubake.bakers.image.frame_facts import QUAD_FORM, FrameFacts, FrameOutcome, SpriteFacts
from gpubake.bakers.image.mesh_choice import MeshCandidate, MeshSettings
from gpubake.bakers.image.report import describe_sprites
from gpubake.bakers.image.sprite_tally import tally_sprites
from gpubake.bakers.image.visible_pixels import count_visible_pixels
from gpubake.errors import ConfigError
from gpubake.selftest.sprites import sample_frames
from tests.support.files import DOT, PACK, frm, png, rgba, without_times
from tests.support.game import pack
from tests.support.shapes import AWKWARD, SLIVER, random_frame

MESHES = {"SpriteMesh.Enabled": "True"}
ART = {f"Art/{index}.png": png(rgba(alpha)) for index, alpha in enumerate(sample_frames(60, side=24))}
TWO_PACKS = {"Game.fomain": PACK + pack("Gui", "Image", "Art")}


def sprite_mesh(report):
    return report["bakers"][0]["details"]["spriteMesh"]


def test_census_agrees_with_shapely():
    chance = np.random.default_rng(0)
    noise = [(chance.random((30, 41)) < share).astype(np.uint8) * 200 for share in (0, 0.3, 0.5, 0.6, 0.7, 1)]
    alphas = [*noise, *AWKWARD.values(), *(random_frame(chance) for _ in range(20))]
    for alpha, counted in zip(
        alphas, zip(*count_visible_pixels(list(map(rgba, alphas)), 100), strict=True), strict=True
    ):
        y, x = np.nonzero(alpha > 100)
        assert counted == (
            len(x),
            len(x) and shapely.get_num_geometries(shapely.union_all(shapely.box(x, y, x + 1, y + 1))),
        )


def test_census_has_room_for_a_chessboard(check_bounds):
    check_bounds()
    for shape in ((1, 1), (5, 1), (3, 7), (4, 6)):
        board = 255 - np.indices(shape).sum(axis=0) % 2 * 255
        assert count_visible_pixels([rgba(board)], 0) == ([np.count_nonzero(board)],) * 2


def test_the_sprite_mesh_section_agrees_with_the_baked_sprites(game):
    game.bake(ART | {"Art/clear.png": png(rgba([[0]])), "Art/solid.frm": frm([[[[1]], [[0]]]])}, settings=MESHES)
    section = sprite_mesh(game.report())
    frames = [f for name, data in game.tree().items() if "foinfo" not in name for f in read_sprite(data).frames()]
    meshes = [frame.mesh for frame in frames if frame.mesh and len(frame.mesh.indices)]
    triangles = np.concatenate([mesh.vertices[mesh.indices.reshape(-1, 3)] for mesh in meshes])
    quads = sum(frame.pixels.size // 4 for frame in frames if frame.mesh is None)
    assert [section["frames"][form]["count"] for form in ("mesh", "empty")] == [len(meshes), 2]
    assert section["geometry"]["meshTriangles"] == len(triangles)
    assert section["area"]["submittedGeometryAreaPixels"] == shapely.area(shapely.polygons(triangles)).sum() + quads
    assert section["area"]["visiblePixels"] == sum(np.count_nonzero(frame.pixels[..., 3]) for frame in frames)
    assert section["padding"]["serializedTexturePixels"] == sum(frame.pixels.size // 4 for frame in frames)
    assert section["padding"]["maximum"] >= max(-min(mesh.origin) for mesh in meshes) > 0
    assert {row["classification"] for row in section["resources"]["classifications"]} >= {"mixed", "empty_only"}
    complexity = [(row["triangles"], row["vertices"]) for row in section["mostComplexMeshes"]]
    assert complexity == sorted(((len(m.indices) // 3, len(m.vertices)) for m in meshes), reverse=True)[:25]
    for name, key in (
        ("largestCroppingSavings", "croppingSavedPixels"),
        ("largestPaddingOverhead", "paddingAddedPixels"),
    ):
        amounts = [row[key] for row in section[name]]
        assert amounts == sorted(filter(None, amounts), reverse=True) != []


def test_a_quad_comes_with_the_best_candidate_that_lost_to_it(game):
    alpha = np.full((60, 60), 255, np.uint8)
    alpha[np.add(*np.indices((60, 60))) < 8] = 0  # cutting this corner is not worth a triangle
    game.bake({"Art/a.png": png(rgba(alpha))}, settings=MESHES)
    section = sprite_mesh(game.report())
    [row] = section["largestMissedSavings"]
    assert (row["quadReason"], row["potentialTransparentPixels"]) == ("score_preferred_quad", 36)
    assert [row["bestRejectedCandidate"][key] for key in ("triangles", "vertices", "score")] == [2, 4, -2]
    assert section["bestRejectedCandidates"]["area"]["candidateDoubleArea"] == 7200


def test_rejected_candidates_are_ranked_by_the_area_that_they_would_save():
    frames = [
        FrameFacts(
            name,
            name,
            0,
            0,
            100,
            50,
            1,
            FrameOutcome(QUAD_FORM, 100, 200, rejected=MeshCandidate("greedy_whole", 5, 7, area)),
        )
        for name, area in (("a", 190), ("b", 200), ("c", 150))
    ]
    tally = tally_sprites("Art", [SpriteFacts(1, 1, [frame]) for frame in frames], 8)
    details = describe_sprites(
        tally, MeshSettings(area_savings_weight=8), makes_meshes=True, whole_project=False, complete=True
    )
    rows = details["spriteMesh"]["largestRejectedCandidateSavings"]
    assert [row["outputPath"] for row in rows] == ["c", "a"]
    assert [rows[0]["bestRejectedCandidate"][key] for key in ("score", "breakEvenAreaSavingsWeight")] == [-3, 12]


def test_it_is_the_same_for_any_threads_but_for_times(game):
    game.write(ART | TWO_PACKS)
    game.bake(settings=MESHES)
    one, five = (without_times(game.bake(settings=MESHES, jobs=jobs, force=True).report) for jobs in (1, 5))
    assert one == five
    rows = sprite_mesh(one)["mostComplexMeshes"]
    assert rows[0]["outputPath"] == "Art/" + sprite_mesh(one["packs"][0])["mostComplexMeshes"][0]["outputPath"]
    assert {row["outputPath"][:4] for row in rows} == {"Art/", "Gui/"}


def test_totals_of_an_incremental_bake_and_the_full_report_that_it_leaves(game):
    game.bake({"Art/a.png": png(rgba(SLIVER)), "Art/b.png": DOT, "Art/c.json": "1", "Art/d.json": "1", "Art/e": ""})
    full = game.report()
    result = game.bake({"Art/b.png": DOT + b"tail", "Art/c.json": "22", "Art/d.json": None})
    assert (game.report(), game.report("Baking.full.report.json")) == (result.report, full)
    keys = ("inputFiles", "outputsScheduled", "outputsUpToDate", "filesChanged", "changedBytes", "filesUnchanged")
    assert [result.report["totals"][key] for key in (*keys, "outdatedFilesDeleted")] == [4, 2, 2, 1, 2, 1, 1]
    image, copy = result.report["bakers"]
    assert (image["details"]["counters"]["collections"], image["outputs"]["cacheHitPercent"]) == (1, 200 / 3)
    assert copy["outputs"]["changed"]["largest"] == [{"path": "Art/c.json", "bytes": 2}]
    assert [row["extension"] for row in full["packs"][0]["inputs"]["byExtension"]] == ["<none>", "json", "png"]
    assert [report["measurementScope"]["completeCorpusDetails"] for report in (full, result.report)] == [True, False]
    assert result.report["gpubake"]["device"] == "CPU"


def test_a_failed_bake_is_reported_and_keeps_the_last_full_report(game):
    game.bake({"Art/a.png": DOT})
    full = game.report()
    game.write({"Art/bad.png": "", "Art/a.fos": "", "Game.fomain": pack("Art", "Image RawCopy AngelScript")})
    game.try_bake(force=True)
    report = game.report()
    assert (report["status"], game.report("Baking.full.report.json")) == ("failed", full)
    assert "bad.png: is empty" in report["failureMessage"]
    assert {baker["name"]: baker["status"] for baker in report["bakers"]} == {
        "Image": "failed", "AngelScript": "not_run", "RawCopy": "success",
    }  # fmt: skip


def test_a_missing_input_is_reported_and_removes_nothing(game):
    game.bake({"Art/a.json": ""})
    with pytest.raises(ConfigError):
        game.bake({"Game.fomain": pack("Art", "RawCopy", "Typo")})
    assert (game.report()["status"], "Typo" in game.report()["failureMessage"]) == ("failed", True)
    assert game.tree() == {"Art/a.json": b""}


def test_a_report_that_cannot_be_written_fails_the_bake(game):
    game.bake({"Art/a.json": ""})
    (game.output / "Baking.full.report.json").unlink()
    (game.output / "Baking.full.report.json").mkdir()
    assert "Baking.full.report.json cannot be written" in game.try_bake(force=True).failures[0]
