"""PLY, through trimesh. It takes a binary file's faces to be all of one size, so those are measured here."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from trimesh.exchange.ply import _parse_header, _ply_ascii

from gpubake.cpu_fallback.loops import Bytes, Longs, Loop
from gpubake.errors import BakeError
from gpubake.geometry.triangulate import triangulate
from gpubake.meshmaps.read.damage import reading, with_decimal_points
from gpubake.meshmaps.read.mesh import InputMesh, by_corner

_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))
_LIST = ", ($LIST,)"  # between the type of a list's length and that of its items
_CUT_SHORT = "has less than its header says; it is cut short"

Element = dict[str, Any]
"""By name, each property's values; of lists, all their items and the length of each."""


@Loop
def _find_lists(data: Bytes, at: int, end: int, records: int, sizes: Longs, properties: int, found: Longs) -> int:
    """`sizes` has for each property its bytes, whether it is big-endian, and an item's bytes or 0.

    Notes where each list's items start, and how many they are. Gives the element's end, or -1.
    """
    noted = 0
    for _ in range(records):
        for place in range(0, 3 * properties, 3):
            at += sizes[place]
            if at > end:
                return -1
            if sizes[place + 2]:
                length = 0
                for byte in range(sizes[place]):
                    length = 256 * length + data[at - sizes[place] + byte if sizes[place + 1] else at - 1 - byte]
                    if length > end:
                        return -1
                found[noted], found[noted + 1] = at, length
                at += length * sizes[place + 2]
                noted += 2
    return at if at <= end else -1


def _binary_element(data: bytes, at: int, records: int, properties: dict[str, str]) -> tuple[Element, int]:
    """With its end. Of one that has lists, only those."""
    kinds = {name: [*map(np.dtype, kind.split(_LIST))] for name, kind in properties.items()}
    lists = {name: kind[1] for name, kind in kinds.items() if kind[1:]}
    if at + records * sum(kind[0].itemsize for kind in kinds.values()) > len(data):
        raise BakeError(_CUT_SHORT)
    if not lists:
        table = np.frombuffer(data, np.dtype(list(properties.items())), records, at)
        return {name: table[name] for name in properties}, at + table.nbytes
    sizes = [
        (head.itemsize, head.str[0] == ">", sum(item.itemsize for item in items)) for head, *items in kinds.values()
    ]
    found, element = np.empty((records, len(lists), 2), np.int64), {}
    if (end := _find_lists(data, at, len(data), records, np.array(sizes, np.int64), len(sizes), found)) < 0:
        raise BakeError(_CUT_SHORT)
    for (name, kind), (starts, lengths) in zip(lists.items(), found.transpose(1, 2, 0), strict=True):
        places = np.repeat(starts - (np.cumsum(lengths) - lengths) * kind.itemsize, lengths)
        places += np.arange(0, len(places) * kind.itemsize, kind.itemsize)
        element[name] = np.ndarray(len(data) - kind.itemsize + 1, kind, data, strides=(1,))[places], lengths
    return element, end


def _text_values(values: Any, is_list: bool, records: int) -> Any:
    if is_list and values.dtype != object:
        values = np.atleast_2d(values)
    if (len(values) if is_list else values.size) != records:
        raise BakeError(_CUT_SHORT)
    return (np.concatenate(values), np.array([*map(len, values)])) if is_list else values.ravel()


def _elements(data: bytes) -> dict[str, Element]:
    at = data.index(b"\n", data.index(b"end_header")) + 1
    # Without comments, which may be in any encoding.
    declared, is_text, _ = _parse_header(BytesIO(re.sub(rb"(?m)^\s*(comment|obj_info).*\n|^\s*\n", b"", data[:at])))
    declared, elements = {name: one for name, one in declared.items() if one["length"] > 0}, {}
    if is_text:
        _ply_ascii(declared, BytesIO(with_decimal_points(data[at:])))
    for name, one in declared.items():
        if is_text:
            kinds = one["properties"].items()
            elements[name] = {key: _text_values(one["data"][key], _LIST in kind, one["length"]) for key, kind in kinds}
        else:
            elements[name], at = _binary_element(data, at, one["length"], one["properties"])
    return elements


def read(path: Path, data: bytes) -> list[InputMesh]:
    with reading("PLY"):
        if "face" not in (elements := _elements(data)):
            return []
        vertex, face = elements["vertex"], elements["face"]
        point_of, sizes = face.get("vertex_index") or face["vertex_indices"]
        points = np.column_stack([vertex[name] for name in "xyz"]).astype(float)
        corners = triangulate(np.column_stack([np.cumsum(sizes) - sizes, sizes]), np.nan_to_num(points), point_of)
        triangles = point_of[corners].astype(np.int32).reshape(-1, 3)

        def by_vertex(*choices: tuple[str, ...]) -> Any:
            names = next((names for names in choices if vertex.keys() >= set(names)), None)
            return names and by_corner(np.column_stack([vertex[name] for name in names]), triangles)

        uvs = by_corner(face["texcoord"][0].reshape(-1, 2), corners) if "texcoord" in face else by_vertex(*_UV_NAMES)
        return [
            InputMesh("", points, triangles, np.full(len(triangles), -1, np.int32), by_vertex(("nx", "ny", "nz")), uvs)
        ]
