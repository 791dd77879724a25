"""The Metadata baker: from tags to records."""

import os
import struct

import pytest

from gpubake.errors import BakeError
from gpubake.formats.fnv import fnv
from gpubake.formats.fometa import read_metadata
from tests.support.files import SHARED, needs_shared, read_tree
from tests.support.natives import BAKER, CONFIG, engine_files, script

SIDES = ("server", "client", "mapper")
SOURCES = os.environ.get("GPUBAKE_TEST_ENGINE_DIR")


@pytest.fixture
def run(bake):
    """Bakes some tags. The result has the sections of each side."""

    def run(*tags, version=1, files=(), settings=""):
        sources = engine_files(version) if version else {}
        result = bake({**sources, "Scripts/a.fos": script(*tags), **dict(files)}, config=settings + CONFIG)
        for side in SIDES if result.tree else ():
            setattr(result, side, read_metadata(result.tree[f"Metadata/Metadata.fometa-{side}"]).sections)
        return result

    return run


def test_the_bytes(run):
    def string(text):
        return struct.pack("<H", len(text)) + text.encode()

    def section(name, *records):
        body = b"".join(struct.pack("<I", len(record)) + b"".join(map(string, record)) for record in records)
        return string(name) + struct.pack("<I", len(records)) + body

    version = fnv("6:Entity1:26:Server2:é4:Enum1:21:A1:B".encode())
    empty = ("EntityHolder", "Event", "FixedType", "MigrationRule", "Property", "RemoteCall", "Setting", "ValueType")
    sections = {name: [] for name in ("Entity", *empty)} | {"Enum": [["A", "uint8", "B", "0"]], "Target": [["Client"]]}
    expected = b"FMDF\1\0" + string(f"{version:016x}") + b"\x0b\0"
    expected += b"".join(section(name, *records) for name, records in sorted(sections.items()))
    assert run("Enum A B", "Entity Server é").tree["Metadata/Metadata.fometa-client"] == expected


def test_enums_count_on_from_the_largest_value_and_get_the_smallest_type(run):
    tags = ["Z Late", "Z Fixed = 0xFF", "Mood Low = -3", "Mood Next", "Big A = 65536", "CritterStateAnim Bow"]
    assert run(*(f"Enum {tag}" for tag in tags)).mapper["Enum"] == [
        ["Big", "int32", "A", "65536"],
        ["CritterStateAnim", "", "Bow", "17"],
        ["Mood", "int32", "Low", "-3", "Next", "0"],
        ["Z", "uint16", "Late", "256", "Fixed", "255"],
    ]


def test_each_side_gets_its_own(run):
    baked = run(
        "Property Book Server hstring=>int32[] Pages",
        "Entity Server Book HasProtos",
        "EntityHolder Server Item Book Shelf Persistent",
        "FixedType Common Recipe",
        "Property Item Client Recipe Made Nullable Group = Craft",
        "ValueType Client Pair Layout = ident-Who + Facing-Way",
        "Event Client Game OnShow(Movie? film, callback(void, int32&) done)",
        "RemoteCall Server Buy(ProtoItem[] goods)",
        "Setting Client int32 Volume",
        "Setting Server int32 Size",
        "MigrationRule Property Item Old.Name Made",
    )
    server, client, mapper = baked.server, baked.client, baked.mapper
    assert (server["Entity"], client["Entity"], mapper["FixedType"]) == ([["Book", "HasProtos"]], [], [["Recipe"]])
    assert server["EntityHolder"] == [["Server", "Item", "Book", "Shelf", "Persistent"]]
    assert client["EntityHolder"] == [["Stub", "Item", "", "Shelf", "Persistent"]]
    made = ["Item", "Client", "Recipe", "Made", "Nullable", "Group", "=", "Craft"]
    assert (server["Property"], mapper["Property"]) == ([["Book", "Server", "hstring=>int32[]", "Pages"], made], [made])
    assert (client["ValueType"], mapper["ValueType"]) == ([["Pair", "Who", "ident", "Way", "Facing"]], [])
    assert client["Event"] == [["Game", "OnShow", "Movie", "?", "film", "callback ( void , int32 & )", "", "done"]]
    assert server["RemoteCall"] == [["Buy", "a.fos", "In", "ProtoItem [ ]", "", "goods"]]
    assert client["RemoteCall"][0][2] == mapper["RemoteCall"][0][2] == "Out"
    assert (server["Setting"], client["Setting"]) == ([["World.Size", "int32"]], [["Sound.Volume", "int32"]])
    assert mapper["MigrationRule"] == [["Property", "Item", "Old.Name", "Made"]]
    assert len({read_metadata(data).version for data in baked.tree.values()}) == 1


