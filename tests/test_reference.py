"""Against the engine's own results, where the reference data lies beside the checkout."""

import json
import os
import runpy
import shutil
import subprocess
import sys

import pytest

from gpubake.cli import main
from tests.support import fbx, models
from tests.support.effects import essentials, need_compilers
from tests.support.files import SHARED, needs_shared, read_tree, without_times

pytestmark = needs_shared

CASES = sorted(case for kind in ("effect", "image", "pack", "text") for case in SHARED.glob(f"conformance/{kind}-*"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_conformance(case, tmp_path, monkeypatch, capsys):
    if case.name.startswith("effect"):
        need_compilers()
    for variant in (case, *sorted(case.glob("variants/*"))):
        output = tmp_path / variant.name
        arguments = [str(case / "project"), "--output", str(output), "--engine-profile", "2026.08"]
        for line in (variant / "options.txt").read_text().splitlines() if variant != case else []:
            kind, value = line.split(" ", 1)
            if kind == "env":
                monkeypatch.setenv(*value.split("=", 1))
            else:
                arguments += ["-ApplySubConfig", value]
        code = main(arguments)
        if (case / "rejected.txt").exists():
            assert code != 0
            assert (case / "rejected.txt").read_text().splitlines()[0] in capsys.readouterr().err
        else:
            assert (code, essentials(read_tree(output))) == (0, essentials(read_tree(variant / "expected")))


@pytest.mark.parametrize("case", sorted(SHARED.glob("conformance/model-*")), ids=lambda case: case.name)
def test_model_conformance(case, tmp_path, capsys):
    """Without the engine's sources, a case that names an enum cannot be baked."""
    sources, project = os.environ.get("GPUBAKE_TEST_ENGINE_DIR"), case / "project"
    arguments = [str(project), "--output", "Baking", "--engine-profile", "2026.08"]
    code = main([*arguments, "--skip", "Effect", *(["--engine-dir", sources] if sources else [])])
    errors, tree = capsys.readouterr().err, read_tree(tmp_path / "Baking")
    if not sources and ("--engine-dir" in errors or case.name == "model-reject-unknown-action"):
        pytest.skip("GPUBAKE_TEST_ENGINE_DIR is not set")
    if (case / "rejected.txt").exists():
        assert code == 1
        assert (case / "rejected.txt").read_text().splitlines()[0] in errors
        assert not any(name.endswith(models.INDEX) for name in tree)
        return
    assert code == 0
    for name, expected in read_tree(case / "expected").items():
        if expected.startswith(b"LFMOD") or name.endswith(models.INDEX):
            models.assert_same_model(name, tree[name], expected)


def test_the_judge_of_poses_notices_a_fifth_of_a_degree(bake):
    def turning(degrees):
        take = fbx.Take("Turn", 1, {("Box", "R"): ([0, 1], [(0, 0, 0), (0, degrees, 0)])})
        files = {"Art/a.fbx": fbx.fbx([fbx.box()], [take]), "Art/a.fo3d": "Model a.fbx Anim 1 1 ModelFile Base"}
        return bake(files, config=models.PACK).tree["Art/a.fo3d"]

    assert 0.03 < models.assert_same_description(turning(20), turning(20.05)) < 0.07
    with pytest.raises(AssertionError):
        models.assert_same_description(turning(20), turning(20.2))


@pytest.mark.parametrize(("name", "lead", "share"), [("legacy", 1.5, 0.98), ("modern", 0.5, 0.95)])
def test_meshes_are_sound_and_beat_the_engine(name, lead, share):
    project = SHARED / "sprites" / name
    assert main([str(project), "--output", "Quad", "--set", "SpriteMesh.Enabled=False"]) == 0
    assert main([str(project), "--output", "Mesh"]) == 0
    check = [sys.executable, SHARED / "tools/sprite_check.py", "Quad", "Mesh", "--peer", project / "engine-scores.csv"]
    totals = json.loads(subprocess.run(check, capture_output=True, text=True).stdout.splitlines()[-1])
    assert (totals["faults"], totals["without_guard_band"]) == (0, 0)
    assert totals["mean_lead"] >= lead
    assert totals["share_at_least_peer"] >= share


def shape(value):
    """Every path of keys in a report. A list counts as one item with the keys of them all."""
    if isinstance(value, dict):
        return {(key, *rest) for key, item in value.items() for rest in shape(item) | {()}}
    return set().union(*map(shape, value)) if isinstance(value, list) else set()


def test_the_report_has_the_engines_keys_and_its_counts_of_the_sources(tmp_path):
    assert main([str(SHARED / "sprites/modern"), "--output", "Baking"]) == 0
    ours = without_times(json.loads((tmp_path / "Baking/Baking.full.report.json").read_text()))
    theirs = without_times(json.loads((SHARED / "formats/sample.report.json").read_text()))
    assert shape(ours) >= shape(theirs)
    assert {path[-1] for path in shape(ours) if path[0] != "gpubake"} == {path[-1] for path in shape(theirs)}
    assert (ours["mode"], ours["packs"][0]["inputs"]) == (theirs["mode"], theirs["packs"][0]["inputs"])
    details, expected = (report["bakers"][0]["details"] for report in (ours, theirs))
    assert (details["counters"], details["histograms"]) == (expected["counters"], expected["histograms"])
    for key in ("settings", "sourceComponentHistogram", "dilatedComponentHistogram"):
        assert details["spriteMesh"][key] == expected["spriteMesh"][key]


@pytest.mark.parametrize("case", sorted(SHARED.glob("conformance/*/project")), ids=lambda case: case.parent.name)
def test_a_bake_from_the_cache_is_the_bake_without(case, tmp_path, capsys):
    """For every native baker: the tree, the messages and the report, whether the bake succeeds or not."""
    sources = os.environ.get("GPUBAKE_TEST_ENGINE_DIR")
    arguments = ["--engine-profile=2026.08", "--cache=cache", "--cache-private", "--jobs=1"]
    arguments += ["--engine-dir", sources] if sources else []
    outcomes = []
    for checkout in (tmp_path / "first", tmp_path / "second/deeper"):
        shutil.copytree(case, checkout, copy_function=shutil.copyfile)
        code = main([str(checkout), "--output", str(checkout / "Out"), *arguments])
        path = checkout / "Out/Baking.report.json"
        report = json.loads(path.read_text().replace(checkout.as_posix(), "")) if path.exists() else {}
        lines = capsys.readouterr().err.replace(str(checkout), "").splitlines()
        messages = sorted(line for line in lines if not line.startswith("note:"))  # only who bakes a file gets those
        outcomes.append((code, messages, read_tree(checkout / "Out"), without_times(report.get("bakers"))))
    assert outcomes[0] == outcomes[1]
    assert (report.get("gpubake", {}).get("cache") or {}).get("stored", 0) == 0


@pytest.mark.parametrize("case", sorted(SHARED.glob("conformance/particle-*")), ids=lambda case: case.name)
def test_particle_conformance(case, tmp_path, capsys):
    code = main([str(case / "project"), "--output", "Baking", "--engine-profile", "2026.08"])
    if (case / "rejected.txt").exists():
        assert code == 1
        assert (case / "rejected.txt").read_text().splitlines()[0] in capsys.readouterr().err
        return
    particles_differ = runpy.run_path(str(SHARED / "tools/conformance.py"))["particles_differ"]
    tree, expected = read_tree(tmp_path / "Baking"), read_tree(case / "expected")
    assert (code, tree.keys()) == (0, expected.keys())
    assert [name for name in tree if particles_differ(expected[name], tree[name])] == []
