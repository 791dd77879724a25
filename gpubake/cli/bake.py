"""`gpubake [PROJECT]`: bakes a project."""

import argparse
import gc
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from gpubake.cli.options import MANY, add_device_option, add_project_options, counted, open_project, parse, positive
from gpubake.cli.progress import progress_bar
from gpubake.errors import BakeError, ConfigError
from gpubake.version import __version__

if TYPE_CHECKING:
    from gpubake.pipeline.request import Result
    from gpubake.project.loading import Project

_log = logging.getLogger("gpubake")
_EPILOG = """\
The engine's spelling works too, and mixes with the above:
  gpubake -ApplyConfig FILE [-ApplySubConfig NAME] [-Group.Setting VALUE]

Other commands:
  gpubake pack          put a finished bake into resource packs
  gpubake mesh-maps     bake normal, AO, curvature and other maps of a mesh; list them
  gpubake preview       write one HTML page that shows a bake
  gpubake verify        check a whole bake against its sources
  gpubake inspect FILE  check one baked file or pack, and say what it holds; a sprite back to PNG
  gpubake devices       what kernels can run on, and why not; --check compares CPU and CUDA

Exit codes: 0 done, 1 content failed, 2 wrong usage, configuration or device, 130 interrupted."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "gpubake",
        description="Bakes a FOnline project, or a plain folder of images.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_project_options(parser)
    add_device_option(parser)
    add = parser.add_argument
    add("--force", action="store_true", help="bake every file again, stale or not")
    add("--watch", action="store_true", help="stay, and bake again whenever a source or the config is saved")
    add("--only", **MANY, metavar="BAKER", help="run only this baker; may be repeated")
    add("--skip", **MANY, metavar="BAKER", help="leave this baker out; may be repeated")
    add("--target", **MANY, metavar="PATH", help="bake only this source, output or folder; may be repeated")
    add("--explain", action="store_true", help="say why each file was baked or removed")
    add("--engine-baker", metavar="EXE", help="the engine's baker, to run the bakers that gpubake lacks")
    add("--hand-over", **MANY, metavar="BAKER", help="leave this baker to the engine's too; may be repeated")
    add("--engine-timeout", type=positive, default=3600, metavar="S", help="seconds that it may take (default: 3600)")
    add("--build-hash", metavar="TEXT", help="the engine's build hash, to mark a finished bake with")
    add("--version", action="version", version=f"gpubake {__version__}")
    return parser


def _explain(result: "Result") -> Iterator[str]:
    yield from (f"{path}: {result.baked[path]}" for path in sorted(result.baked))
    yield from (f"{path}: removed, as a clean bake would not make it" for path in sorted(result.removed))


def _describe(result: "Result", seconds: float) -> Iterator[str]:
    rest = {"up to date": result.up_to_date, "removed": len(result.removed)}
    yield (
        f"Baked {counted(len(result.baked), 'file')} into {result.output} in {seconds:.2f} s on {result.device}, "
        f"{counted(result.threads, 'thread')}{''.join(f'; {n:,} {what}' for what, n in rest.items() if n)}."
    )
    yield from result.notes


def _bake(project: "Project", options: argparse.Namespace, started: float, tells_idle: bool = True) -> "Result":
    from gpubake.api import bake
    from gpubake.pipeline.request import BakeFailed

    passed = ("device", "jobs", "force", "only", "skip", "hand_over", "engine_baker", "engine_timeout", "build_hash")
    chosen = {name: getattr(options, name) for name in passed}
    try:
        with progress_bar(" files", options.quiet) as progress:
            result = bake(project, targets=options.target, progress=progress, **chosen)
    except BakeFailed as failed:
        result = failed.result
    for line in _explain(result) if options.explain else ():
        print(line)
    for failure in result.failures:
        _log.error("error: %s", failure)
    if not options.quiet and (tells_idle or result.baked or result.removed):
        print(*_describe(result, time.perf_counter() - started), sep="\n")
    if result.failures:
        _log.error("The bake failed, with %s.", counted(len(result.failures), "error"))
    return result


def _open(options: argparse.Namespace) -> "Project":
    from gpubake.pipeline.reporting.refusal import reporting_refusal_to_load

    output = options.output or dict(options.set).get("Baking.BakeOutput")
    with reporting_refusal_to_load(options.project, output, options.output_root):
        return open_project(options)


def _try_bake(load: Callable[[], "Project"], options: argparse.Namespace, started: float, tells_idle: bool) -> bool:
    try:
        return not _bake(load(), options, started, tells_idle).failures
    except (BakeError, ConfigError) as error:
        _log.error("error: %s", error)
        return False


def _watch(project: "Project", options: argparse.Namespace, started: float) -> NoReturn:
    """Only an interruption ends it. While the config is broken, the sources of the last sound one are watched."""
    from gpubake.pipeline.run import warm_up
    from gpubake.watching import Watcher

    engines_log = {f"{Path(options.engine_baker).stem}.log"} if options.engine_baker else set()
    with closing(Watcher(engines_log)) as watcher:
        watcher.follow(project)
        is_sound = _try_bake(lambda: project, options, started, tells_idle=True)
        with suppress(ConfigError):  # the bake has told it
            warm_up(project, options.device)
        _log.info("Watching for changes. Ctrl-C ends it.")
        options.force = False
        while True:
            sys.stdout.flush()
            gc.collect()  # now, and not in the middle of a bake
            watcher.wait()
            is_sound = _try_bake(lambda: watcher.follow(_open(options)), options, time.perf_counter(), not is_sound)


def run(arguments: Sequence[str]) -> int:
    started, options = time.perf_counter(), parse(_parser(), arguments)
    if options.watch:
        _watch(_open(options), options, started)
    return 1 if _bake(_open(options), options, started).failures else 0
