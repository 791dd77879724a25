"""The Config baker."""

import pytest

from tests.support.natives import THINGS
from tests.support.world import PACKS, SETTINGS, World

MORE = """
///@ ExportSettings Server
SETTING_GROUP(Baking, virtual Base)
SETTING(float32_t, Kinds, Real);
SETTING(bool, Kinds, Flag);
SETTING(string, Kinds, Text);
SETTING(uint8_t, Kinds, Small);
SETTING(vector<int32_t>, Kinds, List);
SETTING_GROUP_END(Baking);
"""
KINDS = {"Real": "0", "Flag": "False", "Text": "", "Small": "0", "List": ""}
SUBS = "[SubConfig]\nName = Loud\nSound.Volume = +4\nShop.Tax = 0\n"
SUBS += "[SubConfig]\nName = Far\nParent = Loud\nWorld.Size = 0x20\n"
SHOP = "Shop.Tax = 5\nShop.Vault = north\nShop.Lit = True\n"
TAGS = "Setting Common int32 Shop.Tax", "Setting Server string Shop.Vault", "Setting Client bool Shop.Lit"


def shop(root, profile, more=""):
    world = World(root, profile)
    world.declare(*TAGS)
    world.bake({"Game.fomain": SETTINGS + SHOP + more + SUBS + PACKS})
    return world


def own(lines):
    return [line for line in lines if not line.startswith("Baking.")]


def test_each_sub_config_and_side_has_what_is_not_zero(tmp_path):
    world = shop(tmp_path, "2026.08")
    assert own(world.config()) == ["Shop.Lit=1", "Shop.Tax=5", "Shop.Vault=north", "Sound.Volume=3", "World.Size=10"]
    assert world.config(side="client") == ["Shop.Lit=1", "Shop.Tax=5", "Sound.Volume=3", "World.Size=10"]
    assert world.config("Far", "client") == ["Shop.Lit=1", "Sound.Volume=7", "World.Size=32"]


def test_2026_10_leaves_out_what_the_metadata_has_and_lists_the_packs(tmp_path):
    world = shop(tmp_path, "2026.10", "Baking.BootstrapGameSettings = Shop.Vault\n")
    trailer = ["[ResourcePack]", "Name=Metadata", "[ResourcePack]", "Name=Configs", "ServerOnly=1"]
    trailer += [line for name in ("Art", "Protos", "Texts", "Maps") for line in ("[ResourcePack]", f"Name={name}")]
    assert own(world.config()) == ["Shop.Vault=north", "Sound.Volume=3", "World.Size=10", *trailer]
    assert world.config("Loud", "client") == ["Shop.Tax=0", "Sound.Volume=7", "World.Size=10", *trailer]
    world.rebake(settings={"Shop.Tax": "0"})
    assert ("Shop.Tax=5" in world.config(), "Shop.Tax=0" in world.config("Loud")) == (True, False)
    assert (
        "no Setting tag declares 'Shop.Til'" in world.faults(settings={"Baking.BootstrapGameSettings": "Shop.Til"})[0]
    )


@pytest.fixture
def configure(tmp_path):
    world = World(tmp_path)
    world.write({THINGS: (tmp_path / THINGS).read_text() + MORE})

    def run(**values):
        lines = "".join(f"Kinds.{name} = {text}\n" for name, text in (KINDS | values).items() if text is not None)
        return world.faults({"Game.fomain": lines + SETTINGS + PACKS})

    return world, run


@pytest.mark.parametrize(
    ("name", "text", "baked"),
    [
        ("Real", "0.10", "0.1"),
        ("Real", "2.0", "2"),
        ("Real", "1000000", "1e+06"),
        ("Real", "16777217", "16777216"),
        ("Real", "3.4028235e38", "3.4028235e+38"),
        ("Flag", "TRUE", "1"),
        ("Text", '"a b"', "a b"),
        ("Text", "$FILE{VERSION}", "1.2"),
        ("List", "1  0x10", "1 16"),
    ],
)
def test_a_value_is_written_as_its_type_prints(configure, name, text, baked):
    world, run = configure
    world.write({"VERSION": "1.2\n"})
    assert run(**{name: text}) == []
    assert [line for line in world.config() if line.startswith("Kinds.")] == [f"Kinds.{name}={baked}"]


def test_faults_are_told_with_their_lines(configure):
    assert configure[1](Real="fast", Small="256", List=None) == [
        "Game.fomain: the setting Kinds.List has no value; the engine wants one for each",
        "Game.fomain:1: Kinds.Real: 'fast' is not a number",
        "Game.fomain:4: Kinds.Small: '256' is not from 0 to 255",
    ]


def test_it_follows_files_and_variables_but_not_overrides(configure, monkeypatch):
    world, run = configure
    world.write({"VERSION": "1"})
    monkeypatch.setenv("SMALL", "1")
    run(Text="$FILE{VERSION}", Small="$ENV{SMALL}")
    assert world.bake(settings={"World.Size": "99"}).baked == {}
    world.rebake({"VERSION": "2.5"})
    monkeypatch.setenv("SMALL", "7")
    world.rebake()
    assert {"Kinds.Text=2.5", "Kinds.Small=7"} <= set(world.config())
