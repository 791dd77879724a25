"""What gpubake does not know about the data bakers' formats goes to the engine, or stops the bake."""

import pytest

from tests.support.game import pack
from tests.support.natives import CONFIG, LIST, THINGS
from tests.support.world import PACKS, SETTINGS, World, item

PROPERTY = "class ItemProperties\n{{\n///@ ExportProperty Common {}\nFO_ENTITY_PROPERTY({}, Odd);\n}};\n"
UNKNOWNS = {
    "the unknown type set<int32_t>": (THINGS, PROPERTY.format("", "set<int32_t>"), "Proto"),
    "the unknown flag Packed": (THINGS, PROPERTY.format("Packed", "int32_t"), "Proto"),
    "the unknown type color": (
        THINGS,
        "///@ ExportSettings Common\nSETTING_GROUP(A)\nSETTING(color, World, Sky);\nSETTING_GROUP_END(A)\n",
        "Config",
    ),
}


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    world.write({"Content/a.fopro": item("A"), "Maps/Town.fomap": "[ProtoMap]\n"})
    return world


@pytest.mark.parametrize("cause", UNKNOWNS)
def test_an_unknown_type_or_flag(world, fake_baker, cause):
    file, text, baker = UNKNOWNS[cause]
    world.write({"Game.fomain": SETTINGS + CONFIG + pack("Own", baker, "Content")})
    world.write({"Content/a.fopro": "", file: (world.root / file).read_text() + text})
    assert cause in "".join(world.faults())
    assert not any(path.startswith("Own/") for path in world.tree())
    made = world.bake(engine_baker=fake_baker.path).baked
    assert {reason.partition(":")[0] for path, reason in made.items() if path.startswith("Own/")} == {
        "by the engine's baker"
    }


def test_an_unknown_version_of_maps(world):
    faults = world.faults({"Engine/Source/Common/MapLoader.h": "constexpr uint32_t BAKED_MAP_FILE_VERSION = 2;"})
    assert [("BAKED_MAP_FILE_VERSION is 2" in fault) for fault in faults] == [True]
    assert {path.partition("/")[0] for path in world.tree()} == {"Metadata", "Configs", "Art", "Protos", "Texts"}


def test_without_the_engines_sources_nothing_is_guessed(world):
    faults = world.faults({LIST: None, "Scripts/Types.fos": ""})
    assert faults
    assert all("--engine-dir" in fault for fault in faults)
    assert {path.partition("/")[0] for path in world.tree()} <= {"Metadata", "Art"}


def test_maps_follow_prototypes_to_the_engine(world, fake_baker):
    world.write({"Game.fomain": SETTINGS + CONFIG + pack("Data", "Proto Map", "Content"), "Content/a.fopro": ""})
    world.try_bake(engine_baker=fake_baker.path, hand_over=["Proto"])  # the fake has no Map baker
    assert "Bakers = Proto Map" in fake_baker.calls()[0]["config"]


def test_a_games_own_baker_follows_earlier_orders_and_the_extensions_given(world, fake_baker):
    world.options |= {"engine_baker": fake_baker.path, "hand_over": ["Dialog"]}
    config, maps = SETTINGS + PACKS + pack("Talk", "Dialog", "Maps"), (f"[ProtoMap]\n$Text = {n}" for n in range(9))
    world.bake({"Game.fomain": config, "Maps/a.fodlg": "box.icon"})

    def starts(files):
        fake_baker.calls()
        world.bake(files)
        return bool(fake_baker.calls())

    assert not starts({"Content/a.fopro": item("A", Price=2)})
    assert starts({"Maps/Town.fomap": next(maps)})
    assert starts({"Game.fomain": "Gpubake.DialogExtensions = fodlg\n" + config})
    assert not starts({"Maps/Town.fomap": next(maps)})
    assert starts({"Art/box.icon": "new"})
    assert starts({"Maps/b.fodlg": "box.icon"})
    assert world.tree()["Talk/a.fodlg"] == b"new"


def test_editing_data_does_not_start_the_engine(world, fake_baker):
    world.options["engine_baker"] = fake_baker.path
    world.bake({"Game.fomain": SETTINGS + PACKS + pack("Code", "AngelScript"), "Code/a.fos": "code"})
    assert fake_baker.calls()
    assert world.bake({"Content/a.fopro": item("A", Price=2), "Maps/Town.fomap": "[ProtoMap]\n$Text = Town"}).baked
    assert fake_baker.calls() == []
