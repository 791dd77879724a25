"""`gpubake inspect FILE`: checks a file that gpubake wrote, and says what it holds."""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gpubake.cli.options import counted, printable


def _spelled(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_spelled(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return f"({'; '.join(map(_spelled, value))})"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value)) or '""'


def _rows(rows: list[Any]) -> Iterator[str]:
    """As a table, if they have the same keys."""
    if not rows or not all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows):
        yield from map(_spelled, rows)
        return
    cells = [[*map(printable, rows[0])], *([*map(_spelled, row.values())] for row in rows)]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)]
    yield from ("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def _lines(path: Path, summary: dict[str, Any]) -> Iterator[str]:
    yield f"{path}: {summary.pop('kind')}, and sound"
    for name, value in summary.items():
        if isinstance(value, list):
            yield f"{printable(name)}: {len(value):,}"
            yield from (f"  {row}" for row in _rows(value))
        else:
            yield f"{printable(name)}: {_spelled(value)}"


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "gpubake inspect", description="Checks a file that gpubake wrote, and says what it holds."
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a baked file, a pack, a report or a mesh map")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object")
    form.add_argument("--png", type=Path, metavar="DIR", help="write a sprite's frames into this folder")
    options = parser.parse_args(arguments)
    if options.png:
        from gpubake.api import read_sprite
        from gpubake.inspection.sprites import export_frames

        paths = export_frames(read_sprite(options.file), options.file.stem, options.png)
        print(f"Wrote {counted(len(paths), 'picture')} into {options.png}.")
        return 0
    from gpubake.inspection.summary import summarize_file

    summary = summarize_file(options.file)
    print(json.dumps(summary, indent=2) if options.json else "\n".join(_lines(options.file, summary)))
    return 0
