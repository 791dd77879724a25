"""What the shared cache keeps of a job's result, besides its output."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gpubake.bakers.base import Baked
from gpubake.bakers.reader import Reader


class ResultFields(NamedTuple):
    """What an entry of the cache has of one job besides its output. All but the last are the fields of `Baked`."""

    counters: Mapping[str, int]
    histograms: Mapping[str, Mapping[str, int]]
    entry: str
    facts: Any
    warnings: Sequence[tuple[str, str]]  # as in `Reader.warnings`


def encode_result_fields(result: Baked, reader: Reader) -> str:
    """The `ResultFields` of a job that has just been baked, as JSON."""
    return json.dumps(ResultFields(result.counters, result.histograms, result.entry, result.facts, reader.warnings))