def test_a_ref_types_fields_are_in_its_record_on_every_side(run):
    baked = run("Property Bill Server int32 Tax.Rate", "Property Bill Server bool Tax Component", "RefType Server Bill")
    assert baked.client["RefType"] == [["Bill", "Tax.Rate", "int32", "0", "Tax", "bool", "1", "Component"]]
    assert baked.client["Property"] == []


def test_files_count_in_the_order_of_their_names(run):
    files = {"Scripts/B.FOS": script("Enum E B"), "Scripts/a/c.fos": script("Enum E C"), "Scripts/d.cs": "///@ No"}
    assert run("Enum E A", files=files).server["Enum"] == [["E", "uint8", "B", "0", "A", "1", "C", "2"]]


def test_a_pack_without_scripts_has_no_metadata(bake):
    result = bake({"Scripts/notes.txt": "///@ No"}, config=CONFIG)
    assert (result.code, result.tree) == (0, {})


CLEAN = "///@ Enum A B = 1 // note\nvoid f() {}\n///@ Property Item Common int32 N \\\n  Mutable NoSync\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" = ", "=").replace("@ ", "@").replace("\\\n", "").rstrip(),
        CLEAN.replace("note", "заметка").encode("cp1251"),
    ],
)
def test_the_way_a_script_is_saved_does_not_count(run, text):
    clean = run(files={"Scripts/a.fos": CLEAN})
    assert clean.server["Property"] == [["Item", "Common", "int32", "N", "Mutable", "NoSync"]]
    assert run(files={"Scripts/a.fos": text}).tree == clean.tree


