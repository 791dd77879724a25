"""The options that choose the shared cache, for the commands that bake."""

import argparse
from typing import TYPE_CHECKING, Literal

from gpubake.errors import UsageError

if TYPE_CHECKING:
    from gpubake.cache.options import CacheOptions
    from gpubake.project.options import StoredOptions


def size_in_bytes(text: str) -> int:
    """The argparse `type` of an option whose value is a size such as `20GB`."""
    from gpubake.cache.options import parse_size

    try:
        return parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_cache_options(parser: argparse.ArgumentParser, has_private_outputs: bool = True) -> None:
    """Add the options that `chosen_cache` reads."""
    group = parser.add_argument_group("the shared cache (default: as gpubake.toml says)")
    switch = argparse.BooleanOptionalAction
    location = group.add_mutually_exclusive_group()
    location.add_argument("--cache", metavar="DIR_OR_URL", help="fetch outputs from there, and store new ones")
    location.add_argument("--no-cache", action="store_true", help="use none")
    group.add_argument("--cache-read-only", action=switch, help="store nothing")
    if has_private_outputs:
        group.add_argument("--cache-private", action=switch, help="also store what only the server gets")
    group.add_argument("--cache-size", type=size_in_bytes, metavar="SIZE", help="prune it to this, such as 20GB")
    parser.set_defaults(cache_private=None)


def chosen_cache(options: argparse.Namespace, stored: "StoredOptions") -> "CacheOptions | Literal[False]":
    """The `cache` argument of a bake: the project's cache, changed by the options. Raises `ConfigError`."""
    from gpubake.cache.options import choose_cache

    if options.no_cache:
        return False
    given = {"read_only": options.cache_read_only, "private": options.cache_private, "max_bytes": options.cache_size}
    changes = {field: value for field, value in given.items() if value is not None}
    cache = choose_cache(options.cache, stored)
    if changes and options.cache is None and not stored.cache:
        raise UsageError("there is no cache for these options; give --cache DIR_OR_URL")
    return cache._replace(**changes) if cache else False
