"""The built-ins: where they are read from, when they start a bake, and the enums that they give to models."""

import os

import pytest

import gpubake
from gpubake.errors import BakeError
from gpubake.metadata import engine_sources, exports
from gpubake.metadata.enums import CLIENT_METADATA, EnumLoader
from tests.support.natives import CONFIG, KINDS, LIST, THINGS, engine_files, script

ENGINE = engine_files()
CLIENT = f"Metadata/{CLIENT_METADATA}"
NATIVE = "///@ ExportEnum\nenum class Tier : uint8_t\n{\n    Low,\n    High,\n};\n"


@pytest.fixture
def game(game):
    game.write({"Game.fomain": CONFIG, **ENGINE, "Scripts/a.fos": script("Enum CritterStateAnim Bow", "Enum Tier Top")})
    return game


def sources(game, **options):
    return EnumLoader(gpubake.load_project(game.root, **options).settings)


def enums(game):
    game.bake()
    return sources(game).enums(game.tree()[CLIENT])


def test_only_a_change_to_a_built_in_counts(game):
    game.bake()
    before = sources(game).digest()
    for same in (ENGINE[KINDS] + "// a comment", "\ufeff" + ENGINE[KINDS].replace("\n", "\r\n")):
        assert game.bake({KINDS: same}).baked == {}
        assert sources(game).digest() == before
    game.write({KINDS: ENGINE[KINDS].replace("0x10", "0x20")})
    os.utime(game.root / KINDS, (1, 1))
    assert game.rebake().baked[CLIENT] == "the engine's built-ins changed"
    assert sources(game).digest() not in (before, "")
    assert enums(game).value("CritterStateAnim::Bow") == 33


@pytest.mark.parametrize(
    "edit",
    [{"Scripts/b.fos": script("Enum E A")}, {"Scripts/a.fos": script("Enum E A")}, {"Scripts/a.fos": script("Bad")}],
)
def test_an_edit_gives_a_clean_bakes_tree(game, edit):
    game.bake()
    before = game.tree()
    has_failed = bool(game.rebake(edit).failures)
    assert (game.tree()[CLIENT] == before[CLIENT]) == has_failed


@pytest.mark.parametrize("side", ["server", "client", "mapper"])
def test_each_output_knows_the_scripts(game, side):
    game.bake()
    assert len(game.bake({"Scripts/a.fos": ""}, targets=[f"Metadata.fometa-{side}"]).baked) == 1
    assert len(game.rebake().baked) == 2


def test_version_5_follows_the_settings(game):
    game.bake({**engine_files(5), "Scripts/a.fos": script("Setting Client int8 A.B")}, settings={"A.B": "one"})
    assert game.bake(settings={"A.B": "one"}).baked == {}
    game.bake(settings={"A.B": "two"})
    assert b"two" in game.tree()[CLIENT]


