"""The Map baker."""

import os
import random
import struct

import pytest

from gpubake import Catalog, load_project
from gpubake.bakers.data.folding import fold, unfolded
from gpubake.formats.ini import joined_text, parse_ini, read_entries, split_sections
from gpubake.formats.string_hash import string_hash
from tests.support.game import pack
from tests.support.world import PACKS, SETTINGS, World, item, placed, section, u32

ITEMS = (
    item("Wall", Static=1, Tag="stone", Secret="mortar", Price=1)
    + item("Trap", Static=1, Hidden=1, Tag="trap")
    + item("Coin", Tag="gold")
    + section("ProtoCritter", _Name="Rat", Health=5)
)
HEAD = "[ProtoMap]\n"
TOWN = HEAD + placed("Item", 1, "Wall", Hex="3 4") + placed("Critter", 2, "Rat", Hex="5 6", Health=9)
TOWN += placed("Item", 3, "Coin") + placed("Item", 4, "Trap") + placed("Item", 5, "Wall", Price=0, Hex="300 0")


def make(root, profile="2026.08"):
    world = World(root, profile)
    world.write({"Content/a.fopro": ITEMS, "Maps/Town.fomap": TOWN})
    return world


@pytest.fixture
def world(tmp_path):
    return make(tmp_path)


def at(x, y):
    return struct.pack("<hh", x, y)


def test_the_server_gets_all_and_the_client_what_is_static_and_shown(world, check_bounds):
    check_bounds()
    world.bake()
    server, client, wall = world.map("Town"), world.map("Town", "client"), world.values("Wall")
    assert [[one.id for one in own] for own in (*server.lists, *client.lists)] == [[2], [1, 3, 4, 5], [1, 5]]
    (rat,), (first, coin, _, last) = server.lists
    assert (rat.prototype_hash, coin.prototype_hash) == (string_hash(b"Rat"), string_hash(b"Coin"))
    assert world.named(rat.values, "Critter", "server") == {"Hex": at(5, 6), "Health": u32(9)}
    assert world.named(first.values, "Item", "server") == wall | {"Hex": at(3, 4)}
    assert set(world.named(last.values, "Item", "server")) == {"Static", "Tag", "Secret", "Hex"}
    assert world.named(client.lists[0][0].values, "Item", "client") == world.values("Wall", "client") | {
        "Hex": at(3, 4)
    }
    assert (server.version, server.strings) == (0, sorted([b"stone", b"mortar", b"trap", b"gold"], key=string_hash))
    assert client.strings == sorted([b"stone", b"trap"], key=string_hash)


def test_2026_10_has_a_header_and_gives_the_client_all_strings_by_their_bytes(tmp_path):
    (world := make(tmp_path, "2026.10")).bake()
    assert {world.tree()[f"Maps/Town.fomap-bin-{side}"][:8] for side in ("server", "client")} == {b"FOMB" + u32(1)}
    assert world.map("Town", "client").strings == [b"gold", b"mortar", b"stone", b"trap"]
    assert world.map("Town").strings == sorted(world.map("Town", "client").strings, key=string_hash)


def test_the_prototype_decides_what_the_client_gets(world):
    world.bake({"Maps/Town.fomap": HEAD + placed("Item", 1, "Coin", Static=1) + placed("Item", 2, "Wall", Hidden=1)})
    assert [one.id for one in world.map("Town", "client").lists[0]] == [2]


def test_ids_that_are_missing_or_taken_are_repaired(world):
    items = "".join(placed("Item", ident, "Coin") for ident in (7, 7, 0, 3, -1)) + "[$Name/Item]\n$Proto = Coin\n"
    world.bake({"Maps/Town.fomap": HEAD + items + placed("Critter", 3, "Rat")})
    assert [[one.id for one in own] for own in world.map("Town").lists] == [[3], [7, 8, 9, 10, 11, 12]]


def test_a_file_may_hold_several_maps(world):
    text = section("ProtoMap", _Name="Up") + placed("Item", 1, "Coin") + section("ProtoMap", _Name="Down")
    world.bake({"Maps/Town.fomap": text + placed("Item", 2, "Coin") + section("Up/Item", _Id=3, _Proto="Coin")})
    assert [[one.id for one in world.map(name).lists[1]] for name in ("Up", "Down")] == [[1, 3], [2]]
    assert list(world.prototypes().records["Map"]) in (["Up", "Down"], ["Down", "Up"])


