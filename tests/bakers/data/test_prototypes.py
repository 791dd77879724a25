"""The Proto and ProtoText bakers."""

import pytest

from gpubake.formats.string_hash import string_hash
from tests.support.files import DOT
from tests.support.game import pack
from tests.support.world import PACKS, SETTINGS, World, item, section, u32

DIAMOND = item("Root", Price=1) + item("Left", _Parent="Root", Price=2) + item("Right", _Parent="Root")
DIAMOND += item("Both", _Parent="Left Right")
SCRIPT = """
namespace Traps
{
// void Commented(Item item, bool first) {}
#if SERVER
void Init(Item@ item, const bool first) { string text = "}"; if (first) { } }
[[ItemTrigger]]
void Step(Critter cr, StaticItem item, bool entered, mdir dir) {}
void Unmarked(Critter cr, StaticItem item, bool entered, mdir dir) {}
void Short(Item item) {}
class Kit { void Method(Item item, bool first) {} }
#else
void Drawn(Item item, bool first) {}
#endif
}
"""


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture
def later(tmp_path):
    return World(tmp_path, "2026.10")


def test_later_parents_win_and_its_own_entries_win_over_them(world):
    parents = item("A", Price=1, Motto="a", Tag="t") + item("B", Price=2, Motto="b")
    world.bake({"Content/z.fopro": parents, "Content/sub/C.fopro": section("ProtoItem", _Parent="A B", Motto="")})
    assert world.values("C") == {"Price": u32(2), "Tag": world.values("A")["Tag"]}


def test_each_side_has_its_own_properties_and_strings(world):
    world.bake({"Content/a.fopro": item("A", Tag="open", Secret="hidden", Shine=9)})
    assert [set(world.values("A", side)) for side in ("server", "client", "mapper")] == [
        {"Tag", "Secret"},
        {"Tag", "Shine"},
        {"Tag", "Secret", "Shine"},
    ]
    assert world.prototypes("client").strings == [b"open"]


def test_2026_10_gives_the_client_the_servers_strings_and_orders_all_by_hash(later):
    names = [f"N{number}" for number in range(9)]
    items = "".join(item(name, Secret=name) for name in names)
    later.bake({"Content/a.fopro": items + section("Recipe") + section("ProtoGuild") + section("ProtoCritter")})
    strings, records = later.prototypes("client")
    assert strings == sorted(map(str.encode, names), key=string_hash)
    for found in (records, records["Item"]):
        assert list(found) == sorted(found, key=lambda name: string_hash(name.encode())) != sorted(found)


@pytest.mark.parametrize(("profile", "price"), [("2026.08", 1), ("2026.10", 2)])
def test_an_ancestor_that_is_reached_twice(tmp_path, profile, price):
    (world := World(tmp_path, profile)).bake({"Content/a.fopro": DIAMOND})
    assert world.values("Both") == {"Price": u32(price)}


def test_2026_10_can_forbid_that(later):
    later.bake({"Content/a.fopro": DIAMOND})
    assert later.faults(settings={"Baking.AllowRepeatedProtoParents": "False"}) == [
        "Content/a.fopro:13: Item Both: $Parent: Root is reached twice, and Baking.AllowRepeatedProtoParents is off"
    ]


def test_migrations_rename_properties_prototypes_and_enum_members(world):
    rules = "Property Item Cost Price", "Proto Item Old Older", "Proto Item Older A", "Enum Metal Steel Iron"
    world.declare("Property Item Common Metal Stuff", *(f"MigrationRule {rule}" for rule in rules))
    old, new = item("B", _Parent="Old", Cost=5, Spare="Old", Stuff="Steel"), item("C", Price=5, Spare="A", Stuff="Iron")
    world.bake({"Content/a.fopro": item("A") + old + new})
    assert world.values("B") == world.values("C") != {}


def test_every_fault_of_every_file_is_told_once(world):
    world.declare("Property Item Common int32 Worth Virtual", "Property Item Server int32 Heat Mutable")
    files = {
        "Content/a.fopro": item("A", _Parent="B", Prise=1, Worth=1, Heat=1, PicMap="Box.icon") + item("B", _Parent="A"),
        "Content/b.fopro": "\n" + item("A") + item("C", _Parent="Nobody") + item("x/y") + section("ProtoGame"),
        "Content/c.fopro": "[ProtoItem]\n[Broken\n",
        "Content/d.fopro": item("D").encode("utf-16"),
    }
    assert world.faults(files) == [
        "Content/a.fopro:4: Item A: Prise: Item has no such property (did you mean Price?)",
        "Content/a.fopro:5: Item A: Worth: is Virtual, so it has no value to set",
        "Content/a.fopro:6: Item A: Heat: is temporary: what is Mutable or built in can be set only if it is also "
        "Persistent",
        "Content/a.fopro:7: Item A: PicMap: 'Box.icon': no pack has that resource",
        "Content/a.fopro:10: Item B: $Parent: the parents make a ring: A -> B -> A",
        "Content/b.fopro:2: Item A: Content/a.fopro declares A too",
        "Content/b.fopro:6: Item C: $Parent: the pack has no Item Nobody",
        "Content/b.fopro:7: Item x/y: a name has 1 to 16,383 characters, and no / or $",
        "Content/b.fopro:9: [ProtoGame] is neither a FixedType, nor Proto and an entity that HasProtos",
        "Content/c.fopro: line 2: a section header must look like [Name]",
        "Content/d.fopro: holds zero bytes, so it is binary or UTF-16; save it as UTF-8 text",
    ]


