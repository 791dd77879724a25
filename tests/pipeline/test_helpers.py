"""Helper processes give what threads give, for every kind of baker and on every system."""

import shutil
import threading
import zipfile

import gpubake
from gpubake.pipeline.planning import assignments
from tests.support import fbx
from tests.support.files import PACK, read_tree
from tests.support.game import ROOT, pack, picture


def test_the_example_with_an_archive_and_a_bad_file(tmp_path, use_helpers):
    shutil.copytree(ROOT / "examples", tmp_path / "Game", ignore=shutil.ignore_patterns("Baking*"))
    [config] = (tmp_path / "Game").glob("*.fomain")
    config.write_text(config.read_text() + "\n" + pack("More", "Image ModelMesh ModelInfo", more="InputFiles = a.zip"))
    (tmp_path / "Game/More").mkdir()
    with zipfile.ZipFile(tmp_path / "Game/a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(50):
            archive.writestr(f"{number % 4}/{number}.png", picture(number))
        archive.writestr("bad.png", "")
        archive.writestr("box.obj", "o Box\nv 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n")
        archive.writestr("box.fo3d", "Model box.obj")
        archive.writestr("man.fbx", fbx.fbx(*fbx.character(0, 50, 3, 1)))

    def bake(output):
        try:
            result = gpubake.bake(gpubake.load_project(config, output=tmp_path / output), jobs=2)
        except gpubake.BakeFailed as failed:
            result = failed.result
        details = [baker.get("details") for baker in result.report["bakers"]]
        return result.failures, result.baked, details, read_tree(tmp_path / output)

    on_threads = bake("Threads")
    helpers = use_helpers()
    assert bake("Helpers") == on_threads
    assert helpers
    assert len(on_threads[0]) == 1
    assert bake("Helpers")[:2] == (on_threads[0], {})


def test_a_helper_replaces_only_what_is_known_to_be_baked(game, use_helpers, caplog):
    game.bake({"Art/a.json": "1", "Art/b.json": "1", "Art/c.json": "1"})
    game.write({"Baking/Art/a.json": "my work", "Art/a.json": "2", "Art/b.json": "2"})
    untouched = (game.output / "Art/c.json").stat()
    helpers = use_helpers()
    game.bake(force=True)
    assert helpers
    assert game.tree() == {"Art/a.json": b"2", "Art/b.json": b"2", "Art/c.json": b"1"}
    assert game.displaced() == {"1/Art/a.json": b"my work"}
    assert "a.json is not known to be gpubake's work" in caplog.text
    assert (game.output / "Art/c.json").stat().st_ino == untouched.st_ino


def test_a_program_with_threads_gets_helpers_too(game, use_helpers):
    helpers = use_helpers()
    baking = threading.Thread(target=game.bake, args=[{"Art/a.png": picture(0)}])
    baking.start()
    baking.join()
    assert helpers
    assert "Art/a.png" in game.tree()


def test_a_baker_that_no_helper_can_import_runs_on_threads(game, use_helpers, monkeypatch):
    class Reverse(gpubake.Baker):
        def jobs(self, pack, names):
            return [gpubake.Job(name, name) for name in names]

        def bake(self, job, reader):
            return gpubake.Baked(job, reader.read(job.source)[::-1])

    monkeypatch.setattr(assignments, "load_added", lambda _: Reverse)
    helpers = use_helpers()
    game.bake({"Game.fomain": pack("Art", "Reverse"), "Art/a": "abc"})
    assert (game.tree(), helpers) == ({"Art/a": b"cba"}, set())


def test_the_cache_is_filled_from_helpers(game, use_helpers, tmp_path):
    helpers = use_helpers()
    files = {"Game.fomain": PACK.replace("Image", "ModelMesh"), "Art/a.obj": "v 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n"}
    game.bake(files, cache=tmp_path / "cache")
    assert helpers
    assert game.try_bake(output=tmp_path / "Second", cache=tmp_path / "cache").from_cache == 1


def test_verify_and_preview(game, use_helpers, tmp_path):
    game.bake({f"Art/{number}.png": picture(number) for number in range(9)})
    expected = gpubake.verify(game.root), gpubake.preview(game.root).read_bytes()
    helpers = use_helpers()
    assert gpubake.verify(game.root) == expected[0]
    after_verify = len(helpers)
    assert gpubake.preview(game.root).read_bytes() == expected[1]
    assert 0 < after_verify < len(helpers)
