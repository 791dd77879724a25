"""From a property's text to its bytes, for each type; and where those lie. test_real_engine.py bakes GOOD with both."""

import struct

import pytest

from gpubake.formats.string_hash import string_hash
from tests.support.world import World, item, u32


def code(name):
    return string_hash(name.encode()).to_bytes(8, "little")


def words(*texts):
    return b"".join(u32(len(text)) + text + bytes(-len(text) % 4) for text in texts).rstrip(b"\0")


GOOD = [
    ("int8", "-128", b"\x80"),
    ("uint8", "0xFF", b"\xff"),
    ("int16", "-2", b"\xfe\xff"),
    ("uint16", "65535", b"\xff\xff"),
    ("int32", "7.9", u32(7)),
    ("uint32", "4294967295", b"\xff" * 4),
    ("int64", "-9007199254740993", struct.pack("<q", -9007199254740993)),
    ("float32", "0.1f", struct.pack("<f", 0.1)),
    ("float64", "-1.5e3", struct.pack("<d", -1500)),
    ("bool", "tRUE", b"\1"),
    ("bool", "1", b"\1"),
    ("string", "plain words", b"plain words"),
    ("string", r'"a \"b\" # c\n\\ \q"', b'a "b" # c\n\\ \\q'),
    ("string", "Ёж", "Ёж".encode()),
    ("hstring", "two words", code("two words")),
    ("Metal", "Iron", b"\5"),
    ("Metal", "5", b"\5"),
    ("Mood", "Grim", u32(-3)),
    ("Rank", "Elder", struct.pack("<H", 300)),
    ("ident", "12", struct.pack("<q", 12)),
    ("Span", "-1 2", struct.pack("<hh", -1, 2)),
    ("Blow", "3 0.5", struct.pack("<if", 3, 0.5)),
    ("ProtoItem", "A", code("A")),
    ("int16[]", "1 \t 2 -3", struct.pack("<3h", 1, 2, -3)),
    ("bool[]", "True 0 1", b"\1\0\1"),
    ("Metal[]", "Iron Tin Iron", b"\5\6\5"),
    ("hstring[]", 'a "b c"', code("a") + code("b c")),
    ("string[]", 'abcde "" "f g"', u32(3) + words(b"abcde", b"", b"f g")),
    ("mpos[]", '"1 2" "300 4000"', struct.pack("<4h", 1, 2, 300, 4000)),
    ("mpos[]", '"1  2"  "-3 12345"', struct.pack("<4h", 1, 2, -3, 12345)),
    ("int32=>int32", "2 20 1 10", u32(2, 20, 1, 10)),
    ("uint8=>int64", "1 2 3 4", struct.pack("<B7xqB7xq", 1, 2, 3, 4)),
    ("hstring=>string", 'k "v w" l x', code("k") + u32(3) + b"v w\0" + code("l") + u32(1) + b"x"),
    ("string=>int16", "abc 1 d 2", u32(3) + b"abc\0\1\0\0\0" + u32(1) + b"d\0\2\0"),
    ("Metal=>hstring", "Iron x", b"\5" + bytes(7) + code("x")),
    ("int16=>int16[]", '1 "2 3" 4 ""', struct.pack("<h2xIhhh2xI", 1, 2, 2, 3, 4, 0)),
    ("int32=>string[]", '1 "ab c"', u32(1, 2) + words(b"ab", b"c")),
    ("int32=>Span", '1 "2 3"', struct.pack("<ihh", 1, 2, 3)),
    ("Bill", 'Note "a b" Total 5', u32(4, 5, 3) + b"a b"),
    ("Bill", 'Parts "1 2"', u32(0, 0, 16, 0) + struct.pack("<2q", 1, 2)),
    ("Bill[]", '"Total 1" "" "Total 2"', u32(3, 8, 4, 1, 0, 8, 4, 2)),
    ("int32=>Bill", '7 "Total 1"', u32(7, 8, 4, 1)),
]
GOOD_TAGS = [f"Property Item Common {kind} P{at}" for at, (kind, _, _) in enumerate(GOOD)]
GOOD_ITEM = item("A", **{f"P{at}": text for at, (_, text, _) in enumerate(GOOD)})

