"""`gpubake init`: finds a game's options in its tree, shows them, and stores them beside its config."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpubake.cache.options import CacheOptions, without_secrets
from gpubake.cli.options import REPEATABLE, add_project_argument, key_and_value, project_folder
from gpubake.errors import UsageError
from gpubake.project.loading import Project, load_project
from gpubake.project.options import LOCAL_FILE, SHARED_FILE, read_options, read_options_text
from gpubake.project.stored_engine import find_program
from gpubake.project.trust import is_trusted, options_that_need_trust, trust
from gpubake.setup.discovery import FoundOptions, discover_options, find_engine_folder, path_as_option
from gpubake.setup.storing import ignore_local_file, text_with_options, write_options

_EPILOG = f"""What you give replaces what is stored, and what is found only fills gaps. A path outside the project, and
a URL with a password, go into {LOCAL_FILE}, which is not committed."""


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    description = f"Finds the engine, its baker and limits, and the game's own bakers. Stores them in {SHARED_FILE}."
    parser = argparse.ArgumentParser("gpubake init", description=description, epilog=_EPILOG, allow_abbrev=False)
    add_project_argument(parser)
    add = parser.add_argument
    add("--dry-run", action="store_true", help="only show what would be stored")
    add("--engine-baker", metavar="EXE", help="the engine's baker")
    add("--engine-dir", metavar="DIR", help="the engine's sources")
    add("--engine-profile", metavar="NAME", help="the engine revision")
    add("--engine-limit", **REPEATABLE, type=key_and_value, metavar="KEY=VALUE", help="as compiled; may be repeated")
    add("--hand-over", **REPEATABLE, metavar="BAKER", help="leave this baker to the engine's; may be repeated")
    add("--cache", metavar="DIR_OR_URL", help="the shared cache")
    return parser.parse_args(arguments)


def _load(options: argparse.Namespace, folder: Path) -> Project:
    """Load the project with the engine's sources that are given, stored or found. That checks the other options too."""
    engine = options.engine_dir
    if engine is None and not read_options(folder).engine_dir:
        engine = find_engine_folder(folder)
    return load_project(
        options.project,
        engine_dir=engine,
        engine_profile=options.engine_profile,
        engine_limits=dict(options.engine_limit),
    )


def _given_options(options: argparse.Namespace, project: Project) -> FoundOptions:
    """What the command line says. Raises `UsageError` for a program or a baker that is not there."""
    folder = project.settings.folders.project
    given = FoundOptions({}, {}, [])
    if options.engine_baker and not find_program(Path(), options.engine_baker):
        raise UsageError(f"the engine's baker {options.engine_baker} is not there, or is not a program")
    for name in options.hand_over:
        if not any(name in pack.bakers for pack in project.packs):
            raise UsageError(f"no pack lists a baker called {name!r}")

    paths = {"engine-baker": options.engine_baker, "engine-dir": options.engine_dir, "cache": options.cache}
    for key, written in paths.items():
        if written and key == "cache" and CacheOptions(written).is_url:
            (given.shared if without_secrets(written) == written else given.local)[key] = written
        elif written:
            value = path_as_option(Path(written), folder)
            is_of_this_machine = Path(value).is_absolute() and not value.startswith("//")  # a share is everyone's
            (given.local if is_of_this_machine else given.shared)[key] = value

    others = {
        "engine-profile": options.engine_profile,
        "hand-over": options.hand_over,
        "engine-limits": dict(options.engine_limit),
    }
    given.shared.update({key: value for key, value in others.items() if value})
    return given


def _without_overridden(found: dict[str, Any], given: FoundOptions) -> dict[str, Any]:
    """What was found for this user, less whatever would override a shared option that the command line gives."""
    kept = {key: value for key, value in found.items() if key not in given.shared}
    limits = {
        key: value
        for key, value in found.get("engine-limits", {}).items()
        if key not in given.shared.get("engine-limits", {})
    }
    return kept | ({"engine-limits": limits} if limits else {})


def _trust_what_was_shown(folder: Path, chosen: Sequence[dict[str, Any]]) -> None:
    """Trust the values that this command has found or was given. One that only came with the project needs more."""
    stored = read_options(folder)
    for key, value in options_that_need_trust(stored).items():
        shown = f"{key} = {without_secrets(value)!r}"
        if any(values.get(key) == value for values in chosen):
            trust(stored, key)
            print(f"Trusted in this folder: {shown}. `gpubake trust --revoke` takes that back.")
        elif not is_trusted(stored, key):
            print(f"Not trusted yet: {shown}. If you know it, run `gpubake trust`.")
    if stored.engine_baker and not find_program(folder, stored.engine_baker):
        print("The engine's baker is not built yet. Until it is, gpubake bakes all that it can without.")


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return 0. Raises `ConfigError`."""
    options = _parse_options(arguments)
    folder = project_folder(options.project)
    project = _load(options, folder)
    given = _given_options(options, project)
    found = discover_options(project)

    # The limits of a build replace the stored ones, since they are what this user's engine was compiled with.
    local = _without_overridden(found.local, given)
    build_limits = {key: local.pop(key) for key in local.keys() & {"engine-limits"}}
    texts = {
        folder / SHARED_FILE: text_with_options(folder / SHARED_FILE, found.shared, given.shared),
        folder / LOCAL_FILE: text_with_options(folder / LOCAL_FILE, local, given.local | build_limits),
    }
    for path, text in texts.items():
        if text == read_options_text(path):
            if text:
                print(f"{path} has all that was found.")
            continue
        print(f"{path} {'would be' if options.dry_run else 'is now'}:", end="\n\n")
        print(*(f"    {without_secrets(line)}".rstrip() for line in text.splitlines()), "", sep="\n")
        if not options.dry_run:
            write_options(path, text)
    for remark in found.remarks:
        print(remark)

    if not any(texts.values()):
        print("The project needs no options.")
    elif not options.dry_run:
        if ignore_local_file(folder):
            print(f"Added {LOCAL_FILE} to {folder / '.gitignore'}.")
        _trust_what_was_shown(folder, [found.shared, found.local, given.shared, given.local])
    return 0
