"""Baked meshes, descriptions and their index."""

from contextlib import suppress
from dataclasses import asdict
from itertools import product
from typing import Any

from gpubake.errors import BakeError
from gpubake.formats import model_index, model_info, model_mesh
from gpubake.inspection.summary import Summary


def _read_mesh(data: bytes) -> tuple[list[model_mesh.ModelNode], int, int]:
    """With the influences a vertex and the bytes an index that make it sound, which the file does not state."""
    for limits in product((4, 1, 2, 3, 5, 6, 7, 8), (2, 4)):
        with suppress(BakeError):
            return model_mesh.read_model_mesh(data, *limits), *limits
    return model_mesh.read_model_mesh(data), 4, 2  # to say what is wrong by the usual limits


def mesh(data: bytes) -> Summary:
    nodes, influences, index_bytes = _read_mesh(data)
    rows: list[Summary] = []
    for name, parent, _, _, own in nodes:
        rows.append({"name": name, "parent": parent})
        if own:
            rows[-1] |= {"vertices": len(own.vertices), "triangles": len(own.indices) // 3}
            rows[-1] |= {"bones": len(own.bones), "texture": own.texture}
    return {"kind": "model mesh", "influences": influences, "indexBits": 8 * index_bytes, "nodes": rows}


def _plain(fields: list[tuple[str, Any]]) -> Summary:
    """Without what was never set."""
    return {name: value for name, value in fields if value and name != "reserved"}


def description(data: bytes) -> Summary:
    schema, fields, (skeleton, _, clips, bindings) = model_info.read_model_info(data)
    return {
        "kind": "model description",
        "schema": schema,
        **asdict(fields, dict_factory=_plain),
        "joints": [{"name": name, "parent": parent} for name, parent in zip(*skeleton[:2], strict=True)],
        "clips": [
            {"file": file, "name": clip.name, "seconds": clip.duration, "keys": len(clip.keys.times)}
            for file, clip, _ in clips
        ],
        "bindings": [dict(zip(("state", "action", "clip", "reversed"), row, strict=True)) for row in bindings],
    }


def index(data: bytes) -> Summary:
    entries = model_index.read_model_index(data).items()
    return {
        "kind": "model index",
        "models": [{"name": name, "bounds": entry.bounds, "view": entry.view_bounds} for name, entry in entries],
        "animations": [
            {"model": name, "state": pair[0], "action": pair[1]}
            | _plain([("ms", entry.durations_ms.get(pair)), ("bounds", entry.animation_bounds.get(pair))])
            for name, entry in entries
            for pair in sorted(entry.durations_ms.keys() | entry.animation_bounds.keys())
        ],
    }
