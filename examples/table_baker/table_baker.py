"""A baker of a game's own: CSV tables to JSON. A cell of the column `icon` must name a baked sprite."""

import csv
import io
import json
from collections.abc import Collection, Iterator

import gpubake


class TableBaker(gpubake.Baker):
    order = 5  # after Image, whose outputs it reads
    defaults = {"Table.Indent": "0"}

    def __init__(self, settings: gpubake.Settings) -> None:
        self.indent = settings.integer("Table.Indent", 0, 8)

    def jobs(self, pack: str, names: Collection[str]) -> Iterator[gpubake.Job]:
        for name in names:
            if name.endswith(".csv"):
                yield gpubake.Job(source=name, output=name.removesuffix("csv") + "json")

    def bake(self, job: gpubake.Job, reader: gpubake.Reader) -> gpubake.Baked:
        try:
            rows = list(csv.DictReader(io.StringIO(reader.read(job.source).decode("utf-8-sig"), newline="")))
        except (UnicodeError, csv.Error) as error:
            raise gpubake.BakeError(f"is not CSV in UTF-8: {error}") from None
        for row in rows:
            if icon := row.get("icon"):
                if not (sprite := reader.read_baked(icon)):
                    raise gpubake.BakeError(f"no pack has the icon {icon}")
                row["icon_width"] = gpubake.read_sprite(sprite).frames()[0].pixels.shape[1]
        return gpubake.Baked(
            job,
            json.dumps(rows, indent=self.indent or None).encode(),
            counters={"rows": len(rows)},
            histograms={"rowsPerTable": {str(len(rows)): 1}},
        )
