"""Turns a pack's IncludePatterns and ExcludePatterns into one regular expression that never backtracks far.

    ?       any one character of a name
    *       any run of characters within a name
    **      any run of characters, slashes included
    **/     nothing, or any run of characters that ends in a slash

A plain translation takes exponential time for a pattern such as `*a*a*a*a*b`. But the text after a wildcard is best
matched as early as it can be, since the next wildcard can take up whatever is left. So a wildcard and the text after
it become an atomic group, `(?>...)`, which is never tried again, as in Python's `fnmatch`. Only the last is tried in
several places.

The exception is a `**/` in the middle of a name, as in `a**/b`. It cannot take up everything, so the earliest match
of what comes before it may be the wrong one. That part has to backtrack, and so such wildcards are limited.
"""

import re
from collections.abc import Callable, Sequence

MAX_MID_NAME_GLOBSTARS = 2  # in one pattern

_GLOBSTAR = re.compile(r"(\*\*+/?)")  # `**` or `**/`
_MID_NAME_GLOBSTAR = re.compile(r"[^/*]\*\*+/")


def pattern_fault(pattern: str) -> str | None:
    """Why a pattern is refused, if matching it could take very long."""
    if len(_MID_NAME_GLOBSTAR.findall(pattern.replace("\\", "/"))) > MAX_MID_NAME_GLOBSTARS:
        return f"{pattern!r} has **/ in the middle of a name more than {MAX_MID_NAME_GLOBSTARS} times"
    return None


def _translate_piece(piece: str) -> str:
    """The regular expression for a piece of a pattern that may have `?` and `*`, but no `**`."""
    expression, *after_stars = (re.escape(text).replace(r"\?", "[^/]") for text in piece.split("*"))
    for text in after_stars[:-1]:
        expression += f"(?>[^/]*?{text})"
    if after_stars:
        expression += f"[^/]*?{after_stars[-1]}"
    return expression


def _translate_globstar(globstar: str) -> str:
    """The regular expression for `**` or `**/`, which takes as little as it can. Empty text stays empty."""
    if globstar.endswith("/"):
        return "(?:[^/]*+/)*?"
    return ".*?" if globstar else ""


def _translate_pattern(pattern: str) -> str:
    """The regular expression for a whole pattern: a group for each piece between globstars, with the one before it."""
    parts = _GLOBSTAR.split(pattern.replace("\\", "/"))
    pieces = parts[::2]
    globstars = ["", *parts[1::2], ""]  # piece i lies between globstars i and i + 1

    expression = ""
    for index, piece in enumerate(pieces):
        group = _translate_globstar(globstars[index]) + _translate_piece(piece)
        is_last = index == len(pieces) - 1
        ends_mid_name = piece != "" and not piece.endswith("/")
        must_backtrack = is_last or (ends_mid_name and globstars[index + 1].endswith("/"))
        expression += f"(?:{group})" if must_backtrack else f"(?>{group})"
    return expression


def path_filter(include: Sequence[str], exclude: Sequence[str]) -> Callable[[str], object]:
    """A function whose result is true for a path that matches one of `include` and none of `exclude`.

    No `include` at all means every path. A path has forward slashes, and letter case counts.
    """
    included = "|".join(map(_translate_pattern, include)) or ".*"
    excluded = "|".join(map(_translate_pattern, exclude))
    # The bare method is returned, since it is called for every file of a pack.
    return re.compile(rf"(?!(?:{excluded})\Z)(?:{included})", re.DOTALL).fullmatch
