"""The reader of columns agrees with the reader that goes line by line, on any text."""

import random
from array import array

import pytest

from gpubake.errors import BakeError
from gpubake.formats.distinct_spans import number_distinct_spans
from gpubake.formats.ini import idle_lines, parse_ini
from gpubake.formats.ini_columns import ABSENT_VALUE, plain_text, read_columns

PLAIN = [
    "\n[A]\n",
    "\n [ B ] x\n",
    "\n",
    "\n",
    "\r\n",
    "k",
    "Имя",
    " ",
    "\t",
    "=",
    " = ",
    "\nk = v\n",
    "\n# k = c\n",
    '"',
]
MARKS = ["#", "+=", "+", " \\\n", "\\", "[", "]"]


@pytest.mark.parametrize("pieces", [PLAIN, PLAIN + MARKS], ids=["plain", "with marks"])
def test_random_files(pieces):
    chance, entry_count = random.Random(0), 0
    for _ in range(500):
        files = ["".join(chance.choices(pieces, k=chance.randrange(25))).encode() for _ in range(3)]
        try:
            parsed = [parse_ini(data) for data in files]
        except BakeError:
            continue
        columns = read_columns([plain_text(data) for data in files])
        expected = [section for sections in parsed for section in sections[1:]]

        assert [columns.header_names[header] for header in columns.headers] == [section.name for section in expected]
        for number, section in enumerate(expected):
            found = {columns.key_names[key]: columns.value(entry) for key, entry in columns.entries_of(number).items()}
            assert found == {key: entry.value for key, entry in section.entries.items()}, files
            entry_count += len(found)
        assert columns.values_of("k") == [s.entries["k"].value if "k" in s.entries else ABSENT_VALUE for s in expected]
        for number, sections in enumerate(parsed):
            assert columns.first_sections[number + 1] - columns.first_sections[number] == len(sections) - 1
            assert columns.may_have_idle_line[number] == any(map(idle_lines, sections)), files
    assert entry_count > 200


def test_spans_are_equal_by_their_bytes_and_their_tags():
    starts, ends = array("q", [0, 2, 0, 0, 2, 4]), array("q", [2, 4, 2, 1, 4, 4])
    numbers, firsts = number_distinct_spans(b"abab", starts, ends, tags=array("q", [0, 0, 1, 0, -1, 0]))
    assert (list(numbers), list(firsts)) == ([0, 0, 1, 2, -1, 3], [0, 2, 3, 5])


def test_more_distinct_spans_than_the_first_table_holds():
    text = b"".join(b"%05d" % (number % 9000) for number in range(20000))
    starts = array("q", range(0, len(text), 5))
    numbers, _ = number_distinct_spans(text, starts, array("q", (at + 5 for at in starts)), array("q", [0]) * 20000)
    assert list(numbers) == [number % 9000 for number in range(20000)]
