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
    from gpubake.pipeline.request import Result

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
    add("--output-root", metavar="DIR", help="what a relative Baking.BakeOutput starts from")
    add("--force", action="store_true", help="bake every file again, stale or not")
    add("--sub-config", **many, metavar="NAME", help="apply a [SubConfig]; may be repeated")
    add("--set", **many, type=_setting, metavar="KEY=VALUE", help="override a setting; may be repeated")
    add("--only", **many, metavar="BAKER", help="run only this baker; may be repeated")
    add("--skip", **many, metavar="BAKER", help="leave this baker out; may be repeated")
    add("--target", **many, metavar="PATH", help="bake only this source, output or folder; may be repeated")
    add("--explain", action="store_true", help="say why each file was baked or removed")
    add("--engine-baker", metavar="EXE", help="the engine's baker, to run the bakers that gpubake lacks")
    add("--hand-over", **many, metavar="BAKER", help="leave this baker to the engine's too; may be repeated")
    add("--engine-timeout", type=positive, default=3600, metavar="S", help="seconds that it may take (default: 3600)")
    add("--engine-dir", metavar="DIR", help="the engine's sources (default: Engine, in the project's folder)")
    add("--engine-profile", metavar="NAME", help="the engine revision, 2026.10 or 2026.08 (default: by its sources)")
    add("--engine-limit", **many, type=_setting, metavar="KEY=VALUE", help="as compiled, such as FO_GEOMETRY=SQUARE")
    add("--build-hash", metavar="TEXT", help="the engine's build hash, to mark a finished bake with")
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
def _progress_bar(shown: bool) -> Iterator[Callable[[int, int], None] | None]:
    if not shown:
        yield None
        return
    from tqdm import tqdm

    with ExitStack() as stack:
        bars: list[Any] = []

        def show(done: int, total: int) -> None:
            if not bars:  # not before, so that it does not share a line with notices
                bars.append(stack.enter_context(tqdm(total=total, initial=done, unit=" files", leave=False)))
            bars[0].total = total
            bars[0].update(done - bars[0].n)

        yield show


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _explain(result: "Result") -> Iterator[str]:
    yield from (f"{path}: {result.baked[path]}" for path in sorted(result.baked))
    yield from (f"{path}: removed, as a clean bake would not make it" for path in sorted(result.removed))


def _describe(result: "Result", seconds: float) -> Iterator[str]:
    rest = {"up to date": result.up_to_date, "removed": len(result.removed)}
    yield (
        f"Baked {_count(len(result.baked), 'file')} into {result.output} in {seconds:.2f} s on {result.device}, "
        f"{_count(result.threads, 'thread')}{''.join(f'; {n:,} {what}' for what, n in rest.items() if n)}."
    )
    yield from result.notes


def run(arguments: Sequence[str]) -> int:
    started, parser, log = time.perf_counter(), _parser(), logging.getLogger("gpubake")
    options = parser.parse_args(list(_respell(arguments, parser)))
    if options.quiet:
        log.setLevel(logging.WARNING)
    from gpubake.api import bake
    from gpubake.pipeline.request import BakeFailed
    from gpubake.project.model import load_project

    project = load_project(
        options.project,
        sub_configs=options.sub_config,
        overrides=options.set,
        output=options.output,
        output_root=options.output_root,
        engine_profile=options.engine_profile,
        engine_dir=options.engine_dir,
        engine_limits=dict(options.engine_limit),
    )
    passed = ("device", "jobs", "force", "only", "skip", "hand_over", "engine_baker", "engine_timeout", "build_hash")
    chosen = {name: getattr(options, name) for name in passed}
    try:
        with _progress_bar(sys.stderr.isatty() and not options.quiet) as progress:
            result = bake(project, targets=options.target, progress=progress, **chosen)
    except BakeFailed as failed:
        result = failed.result
    for line in _explain(result) if options.explain else ():
        print(line)
    for failure in result.failures:
        log.error("error: %s", failure)
    if not options.quiet:
        print(*_describe(result, time.perf_counter() - started), sep="\n")
    if result.failures:
        log.error("The bake failed, with %s.", _count(len(result.failures), "error"))
    return 1 if result.failures else 0
