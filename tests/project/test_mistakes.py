"""Slips that people make in their sources and configs. None may pass in silence."""

import io
import random
import re
import zipfile

import pytest
from PIL import Image

from gpubake.project.globs import path_filter
from tests.support.files import DOT, PACK
from tests.support.game import pack
from tests.support.sounds import tune, wav
from tests.support.world import PACKS, SETTINGS, World, item, placed

CONFLICT = "<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> theirs\n"
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (PACK + "ServerOlny = True\n", "Game.fomain:5: ServerOlny is unknown; did you mean ServerOnly?"),
        (PACK + "ExcludePattern = *.json\n", "did you mean ExcludePatterns?"),
        (PACK + "ServerOnly True\n", "Game.fomain:5: ServerOnly has no = before its value"),
        (PACK + "SpriteMesh.Enabled = True\n", "move it above the first section"),
        (PACK + "[ResourcePak]\nName = B\n", "did you mean [ResourcePack]?"),
        (PACK + "[SubConfig]\nName = A\nParnet = B\n", "did you mean Parent?"),
        (PACK + "[SubConfig]\nName = A\nBakers = Text\n", "belongs in a [ResourcePack]"),
        ("SpriteMesh.Enable = True\n" + PACK, "did you mean SpriteMesh.Enabled?"),
        ("SpriteMehs.Enabled = True\n" + PACK, "did you mean SpriteMesh.Enabled?"),
        (CONFLICT.format("A.B = 1", "A.B = 2") + PACK, "line 1: has an unresolved merge conflict"),
        (PACK + "IncludePatterns = a**/b**/c**/d\n", "in the middle of a name more than 2 times"),
    ],
)
def test_a_sure_mistake_in_the_config_stops_the_bake(bake, config, message):
    result = bake({"Art/a.json": "1"}, config=config)
    assert (result.code, result.tree) == (2, {})
    assert message in result.err


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (PACK + "Owner = art team\n", "Game.fomain:5: Owner is no key of a [ResourcePack]"),
        (PACK + "[Launcher]\nTitle = x\n", "the section [Launcher] means nothing"),
        ("stray words\n" + PACK, "Game.fomain:1: this line has no key and ="),
    ],
)
def test_what_may_be_for_another_tool_is_a_warning(bake, config, message):
    result = bake({"Art/a.json": "1"}, config=config)
    assert (result.code, result.tree) == (0, {"Art/a.json": b"1"})
    assert message in result.err


@pytest.mark.parametrize(
    ("name", "lines"),
    [("a.json", ("1", "2")), ("a.fofrm", ("frm=b.png", "frm=c.png")), ("A.engl.fotxt", ("{1}{}{a}", "{1}{}{b}"))],
)
def test_a_merge_conflict_is_named_in_any_text(bake, name, lines):
    files = {f"Art/{name}": "\n" + CONFLICT.format(*lines), "Art/b.png": DOT, "Art/c.png": DOT}
    result = bake(files, config=pack("Art", "Image RawCopy Text"))
    assert result.code == 1
    assert re.search(rf"{name}.*line 2: has an unresolved merge conflict", result.err)


def jpeg():
    Image.new("RGB", (2, 2)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.png", jpeg(), "is named .png, but its content is JPEG"),
        ("a.tga", DOT, "is named .tga, but its content is PNG"),
        ("a.wav", b"ID3\3" + bytes(40), "its content is MP3"),
        ("a.png", LFS_POINTER, "git lfs pull"),
        ("a.json", LFS_POINTER, "git lfs pull"),
        ("a.wav", wav(tune(4000))[:4000], "is cut short"),
        ("a.fofrm", "count=" + "9" * 5000, "a.fofrm: line 1"),
        ("a.fofrm", "frm=b.png\nofs_x=1", "did you mean offs_x?"),
    ],
    ids=range(8),
)
def test_a_file_that_is_not_what_it_seems_is_named_with_the_cause(bake, name, content, message):
    result = bake({f"Art/{name}": content, "Art/b.png": DOT}, config=pack("Art", "Image RawCopy Audio"))
    assert (result.code, f"Art/{name}" in result.tree) == (1, False)
    assert message in result.err
    assert len(result.err) < 500


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    world.write({"Content/a.fopro": item("Coin")})
    return world


def test_a_line_without_a_value_is_a_warning_in_prototypes_and_maps(world, caplog):
    town = "[ProtoMap]\n" + placed("Item", 1, "Coin") + "Price 5\n"
    world.bake({"Content/a.fopro": item("Coin") + "Motto\n", "Maps/Town.fomap": town})
    assert "a.fopro: line 3: 'Motto' has no key and =" in caplog.text
    assert "Town.fomap: line 5: 'Price 5' has no key and =" in caplog.text


