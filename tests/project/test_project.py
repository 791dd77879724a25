"""The .fomain grammar, settings, and which files a pack has."""

import io
import struct
import zipfile
import zlib

import pytest

from gpubake.formats.ini import parse_ini
from gpubake.project.globs import path_filter
from gpubake.project.loading import load_project
from tests.support.files import DOT, PACK, write_tree

EXTENSIONS = "Baking.RawCopyFileExtensions"


@pytest.fixture
def load(tmp_path):
    def run(text, **options):
        write_tree(tmp_path, {"Game.fomain": text + "\n" + PACK})
        return load_project(tmp_path, **options)

    return run


def test_grammar():
    text = (
        '\ufeffa = 1 # note\r\nb = x \\\n   y\t\\\n z\nb += w\nc = "q # r" = \\# s\nwords\n[ S ] # note\nd += 2\ne=3 \\'
    )
    assert [
        (name, {key: entry.value for key, entry in entries.items()}) for name, _, entries, _ in parse_ini(text.encode())
    ] == [
        ("", {"a": "1", "b": "x y z w", "c": '"q # r" = \\# s'}),
        ("S", {"d": "2", "e": "3"}),
    ]


def test_a_comment_in_a_windows_code_page_does_no_harm():
    assert parse_ini("# Пустошь\na = 1".encode("cp1251"))[0].entries["a"] == ("1", 2)


def test_absent_settings_have_the_defaults_of_their_profile(load, tmp_path, monkeypatch):
    project = load("")
    assert project.output == tmp_path / "Baking"
    assert project.settings.integer("SpriteMesh.MaxTriangles", 1, 9999) == 4096
    assert not project.settings.flag("SpriteMesh.Enabled")
    assert "wav" not in project.settings.words(EXTENSIONS)
    monkeypatch.setenv("GPUBAKE_ENGINE_PROFILE", "2026.08")
    assert "wav" in load("").settings.words(EXTENSIONS)
    assert "wav" not in load("", engine_profile="2026.10").settings.words(EXTENSIONS)


def test_only_the_older_engine_takes_bare_names_and_quotes(load):
    text = 'BakeOutput = "My Tree"'
    assert load(text, engine_profile="2026.08").output.name == "My Tree"
    assert load(text).output.name == "Baking"


SUB_CONFIGS = f"""
{EXTENSIONS} = a
[SubConfig]
Name = Add
{EXTENSIONS} = +b
[SubConfig]
Name = Set
{EXTENSIONS} = c
[SubConfig]
Name = Both
Parent = Set Add
"""


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [([], "a"), (["NONE"], "a"), (["Add"], "a b"), (["Both"], "a b"), (["Set", "Add"], "c b"), (["Add", "Set"], "c")],
)
def test_sub_configs_apply_in_order_and_before_overrides(load, chosen, expected):
    project = load(SUB_CONFIGS, sub_configs=chosen, overrides=[(EXTENSIONS, "+z")])
    assert project.settings.words(EXTENSIONS) == [*expected.split(), "z"]


def test_plus_adds_numbers_and_ors_flags(load):
    overrides = [("SpriteMesh.MaxTriangles", "+0x10"), ("SpriteMesh.Enabled", "+False")]
    settings = load("SpriteMesh.MaxTriangles = 4\nSpriteMesh.Enabled = true", overrides=overrides).settings
    assert (settings.integer("SpriteMesh.MaxTriangles", 1, 99), settings.flag("SpriteMesh.Enabled")) == (20, True)


