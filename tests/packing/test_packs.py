"""`gpubake pack` and `gpubake inspect`."""

import hashlib
import json
import random
import struct
import zipfile
import zlib
from functools import reduce
from pathlib import Path

import pytest

import gpubake
from gpubake.cli import main
from gpubake.formats import fores, zip_pack
from gpubake.formats.fnv import fnv, fnv_each
from gpubake.formats.pack import PackMember
from tests.support.files import DOT, read_tree
from tests.support.game import pack, posix_only, wait_for

CONFIG = (
    "Baking.RawCopyFileExtensions = bin bin-server bin-client bin-mapper\n"
    + pack("Embedded", "RawCopy", "Small")
    + pack("Both", "RawCopy")
    + pack("Secret", "RawCopy", "Small", "ServerOnly = True\n")
    + pack("Seen", "RawCopy", "Small", "ClientOnly = True\n")
    + pack("Tools", "RawCopy", "Small", "MapperOnly = True\n")
)
BOTH = {
    "a.bin": b"abc" * 1000,
    "a/карта.bin": random.Random(0).randbytes(70_000),
    "a-server/b.bin": b"",
    **{f"x.bin-{side}": side.encode() for side in ("server", "client", "mapper")},
}


@pytest.fixture
def game(game):
    game.bake({"Game.fomain": CONFIG, "Small/s.bin": "small", **{f"Both/{name}": data for name, data in BOTH.items()}})
    return game


def plain_fnv(data):
    return reduce(lambda state, byte: (state ^ byte) * 0x100000001B3 % 2**64, data, 0xCBF29CE484222325)


def load(path):
    """A pack's files, and which are deflated. Shares nothing with gpubake's reader."""
    data = Path(path).read_bytes()
    pack_hash, at, _, _, codec, count = struct.unpack_from("<4QII", data, 8)
    assert pack_hash == plain_fnv(data[80:])
    catalog, files, deflated = zlib.decompress(data[at:]) if codec else data[at:], {}, set()
    for name_at, length, start, stored, size, codec, _, check in struct.iter_unpack("<IIQQQIIQ", catalog[: 48 * count]):
        name, content = catalog[name_at : name_at + length].decode(), data[start : start + stored]
        files[name] = zlib.decompress(content) if codec else content
        deflated |= {name} if codec else set()
        assert (len(files[name]), plain_fnv(files[name])) == (size, check)
    return files, deflated


def test_the_engines_test_vector(bake):
    files = {"P/Alpha.bin": "alpha payload", "P/Zeta.bin": "", "P/nested/Beta.bin": "beta"}
    bake(files, config="Baking.RawCopyFileExtensions = bin\n" + pack("P", "RawCopy"))
    assert main(["pack", "--side", "client", "-Baking.ResourcePackMinCompressGain", "100"]) == 0
    digest = hashlib.sha256(Path("Baking-client/Resources/P.fores").read_bytes()).hexdigest()
    assert digest == "6de69cf65af27ad53b77159c586a6eabf6b85347dda423a2c76777318478f6ae"


@pytest.mark.parametrize("count", range(8))
def test_hashing_side_by_side_changes_no_hash(count):
    chance = random.Random(count)
    inputs = [chance.randbytes(chance.choice([0, 9, 20_000, chance.randrange(17_000, 50_000)])) for _ in range(count)]
    assert fnv_each(inputs) == list(map(plain_fnv, inputs))


@pytest.mark.parametrize(
    ("side", "packs"),
    [
        ("client", {"Resources/Both": "client", "Resources/Seen": ""}),
        ("mapper", {"Resources/Both": "client mapper", "Resources/Seen": "", "Resources/Tools": ""}),
        (
            "server",
            {
                "ServerResources/Both": "server",
                "ServerResources/Secret": "",
                "Resources/Both": "client",
                "Resources/Seen": "",
            },
        ),
    ],
)
def test_each_side_gets_its_packs_and_files(game, side, packs):
    game.write({"Baking/Both/.gitkeep": "", "Baking/Both/.svn/entries": ""})
    gpubake.pack(".", side)
    assert read_tree(Path(f"Baking-{side}")).keys() == {"Embedded.zip", *(f"{name}.fores" for name in packs)}
    for name, sides in packs.items():
        wanted = [
            "a.bin",
            "a/карта.bin",
            *(f"x.bin-{own}" for own in sides.split()),
            *["a-server/b.bin"] * (sides == "server"),
        ]
        expected = ({path: BOTH[path] for path in wanted}, {"a.bin"}) if sides else ({"s.bin": b"small"}, set())
        assert load(f"Baking-{side}/{name}.fores") == expected