@pytest.mark.parametrize(
    "build",
    [
        {"CMakeLists.txt": "AddEngineSources(\n  SERVER Ext/Gone.cpp # (old)\n  COMMON Ext/*.h)"},
        {"CMakeLists.txt": 'addenginesource(COMMON Ext/Gone.cpp "Ext/Tier.h")'},
        {
            "CMakeLists.txt": "include(${CMAKE_CURRENT_LIST_DIR}/Ext/own.cmake)\ninclude(Engine/Init.cmake)",
            "Ext/own.cmake": "include(Ext/own.cmake)\nAddEngineSources(COMMON Ext/Tier.h)",
            "Engine/Init.cmake": "AddEngineSource(${role} ${path})",
        },
    ],
)
def test_the_games_native_sources_count(game, build):
    assert enums(game).value("Tier::Top") == 0
    game.write({"Ext/Tier.h": NATIVE, **build})
    assert enums(game).value("Tier::Top") == 2
    game.write({"Ext/Tier.h": NATIVE.replace("High", "High = 8")})
    assert enums(game).value("Tier::Top") == 9


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({KINDS: "\n///@ ExportGadget"}, "Kinds.h:2: unknown tag 'ExportGadget'"),
        ({KINDS: NATIVE.replace("High", "High = 1 << 3")}, "Kinds.h:1: the entry 'High = 1 << 3'"),
        ({KINDS: NATIVE.replace("uint8_t", "byte")}, "unknown underlying type byte"),
        ({KINDS: NATIVE[:-8]}, "must follow ExportEnum"),
        ({KINDS: "///@ ExportValueType Layout = A-x\nstruct A"}, "a field of A is of no known type"),
        ({THINGS: ENGINE[THINGS].replace("class Item", "class Thing")}, "Thing is no exported entity"),
        ({THINGS: None}, "Things.h: "),
        ({"Engine/Source/Common/EngineBase.cpp": 'RegisterProperty({a, b, c, "SharedProperty"});'}, "EngineBase.cpp: "),
        ({LIST: ""}, "does not list FO_SOURCE_META_FILES"),
        ({"CMakeLists.txt": "AddEngineSources(${MINE})"}, "only CMake could tell"),
    ],
)
def test_sources_that_are_not_understood_stop_it_and_its_outputs_stay(game, edit, cause):
    game.bake()
    before = game.tree()
    game.write(edit)
    [failure] = game.try_bake().failures
    assert cause in failure
    assert "--engine-baker" in failure
    assert game.tree() == before
    with pytest.raises(BakeError, match="not understood"):
        sources(game).enums(None).value("Facing::Left")


def test_the_parse_is_kept_and_a_damaged_one_is_made_again(game, monkeypatch):
    parses, parse = [], exports.parse_exports
    monkeypatch.setattr(exports, "parse_exports", lambda *arguments: parses.append(1) or parse(*arguments))

    def count():
        engine_sources._latest_parse.clear()  # as in a new process
        game.bake()
        return len(parses)

    assert [count(), count()] == [1, 1]
    cache = game.output / ".gpubake/built-ins"
    cache.write_bytes(cache.read_bytes().replace(b"Staff", b"Stiff"))
    assert [count(), count()] == [2, 2]
    assert enums(game).value("CritterStateAnim::Staff") == 16


def test_enum_names(game):
    more = ["Entity Common Book", "EntityHolder Server Item Book Shelf", "Property Book Server int8 Pages"]
    game.write(
        {"Scripts/b.fos": script(*more, "Property Item Common bool A Component", "Property Item Common int8 A.B")}
    )
    known = enums(game)
    names = "Facing::Nowhere CritterStateAnim::Bare CritterStateAnim::Bow ItemProperty::Marks ItemProperty::ShelfIds"
    assert list(map(known.value, names.split())) == [-1, 1, 17, 2, 3]
    assert (known.value("ItemProperty::A_B"), known.value("BookProperty::Pages")) == (5, 2)
    for name, cause in {"Bare": "<Enum>::<Name>", "Facin::Left": "mean Facing", "Facing::Lift": "mean Left"}.items():
        with pytest.raises(BakeError, match=cause):
            known.value(name)


def test_which_values_an_enum_allows(game):
    game.write({"Scripts/b.fos": script("Enum Slot Hat = 5")})
    known, metadata = enums(game), game.tree()[CLIENT]
    assert [known.allows("CritterStateAnim", value) for value in (16, 17, 5)] == [True, True, False]
    assert known.allows("Slot", 1)  # it has no 0
    assert known.allows("Unknown", 1)

    game.write({LIST: None})
    alone = sources(game).enums(metadata)
    assert sources(game).digest() == ""
    assert (alone.allows("CritterStateAnim", 5), alone.allows("Tier", 5)) == (True, False)
    assert alone.value("CritterStateAnim::Bow") == 17
    with pytest.raises(BakeError, match="--engine-dir"):
        alone.value("CritterStateAnim::Staff")
    with pytest.raises(BakeError, match=r"the enum Tier has no Bottom$"):
        alone.value("Tier::Bottom")
    for damaged in (metadata[:-1], metadata.replace(b"\x02\x0017", b"\x02\x00xx")):
        with pytest.raises(BakeError, match=f"{CLIENT_METADATA} is"):
            sources(game).enums(damaged)