def test_env_and_file_are_resolved_once_and_can_be_added(load, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("KINDS", "e $FILE{more.txt}")
    write_tree(tmp_path, {"more.txt": "\ufefff\r\n"})
    text = f"{EXTENSIONS} = $ENV{{KINDS}} $ENV{{UNSET_KINDS}}\n[SubConfig]\nName = S\n{EXTENSIONS} = +$FILE{{more.txt}}"
    words = load(text, sub_configs=["S"]).settings.words(EXTENSIONS)
    assert words == ["e", "$FILE{more.txt}", "$ENV{UNSET_KINDS}", "f"]
    assert "UNSET_KINDS" in caplog.text


def test_side_flags(load):
    packs = load("[ResourcePack]\nName = M\nMapperOnly = 1\nServerOnly = False").packs
    assert [pack.sides for pack in packs] == [("mapper",), ("server", "client")]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            "\nSpriteMesh.AlphaThreshold = 255\n" + PACK,
            ":2: SpriteMesh.AlphaThreshold is 255; it must be from 0 to 254",
        ),
        ("SpriteMesh.MaxTriangles = 0\n" + PACK, "MaxTriangles is 0"),
        ("SpriteMesh.MaxTriangles = 2.5\n" + PACK, "whole number"),
        ("SpriteMesh.AreaSavingsWeight = -1\n" + PACK, "AreaSavingsWeight is -1"),
        ("SpriteMesh.AreaSavingsWeight = nan\n" + PACK, "must be a number"),
        ("SpriteMesh.AreaSavingsWeight = 32,5\n" + PACK, "must be a number"),
        ("SpriteMesh.Enabled = yes\n" + PACK, "True or False"),
        ("Baking.BakeOutput =\n" + PACK, "is empty"),
        ("Baking.IgnoreInputDirs = Other\n" + PACK, "which no pack lists"),
        ("X = $ENV{open\n" + PACK, "never closes"),
        (PACK.replace("RawCopy", "Rawcopy"), "did you mean RawCopy?"),
        (PACK.replace("Name = Art", ""), "has no Name"),
        (PACK.replace("Name = Art", "Name = ../Art"), "plain folder name"),
        (PACK.replace("Dirs = Art", "Dirs = Gone"), "Gone"),
        (PACK + "ServerOnly = 1\nClientOnly = 1", "ServerOnly and ClientOnly"),
        (PACK + "[SubConfig]\nName = A\nParent = B", "Parent B"),
        (PACK + "[ResourcePack\n", "line 5"),
        (PACK.encode("utf-16"), "UTF-16"),
        ("A = 1", "no [ResourcePack]"),
    ],
)
def test_a_wrong_config_is_named_and_nothing_is_baked(bake, config, message):
    result = bake({"Art/a.png": DOT}, config=config)
    assert result.code == 2
    assert result.err.startswith("error: Game.fomain")
    assert message in result.err
    assert result.tree == {}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*", "a.x [a].x"),
        ("**/a.x", "a.x d/a.x d/e/a.x"),
        ("d/**", "d/a.x d/e/a.x"),
        ("?\\?.x", "d/a.x"),
        ("[a].x", "[a].x"),
        ("A.x", ""),
    ],
)
def test_globs(pattern, expected):
    names = ["a.x", "[a].x", "d/a.x", "d/e/a.x"]
    assert list(filter(path_filter([pattern], []), names)) == expected.split()
    assert list(filter(path_filter([], [pattern]), names)) == [name for name in names if name not in expected.split()]


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def dat(name, content):
    packed = zlib.compress(content)
    tree = struct.pack("<II", 1, len(name)) + name + struct.pack("<?III", True, len(content), len(packed), 0)
    return packed + tree + struct.pack("<II", len(tree), len(packed) + len(tree) + 8)


