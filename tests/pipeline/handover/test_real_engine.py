"""Handover to a real 2026.08 baker, built with particles. GPUBAKE_TEST_ENGINE_BAKER names it.

With its sources in GPUBAKE_TEST_ENGINE_DIR, Metadata and the data bakers are also tried as gpubake's own.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from gpubake.formats.fopro import read_prototypes
from tests.properties.test_property_values import GOOD_ITEM, GOOD_TAGS
from tests.support.files import SHARED, needs_shared, read_tree
from tests.support.game import pack
from tests.support.natives import script
from tests.support.world import TAGS

ENGINE = os.environ.get("GPUBAKE_TEST_ENGINE_BAKER")
pytestmark = [needs_shared, pytest.mark.skipif(not ENGINE, reason="GPUBAKE_TEST_ENGINE_BAKER is not set")]
SOURCES = os.environ.get("GPUBAKE_TEST_ENGINE_DIR")
needs_sources = pytest.mark.skipif(not SOURCES, reason="GPUBAKE_TEST_ENGINE_DIR is not set")
CASES = ["data-game", *sorted(path.parent.name for path in SHARED.glob("conformance/particle-*/expected"))]
MODELS = ["model-layers", "model-anim-external", "model-includes"]


def copy_case(game, case, monkeypatch):
    shutil.copytree(
        SHARED / "conformance" / case / "project", game.root, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    for folder in (game.root, *game.root.glob("**/")):
        folder.chmod(0o755)
    monkeypatch.setenv("GPUBAKE_ENGINE_PROFILE", "2026.08")
    game.options["engine_baker"] = ENGINE


def link_sources(game):
    (game.root / "Engine").symlink_to(os.path.abspath(SOURCES))


def plain_bake(*options):
    subprocess.run([ENGINE, "-ApplyConfig", "Game.fomain", *options], check=True, capture_output=True, timeout=60)


def assert_is_a_plain_bakes_tree(game):
    """But for the order of prototypes, which is that of the engine's hash table."""
    plain_bake("-Baking.BakeOutput", "Plain")
    ours, theirs = (
        {path: read_prototypes(data) if ".fopro-bin" in path else data for path, data in read_tree(root).items()}
        for root in (game.output, game.root / "Plain")
    )
    assert ours == theirs