def test_limits(world):
    chain = "".join(item(f"P{at}", _Parent=f"P{at - 1}" * bool(at)) for at in range(5000))
    assert world.faults({"Content/a.fopro": chain}) == [
        "Content/a.fopro:603: Item P200: $Parent: it has more than 200 generations"
    ]
    faults = world.faults({"Content/a.fopro": "".join(item(f"P{at}", Price="x") for at in range(250))})
    assert (len(faults), faults[-1]) == (201, "pack Protos: and 50 more faults")


@pytest.mark.parametrize(
    ("key", "name", "cause"),
    [
        ("InitScript", "Traps::Init", None),
        ("TriggerScript", "Traps::Step", None),
        ("InitScript", "Init", "no script of the server defines void Init(Item, bool)"),
        ("InitScript", "Traps::Commented", "no script of the server defines"),
        ("InitScript", "Traps::Drawn", "no script of the server defines"),
        ("InitScript", "Traps::Method", "no script of the server defines"),
        ("InitScript", "Traps::Short", "it must be void Traps::Short(Item, bool)"),
        ("TriggerScript", "Traps::Unmarked", "it must be [[ItemTrigger]] void Traps::Unmarked("),
    ],
)
def test_script_functions(world, key, name, cause):
    files = {"Game.fomain": SETTINGS + PACKS + pack("Code", "AngelScript"), "Code/Traps.fos": SCRIPT}
    faults = world.faults({**files, "Content/a.fopro": item("A", **{key: name})}, skip=["AngelScript"])
    assert [f"a.fopro:3: Item A: {key}: {cause}" in fault for fault in faults] == [True] * bool(cause)


def test_it_follows_the_functions_and_resources_that_it_names_and_no_others(world):
    world.options["skip"] = ["AngelScript"]
    files = {"Game.fomain": SETTINGS + PACKS + pack("Code", "AngelScript"), "Code/Traps.fos": SCRIPT}
    world.bake({**files, "Content/a.fopro": item("A", InitScript="Traps::Init", PicMap="box.icon")})
    edits = {"Code/Traps.fos": SCRIPT + "void More() {}", "Art/box.icon": "other", "Art/new.icon": ""}
    assert set(world.bake(edits).baked) == {"Art/box.icon", "Art/new.icon"}
    assert "no script of the server" in world.rebake({"Code/Traps.fos": SCRIPT.replace("Init", "Start")}).failures[0]
    assert "no pack has that" in world.rebake({"Code/Traps.fos": SCRIPT, "Art/box.icon": None}).failures[0]
    assert world.rebake({"Art/box.icon": "back"}).failures == []


def test_a_source_stands_for_the_output_of_a_baker_that_is_left_out(world):
    files = {"Game.fomain": SETTINGS + PACKS + pack("More", "Image Particle"), "More/a.png": DOT, "More/b.spark": ""}
    items = item("A", PicMap="a.png") + item("B", PicMap="b.spk") + item("C", PicMap="c.png")
    assert world.faults({**files, "Content/a.fopro": items}, skip=["Image", "Particle"]) == [
        "Content/a.fopro:9: Item C: PicMap: 'c.png': no pack has that resource"
    ]


CLEAN = item("A", Price=3, Motto='"a # b"') + "$Text = Axe\n" + item("B", _Parent="A", Tag="x y")
FORMS = {
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs and trailing spaces": "\t" + CLEAN.replace(" = ", "\t=\t").replace("\n", " \t\n  "),
    "comments, and no last line end": "# [ProtoItem]\n" + CLEAN.replace("\n", " # note\n").rstrip(),
    "continued and added to": CLEAN.replace("= 3", "= \\\n  3").replace("x y", "x\nTag += y"),
    "keys of the editor": CLEAN + "_Note = anything\n$Other = 1\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_of_a_file(world, form):
    world.bake({"Content/a.fopro": CLEAN})
    clean = world.tree()
    world.bake({"Content/a.fopro": None, "Content/B.FOPRO": FORMS[form]})
    assert world.tree() == clean


def test_texts_are_inherited_and_missing_languages_fall_back(world):
    goods = item("Goods") + '$Text = Goods\n$Text engl Desc = "One\\nTwo"\n$Text germ = Ware\n$Text fren = Biens\n'
    rest = item("Axe", _Parent="Goods") + "$Text germ = Axt\n$Text germ Only = nur\n"
    world.bake({"Content/a.fopro": goods + rest + section("ProtoGuild") + "$Text engl A B = deep\n"})
    described = [("Axe Desc", "One\nTwo"), ("Goods Desc", "One\nTwo")]
    assert world.texts("Items", "engl") == sorted([("Axe", "Goods"), ("Goods", "Goods"), *described])
    assert world.texts("Items", "germ") == sorted([("Axe", "Axt"), ("Goods", "Ware"), *described])
    assert (world.texts("Protos", "germ"), world.texts("Critters", "engl")) == ([("a A B", "deep")], [])


def test_2026_10_has_parent_languages_and_texts_of_fixed_types(later):
    later.write({"Game.fomain": SETTINGS.replace("germ", "germ swis:germ") + PACKS})
    later.bake({"Content/Stew.fopro": "[Recipe]\n$Text = Stew\n$Text germ = Eintopf\n"})
    assert later.texts("Protos", "swis") == [("Stew", "Eintopf")]


def test_faults_of_texts(later):
    text = "[Recipe]\n$Text = a\n$Text engl A B C = b\n[ProtoGuild]\n$Text = c\n"
    assert later.faults({"Content/a.fopro": text}) == [
        "Content/a.fopro:3: Recipe a: $Text engl A B C: a text has a language and two keys at most",
        "Content/a.fopro:5: Guild a: $Text: the Recipe a has a text of the same keys",
    ]