def test_later_folders_win_and_archives_win_over_folders(bake):
    files = {f"{folder}/{name}.json": folder for folder, names in (("A", "abc"), ("B", "bc")) for name in names}
    files |= {"p.zip": zipped({"c.json": "zip", "d/e.json": "zip"}), "p.dat": dat(b"d\\e.json", b"dat")}
    config = "[ResourcePack]\nName = P\nInputFiles = p.zip p.dat\nInputDirs = A .\\B\nBakers = RawCopy"
    expected = {"P/a.json": b"A", "P/b.json": b"B", "P/c.json": b"zip", "P/d/e.json": b"dat"}
    assert bake(files, config=config).tree == expected
    assert bake(files, "--set", "Baking.IgnoreInputDirs=B", config=config).tree["P/b.json"] == b"A"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.zip", zipped({"../../out.json": "x"}), "leads out of the pack"),
        ("p.zip", zipped({"a.json": "x"})[:-9], "cut short"),
        ("p.dat", dat(b"a.json", b"x")[1:], "cut short"),
        ("p.dat", b"??" + dat(b"a.json", b"x")[2:], "cannot be unpacked"),
    ],
    ids=range(4),
)
def test_a_bad_archive_is_named(bake, name, content, cause):
    result = bake({name: content}, config=f"[ResourcePack]\nName = P\nInputFiles = {name}\nBakers = RawCopy")
    assert (result.code, result.tree) == (1, {})
    assert f"error: {name}" in result.err
    assert cause in result.err


def test_hidden_and_backup_names_are_passed_over(bake):
    names = ["_kept.json", "Kept.JSON", ".a.json", "~a.json", "_wip/a.json", ".git/a.json", "a.txt", "json"]
    assert sorted(bake({f"Art/{name}": "" for name in names}).tree) == ["Art/Kept.JSON", "Art/_kept.json"]


def test_folder_links_are_followed_but_not_round_a_loop(bake, tmp_path):
    write_tree(tmp_path, {"Art/a.json": "", "Elsewhere/b.json": ""})
    try:
        (tmp_path / "Art/link").symlink_to(tmp_path / "Elsewhere", target_is_directory=True)
        (tmp_path / "Elsewhere/back").symlink_to(tmp_path / "Art", target_is_directory=True)
    except OSError:
        pytest.skip("this user may not make links")
    assert sorted(bake({}).tree) == ["Art/a.json", "Art/link/b.json"]


@pytest.mark.parametrize("bakers", ["Rawcopy", "Image Rawcopy"], ids=["the only one", "one of several"])
def test_a_misspelt_baker_is_an_error_that_lists_the_names(bake, bakers):
    result = bake({"Art/a.png": DOT}, config=PACK.replace("Image RawCopy", bakers))
    assert (result.code, result.tree) == (2, {})
    assert "(did you mean RawCopy?); the bakers are Metadata, Config," in result.err


def test_the_first_setting_survives_a_byte_order_mark(bake):
    result = bake({"Art/a.txt": "1"}, config="\ufeffBaking.RawCopyFileExtensions = txt\n" + PACK)
    assert result.tree == {"Art/a.txt": b"1"}


def test_a_config_needs_no_setting_at_all(bake):
    result = bake({"Art/a.json": "1", "Art/b.png": DOT})
    assert (result.code, len(result.tree)) == (0, 3)


def test_the_archive_that_was_named_is_read_and_not_its_twin(bake):
    files = {"p.dat": dat(b"a.json", b"dat"), "p.zip": zipped({"a.json": "zip"})}
    result = bake(files, config="[ResourcePack]\nName = P\nInputFiles = p.dat\nBakers = RawCopy")
    assert result.tree == {"P/a.json": b"dat"}


def test_a_sub_config_can_add_a_files_value(bake):
    config = PACK + "[SubConfig]\nName = S\nBaking.RawCopyFileExtensions = +$FILE{more}"
    result = bake({"more": "txt\n", "Art/a.txt": "", "Art/b.json": ""}, "--sub-config", "S", config=config)
    assert result.tree.keys() == {"Art/a.txt", "Art/b.json"}


def test_an_edited_archive_rebakes_only_the_members_that_differ(game):
    config = "[ResourcePack]\nName = P\nInputFiles = p.bos\nBakers = RawCopy"
    game.bake({"Game.fomain": config, "p.bos": zipped({"a.json": "1", "b.json": "1", "c.json": "1"})})
    result = game.rebake({"p.bos": zipped({"a.json": "1", "b.json": "2"})})
    assert (result.baked.keys(), result.removed) == ({"P/b.json"}, ["P/c.json"])
