"""Joining continued lines has two shortcuts, which must agree with the rule."""

from itertools import product

from gpubake.formats.ini import joined_text

BLANKS = " \t\f\v"


def logical_lines(text):
    """By the rule: a backslash at a line's end, after a blank or alone, joins the next line with one blank."""
    lines = [[]]
    for line in text.split("\n"):
        trimmed = line.rstrip(BLANKS)
        is_continued = trimmed == "\\" or trimmed.endswith((" \\", "\t\\"))
        lines[-1].append((trimmed[:-1] if is_continued else trimmed).strip(BLANKS))
        if not is_continued:
            lines.append([])
    return [" ".join(parts).strip(BLANKS) for parts in lines]


def test_every_short_text_is_joined_by_the_rule():
    for pieces in product(["a", " ", "\t", "\n", "\\", " \\\n "], repeat=5):
        text = "".join(pieces)
        found = [line.strip(BLANKS) for line in joined_text(text.encode()).split("\n")]
        assert list(filter(None, found)) == list(filter(None, logical_lines(text))), repr(text)