@pytest.mark.parametrize("name", ["Content/b.fopro", "Maps/Town.fomap"])
def test_a_merge_conflict_in_prototypes_or_placements_is_named(world, name):
    head = item("Gem") if name.endswith("fopro") else "[ProtoMap]\n" + placed("Item", 1, "Coin")
    faults = world.faults({name: head + CONFLICT.format("Price = 1", "Price = 2")})
    assert any(name in fault and "merge conflict" in fault for fault in faults)


@pytest.mark.parametrize(("place", "is_inside"), [("9 19", True), ("10 0", False), ("0 20", False), ("-1 0", False)])
@pytest.mark.parametrize("kind", ["Item", "Critter"])
def test_a_placement_must_be_inside_its_map(world, place, is_inside, kind):
    world.declare("Property Map Common mpos Size")
    town = "[ProtoMap]\nSize = 10 20\n" + placed(kind, 1, "Coin", Hex=place)
    faults = world.faults({"Content/b.fopro": "[ProtoCritter]\n$Name = Coin\n", "Maps/Town.fomap": town})
    assert [f"{place} is outside the map, whose Size is 10 20" in fault for fault in faults] == [True] * (not is_inside)


def test_a_map_without_a_size_is_one_error(world):
    world.declare("Property Map Common mpos Size")
    town = "[ProtoMap]\n" + placed("Item", 1, "Coin", Hex="1 1") + placed("Item", 2, "Coin", Hex="2 2")
    assert world.faults({"Maps/Town.fomap": town}) == ["Maps/Town.fomap:2: Item: is placed on a map that has no Size"]


@pytest.mark.parametrize("text", ["north\nWorld.Size = 1", "north # not a comment", "north \\"])
def test_a_value_from_a_file_cannot_add_to_the_baked_config(world, text):
    world.declare("Setting Server string Shop.Vault")
    (fault,) = world.faults({"Game.fomain": SETTINGS + "Shop.Vault = $FILE{vault}\n" + PACKS, "vault": text})
    assert "the value of Shop.Vault has" in fault


def test_a_chain_of_20000_prototypes_is_one_error(world):
    chain = "".join(item(f"P{number}", _Parent=f"P{number + 1}") for number in range(20_000)) + item("P20000")
    faults = world.faults({"Content/a.fopro": chain})
    assert len([fault for fault in faults if "generations" in fault]) == 1


def test_200000_additions_to_one_value(bake):
    config = "Baking.RawCopyFileExtensions = x\n" + "Baking.RawCopyFileExtensions += y\n" * 200_000 + PACK
    assert bake({"Art/a.y": "1"}, config=config).tree == {"Art/a.y": b"1"}


def test_many_wildcards_do_not_backtrack():
    """With a plain translation, each of these would take years."""
    assert not path_filter(["*a" * 12 + "b"], ())("a" * 200)
    assert not path_filter(["**/a/" * 12 + "b"], ())("a/" * 200)


def test_patterns_match_what_their_plain_translation_does():
    chance = random.Random(0)
    meanings = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    matches = 0
    for _ in range(20_000):
        pattern = "".join(chance.choices(["a", "b", "/", "*", "?", "**/", "**"], k=chance.randint(1, 6)))
        if "***" in pattern:
            continue
        plain = re.sub(r"\*\*/|\*\*|\*|\?", lambda wildcard: meanings[wildcard[0]], pattern)
        path = "/".join("".join(chance.choices("ab", k=chance.randint(1, 3))) for _ in range(chance.randint(1, 3)))
        expected = bool(re.fullmatch(plain, path))
        assert bool(path_filter([pattern], ())(path)) == expected, (pattern, path)
        matches += expected
    assert matches > 1000


def zipped(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_archive_as_other_programs_write_it(bake):
    members = [("xxxx.json", "unmarked"), ("__MACOSX/._a.json", "attributes"), ("a.json", "first"), ("a.json", "2nd")]
    archive = zipped(members).replace(b"xxxx", "яд".encode())
    result = bake({"a.zip": archive, "Art/b.txt": ""}, config=PACK + "InputFiles = a.zip")
    assert result.tree == {"Art/яд.json": b"unmarked", "Art/a.json": b"first"}


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
@pytest.mark.parametrize("offset", [36, 40, 46, 60])
def test_a_damaged_member_is_named_whatever_its_method(bake, method, offset):
    archive = bytearray(zipped([("a.json", str(list(range(300))))], method))
    archive[offset + 2 : offset + 6] = b"\xff" * 4
    result = bake({"a.zip": bytes(archive), "Art/b.json": "1"}, config=PACK + "InputFiles = a.zip")
    assert (result.code, list(result.tree)) == (1, ["Art/b.json"])
    assert "a.zip/a.json: cannot be unpacked" in result.err
