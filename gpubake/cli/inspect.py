"""`gpubake inspect FILE`: checks a file that gpubake wrote, and says what it holds."""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gpubake.cli.options import format_count, printable

_MAX_COLUMN_WIDTH = 60  # a longer cell is printed whole, but does not widen the other rows


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    description = "Checks a file that gpubake wrote, and says what it holds."
    parser = argparse.ArgumentParser("gpubake inspect", description=description)
    parser.add_argument("file", type=Path, metavar="FILE", help="a baked file, a pack, a report or a mesh map")
    output_form = parser.add_mutually_exclusive_group()
    output_form.add_argument("--json", action="store_true", help="print one JSON object")
    output_form.add_argument("--png", type=Path, metavar="DIR", help="write a sprite's frames into this folder")
    return parser.parse_args(arguments)


def _format_value(value: object) -> str:
    """A value of a summary on one line: a dict as `x 1, y 2`, and a list as `(1; 2)`."""
    if isinstance(value, dict):
        return ", ".join(f"{name} {_format_value(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        items = "; ".join(_format_value(item) for item in value)
        return f"({items})"
    if isinstance(value, float):
        return f"{value:.6g}"
    return printable(str(value)) or '""'


def _format_table(rows: list[dict[str, Any]]) -> Iterator[str]:
    """Yield the lines of a table with a heading. All rows have the same keys, which name the columns."""
    heading = [printable(key) for key in rows[0]]
    body = [[_format_value(value) for value in row.values()] for row in rows]
    widths = [min(max(map(len, column)), _MAX_COLUMN_WIDTH) for column in zip(heading, *body, strict=True)]
    for cells in (heading, *body):
        padded_cells = [cell.ljust(width) for cell, width in zip(cells, widths, strict=True)]
        yield "  ".join(padded_cells).rstrip()


def _format_list(items: list[Any]) -> Iterator[str]:
    """The lines of a list: a table if the items are dicts with the same keys, and else a line for each item."""
    is_table = bool(items) and all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items)
    return _format_table(items) if is_table else map(_format_value, items)


def _format_summary(path: Path, summary: dict[str, Any]) -> Iterator[str]:
    """Yield the lines that describe a file. A list in its summary is shown as its length, with its items below."""
    yield f"{path}: {summary['kind']}, and sound"
    for name, value in summary.items():
        if name == "kind":
            continue
        if isinstance(value, list):
            yield f"{printable(name)}: {len(value):,}"
            for line in _format_list(value):
                yield f"  {line}"
        else:
            yield f"{printable(name)}: {_format_value(value)}"


def _print_summary(path: Path, as_json: bool) -> None:
    from gpubake.inspection.summary import summarize_file

    summary = summarize_file(path)
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        print("\n".join(_format_summary(path, summary)))


def _export_sprite(path: Path, folder: Path) -> None:
    """Write the frames of the baked sprite at `path` into a folder, as PNG files."""
    from gpubake.api import read_sprite
    from gpubake.inspection.frame_export import export_frames

    pictures = export_frames(read_sprite(path), path.stem, folder)
    print(f"Wrote {format_count(len(pictures), 'picture')} into {folder}.")


def run(arguments: Sequence[str]) -> int:
    """Run the command, and return 0. Raises `BakeError` if the file is damaged, or of no known kind."""
    options = _parse_options(arguments)
    if options.png:
        _export_sprite(options.file, options.png)
    else:
        _print_summary(options.file, as_json=options.json)
    return 0
