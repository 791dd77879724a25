"""A pack's IncludePatterns and ExcludePatterns."""

import re
from collections.abc import Callable, Sequence

_WILDCARD = re.compile(r"(\*\*+/|\*+|\?)")


def _translate(pattern: str) -> str:
    parts = _WILDCARD.split(pattern.replace("\\", "/"))
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = (
        {"?": "[^/]", "*": "[^/]*"}.get(wild, "(?:.*/)?" if wild.endswith("/") else ".*") for wild in parts[1::2]
    )
    return "".join(parts)


def path_filter(include: Sequence[str], exclude: Sequence[str]) -> Callable[[str], object]:
    """A test of whether a path is in the pack. `?` and `*` stay within a name; `**` crosses folders."""
    wanted = "|".join(map(_translate, include)) or ".*"
    unwanted = "|".join(map(_translate, exclude))
    return re.compile(rf"(?!(?:{unwanted})\Z)(?:{wanted})", re.DOTALL).fullmatch
