"""The bake command, from arguments to the tree."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpubake.bakers.image.mesh_choice import MeshSettings
from gpubake.cli import main
from gpubake.cpu_fallback.launcher import Cpu
from gpubake.formats.sprite import decode_sprite
from gpubake.selftest.sprites import sample_frames
from tests.support.files import DOT, PACK, frm, png, read_tree, rgba
from tests.support.judge import judge
from tests.support.shapes import SLIVER

ROOT = Path(__file__).parents[2]
ART = {f"Art/{index}.png": png(rgba(alpha)) for index, alpha in enumerate(sample_frames(40))}


def test_example_bakes_to_sound_meshes_of_every_family(tmp_path):
    example = str(ROOT / "examples")
    assert main([example, "--output", "Quad", "--set", "SpriteMesh.Enabled=False"]) == 0
    assert main([example, "--output", "Mesh"]) == 0
    quads, meshes = read_tree(tmp_path / "Quad/Art/art"), read_tree(tmp_path / "Mesh/Art/art")
    verdicts = {
        name: judge(decode_sprite(quads[name]).frames()[0], decode_sprite(data).frames()[0], MeshSettings())
        for name, data in meshes.items()
    }
    assert all(verdict.score > 0 for verdict in verdicts.values())
    assert verdicts["portal.png"].cover.interiors
    assert len(verdicts["sparks.png"].cover.geoms) > 2


def test_plain_folder_bakes_with_meshes_and_never_reads_its_own_output(bake, tmp_path):
    first = bake({"мои спрайты/a.png": png(rgba(SLIVER))}, "мои спрайты", config=None)
    tree = read_tree(tmp_path / "мои спрайты/Baking")
    assert decode_sprite(tree["мои спрайты/a.png"]).frames()[0].mesh is not None
    assert "Baked 2 files" in first.out
    assert "Meshes save 8" in first.out
    assert bake({}, "мои спрайты", "--output", "Other", config=None).code == 0
    assert read_tree(tmp_path / "Other") == tree


def test_index_describes_the_cropped_frames(bake):
    result = bake({"Art/a.png": png(rgba(SLIVER))}, "--set", "SpriteMesh.Enabled=True")
    [frame] = result.sprite("a.png").frames()
    index = result.tree["Art/SpriteInfo/Art.foinfo"].decode()
    assert frame.pixels.shape[:2] != SLIVER.shape
    assert f"OffsetsY = {frame.offset[1]}\nWidths = {frame.pixels.shape[1]}\n" in index


def test_bytes_are_the_same_for_any_threads_and_batch_size(bake, tmp_path, monkeypatch):
    expected = bake(ART, "--jobs", "1", "--set", "SpriteMesh.Enabled=1").tree
    assert len(expected) == 41
    for jobs, pixels in ((7, 1 << 20), (2, 1), (3, 9000)):
        monkeypatch.setattr(Cpu, "batch_pixels", pixels)
        assert main(["--jobs", str(jobs), "--set", "SpriteMesh.Enabled=1", "--output", f"Out{jobs}"]) == 0
        assert read_tree(tmp_path / f"Out{jobs}") == expected


def test_engine_spelling_mixes_with_ours(bake, tmp_path):
    config = PACK + "[SubConfig]\nName = S\nBaking.RawCopyFileExtensions = txt"
    arguments = "-ApplyConfig P/G.fomain -SpriteMesh.Enabled -ApplySubConfig S --quiet -Baking.BakeOutput Out"
    result = bake({"P/G.fomain": config, "P/Art/a.txt": "t", "P/Art/b.png": ART["Art/0.png"]}, *arguments.split())
    tree = read_tree(tmp_path / "Out")
    assert (result.code, result.out, tree["Art/a.txt"]) == (0, "", b"t")
    assert decode_sprite(tree["Art/b.png"]).frames()[0].mesh is not None


def test_every_failing_file_is_reported_in_one_run(bake):
    config = PACK + PACK.replace("Art", "Gui")
    result = bake({"Art/a.png": "", "Art/b.tga": "x", "Gui/c.frm": "x", "Gui/ok.json": "1"}, config=config)
    assert [line.split(":")[1] for line in result.err.splitlines()[:3]] == [" Art/a.png", " Art/b.tga", " Gui/c.frm"]
    assert (result.code, result.tree) == (1, {"Gui/ok.json": b"1"})


def test_a_baker_that_gpubake_lacks_fails_the_bake_unless_left_out(bake):
    files, config = {"Art/a.png": DOT, "Art/b.json": ""}, PACK.replace("RawCopy", "RawCopy AngelScript")
    assert list(bake(files, "--only", "RawCopy", config=config).tree) == ["Art/b.json"]
    assert bake(files, config=config).code == 0  # it has no files yet
    result = bake({"Art/fire.fos": ""}, config=config)
    assert (result.code, len(result.tree)) == (1, 3)
    assert "--skip AngelScript" in result.err
    config = config.replace("AngelScript", "AngelScript Dialog")
    assert bake(files, "--skip", "AngelScript", "--skip", "Dialog", config=config).code == 0
    assert bake(files, "--skip", "Imgae").code == 2


def test_two_sources_for_one_output_are_both_named(bake):
    result = bake({"Art/a.frm": frm([[[[1]]]]), "Art/a.fr0": frm([[[[2]]]]), "Art/ok.png": DOT})
    assert (result.code, list(result.tree)) == (1, ["Art/ok.png"])
    assert "Art/a.fr0 and Art/a.frm" in result.err


@pytest.mark.parametrize("output", [".", "Art", "Art/ui"])
def test_an_output_folder_that_holds_sources_is_refused(bake, tmp_path, output):
    result = bake({"Art/ui/a.png": DOT}, "--output", output)
    assert result.code == 2
    assert read_tree(tmp_path / "Art") == {"ui/a.png": DOT}
    assert not (tmp_path / output / ".gpubake").exists()


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, [], "neither a .fomain nor any images"),
        ({}, ["Gone.fomain"], "Gone.fomain"),
        ({"A.fomain": PACK, "B.fomain": PACK}, [], "A.fomain and B.fomain"),
        ({"A.fomain": PACK}, ["--sub-config", "S"], "no sub-config 'S'"),
        ({"A.fomain": PACK}, ["--engine-profile", "1999"], "2026.10"),
    ],
)
def test_wrong_usage_exits_2(bake, files, arguments, message):
    result = bake(files, *arguments, config=None)
    assert result.code == 2
    assert message in result.err


def test_progress_is_shown_only_on_a_terminal(bake, monkeypatch):
    assert bake(ART).err == ""
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    bake(ART, "--force")
    assert "/40" in terminal.getvalue()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], "numpy"), (["-SpriteMesh.Enabled", "--force"], "numba"), (["-SpriteMesh.Enabled"], "numpy")],
)
def test_heavy_imports_wait_until_they_are_needed(bake, arguments, unwanted):
    """Unforced, there is nothing to do. Forced, the kernels are compiled already."""
    bake({"Art/a.png": DOT}, "-SpriteMesh.Enabled")
    command = [sys.executable, "-X", "importtime", "-m", "gpubake", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": str(ROOT)})
    assert run.returncode == 0
    assert "gpubake.cli" in run.stderr
    assert f" {unwanted}\n" not in run.stderr
