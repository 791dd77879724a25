"""Marks the last report as failed when a bake is refused for a fault in the project.

The *report* is the JSON file in an output tree that says how its last bake went. A refused bake writes none of its own.
If the old one went on saying "success", `gpubake pack` and a CI job would trust it.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gpubake.errors import ConfigError, DeviceError, UsageError
from gpubake.pipeline.output_tree.state import read_json
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.pipeline.reporting.bake_log import encode_report
from gpubake.project.directives import expand_directives
from gpubake.project.loading import PathLike, find_config
from gpubake.project.mounts import REPORT, STATE_FOLDER
from gpubake.project.options import read_options
from gpubake.project.settings import path_from_config

_OUTPUT_SETTING = r'(?im)^[ \t]*(?:Baking\.)?BakeOutput[ \t]*=[ \t]*"?([^"#\r\n]*)'


def _withdraw_success(output: Path, config_name: str, cause: str) -> None:
    """Put a failure into the report of an output tree, if the config of that name has baked it."""
    if not os.path.isdir(output / STATE_FOLDER):
        return
    with ExitStack() as closing, suppress(ConfigError, OSError):  # the refusal itself is what the user must hear
        tree = OutputTree(output, closing, lambda: None)
        report = read_json(output / REPORT)
        if report.get("status") == "success" and config_name in tree.state.project_of_pack.values():
            tree.save_state()
            report |= {"status": "failed", "failureMessage": cause, "gpubake": tree.state.ownership()}
            tree.write_file(output / REPORT, encode_report(report))


@contextmanager
def reporting_refusal(project_path: Path, find_outputs: Callable[[], list[Path]]) -> Iterator[None]:
    """A context that puts a `ConfigError` into the reports of the output trees that `find_outputs` gives.

    An error about the command line or the device says nothing against the project, and leaves them alone.
    """
    try:
        yield
    except (DeviceError, UsageError):
        raise
    except ConfigError as error:
        for output in find_outputs():
            _withdraw_success(output, project_path.resolve().name, str(error))
        raise


def _possible_outputs(config: Path, output_root: PathLike | None) -> list[Path]:
    """Every output folder that a config could mean, however broken it is."""
    names = ["Baking"]  # the default
    with suppress(ConfigError, OSError):
        text = config.read_bytes().replace(b"\0", b"").decode("utf-8-sig", "ignore")  # without zeros, UTF-16 reads too
        for value in re.findall(_OUTPUT_SETTING, text):
            names.append(expand_directives(value.strip(), config.parent, "", "", warns=False))
    with suppress(ConfigError):
        options = read_options(config.parent)
        output_root = output_root or options.path(options.output_root)
    return [path_from_config(Path(output_root or config.parent), name) for name in names]


@contextmanager
def reporting_refusal_to_load(path: PathLike, output: PathLike | None, output_root: PathLike | None) -> Iterator[None]:
    """A `reporting_refusal` context for while a project is loaded, when its output folder is not known yet.

    `path` is the project's config or folder. `output` is the output tree, if the user has named one. `output_root` is
    what a relative `Baking.BakeOutput` starts from, in place of the config's folder.
    """
    config = find_config(Path(path)) or Path(path)
    with reporting_refusal(config, lambda: [Path(output)] if output else _possible_outputs(config, output_root)):
        yield
