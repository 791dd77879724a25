"""A pack's IncludePatterns and ExcludePatterns, as one regular expression that never backtracks far.

What follows a wildcard is best matched as early as it can be, since the next wildcard can take up the rest. So each
such piece is an atomic group, as in Python's `fnmatch`, and only the last is tried in several places.
"""

import re
from collections.abc import Callable, Sequence

MOST_LOOSE_WILDCARDS = 2
"""Of `**/` in the middle of a name, as in `a**/b`. The piece before one cannot be atomic."""

_ACROSS_FOLDERS = re.compile(r"(\*\*+/?)")
_LOOSE = re.compile(r"[^/*]\*\*+/")


def pattern_fault(pattern: str) -> str:
    """Empty, unless matching it could take very long."""
    if len(_LOOSE.findall(pattern.replace("\\", "/"))) > MOST_LOOSE_WILDCARDS:
        return f"{pattern!r} has **/ in the middle of a name more than {MOST_LOOSE_WILDCARDS} times"
    return ""


def _within_names(piece: str) -> str:
    """For a part of a pattern without `**`."""
    first, *rest = (re.escape(literal).replace(r"\?", "[^/]") for literal in piece.split("*"))
    middle = "".join(f"(?>[^/]*?{literal})" for literal in rest[:-1])
    return first + middle + (f"[^/]*?{rest[-1]}" if rest else "")


def _translate(pattern: str) -> str:
    parts = _ACROSS_FOLDERS.split(pattern.replace("\\", "/"))
    wildcards = ["", *parts[1::2]]
    expression = ""
    for before, piece, after in zip(wildcards, parts[::2], [*wildcards[1:], ""], strict=True):
        skipped = "(?:[^/]*+/)*?" if before.endswith("/") else ".*?" if before else ""
        is_loose = after.endswith("/") and piece[-1:] not in ("", "/")
        group = "(?>" if after and not is_loose else "(?:"
        expression += f"{group}{skipped}{_within_names(piece)})"
    return expression


def path_filter(include: Sequence[str], exclude: Sequence[str]) -> Callable[[str], object]:
    """A test of whether a path is in the pack. `?` and `*` stay within a name; `**` crosses folders."""
    wanted = "|".join(map(_translate, include)) or ".*"
    unwanted = "|".join(map(_translate, exclude))
    return re.compile(rf"(?!(?:{unwanted})\Z)(?:{wanted})", re.DOTALL).fullmatch
