"""A source as people save and type it gives the clean file's bytes, or an error that names the cause."""

import pytest

import gpubake
from gpubake import ConfigError
from tests.support.files import DOT
from tests.support.game import Game, pack
from tests.support.world import PACKS, SETTINGS, World, item, placed, section

NBSP, BOM = "\xa0", "\ufeff"
MAIN, SPRITE, TEXT, PROTO, MAP = "Game.fomain", "Art/a.fofrm", "Art/Game.germ.fotxt", "Content/a.fopro", "Maps/a.fomap"
CLEAN = {
    MAIN: """\
SpriteMesh.Enabled = True
Baking.BakeOutput = Baking
Baking.BakeLanguages = engl germ
World.Size = 1
[SubConfig]
Name = Base
SpriteMesh.MaxTriangles = 9
World.Size = 2
[SubConfig]
Name = Release
Parent = Base
"""
    + pack("Art", "Image Text", more="ExcludePatterns = b.png c.png\nClientOnly = True\n"),
    SPRITE: "fps = 5\ncount = 2\n[dir_0]\noffs_x = 3\nOffsetY = 4\nfrm = a.png\nfrm_1 = a.png\nNextX_1 = 2\n",
    TEXT: "# Titel\n{a}{}{eins}\n{b}{c}{zwei}\n",
    PROTO: item("Axe", Price=3, Tag="iron") + "$Text germ = Axt\n" + item("Adze", _Parent="Axe"),
    MAP: section("ProtoMap", _Name="Town") + placed("Item", 7, "Axe", Hex="3 4") + placed("Item", 9, "Adze"),
}
OTHERS = {"Art/a.png": DOT, "Art/b.png": DOT, "Art/Game.engl.fotxt": "{a}{}{one}\n{b}{c}{two}\n"}


def case(line, right, wrong):
    return f"{line}: letter case counts, so write {right} for {wrong}"


def unseen(line, what):
    return f"{line}: {what} has a no-break space (U+00A0)"


