"""Text packs: syntax, the binary layout, and completing languages."""

import struct

import pytest

from gpubake.formats.cursor import Cursor
from gpubake.formats.fotxt import parse_fotxt
from gpubake.formats.string_hash import string_hash
from tests.support.game import pack


def config(languages="engl"):
    return f"Baking.BakeLanguages = {languages}\n" + pack("T", "Text")


def texts(result, language):
    """As `key=text`, sorted."""
    cursor = Cursor(result.tree[f"T/T.Game.{language}.fotxt-bin"])
    rows = [[cursor.take(cursor.read_u32()).decode() for _ in range(5)] for _ in range(cursor.read_u32())]
    return sorted(f"{row[1]}={row[4]}" for row in rows)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (b"1234567", 0x25D18BD4513CC04C),
        (b"12345678", 0x28DD7B65FF012F34),
        (b"0123456789abcdef", 0x461EBD6F5B59DFA7),
        (b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 0xCFE8EEDC725D7D69),
    ],
)
def test_the_engines_hash(name, value):
    assert string_hash(name) == value


def test_layout_in_order_of_hash_with_variants_in_the_files_order(bake):
    result = bake({"T/sub/Game.engl.fotxt": "{12345678}{}{z}\n{1234567}{k}{y}\n{12345678}{}{a}"}, config=config())
    rows = [(b"1234567", b"k", b"y"), (b"12345678", b"", b"z"), (b"12345678", b"", b"a")]
    strings = [part for first, second, text in rows for part in (b"Game", first, second, b"", text)]
    expected = struct.pack("<I", 3) + b"".join(struct.pack("<I", len(part)) + part for part in strings)
    assert result.tree == {"T/T.Game.engl.fotxt-bin": expected}


def test_syntax():
    source = b"\xef\xbb\xbf# note\r\n  {a} x {b} y { t }{more}\r\n{c}{}{one\r\n\n# two} {d}{}{lost}\n{e}{}{\xe0}"
    data, starts, ends = parse_fotxt(source, pytest.fail)
    strings = [data[start:end] for start, end in zip(starts, ends, strict=True)]
    assert strings == [b"a", b"b", b"", b" t ", b"c", b"", b"", b"one\r\n\n# two", b"e", b"", b"", b"\xe0"]


def test_each_language_is_completed_from_its_parent(bake):
    files = {
        "T/Game.engl.fotxt": "{1}{}{e1}\n{2}{}{e2}\n{3}{}{e3}\n{3}{}{e3b}",
        "T/Game.russ.fotxt": "{1}{}{r1}\n{2}{}{r2}\n{9}{}{extra}",
        "T/Game.ukra.fotxt": "{1}{}{u1}",
        "T/Game.germ.fotxt": "{1}{}{g1}",
        "T/Game.fren.fotxt": "{1}{}{not listed}",
        "T/Other.russ.fotxt": "{1}{}{no base}",
    }
    result = bake(files, config=config("engl russ ukra:russ bela:ukra germ ital"))
    assert texts(result, "russ") == ["1=r1", "2=r2", "3=e3"]
    assert texts(result, "ukra") == texts(result, "bela") == ["1=u1", "2=r2", "3=e3"]
    assert texts(result, "germ") == ["1=g1", "2=e2", "3=e3"]
    assert texts(result, "ital") == texts(result, "engl") == ["1=e1", "2=e2", "3=e3", "3=e3b"]
    assert len(result.tree) == 6
    assert "Game.fren.fotxt is left out" in result.err
    assert "no Other.engl.fotxt" in result.err


def test_an_entry_that_swallows_the_next_is_warned_of_once_with_its_line(bake):
    result = bake({"T/Game.engl.fotxt": "{0}{}{}\n{1}{}{open\n{2}{}{b}\n{3\n"}, config=config("engl russ"))
    assert result.code == 0
    assert [line.split(": ")[1:3] for line in result.err.splitlines()] == [
        ["Game.engl.fotxt", f"line {n}"] for n in (2, 4)
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"Game.engl.fotxt": "\n\n{1}{}{open"}, "T/Game.engl.fotxt: line 3: the text has no closing brace"),
        ({"Game.engl.fotxt": "{1}{text}"}, "line 1: an entry must look like"),
        ({"Game.engl.fotxt": "{}{}{text}"}, "line 1: the first key is empty"),
        ({"Game.engl.fotxt": "{1}{}{a}".encode("utf-16")}, "UTF-16"),
        ({"Game.engl.fotxt": "{1}{}{a}\r{2}{}{b}\r"}, "CR alone"),
        ({"Game.fotxt": ""}, "T/Game.fotxt: must be named"),
        ({"Game.russ.fotxt": ""}, "no text file in its base language, engl"),
        ({"a/Game.engl.fotxt": "", "b/Game.engl.fotxt": ""}, "T/a/Game.engl.fotxt and T/b/Game.engl.fotxt"),
    ],
)
def test_a_bad_file_is_named(bake, files, message):
    result = bake({f"T/{name}": content for name, content in files.items()}, config=config())
    assert (result.code, result.tree) == (1, {})
    assert message in result.err


@pytest.mark.parametrize("languages", ["", "engl engl", "russ:engl engl", "engl russ:", "engl ../x", "engl :engl"])
def test_a_wrong_list_of_languages_is_refused(bake, languages):
    result = bake({"T/Game.engl.fotxt": ""}, config=config(languages))
    assert (result.code, "Game.fomain:1: Baking.BakeLanguages" in result.err) == (2, True)
