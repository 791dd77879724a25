"""Sums up baked particle effects for `gpubake inspect`.

Each `summarize_` function takes a file's bytes, and raises `BakeError` if they are damaged.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from gpubake.errors import BakeError
from gpubake.formats.particle_bounds import ParticleBounds
from gpubake.inspection.plain_data import Summary, SummaryRow


def _describe_bounds(bounds: ParticleBounds) -> Summary:
    is_finite = all(map(math.isfinite, (*bounds.low, *bounds.high, bounds.radius)))
    if not is_finite or bounds.radius < 0 or any(low > high for low, high in zip(bounds.low, bounds.high, strict=True)):
        raise BakeError("has bounds that are no box")
    return {"low": bounds.low, "high": bounds.high, "radius": bounds.radius}


def summarize_spark(data: bytes) -> Summary:
    """Give the bounds of a SPARK effect, and count its objects by type."""
    from gpubake.formats.spark.binary import read_spark

    effect = read_spark(data)
    counts = Counter(one.type_name for one in effect.objects)
    rows = [{"type": name, "count": count} for name, count in sorted(counts.items())]
    return {"kind": "SPARK effect", **_describe_bounds(effect.bounds), "objects": rows}


def _describe_nodes(parent: dict[str, Any], depth: int) -> Iterator[SummaryRow]:
    from gpubake.formats.effekseer.renderers import SHAPE_NAMES

    for node in parent["Children"]:
        common = node["CommonValues"]
        life = common["Life"]
        shape = SHAPE_NAMES[node["Shape"]]
        yield {"depth": depth, "shape": shape, "particles": common["MaxGeneration"], "life": (life.low, life.high)}
        yield from _describe_nodes(node, depth + 1)


def summarize_effekseer(data: bytes) -> Summary:
    """Give the bounds of an Effekseer effect, its files, and its nodes, whose lives are in frames."""
    from gpubake.formats.effekseer.binary import read_effect
    from gpubake.formats.effekseer.schema import FILE_TABLES

    effect, bounds = read_effect(data)
    files = [{"table": table, "path": path} for table in FILE_TABLES for path in effect[table]]
    nodes = list(_describe_nodes(effect["Root"], depth=0))
    return {"kind": "Effekseer effect", **_describe_bounds(bounds), "files": files, "nodes": nodes}
