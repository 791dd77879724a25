"""`gpubake [PROJECT]`: bakes a project, once or whenever its sources change."""

import argparse
import gc
import logging
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from gpubake.cli.cache_options import add_cache_options, chosen_cache
from gpubake.cli.options import (
    REPEATABLE,
    add_device_option,
    add_project_options,
    format_count,
    open_project,
    parse_project_arguments,
    positive_integer,
)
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
  gpubake init          find a game's options, and store them in gpubake.toml
  gpubake trust         allow the program and the cache that gpubake.toml names
  gpubake cache         the size of the shared cache; prune it
  gpubake pack          put a finished bake into resource packs
  gpubake prebake       bake for a game that is starting; the baker library runs this
  gpubake mesh-maps     bake normal, AO, curvature and other maps of a mesh, also in the browser
  gpubake atlas         pack a folder of images into texture pages with meshes, for any engine
  gpubake preview       write one HTML page that shows a bake
  gpubake verify        check a whole bake against its sources
  gpubake inspect FILE  check one baked file or pack, and say what it holds; a sprite back to PNG
  gpubake devices       what kernels can run on, and why not; --check compares CPU and CUDA

Exit codes: 0 done, 1 content failed, 2 wrong usage, configuration or device, 130 interrupted."""


def parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    """Read the arguments of a bake. Its `--help` is also the help of the whole program."""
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
    add("--only", **REPEATABLE, metavar="BAKER", help="run only this baker; may be repeated")
    add("--skip", **REPEATABLE, metavar="BAKER", help="leave this baker out; may be repeated")
    add("--target", **REPEATABLE, metavar="PATH", help="bake only this source, output or folder; may be repeated")
    add("--explain", action="store_true", help="say why each file was baked or removed")
    engine = parser.add_mutually_exclusive_group()
    engine.add_argument(
        "--engine-baker", metavar="EXE", help="the engine's baker, to run the bakers that gpubake lacks"
    )
    engine.add_argument(
        "--no-engine-baker", action="store_const", const=False, dest="engine_baker", help="do not start the stored one"
    )
    add("--hand-over", **REPEATABLE, metavar="BAKER", help="leave this baker to the engine's too; may be repeated")
    add("--engine-timeout", type=positive_integer, metavar="S", help="seconds that it may take (default: 3600)")
    add("--build-hash", metavar="TEXT", help="the engine's build hash, to mark a finished bake with")
    add("--version", action="version", version=f"gpubake {__version__}")
    add_cache_options(parser)
    return parse_project_arguments(parser, arguments)


def _open_project_to_bake(options: argparse.Namespace) -> "Project":
    """Load the project. On a mistake, mark the report file of its last bake as failed, and raise `ConfigError`."""
    from gpubake.pipeline.reporting.refusal import reporting_refusal_to_load

    output = options.output or dict(options.set).get("Baking.BakeOutput")
    with reporting_refusal_to_load(options.project, output, options.output_root):
        return open_project(options)


def _bake(project: "Project", options: argparse.Namespace) -> "Result":
    """Bake once, under a progress bar. What could not be baked is in the result's `failures`, and is not raised."""
    from gpubake.api import bake
    from gpubake.pipeline.request import BakeFailed

    try:
        with progress_bar(" files", options.quiet) as progress:
            return bake(
                project,
                device=options.device,
                jobs=options.jobs,
                force=options.force,
                only=options.only,
                skip=options.skip,
                targets=options.target,
                hand_over=options.hand_over,
                engine_baker=options.engine_baker,
                engine_timeout=options.engine_timeout,
                build_hash=options.build_hash,
                cache=chosen_cache(options, project.settings.options),
                progress=progress,
            )
    except BakeFailed as failed:
        return failed.result


def _print_reasons(result: "Result") -> None:
    """Say why each output was baked or removed, for `--explain`."""
    for path in sorted(result.baked):
        print(f"{path}: {result.baked[path]}")
    for path in sorted(result.removed):
        print(f"{path}: removed, as a clean bake would not make it")


def _print_summary(result: "Result", seconds: float) -> None:
    """Print a line of totals, and then the bakers' notes."""
    totals = (
        f"Baked {format_count(len(result.baked), 'file')} into {result.output} in {seconds:.2f} s on {result.device}, "
        f"{format_count(result.threads, 'thread')}"
    )
    if result.from_cache:
        totals += f"; {result.from_cache:,} of them from the cache"
    if result.up_to_date:
        totals += f"; {result.up_to_date:,} up to date"
    if result.removed:
        totals += f"; {len(result.removed):,} removed"
    print(f"{totals}.", *result.notes, sep="\n")


def _bake_and_print(
    project: "Project", options: argparse.Namespace, start_time: float, summarize_idle: bool = True
) -> bool:
    """Bake once, and tell the user how it went. Returns whether everything could be baked.

    start_time:     the `time.perf_counter()` from which the summary counts the seconds.
    summarize_idle: whether to print the summary even if nothing was baked or removed.
    """
    result = _bake(project, options)

    if options.explain:
        _print_reasons(result)
    for failure in result.failures:
        _log.error("error: %s", failure)
    was_idle = not result.baked and not result.removed
    if not options.quiet and (summarize_idle or not was_idle):
        _print_summary(result, time.perf_counter() - start_time)
    if result.failures:
        _log.error("The bake failed, with %s.", format_count(len(result.failures), "error"))
    return not result.failures


def _watch(project: "Project", options: argparse.Namespace, start_time: float) -> NoReturn:
    """Bake, and bake again after each change, until the user interrupts. A bake's errors are printed, and not raised.

    The config is loaded anew for each bake. While it is broken, the sources that it last named stay watched.
    """
    from gpubake.pipeline.run import warm_up
    from gpubake.watching import Watcher

    ignored_names = set()
    engine_baker = options.engine_baker or project.settings.options.engine_baker
    if engine_baker:
        ignored_names.add(f"{Path(engine_baker).stem}.log")  # the engine's baker writes it on every run

    with closing(Watcher(ignored_names)) as watcher:
        watcher.follow(project)
        try:
            succeeded = _bake_and_print(project, options, start_time)
        except (BakeError, ConfigError) as error:
            _log.error("error: %s", error)
            succeeded = False

        with suppress(ConfigError):  # the bake has reported it
            warm_up(project, options.device)
        _log.info("Watching for changes. Ctrl-C ends it.")
        options.force = False  # it counts for the first bake only

        while True:
            sys.stdout.flush()
            gc.collect()  # now, and not in the middle of a bake
            watcher.wait()
            start_time = time.perf_counter()
            try:
                project = _open_project_to_bake(options)
                watcher.follow(project)
                # After a failure even an idle bake is news: it tells that the mistake is mended.
                succeeded = _bake_and_print(project, options, start_time, summarize_idle=not succeeded)
            except (BakeError, ConfigError) as error:
                _log.error("error: %s", error)
                succeeded = False


def run(arguments: Sequence[str]) -> int:
    """Run the command. Returns 1 if anything could not be baked, and else 0. With `--watch` it never returns."""
    return run_with(parse_options(arguments))


def run_with(options: argparse.Namespace) -> int:
    """The same as `run`, for the result of `parse_options`."""
    start_time = time.perf_counter()
    project = _open_project_to_bake(options)
    if options.watch:
        _watch(project, options, start_time)
    succeeded = _bake_and_print(project, options, start_time)
    return 0 if succeeded else 1