def test_utf_16_is_refused_where_it_hides_tags(run):
    assert "a.fos: is UTF-16" in run(files={"Scripts/a.fos": CLEAN.encode("utf-16")}).err


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ("Enun A B", "unknown tag 'Enun'"),
        ("", "unknown tag ''"),
        ("Enum A", "must look like: ///@ Enum"),
        ("Enum A B =", "must look like"),
        ("Enum A B = True", "must be a whole number"),
        ("Enum A B = 2147483648", "must be a whole number"),
        ("Enum A B = 2147483647|Enum A C", "must be 2147483647 at most"),
        ("Enum A B|Enum A B", "A already has B"),
        ("Enum A B|Enum A None", "must be 0 at most"),
        ("Enum CritterStateAnim Staff", "already has Staff"),
        ("Enum CritterStateAnim Club = 1", "is already Bare"),
        ("Enum Movie A", "already that of a type (for the client and the mapper)"),
        ("Entity Sever Book", "must look like"),
        ("Entity Common StaticBook", "must not start with"),
        ("FixedType Common Item", "already that of a type"),
        ("Entity Common Book|EntityHolder Common Item Book In", "needs just one of"),
        ("Entity Common Book|EntityHolder Server Item Book In NoSync", "cannot have a sync flag"),
        ("EntityHolder Server Game Item In", "Item is built in"),
        ("ValueType Common V Layout = int8-A + int32-B", "no multiple of its size"),
        ("ValueType Common V Layout = Claim-A", "Claim cannot be a field"),
        ("ValueType Common V Layout = int8-A + int8-A", "have one name"),
        ("RefType Common R", "needs a field"),
        ("RefType Server R|Property R Common int8 A", "must be Server"),
        ("Property Itme Common int8 A", "unknown entity Itme"),
        ("Property Claim Common int8 A", "cannot have properties"),
        ("Property Item Common int A", "unknown type int"),
        ("Property Item Client Movie A", "unknown type Movie (for the server)"),
        ("Property Item Common int8& A", "must look like"),
        ("Property Item Common Item A", "cannot hold the entity"),
        ("Property Item Common ProtoItem=>int8 A", "cannot be a key"),
        ("Property Item Common int8 Marks", "already has the property Marks"),
        ("Entity Common Book|Property Book Common int8 Keeper", "already has the property Keeper"),
        ("Property Item Common int8 A Mutable", "needs just one of"),
        ("Property Item Server int8 A Mutable NoSync", "a Server property cannot be NoSync"),
        ("Property Item Common int8 A Persistent", "must also be Mutable"),
        ("Property Item Client int8 A Mutable Persistent", "cannot be Persistent"),
        ("Property Item Server int8 A Mutable Mutable", "given twice"),
        ("Property Item Server int8 A Max 5", "needs a value"),
        ("Property Item Server string A Resource", "does not suit"),
        ("Property Item Server int8 A Component", "must be a plain bool"),
        ("Property Item Server int8 A.B", "has no component A"),
        ("Property Item Server bool A Component|Property Item Common int8 A.B", "must be a Server property"),
        ("Event Common ProtoItem On()", "ProtoItem is no entity"),
        ("Event Common Item On(int8)", "must look like"),
        ("Event Common Item On() Late", "must look like"),
        ("RemoteCall Common Do()", "must look like"),
        ("RemoteCall Server Do(callback(void, Thing) done)", "unknown type Thing"),
        ("RemoteCall Server Do()|RemoteCall Server Do(int8 a)", "declared twice"),
        ("Setting Common hstring A.B", "cannot be of the type"),
        ("Setting Client int32 Size", "needs its group: Sound or World"),
        ("MigrationRule Version 0 0 4", "already has a Version rule"),
        ("MigrationRule Proto Item A B|MigrationRule Proto Item B C|MigrationRule Proto Item C A", "back to itself"),
        pytest.param("Enum A " + "B" * 70_000, "past the limit of 65,535", id="long"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(run, tags, cause):
    result = run(*tags.split("|"))
    [line] = (line for line in result.err.splitlines() if "a.fos" in line)
    assert (result.code, result.tree) == (1, {})
    assert line.startswith(f"  a.fos:{tags.count('|') + 1}: ")
    assert cause in line


def test_all_faults_are_told_in_one_run(run):
    err = run("Enum A \\\n B", "Bad", "Property Item Common no A", files={"Scripts/sub/b.fos": "\n///@ Enum A B"}).err
    assert [line.split(": ")[0] for line in err.splitlines() if ".fos" in line] == [
        "  a.fos:3", "  a.fos:4", "  sub/b.fos:2",
    ]  # fmt: skip


def test_an_owner_has_65535_properties_at_most(run):
    err = run("FixedType Server F", *(f"Property F Server int8 P{at}" for at in range(65_536))).err
    assert "a.fos:65537: F has more than 65,535 properties" in err


def test_without_sources_what_names_nothing_built_in_is_baked(run):
    tags = [
        "Entity Common Book HasProtos", "Property Book Common ProtoBook Sequel", "Event Server Book OnRead(int32 page)",
        "RemoteCall Client Show(Book book)", "MigrationRule Enum E A B",
    ]  # fmt: skip
    alone = run(*tags, version=None)
    assert (alone.code, len(alone.tree)) == (0, 3)
    assert run(*tags, version=5).tree == alone.tree


@pytest.mark.parametrize("tag", ["Enum A B", "Property Item Common int8 A", "RemoteCall Server Do(ident a)"])
def test_without_sources_nothing_is_guessed(run, tag):
    result = run(tag, tag.replace("A", "C").replace("Do", "Go"), version=None)
    [line] = (line for line in result.err.splitlines() if "a.fos" in line)
    assert (result.code, result.tree) == (1, {})
    assert "a.fos:1: " in line
    assert "(and so for 1 more); give the engine's sources with --engine-dir" in line


def test_an_unknown_file_version_is_not_baked(run):
    result = run(version=3)
    assert (result.code, result.tree) == (1, {})
    assert "METADATA_FILE_VERSION is 3" in result.err


def test_version_5_reads_cs_files_and_has_limits_and_values(run):
    files = {"Scripts/b.cs": script("RemoteCall Client B(int8 a) MaxCollectionSize 7 MaxBytes 0x10")}
    tags = "RemoteCall Server A()", "Setting Server string Shop.Name"
    baked = run(*tags, version=5, files=files, settings="Shop.Name = The  Den\n")
    assert baked.tree["Metadata/Metadata.fometa-server"][4:6] == b"\5\0"
    assert baked.server["RemoteCall"] == [
        ["A", "a.fos", "In", "Limits", "0", "0"],
        ["B", "b.cs", "Out", "int8", "", "a", "Limits", "16", "7"],
    ]
    assert baked.server["Setting"] == [["Shop.Name", "string", "The  Den"]]


@pytest.mark.parametrize(
    ("tag", "cause"),
    [
        ("RemoteCall Server A();", "only MaxBytes"),
        ("RemoteCall Server A() MaxBytes 1 MaxBytes 1", "each once"),
        ("RemoteCall Server A() MaxBytes -1", "whole number from 0"),
        ("Setting Common int32 Size", "needs its group"),
        ("Setting Common int32 Shop.Tax", "has no value"),
        ("Setting Common string Baking.BakeOutput", "has no value"),
        ("Setting Common string Baking.BakeLanguages", "added to with +"),
        ("MigrationRule Property Item A B", "differ in the form of this rule"),
    ],
)
def test_version_5_refuses(run, tag, cause):
    assert cause in run(tag, version=5, settings="Baking.BakeLanguages = +russ\n").err


def test_version_5_has_the_migration_rules_that_the_engines_own_baker_has(run):
    old, new = {BAKER: "ParseMigrationRule"}, {BAKER: 'ParseMigrationRule action == "Transform"'}
    plain = "MigrationRule Property Item A B"
    assert run(plain, version=5, files=old).client["MigrationRule"] == [["Property", "Item", "A", "B"]]
    assert "Rename <old> <new>" in run(plain, version=5, files=new).err
    rules = ["Property Item Rename A.B C", "Proto Item Transform D Fix::Up", "Proto Book Remove E", "Enum Book F G"]
    baked = run("Entity Server Book", *(f"MigrationRule {rule}" for rule in rules), version=5, files=new)
    assert baked.server["MigrationRule"] == [rule.split() for rule in rules]
    assert baked.client["MigrationRule"] == [rule.split() for rule in rules if "Remove" not in rule]


def test_the_reader_refuses_damage(run):
    data = run("Enum A B", "Setting Common int8 A.B").tree["Metadata/Metadata.fometa-server"]
    damaged = [data[:size] for size in range(len(data))]
    damaged += data + b"\0", b"X" + data[1:], data[:4] + b"\2" + data[5:], data[:4] + b"\5" + data[5:]
    for case in damaged:
        with pytest.raises(BakeError):
            read_metadata(case)


@needs_shared
@pytest.mark.skipif(not SOURCES, reason="GPUBAKE_TEST_ENGINE_DIR is not set")
@pytest.mark.parametrize("pack", sorted(SHARED.glob("conformance/*/expected/Metadata")), ids=lambda p: p.parts[-3])
def test_the_engines_bytes(bake, pack):
    project = str(pack.parents[1] / "project")
    result = bake({}, project, "--only", "Metadata", "--output", "Baking", "--engine-dir", SOURCES, config=None)
    assert result.tree == {f"Metadata/{name}": data for name, data in read_tree(pack).items()}
