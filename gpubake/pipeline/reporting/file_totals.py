"""Sums up lists of files by their extensions, for a bake's JSON report: as counts alone, or with their bytes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from heapq import nlargest
from typing import Any

from gpubake.bakers.tally import TOP, percent
from gpubake.project.sources import extension

Json = dict[str, Any]
_NO_EXTENSION = "<none>"


def count_extensions(names: Iterable[str]) -> Counter[str]:
    """How many of the paths have each extension."""
    return Counter(map(extension, names))


def describe_counts(counts: Counter[str]) -> Json:
    """The report's object for files whose sizes are not known, from `count_extensions`."""
    total = counts.total()
    rows = sorted((ending or _NO_EXTENSION, count) for ending, count in counts.items())
    return {
        "count": total,
        "byExtension": [{"extension": name, "count": count, "percent": percent(count, total)} for name, count in rows],
    }


class FileTotals:
    """The number and the bytes of some files by extension, and the `TOP` largest of those files."""

    def __init__(self, sizes: Mapping[str, int] = {}) -> None:
        """`sizes` has each file's bytes, by its path."""
        sizes_by_extension = defaultdict[str, list[int]](list)
        for name, size in sizes.items():
            sizes_by_extension[extension(name)].append(size)
        self.counts = Counter({ending: len(group) for ending, group in sizes_by_extension.items()})
        self.bytes = Counter({ending: sum(group) for ending, group in sizes_by_extension.items()})

        # Pairs of the negated size and the path, so that the largest sorts first, and equal sizes sort by path.
        least_size = nlargest(TOP, sizes.values())[-1] if sizes else 0
        self._largest = sorted([(-size, name) for name, size in sizes.items() if size >= least_size])[:TOP]

    def add(self, other: "FileTotals", prefix: str = "") -> None:
        """Take in other files, with `prefix` put before their paths."""
        if other.counts:
            self.counts.update(other.counts)
            self.bytes.update(other.bytes)
            self._largest = sorted(self._largest + [(key, prefix + name) for key, name in other._largest])[:TOP]

    def describe(self) -> Json:
        """The report's object for these files."""
        count = self.counts.total()
        size = self.bytes.total()
        return {
            "count": count,
            "bytes": size,
            "byExtension": [
                {
                    "extension": ending or _NO_EXTENSION,
                    "count": self.counts[ending],
                    "countPercent": percent(self.counts[ending], count),
                    "bytes": self.bytes[ending],
                    "bytesPercent": percent(self.bytes[ending], size),
                }
                for ending in sorted(self.counts, key=lambda ending: ending or _NO_EXTENSION)
            ],
            "largest": [{"path": name, "bytes": -negated_size} for negated_size, name in self._largest],
        }
