"""`LFMODMSH`, schema 1: a model's tree of nodes, each with at most one indexed mesh."""

import struct
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.cursor import Cursor, require
from gpubake.formats.records import pack_text, read_flag, read_text

SIGNATURE = b"LFMODMSH"
MAX_NODES, MAX_DEPTH = 1024, 128  # the root counts in both

Float32Array = NDArray[np.float32]


class BakedMesh(NamedTuple):
    vertices: NDArray[np.void]  # of `vertex_type`
    indices: NDArray[np.unsignedinteger[Any]]  # three a triangle
    texture: str
    bones: list[str]  # of each skin slot; empty for the mesh's own node
    offsets: Float32Array  # (slots, 4, 4): from the mesh's space to each bone's


class Node(NamedTuple):
    """Matrices are indexed by column, then row. In a list of nodes, each is followed by all that is below it."""

    name: str
    parent: int  # -1 for the root
    local: Float32Array
    world: Float32Array
    mesh: BakedMesh | None


@cache
def vertex_type(influences: int) -> np.dtype[np.void]:
    sizes = {"position": 3, "normal": 3, "uv": 2, "base_uv": 2, "tangent": 3, "bitangent": 3}
    sizes |= {"weights": influences, "slots": influences}
    return np.dtype([*((name, "<f4", (size,)) for name, size in sizes.items()), ("color", "u1", (4,))])


def encode_model_mesh(nodes: Sequence[Node]) -> bytes:
    count, children = struct.Struct("<I").pack, Counter(node.parent for node in nodes)
    parts = [SIGNATURE, struct.pack("<HH", 1, 0)]
    for number, (name, _, local, world, mesh) in enumerate(nodes):
        parts += pack_text(name), local.tobytes(), world.tobytes(), b"\1" if mesh else b"\0"
        if mesh:
            parts += count(len(mesh.vertices)), mesh.vertices.tobytes()
            parts += count(len(mesh.indices)), mesh.indices.tobytes(), pack_text(mesh.texture)
            parts += count(len(mesh.bones)), *map(pack_text, mesh.bones), count(len(mesh.bones)), mesh.offsets.tobytes()
        parts.append(count(children[number]))
    return b"".join(parts)


def _matrices(cursor: Cursor, count: int) -> Float32Array:
    matrices = cursor.array("<f4", 16 * count).reshape(count, 4, 4)
    require(np.isfinite(matrices).all(), f"a matrix before byte {cursor.at} is not finite")
    return matrices


def _read_mesh(cursor: Cursor, name: str, influences: int, index_bytes: int) -> BakedMesh:
    vertices = cursor.array(vertex_type(influences), cursor.count())
    indices, texture = cursor.array(f"<u{index_bytes}", cursor.count()), read_text(cursor)
    bones = [read_text(cursor) for _ in range(cursor.count())]
    mesh = BakedMesh(vertices, indices, texture, bones, _matrices(cursor, cursor.count()))
    weights, slots = vertices["weights"], vertices["slots"]
    finite = all(np.isfinite(vertices[field]).all() for field in vertices.dtype.names or ())
    require(finite, f"mesh {name!r} has a vertex that is not finite")
    require(len(mesh.offsets) == len(bones), f"mesh {name!r} lacks an offset for each bone")
    require(len(vertices) <= 256**index_bytes, f"mesh {name!r} has more vertices than its indices can count")
    require(len(indices) % 3 == 0 and (indices < len(vertices)).all(), f"mesh {name!r} has wrong indices")
    require(((slots >= 0) & (slots < len(bones)) & (slots == slots.round())).all(), f"mesh {name!r} has a wrong slot")
    sound = ((weights >= 0) & (weights <= 1)).all() and (abs(weights.sum(axis=1) - 1) <= 1e-4).all()
    require(sound, f"mesh {name!r} has weights that do not add up to 1")
    return mesh


def read_model_mesh(data: bytes, influences: int = 4, index_bytes: int = 2) -> list[Node]:
    """The file does not say which limits its engine was built with."""
    cursor = Cursor(data)
    cursor.header(SIGNATURE, 1)
    nodes, awaited = list[Node](), [(-1, 1)]  # the parent and depth of each node to come
    while awaited:
        (parent, depth), name, (local, world) = awaited.pop(), read_text(cursor), _matrices(cursor, 2)
        mesh = _read_mesh(cursor, name, influences, index_bytes) if read_flag(cursor) else None
        nodes.append(Node(name, parent, local, world, mesh))
        children = cursor.count()
        require(depth <= MAX_DEPTH and len(nodes) + len(awaited) + children <= MAX_NODES, "it has too many nodes")
        awaited += [(len(nodes) - 1, depth + 1)] * children
    cursor.finish()
    unknown = {bone for node in nodes if node.mesh for bone in node.mesh.bones} - {"", *(node.name for node in nodes)}
    require(not unknown, f"a skin uses the bone {min(unknown, default='')!r}, which is no node")
    return nodes
