"""Mesh maps in the shared cache."""

from pathlib import Path

import pytest

from gpubake.cli import main
from tests.support.surfaces import cube, save


@pytest.fixture
def bake_checkout(tmp_path, monkeypatch, capsys):
    """Bakes in a new folder. Returns whether the maps were fetched, and their files."""

    def run(name, *arguments, high=1.05):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        save(Path("low.obj"), cube())
        save(Path("high.obj"), cube(high))
        command = ["mesh-maps", "bake", "low.obj", "--high", "high.obj", "--resolution=16", "--cache=../cache"]
        assert main([*command, *arguments]) == 0
        maps = {path.name: path.read_bytes() for path in Path().rglob("*.png")}
        assert maps
        return "from the cache" in capsys.readouterr().out, maps

    return run


def test_a_second_checkout_fetches_the_same_maps(bake_checkout):
    was_fetched, maps = bake_checkout("first")
    assert not was_fetched
    assert bake_checkout("second") == (True, maps)


def test_another_mesh_or_setting_misses(bake_checkout):
    bake_checkout("first")
    assert not bake_checkout("other mesh", high=1.06)[0]
    assert not bake_checkout("other setting", "--resolution=8")[0]


def test_a_damaged_entry_is_baked_again(bake_checkout, team):
    first = bake_checkout("first")
    [entry] = team.entries()
    entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    assert bake_checkout("second") == first