FORMS = {
    "BOM and CRLF": "\ufeff" + TOWN.replace("\n", "\r\n"),
    "tabs and trailing spaces": TOWN.replace(" = ", "\t=\t").replace("\n", "  \n"),
    "comments": TOWN.replace("\n", " # note\n"),
    "continued": TOWN.replace("3 4", "3 \\\n 4"),
    "a hex given twice": TOWN.replace("Hex = ", "Hex = 1 1\nHex = "),
    "an id given twice": TOWN.replace("$Id = ", "$Id = 99\n$Id = "),
    "a hex added to": TOWN.replace("3 4", "3\nHex += 4"),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_of_a_map(world, form):
    world.bake()
    clean = world.tree()
    world.bake({"Maps/Town.fomap": FORMS[form]})
    assert world.tree() == clean


def test_the_quick_reader_of_sections_agrees_with_the_plain_one():
    pieces = [
        "[A]",
        " [B/C] # x",
        "a = 1",
        "a += 2",
        'b = "#" # c',
        "# [D]",
        "",
        "c = 1 \\",
        " \\",
        "d=\\",
        "\te",
        "= 3",
    ]
    choose = random.Random(0)
    for _ in range(3000):
        data = "\n".join(choose.choices(pieces, k=8)).encode()
        plain = [(name, {key: entry.value for key, entry in own.items()}) for name, _, own, _ in parse_ini(data)[1:]]
        assert [(name, read_entries(body)) for name, body in split_sections(joined_text(data), data)] == plain, data


def test_folding_loses_nothing(check_bounds):
    headers = ["[ProtoMap]", "[$Name/Item]", "[$Name/Item]", " \t[A/Item]", "[B] # /"]
    lines = [
        "$Id = 1",
        "$Id = 22",
        "$Id = -1",
        "$Id = 1x",
        "Hex = 1 2",
        "Hex = 30 4000",
        "Hex = 1 23456",
        "Hex = 1",
        "a = [",
        "",
    ]
    choose, saved = random.Random(0), 0
    check_bounds()
    for _ in range(1000):
        data = "\n".join(choose.choices(headers + lines, k=20)).encode()
        (sections, *rows, _), whole = fold(data), unfolded(data).sections
        saved += len(whole) - len(sections)
        for (header, body), number, ident, place in zip(whole, *rows, strict=True):
            taken = [f"$Id = {ident}"] * (ident >= 0) + [f"Hex = {place & 0xFFFF} {place >> 16}"] * (place >= 0)
            assert sections[number][0] == header
            assert sorted(filter(None, sections[number][1].split("\n") + taken)) == sorted(
                filter(None, body.split("\n"))
            )
        plain = [at for at, (header, _) in enumerate(sections) if "/" not in header]
        for row, number in enumerate(rows[0]):
            assert not any(number < other and other in plain for other in rows[0][:row])
    assert saved > 100


def test_all_faults_of_all_maps_are_told(world):
    twice = placed("Item", 1, "Wall", Price="x") * 2 + placed("Item", 2, "Wall", PicMap="no.png") * 2
    others = placed("Item", 1, "Ghost") + placed("Item", "one", "Coin", Spare="Ghost") + "[$Name/Item]\n"
    files = {"Maps/Town.fomap": HEAD + twice, "Maps/Cave.fomap": HEAD + others + "[$Name/Tile]\n[Town/Item]\n"}
    assert world.faults(files) == [
        "Maps/Cave.fomap:4: Item Ghost: $Proto: there is no such prototype",
        "Maps/Cave.fomap:6: Item: $Id: 'one' is not a number",
        "Maps/Cave.fomap:8: Item Coin: Spare: there is no Item Ghost",
        "Maps/Cave.fomap:9: Item: $Proto: is missing",
        "Maps/Cave.fomap:10: [$Name/Tile] must be [ProtoMap], or after that [$Name/Critter] or [$Name/Item]",
        "Maps/Cave.fomap:11: the file declares no map Town",
        *(f"Maps/Town.fomap:{line}: Item Wall: Price: 'x' is not a number" for line in (5, 9)),
        *(f"Maps/Town.fomap:{line}: Item Wall: PicMap: 'no.png': no pack has that resource" for line in (13, 17)),
    ]


def test_a_faulty_prototype_is_told_once_and_not_for_each_map(world):
    assert world.faults({"Content/b.fopro": item("B", Price="x"), "Maps/Cave.fomap": TOWN}) == [
        "Content/b.fopro:3: Item B: Price: 'x' is not a number",
        "Map needs the prototypes, which have not been baked",
    ]


def test_two_packs_may_not_have_one_prototype(world):
    files = {"Game.fomain": SETTINGS + PACKS + pack("More", "Proto"), "More/a.fopro": item("Coin")}
    assert "an earlier pack has the Item Coin too" in world.faults(files)[0]


def maps_among(result):
    return {path[5:].partition(".")[0] for path in result.baked if path.startswith("Maps/")}


def test_an_edit_rebakes_only_what_read_it(world):
    world.bake({"Maps/Cave.fomap": HEAD + placed("Item", 1, "Coin"), "Maps/Void.fomap": HEAD})
    moved = world.rebake({"Maps/Town.fomap": TOWN.replace("3 4", "4 4")})
    assert set(moved.baked) == {"Maps/Town.fomap-bin-server", "Maps/Town.fomap-bin-client"}
    assert maps_among(world.rebake({"Content/a.fopro": ITEMS.replace("stone", "brick")})) == {"Town"}
    assert maps_among(world.rebake({"Content/a.fopro": ITEMS.replace("gold", "tin")})) == {"Town", "Cave"}
    assert maps_among(world.rebake({"Content/new.fopro": item("Unused")})) == set()
    named = world.rebake({"Maps/Void.fomap": HEAD + "$Text = Void\n"})
    assert (maps_among(named), world.texts("Maps", "engl")) == ({"Void"}, [("Void", "Void")])
    world.declare("Property Item Common int64 More")
    assert maps_among(world.rebake()) == {"Town", "Cave", "Void"}
    assert world.bake().baked == {}


def test_a_prototype_that_was_missing_is_noticed_when_it_comes_or_goes(world):
    assert world.faults({"Maps/Cave.fomap": HEAD + placed("Item", 1, "Ghost")})
    assert world.rebake({"Content/b.fopro": item("Ghost")}).failures == []
    assert world.rebake({"Content/b.fopro": None}).failures


def test_outputs_are_as_new_as_their_sources_for_the_engines_sake(world):
    world.bake()
    os.utime(source := world.root / "Maps/Town.fomap")
    world.bake()
    dates = [
        path.stat().st_mtime_ns for pattern in ("Protos/*", "Texts/*", "Maps/T*") for path in world.output.glob(pattern)
    ]
    assert min(dates) >= source.stat().st_mtime_ns


def test_a_catalog_bakes_a_map_with_all_that_it_needs(world):
    with Catalog(load_project(world.root)) as catalog:
        data = catalog.bake(catalog.find("Town.fomap-bin-client"))
    world.bake(force=True)
    assert data == world.tree()["Maps/Town.fomap-bin-client"]
