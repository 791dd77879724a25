"""What several commands share: their common options, the engine's spelling of those, and two helpers for wording."""

import argparse
import logging
import re
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gpubake.errors import UsageError

if TYPE_CHECKING:
    from pathlib import Path

    from gpubake.project.loading import Project

REPEATABLE: dict[str, Any] = {"action": "append", "default": []}
"""The keywords of `add_argument` for an option that may be repeated. Its values are gathered in a list."""

# These are left for `re` to compile when they are first needed, since most command lines need neither.
_ENGINE_OPTION = r"--?([A-Z][\w.]*)"  # such as -ApplyConfig; gpubake's own options start with a small letter
_ANY_OPTION = r"-[^\d.]"  # a dash that does not start a negative number


def positive_integer(text: str) -> int:
    """The argparse `type` of an option whose value is a whole number from 1 up."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def key_and_value(text: str) -> tuple[str, str]:
    """The argparse `type` of an option whose value is `KEY=VALUE`, or `KEY+=VALUE` to add to a setting."""
    key, equals_sign, value = text.partition("=")
    if not equals_sign or not key.strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    if key.endswith("+"):
        return key.removesuffix("+").strip(), f"+{value.strip()}"  # the engine marks an addition in the value
    return key.strip(), value.strip()


def add_device_option(parser: argparse.ArgumentParser) -> None:
    """Add `--device`, for a command that runs kernels."""
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="where kernels run (default: auto)"
    )


def add_project_argument(parser: argparse.ArgumentParser) -> None:
    """Add `PROJECT`, which may be left out."""
    description = "a .fomain, its folder, or a folder of images"
    parser.add_argument("project", nargs="?", default=".", metavar="PROJECT", help=description)


def project_folder(project: str) -> "Path":
    """The folder that the argument `PROJECT` means. Raises `UsageError` if it is not there."""
    from pathlib import Path

    path = Path(project)
    if not path.exists():
        raise UsageError(f"{path} is not there")
    return path if path.is_dir() else path.parent


def add_project_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `open_project` reads, and `--jobs` and `--quiet`."""
    add = parser.add_argument
    add_project_argument(parser)
    add("--jobs", type=positive_integer, metavar="N", help="threads (default: one a core, up to 12)")
    add("--output", metavar="DIR", help="the folder of baked files, in place of Baking.BakeOutput")
    add("--output-root", metavar="DIR", help="what a relative Baking.BakeOutput starts from")
    add("--sub-config", **REPEATABLE, metavar="NAME", help="apply a [SubConfig]; may be repeated")
    add("--set", **REPEATABLE, type=key_and_value, metavar="KEY=VALUE", help="override a setting; may be repeated")
    add("--engine-dir", metavar="DIR", help="the engine's sources (default: Engine, in the project's folder)")
    add("--engine-profile", metavar="NAME", help="the engine revision, 2026.10 or 2026.08 (default: by its sources)")
    add(
        "--engine-limit",
        **REPEATABLE,
        type=key_and_value,
        metavar="KEY=VALUE",
        help="as compiled, such as FO_GEOMETRY=SQUARE",
    )
    add("--quiet", action="store_true", help="print only warnings and errors")


def _engine_option_name(argument: str) -> str | None:
    """The name of an option that is in the engine's spelling, without its dashes. None for any other argument."""
    may_match = argument.startswith("-") and argument.lstrip("-")[:1].isupper()
    match = re.fullmatch(_ENGINE_OPTION, argument) if may_match else None
    return match[1] if match else None


def _translate_engine_options(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> list[str]:
    """Rewrite the options that are in the engine's spelling as gpubake's own, and keep all other arguments.

    -ApplyConfig FILE       FILE
    -ApplySubConfig NAME    --sub-config=NAME
    -Group.Setting VALUE    --set=Group.Setting=VALUE
    -Group.Setting          --set=Group.Setting=1
    """
    translated = []
    remaining = deque(arguments)
    while remaining:
        argument = remaining.popleft()
        name = _engine_option_name(argument)
        if name is None:
            translated.append(argument)
            continue

        if remaining and not re.match(_ANY_OPTION, remaining[0]):
            value = remaining.popleft()
        elif name in ("ApplyConfig", "ApplySubConfig"):
            parser.error(f"{argument} needs a value")
        else:
            value = "1"

        if name == "ApplyConfig":
            translated.append(value)
        elif name == "ApplySubConfig":
            translated.append(f"--sub-config={value}")
        else:
            translated.append(f"--set={name}={value}")
    return translated


def parse_project_arguments(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    """Parse the arguments of a command that has `add_project_options`, in either spelling, and apply `--quiet`."""
    options = parser.parse_args(_translate_engine_options(parser, arguments))
    if options.quiet:
        logging.getLogger("gpubake").setLevel(logging.WARNING)
    return options


def open_project(options: argparse.Namespace) -> "Project":
    """Load the project that the options of `add_project_options` describe. Raises `ConfigError`."""
    from gpubake.project.loading import load_project

    return load_project(
        options.project,
        sub_configs=options.sub_config,
        overrides=options.set,
        output=options.output,
        output_root=options.output_root,
        engine_profile=options.engine_profile,
        engine_dir=options.engine_dir,
        engine_limits=dict(options.engine_limit),
    )


def format_count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 file" or "1,200 files"."""
    plural_ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{plural_ending}"


def printable(text: str) -> str:
    """A text as it is, or quoted and escaped if it has a character that could upset a terminal."""
    return text if text.isprintable() else ascii(text)