def test_the_older_profile_has_zips_and_looks_only_at_the_ends_of_paths(game):
    gpubake.pack(gpubake.load_project(engine_profile="2026.08"), "client", to="out")
    with zipfile.ZipFile("out/Resources/Both.zip") as archive:
        assert archive.namelist() == ["a-server/b.bin", "a.bin", "a/карта.bin", "x.bin-client"]
        assert all(archive.read(name) == BOTH[name] for name in archive.namelist())
        assert {(each.date_time, each.compress_type) for each in archive.infolist()} == {((1980, 1, 1, 0, 0, 0), 8)}


def test_a_zip_may_hold_more_than_65535_files():
    with open("many.zip", "wb") as file:
        zip_pack.write(file, (PackMember(f"{n:05}", 0, 0, *zip_pack.compress(b"", 1, 0)) for n in range(66_000)), 1, 0)
    assert len(zip_pack.read_entries(Path("many.zip").read_bytes())) == 66_000


@pytest.mark.parametrize("profile", ["2026.10", "2026.08"])
def test_the_bytes_depend_on_the_level_but_not_on_threads_or_dates(game, profile):
    chance = random.Random(1)
    game.bake({f"Both/{n}.bin": bytes(chance.choices(b"abc\0\0", k=3000)) * chance.randrange(300) for n in range(20)})

    def packed(jobs, level):
        levels = {f"Baking.{kind}CompressLevel": level for kind in ("ResourcePack", "Bundle", "Zip")}
        gpubake.pack(gpubake.load_project(engine_profile=profile, overrides=levels), "server", to="out", jobs=jobs)
        return read_tree(Path("out"))

    first = packed(1, "1")
    (game.output / "Both/a.bin").touch()
    assert packed(5, "1") == first
    sizes = [sum(map(len, tree.values())) for tree in (packed(2, "0"), first, packed(2, "9"))]
    assert sizes[0] > sizes[1] > sizes[2]


def test_deflate_must_gain_more_than_the_setting_says():
    content = random.Random(0).randbytes(800) + bytes(200)
    saved = (1000 - len(fores.compress(content, 6, 0)[0]) - 1) // 10
    assert [fores.compress(content, 6, gain)[1] for gain in (saved, saved + 1)] == [True, False]
    assert [fores.compress(bytes(size), 6, 5)[1] for size in (63, 64)] == [False, True]


