"""`gpubake [PROJECT]`: bakes a project."""

import argparse
import logging
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from gpubake import __version__

if TYPE_CHECKING:
    from gpubake.pipeline.run import Summary

_ENGINE_OPTION = re.compile(r"--?([A-Z][\w.]*)")
_IS_OPTION = re.compile(r"-[^\d.]")
_EPILOG = """\
The engine's spelling works too, and mixes with the above:
  gpubake -ApplyConfig FILE [-ApplySubConfig NAME] [-Group.Setting VALUE]

Other commands:
  gpubake devices       what kernels can run on, and why not; --check compares CPU and CUDA

Exit codes: 0 done, 1 content failed, 2 wrong usage, configuration or device, 130 interrupted."""


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return name.removesuffix("+").strip(), "+" * name.endswith("+") + value.strip()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gpubake",
        description="Bakes a FOnline project, or a plain folder of images.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("project", nargs="?", default=".", metavar="PROJECT", help="a .fomain, its folder, or a folder of images")
    add("--device", choices=("auto", "cpu", "cuda"), default="auto", help="where kernels run (default: auto)")
    add("--jobs", type=positive, metavar="N", help="threads (default: one a core, up to 12)")
    add("--output", metavar="DIR", help="the folder to write, in place of Baking.BakeOutput")
    add("--force", action="store_true", help="bake every file again, which every bake does at present")
    add("--sub-config", **many, metavar="NAME", help="apply a [SubConfig]; may be repeated")
    add("--set", **many, type=_setting, metavar="KEY=VALUE", help="override a setting; may be repeated")
    add("--only", **many, metavar="BAKER", help="run only this baker; may be repeated")
    add("--skip", **many, metavar="BAKER", help="leave this baker out; may be repeated")
    add("--engine-profile", metavar="NAME", help="the engine revision to bake for: 2026.10 (default) or 2026.08")
    add("--quiet", action="store_true", help="print only warnings and errors")
    add("--version", action="version", version=f"gpubake {__version__}")
    return parser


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


@contextmanager
def _progress_bar(shown: bool) -> Iterator[Callable[[int, int], None]]:
    if not shown:
        yield lambda done, total: None
        return
    from tqdm import tqdm

    with ExitStack() as stack:
        bars: list[Any] = []

        def show(done: int, total: int) -> None:
            if not bars:  # not before, so that it does not share a line with notices
                bars.append(stack.enter_context(tqdm(total=total, initial=done, unit=" files", leave=False)))
            bars[0].update(done - bars[0].n)

        yield show


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _describe(summary: "Summary", seconds: float) -> Iterator[str]:
    counts = summary.counts
    yield (
        f"Baked {_count(counts['files'], 'file')} ({_count(counts['frames'], 'frame')}) into {summary.output} "
        f"in {seconds:.2f} s on {summary.device}, {_count(summary.threads, 'thread')}."
    )
    quads = 2 * counts["frames"]
    if (counts["area"], counts["triangles"]) != (counts["quad_area"], quads):
        yield (
            f"Meshes save {1 - counts['area'] / counts['quad_area']:.1%} of the area drawn, with "
            f"{_count(counts['triangles'], 'triangle')} ({counts['triangles'] - quads:+,} against quads)."
        )


def run(arguments: Sequence[str]) -> int:
    started, parser, log = time.perf_counter(), _parser(), logging.getLogger("gpubake")
    options = parser.parse_args(list(_respell(arguments, parser)))
    if options.quiet:
        log.setLevel(logging.WARNING)
    from gpubake.pipeline.run import bake
    from gpubake.project.model import load_project

    project = load_project(
        options.project,
        sub_configs=options.sub_config,
        overrides=options.set,
        engine_profile=options.engine_profile,
        output=options.output,
    )
    with _progress_bar(sys.stderr.isatty() and not options.quiet) as progress:
        summary = bake(
            project, device=options.device, jobs=options.jobs, only=options.only, skip=options.skip, progress=progress
        )
    for failure in summary.failures:
        log.error("error: %s", failure)
    if not options.quiet:
        print(*_describe(summary, time.perf_counter() - started), sep="\n")
    if summary.failures:
        log.error("The bake failed, with %s.", _count(len(summary.failures), "error"))
    return 1 if summary.failures else 0
