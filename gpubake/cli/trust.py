"""`gpubake trust`: allows a project to start the program, and to use the cache on a network, that its options name."""

import argparse
from collections.abc import Sequence

from gpubake.cli.options import add_project_argument, project_folder


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return 0. Raises `ConfigError`."""
    description = "Allows the engine-baker and the cache in a project's gpubake.toml, as they are now, in this folder."
    parser = argparse.ArgumentParser("gpubake trust", description=description, allow_abbrev=False)
    add_project_argument(parser)
    parser.add_argument("--revoke", action="store_true", help="take that back")
    options = parser.parse_args(arguments)
    from gpubake.cache.options import without_secrets
    from gpubake.project.options import read_options
    from gpubake.project.trust import options_that_need_trust, trust

    stored = read_options(project_folder(options.project))
    values = options_that_need_trust(stored)
    for key, value in values.items():
        trust(stored, key, is_given=not options.revoke)
        verb = "No longer trusted" if options.revoke else "Trusted"
        print(f"{verb}: {key} = {without_secrets(value)!r}, from {stored.file_by_key[key]}")
    if not values:
        print("The project's options name no program, and no cache on a network.")
    return 0