REFUSALS = {
    "edited source": ({"Both/a.bin": "new"}, [], 1, "out of date: in the pack Both, a.bin changed"),
    "new source": ({"Both/c.bin": "new"}, [], 1, "c.bin is new"),
    "deleted source": ({"Both/a.bin": None}, [], 1, "a.bin is gone"),
    "killed bake": ({"Baking/Baking.report.json": None}, [], 1, "failed or was cut short"),
    "failed bake": ({"Baking/Baking.report.json": '{"status": "failed"}'}, [], 1, "failed or was cut short"),
    "no bake": ({}, ["--output=Other"], 1, "bake the project first"),
    "new pack": (
        {"Game.fomain": CONFIG + pack("New", "RawCopy", "Small")},
        [],
        1,
        "in the pack New, s.bin has not been baked",
    ),
    "missing output": ({"Baking/Both/a.bin": None}, [], 1, "a.bin: is missing"),
    "edited output": ({"Baking/Seen/s.bin": "smell"}, [], 1, "s.bin: is not what gpubake wrote"),
    "no record": ({"Baking/.gpubake/journal": ""}, [], 1, "has no record of a bake"),
    "fewer kinds": ({"Game.fomain": CONFIG.replace(" bin-client", "")}, [], 1, "x.bin-client is gone, or is not baked"),
    "new pattern": ({"Game.fomain": CONFIG + "ExcludePatterns = s.*\n"}, [], 1, "s.bin is gone"),
    "lost baker": ({"Game.fomain": CONFIG.replace("RawCopy\nMapper", "Text\nMapper")}, [], 1, "not list RawCopy"),
    "new baker": (
        {"Game.fomain": CONFIG.replace("RawCopy\nClient", "RawCopy Text\nClient"), "Small/A.engl.fotxt": ""},
        [],
        1,
        "A.engl.fotxt has not been baked",
    ),
    "baker not run": (
        {"Game.fomain": CONFIG.replace("RawCopy\nClient", "RawCopy AngelScript\nClient"), "Small/a.fos": ""},
        [],
        1,
        "AngelScript has not been run on the pack Seen",
    ),
    "other build": ({}, ["--build-hash=7"], 1, "not baked for the build 7"),
    "into the tree": ({}, ["--to=Baking/Both"], 2, "in a baked pack"),
    "onto a file": ({}, ["--to=Game.fomain"], 1, "Game.fomain"),
    "out of the package": ({}, ["--set=Baking.ClientResources=../x"], 2, "inside the game's package"),
    "level": ({}, ["--set=Baking.ResourcePackCompressLevel=10"], 2, "from 0 to 9"),
    "one folder": ({}, ["--side=server", "--set=Baking.ServerResources=Resources"], 2, "written twice"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_what_would_give_a_wrong_package_is_refused(game, capsys, name):
    files, options, code, message = REFUSALS[name]
    gpubake.pack(".", "client")
    before = read_tree(Path("Baking-client"))
    game.write(files)
    assert main(["pack", "--side=client", *options]) == code
    assert message in capsys.readouterr().err
    assert read_tree(Path("Baking-client")) == before


def test_an_input_archive_is_not_replaced(game):
    zipfile.ZipFile("Embedded.zip", "w").close()
    game.bake({"Game.fomain": CONFIG + "InputFiles = Embedded.zip\n"})
    with pytest.raises(gpubake.ConfigError, match="is an input"):
        gpubake.pack(".", "client", to=".")


def test_a_machine_that_only_packs_needs_no_sources(game):
    Path("Both").rename("Elsewhere")
    assert [packed.files for packed in gpubake.pack(".", "client")] == [1, 3, 1]


@posix_only
@pytest.mark.parametrize("name", ["a:b.bin", "\udcff.bin"])
def test_names_that_no_pack_can_hold_are_refused(game, name):
    game.bake({f"Both/{name}": ""})
    with pytest.raises(gpubake.BakeError, match=r"Both.*cannot be in a pack"):
        gpubake.pack(".", "client")


def package(side="client", **options):
    gpubake.pack(".", side, **options)
    return read_tree(Path(f"Baking-{side}"))


def test_a_pack_without_files_for_the_side_is_refused(game):
    game.bake({"Small/s.bin": None, "Small/s.bin-server": ""})
    with pytest.raises(gpubake.BakeError, match="no files for the client"):
        package()


def test_strays_in_the_tree_are_not_shipped(game):
    clean = package()
    game.write({"Baking/Both/notes.txt": "mine", "Baking/Both/_old/a.bin": "mine", "Baking/Both/~a.bin": "mine"})
    assert package() == clean


@pytest.mark.parametrize("is_known", [True, False])
def test_a_pack_that_the_side_has_lost_leaves_its_package(game, is_known):
    before = package()
    game.write({"Baking-client/Resources/readme.txt": "mine", "Baking-client/Resources/Mod.fores": "mine"})
    game.bake({"Game.fomain": CONFIG.replace("ClientOnly", "ServerOnly")})
    if not is_known:
        game.write({"Baking/.gpubake/packages.json": "[damaged"})
    assert before.keys() ^ package().keys() == {
        f"Resources/{name}" for name in ("Seen.fores", "readme.txt", "Mod.fores")
    }
    assert list(game.displaced().values()) == [before["Resources/Seen.fores"]] * (not is_known)


def test_packs_of_an_old_name_folder_or_profile_leave_the_package(game):
    package()
    game.bake({"Game.fomain": "Baking.ClientResources = Data\n" + CONFIG.replace("Name = Seen", "Name = Shown")})
    gpubake.pack(gpubake.load_project(engine_profile="2026.08"), "client")
    assert package().keys() == {"Embedded.zip", "Data/Both.fores", "Data/Shown.fores"}
    assert game.displaced() == {}


def test_somebodys_file_with_a_packs_name_is_set_aside(game, caplog):
    game.write({"Baking-client/Embedded.zip": "mine"})
    package()
    assert game.displaced() == {"1/Baking-client/Embedded.zip": b"mine"}
    assert "Embedded.zip" in caplog.text


def test_other_settings_than_the_bakes_are_refused(game):
    config = CONFIG + pack("Art", "Image")
    game.bake({"Game.fomain": config, "Art/a.png": DOT}, settings={"SpriteMesh.Enabled": "1"})
    with pytest.raises(gpubake.BakeError, match=r"SpriteMesh.Enabled.* other options"):
        package()
    game.write({"Game.fomain": "SpriteMesh.Enabled = True\n" + config})
    assert "Resources/Art.fores" in package()


def test_a_failure_stops_packing_until_it_is_mended_whatever_is_baked_meanwhile(game):
    game.bake({"Game.fomain": CONFIG + pack("Art", "Image"), "Art/a.png": DOT}, build_hash="7")
    game.rebake({"Art/a.png": "broken"})
    game.bake(only=["RawCopy"])
    assert not (game.output / "Resources.build-hash").exists()
    with pytest.raises(gpubake.BakeError, match=r"the last bake of Art/a.png failed"):
        package()
    game.bake({"Art/a.png": DOT})
    assert "Resources/Art.fores" in package(build_hash="7")


def test_a_baker_that_was_left_out_must_be_left_out_by_name(game):
    config = CONFIG.replace("RawCopy\nClient", "RawCopy AngelScript\nClient")
    game.bake({"Game.fomain": config, "Small/a.fos": ""}, skip=["AngelScript"])
    assert "Resources/Seen.fores" in package(skip=["AngelScript"])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"Code/a.fos": "2"}, "a.fos changed"),
        ({"Code/b.fos": "2"}, "b.fos is new"),
        ({"VERSION": "2"}, r"FILE\{VERSION\} changed"),
        ({"Game.fomain": "A.B = 1\n" + pack("Code", "AngelScript")}, "the config changed"),
    ],
)
def test_the_engines_outputs_are_packed_only_while_they_are_current(game, fake_baker, edit, cause):
    files = {"Game.fomain": "A.B = $FILE{VERSION}\n" + pack("Code", "AngelScript"), "VERSION": "1", "Code/a.fos": "1"}
    game.bake(files, engine_baker=fake_baker.path)
    assert list(package()) == ["Resources/Code.fores"]
    game.write(edit)
    with pytest.raises(gpubake.BakeError, match=cause):
        package()
    game.bake(engine_baker=fake_baker.path)
    package()


