"""What a run writes, removes and leaves alone."""

import json
import subprocess
import sys

import pytest

import gpubake
from gpubake.atlas import output_folder
from tests.support.atlases import check_atlas, figures
from tests.support.files import DOT, disc, read_tree, write_tree
from tests.support.game import ROOT

FIGURES = figures(12)


def stamps(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in (folder, *folder.rglob("*"))}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_nothing_is_written_when_nothing_has_changed(pack, tmp_path):
    pack(FIGURES, "--format=godot")
    before = stamps(tmp_path / "out")
    assert "Up to date" in pack(FIGURES, "--format=godot", "--format=json").out  # the sources have new dates
    assert stamps(tmp_path / "out") == before


def test_a_run_with_nothing_to_do_imports_no_numpy(pack, tmp_path):
    pack({"a.png": DOT})
    script = "import sys, gpubake; print(gpubake.make_atlas(*sys.argv[1:]).written, 'numpy' in sys.modules)"
    command = [sys.executable, "-c", script, tmp_path / "art", tmp_path / "out"]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "[] False\n"


def test_only_what_has_changed_is_written(tmp_path):
    def written(**settings):
        return [path.name for path in gpubake.make_atlas("art", "out", gpubake.AtlasSettings(**settings)).written]

    write_tree(tmp_path / "art", {"a.png": disc(9), "b.png": DOT, "c.txt": ""})
    atlas = gpubake.make_atlas("art", "out")
    assert (atlas.frame_count, atlas.passed_over, len(atlas.pages)) == (2, ["c.txt"], 1)
    assert gpubake.make_atlas("art", "out") == atlas._replace(written=[])

    (tmp_path / "art/b.png").rename(tmp_path / "art/c.png")
    assert written() == ["atlas-0.json"]
    (tmp_path / "out/atlas-0.png").unlink()
    assert written() == ["atlas-0.png"]
    write_tree(tmp_path / "art", {"a.png": disc(10)})
    assert written() == written(padding=3) == ["atlas-0.json", "atlas-0.png"]

    description = tmp_path / "out/atlas-0.json"
    description.write_bytes(description.read_bytes().replace(b"\n", b"\r\n"))  # as Git checks it out on Windows
    assert written(padding=3) == []


def test_the_files_of_a_larger_atlas_go(pack, tmp_path):
    assert len(pack(FIGURES, "--max-size=64", "--format=cocos", "--format=godot").pages) > 2
    write_tree(tmp_path / "out", {"notes.txt": "mine", "atlas-99.png": "mine", "atlas-1.json": "edited"})
    result = pack({})
    assert names_in(tmp_path / "out") == ["atlas-0.json", "atlas-0.png", "atlas-99.png", "notes.txt"]
    assert read_tree(tmp_path / "out/.displaced") == {"1/atlas-1.json": b"edited"}
    assert "atlas-99.png is not part of the atlas" in result.err and "Wrote 2 files and removed" in result.out


def test_a_file_in_the_way_is_set_aside(pack, tmp_path):
    write_tree(tmp_path / "out", {"atlas-0.png": "the only copy"})
    check_atlas(pack(FIGURES), FIGURES)
    assert read_tree(tmp_path / "out/.displaced") == {"1/atlas-0.png": b"the only copy"}


def test_a_receipt_cannot_remove_a_file_that_is_no_part_of_an_atlas(pack, tmp_path):
    pack({"a.png": DOT})
    path = tmp_path / "out/.gpubake-atlas/receipt.json"
    receipt = json.loads(path.read_bytes())
    digest = output_folder.digest_of_output("a.png", DOT)
    (tmp_path / "out/atlas-frames").mkdir()
    receipt["digests"] |= {"../art/a.png": [digest], "atlas-frames/../../art/a.png": [digest]}
    path.write_text(json.dumps(receipt))
    assert pack({}, "--padding=3").code == 0 and (tmp_path / "art/a.png").exists()
    path.write_text("[")
    assert "set aside" not in pack({}, "--padding=3").err


def test_a_failure_leaves_the_old_atlas(pack, tmp_path):
    pack(FIGURES)
    before = read_tree(tmp_path / "out")
    assert pack({"bad.png": b"?"}).code == 1
    assert read_tree(tmp_path / "out") == before


@pytest.mark.parametrize(("mishap", "code"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left"), 1)])
def test_a_run_that_ends_half_way_is_mended_by_the_next(pack, tmp_path, monkeypatch, mishap, code):
    def replace_file(draft, path):
        if path.name == "atlas-1.png":
            raise mishap
        draft.replace(path)

    pack(FIGURES, "--max-size=64")
    with monkeypatch.context() as patch:
        patch.setattr(output_folder, "replace_file", replace_file)
        assert pack({}, "--max-size=80").code == code
    assert names_in(tmp_path / "out/.gpubake-atlas") == ["lock", "receipt.json"]
    check_atlas(pack({}, "--max-size=64"), FIGURES)
    assert not (tmp_path / "out/.displaced").exists()


def test_no_atlas_is_read_as_input(pack, tmp_path):
    pack(FIGURES, "--format=godot", output="art/other")
    write_tree(tmp_path / "art/out", {"sub/mine.png": DOT, "atlas-0.png": DOT})
    for _ in range(2):
        atlas = pack({}, output="art/out")
        check_atlas(atlas, FIGURES)
        assert [line.rpartition(": ")[2] for line in atlas.err.splitlines() if "passed" in line] == ["out/sub/mine.png"]
    assert "Up to date" in atlas.out


def test_the_output_may_hold_the_images_folder_but_not_be_it(pack):
    check_atlas(pack(FIGURES, output="."), FIGURES)
    assert [pack({}, output=output).code for output in ("art", "art/0figure.png", "art/0figure.png/out")] == [2, 2, 1]