# The file, what is replaced and by what, and the cause. Without a cause, the result must be the clean file's.
EDITS = [
    *((file, "\n", end, None) for file in (MAIN, TEXT) for end in ("\r\n", " \t\n\t", "\n\n", "\r\r\n")),
    *((file, "\n", "\n\n", None) for file in (PROTO, MAP)),
    *((file, "\n", "\r", None) for file in (MAIN, MAP)),
    *((file, "\n", f"\n{NBSP}\n{NBSP}# a{NBSP}= b\n", None) for file in CLEAN),
    *((file, "]\n", f"]{NBSP}\n", None) for file in (MAIN, SPRITE, PROTO, MAP)),
    (MAIN, " ", "\t", None),
    (MAIN, "World.Size = 1", "a = 1\nA = 2\nbaking.other = 3\nname = 4", None),
    (MAIN, "ClientOnly = True", "note = 1\n[other]\ninputdirs = x\nbaking.bakeoutput = y", None),
    (MAIN, "SpriteMesh.Enabled", "spritemesh.enabled", case(1, "SpriteMesh.Enabled", "spritemesh.enabled")),
    (MAIN, "Baking.BakeOutput", "baking.bakeoutput", case(2, "Baking.BakeOutput", "baking.bakeoutput")),
    (MAIN, "= Baking", "= $env{OUT}", case(2, "$ENV", "$env")),
    (MAIN, "MaxTriangles", "Maxtriangles", case(7, "SpriteMesh.MaxTriangles", "SpriteMesh.Maxtriangles")),
    (MAIN, "Size = 2", "size = 2", "8: letter case counts, and World.size is World.Size in line 4"),
    (MAIN, "[SubConfig]", "[Subconfig]", case(5, "[SubConfig]", "[Subconfig]")),
    (MAIN, "Parent", "parent", case(11, "Parent", "parent")),
    (MAIN, "[ResourcePack]", "[resourcepack]", case(12, "[ResourcePack]", "[resourcepack]")),
    (MAIN, "Name = Art", "name = Art", case(13, "Name", "name")),
    (MAIN, "InputDirs", "inputdirs", case(14, "InputDirs", "inputdirs")),
    (MAIN, "ClientOnly", "CLIENTONLY", case(17, "ClientOnly", "CLIENTONLY")),
    (MAIN, "Enabled =", f"Enabled{NBSP}=", unseen(1, "the key")),
    (MAIN, "engl germ", f"engl{NBSP}germ", unseen(3, "Baking.BakeLanguages")),
    (MAIN, "engl germ", f"engl{NBSP}\\\n germ", unseen(3, "the value")),
    (MAIN, "[ResourcePack]", f"{NBSP}[ResourcePack]", unseen(12, "the header")),
    (MAIN, "[ResourcePack]", f"[ResourcePack{NBSP}]", unseen(12, "the header")),
    (MAIN, "Name = Art", f"Name = Art{NBSP} # note", unseen(13, "the value")),
    (MAIN, "b.png c.png", f"b.png{NBSP}c.png", unseen(16, "ExcludePatterns")),
    (SPRITE, "count", "Count", None),
    (SPRITE, "dir_", "Dir_", None),
    (SPRITE, "_1 = 2", "_1 = 2\nEFFECT = x\n[Notes]\nFPS = 1", None),
    (SPRITE, "fps", "FPS", case(1, "fps", "FPS")),
    (SPRITE, "dir_0", "DIR_0", case(3, "[dir_0]", "[DIR_0]")),
    (SPRITE, "offs_x", "Offs_X", case(4, "offs_x", "Offs_X")),
    (SPRITE, "OffsetY", "offsety", case(5, "OffsetY", "offsety")),
    (SPRITE, "frm_1", "FRM_1", case(7, "frm_1", "FRM_1")),
    (SPRITE, "NextX_1", "nextx_1", case(8, "NextX_1", "nextx_1")),
    (SPRITE, "count", f"{NBSP}count", unseen(2, "the key")),
    (SPRITE, "count", "count\u200b", "2: the key has a zero-width space (U+200B)"),
    (TEXT, "Titel\n", "Titel\r", None),
    (TEXT, "eins}\n", "eins}\r", "2: an entry follows CR alone"),
    (PROTO, "Price", "$texture = 1\n$id = 2\nPrice", None),
    (PROTO, "$Name = Adze", "$name = Adze", "7: $name: letter case counts, so write $Name for $name"),
    (PROTO, "$Parent", "$parent", case("8: $parent", "$Parent", "$parent")),
    (PROTO, "$Text", "$TEXT", case("5: $TEXT germ", "$Text", "$TEXT")),
    (PROTO, "germ", "Germ", case("5: Item Axe: $Text Germ", "germ", "Germ")),
    (PROTO, "Price", "price", "3: Item Axe: price: Item has no such property (did you mean Price?)"),
    (PROTO, "[ProtoItem]", "[protoitem]", "1: letter case counts, so write [ProtoItem] for [protoitem]"),
    (PROTO, "$Parent =", f"$Parent{NBSP}=", unseen(8, "the key")),
    (PROTO, "iron", f"iron{NBSP}", unseen(4, "the value")),
    (PROTO, "Axt\n", f"Axt\n{BOM}", "6: the header has a byte order mark (U+FEFF)"),
    (MAP, "Hex", "$name = x\nHex", None),
    (MAP, "$Name = ", "$name = ", case("2: $name", "$Name", "$name")),
    (MAP, "$Id = 9", "$id = 9", case("8: $id", "$Id", "$id")),
    (MAP, "$Proto = Axe", "$proto = Axe", case("5: $proto", "$Proto", "$proto")),
    (MAP, "[$Name/", "[$name/", case(3, "[$Name/Item]", "[$name/Item]")),
    (MAP, "/Item]", "/item]", case(3, "[$Name/Item]", "[$Name/item]")),
    (MAP, "[ProtoMap]", f"{NBSP}[ProtoMap]", unseen(1, "the header")),
    (MAP, "3 4\n", f"3 4\n{NBSP}", unseen(7, "the header")),
    (MAP, "$Id = 9", f"$Id{NBSP}= 9", unseen(8, "the key")),
]
# The file, and the name and bytes that it is saved with.
SAVED = [
    *((file, file, CLEAN[file].rstrip().encode("utf-8-sig"), None) for file in CLEAN),
    (MAIN, "Game.FOMAIN", None, None),
    (TEXT, "Art/Game.germ.FoTxt", None, None),
    (MAP, "Maps/a.FOMAP", None, None),
    (MAP, MAP, CLEAN[MAP].encode("utf-16"), "UTF-16"),
    (TEXT, "Art/Game.Germ.fotxt", None, "write germ for Germ in its name, as Baking.BakeLanguages does"),
    (TEXT, "Art/game.germ.fotxt", None, "write Game for game in its name, as the file in engl does"),
]


