"""Measurements for the report. They add up to the same in any order, and do not grow with the project."""

from collections import Counter, defaultdict
from typing import Any

TOP = 25
"""The length of the report's top lists."""


class Tally:
    def __init__(self) -> None:
        self.counters: Counter[str] = Counter()
        self.histograms: defaultdict[str, Counter[Any]] = defaultdict(Counter)
        self.tops: defaultdict[str, list[Any]] = defaultdict(list)  # of each list, the TOP rows that sort first

    def add(self, other: "Tally") -> None:
        self.counters.update(other.counters)
        for name, values in other.histograms.items():
            self.histograms[name].update(values)
        for name, rows in other.tops.items():
            self.tops[name] = sorted(self.tops[name] + rows)[:TOP]


def percent(part: float, whole: float) -> float:
    return part * 100 / whole if whole else 0.0


def distribution(counts: Counter[Any], label: str) -> list[dict[str, Any]]:
    total = counts.total()
    return [{label: value, "count": count, "percent": percent(count, total)} for value, count in sorted(counts.items())]
