"""When a bake is refused for a fault in the project, the report of the bake before it must not go on saying success."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gpubake.errors import ConfigError, DeviceError, UsageError
from gpubake.pipeline.state import read_json
from gpubake.pipeline.tree import Tree
from gpubake.project.model import PathLike, find_config
from gpubake.project.settings import relative_to, resolved
from gpubake.project.sources import REPORT, STATE_FOLDER

_OUTPUT_SETTING = re.compile(r'^[ \t]*(?:Baking\.)?BakeOutput[ \t]*=[ \t]*"?([^"#\r\n]*)', re.MULTILINE | re.IGNORECASE)


def _withdraw_success(output: Path, config: str, cause: str) -> None:
    """Only in a tree that the config of that name has baked."""
    if not os.path.isdir(output / STATE_FOLDER):
        return
    with ExitStack() as closing, suppress(ConfigError, OSError):  # the refusal itself is what the user must hear
        tree = Tree(output, closing, lambda: None)
        report = read_json(output / REPORT)
        if report.get("status") == "success" and config in tree.memory.projects.values():
            tree.save_state()
            report |= {"status": "failed", "failureMessage": cause, "gpubake": tree.memory.ownership()}
            tree.replace(str(output / REPORT), json.dumps(report, indent=2).encode() + b"\n")


@contextmanager
def refusal_reported(project: Path, outputs: Callable[[], list[Path]]) -> Iterator[None]:
    """Put a `ConfigError` into the reports in `outputs()`, unless it is about the command line or the device."""
    try:
        yield
    except (DeviceError, UsageError):
        raise
    except ConfigError as error:
        for output in outputs():
            _withdraw_success(output, project.resolve().name, str(error))
        raise


def _named_outputs(config: Path, output_root: PathLike | None) -> list[Path]:
    """Every output folder that a config could mean, however broken it is."""
    names = ["Baking"]
    with suppress(ConfigError, OSError):
        text = config.read_bytes().replace(b"\0", b"").decode("utf-8-sig", "ignore")
        for value in _OUTPUT_SETTING.findall(text):
            names.append(resolved(value.strip(), config.parent, "", "", warns=False))
    return [relative_to(Path(output_root or config.parent), name) for name in names]


@contextmanager
def loading_for_bake(path: PathLike, output: PathLike | None, output_root: PathLike | None) -> Iterator[None]:
    """`refusal_reported` for while the project is read, when its output folder is not known yet."""
    config = find_config(Path(path)) or Path(path)
    with refusal_reported(config, lambda: [Path(output)] if output else _named_outputs(config, output_root)):
        yield
