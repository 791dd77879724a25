"""Handover to a real 2026.08 baker, built with particles. GPUBAKE_TEST_ENGINE_BAKER names it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.files import SHARED, needs_shared

ENGINE = os.environ.get("GPUBAKE_TEST_ENGINE_BAKER")
pytestmark = [needs_shared, pytest.mark.skipif(not ENGINE, reason="GPUBAKE_TEST_ENGINE_BAKER is not set")]
CASES = ["data-game", *sorted(path.parent.name for path in SHARED.glob("conformance/particle-*/expected"))]


def copy_case(game, case, monkeypatch):
    shutil.copytree(
        SHARED / "conformance" / case / "project", game.root, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    for folder in (game.root, *game.root.glob("**/")):
        folder.chmod(0o755)
    monkeypatch.setenv("GPUBAKE_ENGINE_PROFILE", "2026.08")
    game.options["engine_baker"] = ENGINE


def test_conformance():
    command = f"'{sys.executable}' -m gpubake --engine-baker '{ENGINE}'"
    check = [sys.executable, SHARED / "tools/conformance.py", "data-game", "particle-*", "--command", command]
    run = subprocess.run(check, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("case", CASES)
def test_a_plain_engine_bake_afterwards_rewrites_nothing(game, monkeypatch, case):
    copy_case(game, case, monkeypatch)
    game.bake()
    for source in game.root.glob("[!B]*/**/*.*"):
        source.touch()
    game.bake()
    before = game.tree()
    subprocess.run([ENGINE, "-ApplyConfig", "Game.fomain"], check=True, capture_output=True, timeout=60)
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
