"""`gpubake mesh-maps settings`, which saves settings without baking."""

from pathlib import Path

import pytest

import gpubake
from gpubake.cli import main
from tests.support.map_projects import MAPS, SETTINGS, everything
from tests.support.surfaces import floor, save


def test_it_saves_what_is_given_keeps_the_rest_and_prints_all(capsys):
    assert main(["mesh-maps", "settings"]) == 0
    assert everything() == {}
    save(SETTINGS, "gutter: 7  # agreed\nstudioKey: 1\n")
    assert main(["mesh-maps", "settings", "--resolution", "64x32", "--no-dither"]) == 0
    assert {"resolution  64x32", "gutter  7", "dither  false"} <= set(capsys.readouterr().out.splitlines())

    expected = gpubake.MeshMapSettings(resolution=64, resolution_y=32, gutter=7, dither=False)
    assert (gpubake.load_mesh_map_settings(), MAPS.exists()) == (expected, False)
    assert "studioKey" in SETTINGS.read_text()
    assert "# agreed" in Path("Library/ReplacedFiles/1", SETTINGS.name).read_text()


def test_a_wrong_value_or_project_changes_nothing():
    assert main(["mesh-maps", "settings", "--samples", "0"]) == 2
    with pytest.raises(gpubake.ConfigError, match="Nowhere"):
        gpubake.save_mesh_map_settings("Nowhere", samples=4)
    assert everything() == {}


def test_a_saved_setting_reaches_every_set_even_if_a_bake_had_saved_it_before():
    for name, side in (("A", "8"), ("B", "16")):
        assert main(["mesh-maps", "bake", str(save(f"{name}.obj", floor(name=name))), "--resolution", side]) == 0
    assert gpubake.rebake_mesh_maps(dry_run=True).baked == {}
    assert gpubake.save_mesh_map_settings(resolution=16).resolution == 16
    assert gpubake.rebake_mesh_maps().baked == {"A": ["the setting resolution changed from 8 to 16"]}
