"""Where the cache is, and how a bake may use it. Every bake imports this module, so it imports nothing heavy."""

import logging
import os
import re
from typing import Literal, NamedTuple

from gpubake.errors import ConfigError
from gpubake.project.options import StoredOptions
from gpubake.project.trust import is_trusted

_BYTES_BY_PREFIX = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


class CacheOptions(NamedTuple):
    """A cache, for the `cache` argument of a bake."""

    location: str | os.PathLike[str]  # a folder, or a URL that fsspec can open
    read_only: bool = False
    private: bool = False  # also store what only the server gets, and configs
    max_bytes: int | None = None  # a bake that has stored anything then prunes the cache to this size

    @property
    def is_url(self) -> bool:
        """Whether the location is for fsspec."""
        return isinstance(self.location, str) and "://" in self.location


CacheChoice = CacheOptions | str | os.PathLike[str] | Literal[False] | None
"""What a caller says of the cache: all its options, only its location, False for none, or None for the project's."""


def parse_size(text: str) -> int:
    """The bytes in a size such as `500MB` or `1.5 GB`. Raises `ValueError`."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt]?)b?", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 500MB or 20GB")
    return round(float(match[1]) * _BYTES_BY_PREFIX[match[2]])


def without_secrets(text: str) -> str:
    """A text in which no URL has its user, password or query, so that it can be shown."""
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1?...", re.sub(r"://\S*@", "://...@", text))


def _stored_cache(stored: StoredOptions) -> CacheOptions | None:
    if not stored.cache:
        return None
    if not is_trusted(stored, "cache"):
        logging.getLogger("gpubake").warning(
            "warning: %s names the cache %r, which is not used until you run `gpubake trust`",
            stored.file_by_key["cache"],
            without_secrets(stored.cache),
        )
        return None
    try:
        max_bytes = parse_size(stored.cache_size) if stored.cache_size else None
    except ValueError as error:
        raise ConfigError(f"{stored.file_by_key['cache-size']}: cache-size: {error}") from None
    options = CacheOptions(stored.cache, stored.cache_read_only, stored.cache_private, max_bytes)
    return options if options.is_url else options._replace(location=stored.path(stored.cache) or "")


def choose_cache(choice: CacheChoice, stored: StoredOptions) -> CacheOptions | None:
    """The cache of a bake, if it has one. What a project stores about its own cache does not hold for another."""
    if choice is None:
        return _stored_cache(stored)
    if not choice:
        return None
    return choice if isinstance(choice, CacheOptions) else CacheOptions(choice)