def project_of(file, root):
    game = World(root) if file in (PROTO, MAP) else Game(root)
    own = (PROTO, MAP) if file in (PROTO, MAP) else (MAIN, SPRITE, TEXT)
    game.write({name: CLEAN[name] for name in own} | OTHERS)
    return game


def errors_of(game):
    try:
        return [failure.replace("\\", "/") for failure in game.try_bake().failures]
    except ConfigError as error:
        return [str(error)]


def check(root, file, name, content, cause):
    game = project_of(file, root / "variant")
    game.write({file: None})
    game.write({name: content})
    errors = errors_of(game)
    if cause:
        assert [error for error in errors if name in error and cause in error], errors
    else:
        (clean := project_of(file, root / "clean")).bake()
        assert (errors, game.tree()) == ([], clean.tree())


@pytest.mark.parametrize(("file", "old", "new", "cause"), EDITS, ids=[f"{row[0]} {row[2]!a}" for row in EDITS])
def test_as_typed(tmp_path, file, old, new, cause):
    assert old in CLEAN[file]
    check(tmp_path, file, file, CLEAN[file].replace(old, new), cause)


@pytest.mark.parametrize(("file", "name", "content", "cause"), SAVED, ids=[row[1] for row in SAVED])
def test_as_saved(tmp_path, file, name, content, cause):
    check(tmp_path, file, name, content or CLEAN[file], cause)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ProtoMap", "protomap", case(1, "[ProtoMap]", "[protomap]")),
        ("$Name = ", "$NAME = ", case("2: $NAME", "$Name", "$NAME")),
    ],
)
def test_a_map_that_only_the_map_baker_reads(tmp_path, old, new, cause):
    world = project_of(MAP, tmp_path)
    files = {MAIN: SETTINGS + PACKS.replace("Content Maps", "Content"), MAP: CLEAN[MAP].replace(old, new)}
    assert world.faults(files) == [f"{MAP}:{cause}"]


@pytest.mark.parametrize(("written", "text"), [(f"1{NBSP}kg", f"1{NBSP}kg"), (f'"{NBSP}"', NBSP)])
def test_a_no_break_space_that_is_meant_is_kept(tmp_path, written, text):
    world = World(tmp_path)
    world.bake({PROTO: item("Axe", _Text=written)})
    assert world.texts("Items", "engl") == [("Axe", text)]


@pytest.mark.parametrize(
    ("name", "profile", "right"),
    [
        ("baking.forcebaking", "2026.10", "Baking.ForceBaking"),
        ("forcebaking", "2026.08", "ForceBaking"),
        ("table.indent", "2026.10", "Table.Indent"),
    ],
)
def test_an_override_a_bare_name_and_an_added_bakers_setting(game, name, profile, right):
    with pytest.raises(ConfigError, match=case("the command line", right, name)):
        project = gpubake.load_project(game.root, overrides={name: "1"}, engine_profile=profile)
        project.settings.copy({"Table.Indent": "0"})