def test_without_the_sources_a_changed_config_is_still_noticed(game):
    Path("Both").rename("Elsewhere")
    game.write({"Game.fomain": CONFIG.replace(" bin-client", "")})
    with pytest.raises(gpubake.BakeError, match="the config changed"):
        package()


@pytest.mark.parametrize("fault", ["compressor", "disk"])
def test_no_pack_is_replaced_unless_all_read_back(game, monkeypatch, fault):
    gpubake.pack(".", "client")
    before, write = read_tree(Path("Baking-client")), fores.write
    game.bake({"Small/s.bin": "new", "Both/new.bin": "new"})

    def spoil(file, *rest):
        write(file, *rest)
        file.seek(5000)
        file.write(b"lost")

    if fault == "disk":
        monkeypatch.setattr(fores, "write", spoil)
    else:
        monkeypatch.setattr(fores.deflate, "zlib_compress", lambda content, _: zlib.compress(content)[:-1])
    with pytest.raises(gpubake.BakeError, match=r"Both\.fores"):
        gpubake.pack(".", "client")
    assert read_tree(Path("Baking-client")) == before


def test_inspect_lists_a_pack(game, capsys):
    gpubake.pack(".", "client")
    assert main(["inspect", "Baking-client/Resources/Both.fores", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [(each["path"], each["size"]) for each in facts["files"]] == [
        ("a.bin", 3000),
        ("a/карта.bin", 70_000),
        ("x.bin-client", 6),
    ]
    assert facts["packHash"] == Path("Baking-client/Resources/Both.fores").read_bytes()[15:7:-1].hex()
    assert main(["inspect", "Baking-client/Embedded.zip"]) == 0
    assert capsys.readouterr().out.split()[-4:-2] == ["s.bin", "5"]


def member(path, content=b"abc", **fields):
    return PackMember(path, len(content), fnv(content), content, False)._replace(**fields)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([member("b"), member("a")], "out of order"),
        ([member("a"), member("a")], "twice"),
        ([member("../a")], "cannot be in a pack"),
        ([member("a", file_hash=1)], "does not match its hash"),
        ([member("a", size=2)], "does not have its 2 bytes"),
        ([member("a", size=1 << 40, deflated=True)], "cannot have"),
        ([member("a", stored=zlib.compress(b"abc") + b"!", deflated=True)], "not one whole zlib stream"),
    ],
    ids=range(7),
)
def test_inspect_refuses_a_pack_whose_own_hashes_are_right(capsys, members, message):
    with open("a.fores", "wb") as file:
        fores.write(file, members, 1, 5)
    assert main(["inspect", "a.fores"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["missing", "Game.fomain", "Both", "Both/a-server/b.bin"])
def test_inspect_names_what_is_no_pack(game, capsys, name):
    assert main(["inspect", name]) == 1
    assert capsys.readouterr().err.startswith(f"error: {Path(name)}: ")


def written_packs(game, **settings):
    project = gpubake.load_project(game.root, overrides=settings)
    return [packed.path.stem for packed in gpubake.pack(project, "client") if packed.was_written]


def test_only_stale_packs_are_written_again(game):
    assert written_packs(game) == ["Embedded", "Both", "Seen"]
    assert written_packs(game) == []
    game.bake({"Both/a.bin": "new"})
    assert written_packs(game) == ["Both"]
    assert written_packs(game, **{"Baking.BundleCompressLevel": "9"}) == ["Embedded"]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[::-1])])