def test_conformance():
    command = f"'{sys.executable}' -m gpubake --engine-baker '{ENGINE}'" + f" --engine-dir '{SOURCES}'" * bool(SOURCES)
    cases = ["data-*" if SOURCES else "data-game", "particle-*"]
    check = [sys.executable, SHARED / "tools/conformance.py", *cases, "--command", command]
    run = subprocess.run(check, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("case", [*CASES, *(pytest.param(case, marks=needs_sources) for case in MODELS)])
def test_a_plain_engine_bake_afterwards_rewrites_nothing(game, monkeypatch, case):
    copy_case(game, case, monkeypatch)
    if case in MODELS:  # the build hash comes from the engine's baker, so it must have something to do
        game.write({"Game.fomain": (game.root / "Game.fomain").read_text() + "\n" + pack("Fx", "Particle", "Scripts")})
        game.options["hand_over"] = ["Particle"]
        link_sources(game)
    if case.startswith("particle-"):  # likewise, and the engine trusts an effect only by its own notes on it
        game.options["hand_over"] = ["Particle"]
    game.bake()
    for source in game.root.glob("[!B]*/**/*.*"):
        if "Engine" not in source.parts:
            source.touch()
    game.bake()
    before = game.tree()
    plain_bake()
    report = json.loads((game.output / "Baking.report.json").read_text())
    assert (report["mode"]["rebuildReason"], report["totals"]["filesChanged"]) == ("incremental", 0)
    assert {baker["name"] for baker in report["bakers"] if baker["outputs"]["submitCalls"]} <= {"Config"}
    assert game.tree() == before
    assert game.bake().baked == {}


def test_edits_that_the_engine_alone_would_miss(game, monkeypatch):
    copy_case(game, "data-game", monkeypatch)
    game.bake()
    items = game.root / "Content/Items.fopro"
    items.write_bytes(items.read_bytes() + b"\n[ProtoItem]\n$Name = Added\n")
    os.utime(items, (1, 1))
    game.rebake({"VERSION": "9.9"})
    assert b"Added" in game.tree()["Protos/Protos.fopro-bin-server"]
    game.write({"Art/Icons/box.icon": None})
    assert "Icons/box.icon not found" in game.try_bake().failures[0]


@needs_sources
@pytest.mark.parametrize("bakers", ["Metadata", "Metadata ProtoText"], ids=["a pack of its own", "a shared pack"])
def test_with_our_metadata_an_edited_tag_gives_a_plain_bakes_tree(game, monkeypatch, bakers):
    copy_case(game, "data-game", monkeypatch)
    link_sources(game)
    config = (game.root / "Game.fomain").read_text()
    game.write({"Game.fomain": config.replace("Bakers = Metadata", f"Bakers = {bakers}")})
    game.options["hand_over"] = bakers.split()[1:]
    assert game.bake().baked["Metadata/Metadata.fometa-client"] == "it is new"
    before = game.tree()

    game.write({"Scripts/A.fos": "///@ Property Item Common int64 First\n"})
    os.utime(game.root / "Scripts/A.fos", (1, 1))
    game.bake()
    assert game.tree()["Protos/Protos.fopro-bin-server"] != before["Protos/Protos.fopro-bin-server"]
    assert_is_a_plain_bakes_tree(game)

    plain_bake()
    assert game.report()["totals"]["filesChanged"] == 0
    assert game.bake().baked == {}


@needs_sources
def test_sources_that_are_not_the_engines_own_are_noticed_in_a_shared_pack(game, monkeypatch):
    copy_case(game, "data-game", monkeypatch)
    link_sources(game)
    config = (game.root / "Game.fomain").read_text().replace("Bakers = Metadata", "Bakers = Metadata ProtoText")
    game.options["hand_over"] = ["ProtoText"]
    game.write({"Game.fomain": config, "Scripts/A.fos": "///@ Enum Tier None = 0\n///@ Enum Tier Top\n"})
    game.write({"CMakeLists.txt": "AddEngineSources(COMMON a.h)", "a.h": "///@ ExportEnum\nenum class Tier {A = 5};"})
    assert "the engine's baker makes other bytes" in game.try_bake().failures[0]


def test_a_late_baker_sees_our_outputs_in_its_own_pack(game, monkeypatch):
    copy_case(game, "data-game", monkeypatch)
    config = (game.root / "Game.fomain").read_text().replace("Bakers = Proto\n", "Bakers = RawCopy Proto\n")
    shutil.move(game.root / "Art/Icons", game.root / "Content/Icons")
    game.bake({"Game.fomain": config})
    assert "Protos/Icons/box.icon" in game.tree()
    assert_is_a_plain_bakes_tree(game)


@needs_sources
def test_a_handed_model_info_sees_our_meshes_and_follows_our_metadata(game, monkeypatch):
    copy_case(game, "model-static-info", monkeypatch)
    link_sources(game)
    game.options["hand_over"] = ["ModelInfo"]
    game.bake()
    made = game.bake({"Scripts/New.fos": "///@ Enum Slot Hat\n"}).baked
    assert {made[path] for path in made if path.endswith(".fo3d")} == {
        "by the engine's baker: other bakers' outputs changed"
    }


@needs_sources
@pytest.mark.parametrize("handed", ["", "Config", "ProtoText", "Proto", "Map", "Metadata"])
def test_any_data_baker_may_be_handed_over(game, monkeypatch, handed):
    copy_case(game, "data-game", monkeypatch)
    link_sources(game)
    game.options["hand_over"] = handed.split()
    game.bake()
    items = (game.root / "Content/Items.fopro").read_bytes()
    game.write({"Content/Items.fopro": items.replace(b"Price = 10", b"Price = 11")})
    os.utime(game.root / "Content/Items.fopro", (1, 1))
    assert "Maps/Square.fomap-bin-server" in game.bake().baked
    assert_is_a_plain_bakes_tree(game)
    plain_bake()
    assert game.report()["totals"]["filesChanged"] == 0


@needs_sources
def test_every_type_of_property_is_as_the_engine_bakes_it(game, monkeypatch):
    copy_case(game, "data-game", monkeypatch)
    link_sources(game)
    for path in [path for folder in ("Scripts", "Content", "Maps") for path in game.root.glob(f"{folder}/**/*.*")]:
        path.unlink()
    made = game.bake(
        {"Scripts/a.fos": script(*TAGS, *GOOD_TAGS) + "namespace a { void F() {} }", "Content/a.fopro": GOOD_ITEM}
    )
    assert made.baked["Protos/Protos.fopro-bin-server"] == "it is new"
    assert_is_a_plain_bakes_tree(game)


@pytest.mark.parametrize("only_ascii", [False, True])
def test_odd_arguments_reach_the_engine_as_they_were_meant(game, monkeypatch, only_ascii):
    copy_case(game, "data-game", monkeypatch)
    monkeypatch.setattr("gpubake.pipeline.handover.arguments.ONLY_ASCII", only_ascii)
    output = game.root / ("игра" if os.name == "nt" else "игра\\repos")
    game.bake(output=output, settings={"Common.GameName": "Имя", "Network.ServerPort": "-5"})
    log = (output / ".gpubake/engine.log").read_text("utf-8")
    assert "Protos/Protos.fopro-bin-server" in read_tree(output)
    assert re.search(r"Set Network.ServerPort to +-5", log)
    assert only_ascii or "Set Common.GameName to Имя" in log
