"""The options that say which project is meant, and other things that the commands share."""

import argparse
import logging
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpubake.project.loading import Project

MANY: dict[str, Any] = {"action": "append", "default": []}

_ENGINE_OPTION = re.compile(r"--?([A-Z][\w.]*)")
_IS_OPTION = re.compile(r"-[^\d.]")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return name.removesuffix("+").strip(), "+" * name.endswith("+") + value.strip()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    return text if text.isprintable() else ascii(text)


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="where kernels run (default: auto)"
    )


def add_project_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", nargs="?", default=".", metavar="PROJECT", help="a .fomain, its folder, or a folder of images")
    add("--jobs", type=positive, metavar="N", help="threads (default: one a core, up to 12)")
    add("--output", metavar="DIR", help="the folder of baked files, in place of Baking.BakeOutput")
    add("--output-root", metavar="DIR", help="what a relative Baking.BakeOutput starts from")
    add("--sub-config", **MANY, metavar="NAME", help="apply a [SubConfig]; may be repeated")
    add("--set", **MANY, type=_setting, metavar="KEY=VALUE", help="override a setting; may be repeated")
    add("--engine-dir", metavar="DIR", help="the engine's sources (default: Engine, in the project's folder)")
    add("--engine-profile", metavar="NAME", help="the engine revision, 2026.10 or 2026.08 (default: by its sources)")
    add("--engine-limit", **MANY, type=_setting, metavar="KEY=VALUE", help="as compiled, such as FO_GEOMETRY=SQUARE")
    add("--quiet", action="store_true", help="print only warnings and errors")


def _respell(arguments: Sequence[str], parser: argparse.ArgumentParser) -> Iterator[str]:
    """Turn the engine's options into ours. A setting without a value is switched on."""
    rest = list(reversed(arguments))
    while rest:
        argument = rest.pop()
        if not (option := _ENGINE_OPTION.fullmatch(argument)):
            yield argument
            continue
        value = rest.pop() if rest and not _IS_OPTION.match(rest[-1]) else None
        if option[1] not in ("ApplyConfig", "ApplySubConfig"):
            yield f"--set={option[1]}={'1' if value is None else value}"
        elif value is None:
            parser.error(f"{argument} needs a value")
        else:
            yield value if option[1] == "ApplyConfig" else f"--sub-config={value}"


def parse(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    options = parser.parse_args(list(_respell(arguments, parser)))
    if options.quiet:
        logging.getLogger("gpubake").setLevel(logging.WARNING)
    return options


def open_project(options: argparse.Namespace) -> "Project":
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
