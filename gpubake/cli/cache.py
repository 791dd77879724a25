"""`gpubake cache`: says how large the shared cache is, or prunes it."""

import argparse
from collections.abc import Sequence

from gpubake.cli.cache_options import size_in_bytes
from gpubake.cli.options import add_project_argument, project_folder
from gpubake.errors import UsageError


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("gpubake cache", description="Looks after the shared cache.")
    add_command = parser.add_subparsers(dest="command", required=True).add_parser
    size = add_command("size", allow_abbrev=False, help="say how many entries and bytes it has")
    prune = add_command("prune", allow_abbrev=False, help="remove the entries that were used longest ago")
    for command in (size, prune):
        add_project_argument(command)
        command.add_argument("--cache", metavar="DIR_OR_URL", help="the cache (default: the project's)")
    prune.add_argument(
        "--cache-size",
        type=size_in_bytes,
        metavar="SIZE",
        help="what may remain, such as 20GB (default: the project's)",
    )
    return parser.parse_args(arguments)


def _describe_size(entry_count: int, byte_count: int) -> str:
    return f"{entry_count:,} {'entry' if entry_count == 1 else 'entries'} of {byte_count / 1e6:,.1f} MB"


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return 0. Raises `BakeError` if the cache cannot be reached."""
    options = _parse_options(arguments)
    from gpubake.cache.options import choose_cache
    from gpubake.cache.shared import prune
    from gpubake.project.options import read_options

    cache = choose_cache(options.cache, read_options(project_folder(options.project)))
    if cache is None:
        raise UsageError("there is no cache; give --cache DIR_OR_URL")
    max_bytes = None
    if options.command == "prune":
        max_bytes = cache.max_bytes if options.cache_size is None else options.cache_size
        if max_bytes is None:
            raise UsageError("say how much may remain, with --cache-size SIZE; 0 empties the cache")
        if cache.read_only:
            raise UsageError("the project's cache is read-only; to prune it all the same, name it with --cache")

    result = prune(cache, max_bytes)
    if options.command == "prune":
        print(f"Removed {_describe_size(result.removed_entries, result.removed_bytes)}.")
    print(f"The cache has {_describe_size(result.entries, result.bytes)}.")
    return 0
