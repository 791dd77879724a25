"""A baker's measurements for the report. They add up to the same in any order, and do not grow with the project."""

from collections import Counter, defaultdict
from typing import Any

TOP = 25
"""The length of the report's top lists."""


class Tally:
    """Counters, histograms and top lists, each by its name."""

    def __init__(self) -> None:
        self.counters: Counter[str] = Counter()
        self.histograms: defaultdict[str, Counter[Any]] = defaultdict(Counter)  # how often each value was seen
        self.tops: defaultdict[str, list[Any]] = defaultdict(list)  # of each list, the TOP rows that sort first

    def add(self, other: "Tally") -> None:
        """Take in another tally's measurements."""
        self.counters.update(other.counters)
        for name, values in other.histograms.items():
            self.histograms[name].update(values)
        for name, rows in other.tops.items():
            self.tops[name] = sorted(self.tops[name] + rows)[:TOP]


def percent(part: float, whole: float) -> float:
    """`part` as a percentage of `whole`; 0 if that is 0."""
    return part * 100 / whole if whole else 0.0


def distribution(counts: Counter[Any], label: str) -> list[dict[str, Any]]:
    """A histogram as the report has it: for each value in order, the value under the key `label`, and how often."""
    total = counts.total()
    return [{label: value, "count": count, "percent": percent(count, total)} for value, count in sorted(counts.items())]