def test_a_pack_file_that_was_changed_is_written_again(game, damage):
    path = gpubake.pack(game.root, "client")[1].path
    sound = path.read_bytes()
    damage(path)
    assert written_packs(game) == ["Both"]
    assert path.read_bytes() == sound


def test_an_output_that_was_edited_after_packing_is_still_refused(game):
    written_packs(game)
    (game.output / "Both/a.bin").write_bytes(b"cba" * 1000)
    with pytest.raises(gpubake.BakeError, match=r"a\.bin"):
        written_packs(game)


@pytest.fixture
def with_receipt(game, monkeypatch):
    """A package that the next `pack` would pass at a glance. A source that is new has no stamp to go by."""

    def has_receipt():
        written_packs(game)
        return (game.output / ".gpubake/receipts.json").exists()

    wait_for(has_receipt)
    with monkeypatch.context() as patch:
        patch.setattr("gpubake.packing.package.FinishedBake", None)
        assert written_packs(game) == []
    return game


@pytest.mark.parametrize(
    "files",
    [
        {"Both/a.bin": b"cba" * 1000},
        {"Both/new.bin": ""},
        {"Both/a.bin": None},
        {"Baking/Both/a.bin": b"cba" * 1000},
        {"Baking/.gpubake/journal": None},
        {"Game.fomain": CONFIG.replace("bin bin-server", "bin-server")},
    ],
    ids=["edited source", "new source", "deleted source", "edited output", "lost journal", "config"],
)
def test_a_receipt_hides_no_stale_bake(with_receipt, files):
    with_receipt.write(files)
    with pytest.raises(gpubake.BakeError):
        written_packs(with_receipt)


def test_a_receipt_hides_no_change_to_the_package(with_receipt):
    stray = with_receipt.root / "Baking-client/Resources/Secret.fores"
    stray.write_text("only for the server")
    assert written_packs(with_receipt) == []
    assert not stray.exists()
    stray.with_stem("Seen").unlink()
    assert written_packs(with_receipt) == ["Seen"]
