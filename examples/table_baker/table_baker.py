"""An example of a game's own baker, which turns CSV tables into JSON. docs/api.md describes what a baker can do.

Each row becomes an object. A cell of the column `icon` must name a baked sprite, as `<Pack>/<path>`, and the row then
also gets that sprite's `icon_width`.
"""

import csv
import io
import json
from collections.abc import Collection, Iterator
from typing import Any

import gpubake


def parse_rows(content: bytes) -> list[dict[str, Any]]:
    """The rows of a CSV file, each with its cells by the names in the first line."""
    try:
        text = content.decode("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text, newline="")))
    except (UnicodeError, csv.Error) as error:
        raise gpubake.BakeError(f"is not CSV in UTF-8: {error}") from None  # gpubake adds the file's name


def icon_width(icon: str, reader: gpubake.Reader) -> int:
    """The width in pixels of a baked sprite's first frame."""
    content = reader.read_baked(icon)  # the reader notes this, so the table is baked again when the icon changes
    if not content:
        raise gpubake.BakeError(f"no pack has the icon {icon}")
    first_frame = gpubake.read_sprite(content).frames()[0]
    _height, width, _channels = first_frame.pixels.shape
    return width


class TableBaker(gpubake.Baker):
    """Bakes each `<name>.csv` of a pack into `<name>.json`."""

    order = 5  # after Image, whose outputs it reads
    defaults = {"Table.Indent": "0"}

    def __init__(self, settings: gpubake.Settings) -> None:
        self.indent = settings.integer("Table.Indent", 0, 8)  # 0 puts a whole table on one line

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[gpubake.Job]:
        """Yield a job for each table among the names of a pack's sources."""
        for name in names:
            if name.endswith(".csv"):
                yield gpubake.Job(source=name, output=name.removesuffix(".csv") + ".json")

    def bake(self, job: gpubake.Job, reader: gpubake.Reader) -> gpubake.Baked:
        """Turn one table into JSON. The counters and histograms of all tables are added up in the report."""
        rows = parse_rows(reader.read(job.source))
        for row in rows:
            if row.get("icon"):
                row["icon_width"] = icon_width(row["icon"], reader)

        return gpubake.Baked(
            job,
            json.dumps(rows, indent=self.indent or None).encode(),
            counters={"rows": len(rows)},
            histograms={"rowsPerTable": {str(len(rows)): 1}},
        )