BAD = [
    ("int8", "128", "'128' is not from -128 to 127"),
    ("uint32", "-1", "'-1' is not from 0 to 4294967295"),
    ("int32", "12 apples", "'12 apples' is not a number"),
    ("int32", "", "'' is not a number"),
    ("float32", "1,5", "'1,5' is not a number"),
    ("float32", "1e39", "'1e39' is too large for float32"),
    ("float64", "nan", "'nan' is not a number"),
    ("bool", "yes", "'yes' is not True, False, 1 or 0"),
    ("bool", "2", "'2' is not True, False, 1 or 0"),
    ("Metal", "iron", "the enum Metal has no 'iron'"),
    ("Metal", "4", "the enum Metal has no value 4"),
    ("Span", "1 2 3", "Span has 2 parts, and '1 2 3' has 3"),
    ("mpos[]", '"1 2" "3"', "mpos has 2 parts, and '3' has 1"),
    ("string", '"open', "starts with a quote, so it must end with one"),
    ("string[]", 'a "b', "opens a quote that it does not close"),
    ("int32=>int32", "1 2 3", "the key '3' has no value"),
    ("int32=>int32", "1 2 0x1 3", "the key '0x1' is given twice"),
    ("Bill", "Totl 1", "Totl: Bill has no such property (did you mean Total?)"),
    ("Bill", "Total 1 Total 2", "Total: is given twice"),
    ("ProtoItem", "", "it names no Item, and is not declared Nullable"),
    ("ProtoItem", "Absent", "there is no Item Absent"),
    ("Recipe[]", "A", "there is no Recipe A"),
]


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


def test_every_type(world, check_bounds):
    check_bounds()
    world.declare(*GOOD_TAGS)
    world.bake({"Content/a.fopro": GOOD_ITEM})
    for side in ("server", "client", "mapper"):
        values = world.values("A", side)
        assert [(kind, text, values[f"P{at}"]) for at, (kind, text, _) in enumerate(GOOD)] == GOOD
    assert set(world.prototypes().strings) == {b"two words", b"A", b"a", b"b c", b"k", b"l", b"x"}


def test_all_bad_values_are_told_in_one_run_each_with_its_line(world):
    world.declare(*(f"Property Item Common {kind} P{at:02}" for at, (kind, _, _) in enumerate(BAD)))
    faults = world.faults({"Content/a.fopro": item("A", **{f"P{at:02}": bad[1] for at, bad in enumerate(BAD)})})
    assert len(faults) == len(BAD)
    for at, (fault, (_, _, cause)) in enumerate(zip(faults, BAD, strict=True)):
        assert fault.startswith(f"Content/a.fopro:{at + 3}: Item A: P{at:02}: ")
        assert cause in fault
    assert not any(name.startswith("Protos/") for name in world.tree())


def test_a_reference_type_may_hold_itself(world):
    world.declare("RefType Common Node", "Property Node Common Node Next", "Property Node Common int8 N")
    world.write({"Scripts/More.fos": "///@ Property Item Common Node Chain"})
    world.bake({"Content/a.fopro": item("A", Chain=r'Next "Next \"N 7\""')})
    assert world.values("A")["Chain"] == u32(17, 0, 9, 0, 0, 1) + b"\7"


def test_plain_values_fill_the_first_gap_of_their_block(world):
    """The blocks are what all see, what the owner sees, and the rest; each grows by eights."""
    shown, own = "Mutable PublicSync Persistent", "Mutable OwnerSync Persistent"
    declared = [
        "uint8 A",
        f"int16 B {own}",
        "int64 C",
        "string D",
        f"uint8 E {shown}",
        "int16 F",
        "uint8 G",
        "bool[] H",
    ]
    world.declare(*(f"Property Guild Common {text}" for text in declared), "Property Guild Server int32 S")
    world.bake()
    places = {"Keeper": 16, "A": 24, "B": 8, "C": 32, "D": 0, "E": 0, "F": 26, "G": 25, "H": 1}
    for side, more in (("client", {}), ("server", {"S": 28})):
        owner = world.owner("Guild", side)
        assert {prop.name: prop.place for prop in owner.stored_properties} == places | more
        assert (owner.plain_size, owner.slot_count) == (40, 2)


def test_a_whole_file_of_prototypes(world):
    world.bake({"Content/Stew.fopro": "[Recipe]\nHours = 258\n"})
    record = u32(8) + b"\0" + u32(0, 4, 258) + u32(0, 0) + u32(0)
    assert world.tree()["Protos/Protos.fopro-bin-client"] == (
        u32(0, 1, 1) + b"\6\0Recipe\4\0Stew" + u32(len(record)) + record
    )
