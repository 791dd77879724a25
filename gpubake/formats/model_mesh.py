"""`LFMODMSH`, schema 1: a baked FBX or OBJ file, which is a tree of nodes, each with at most one indexed mesh.

    "LFMODMSH", u16 schema, u16 flags (0), and the root node. A node is:
        string   its name
        matrix   its transform relative to its parent
        matrix   its transform relative to the model
        u8       1 if it has a mesh, and then:
            u32 count, the vertices, as `vertex_type` lays them out
            u32 count, the indices, each a u16 or a u32
            string     the texture's file
            u32 count, a string for each bone's name
            u32 count, an inverse bind matrix for each bone
        u32      the number of its children, and each of them as a node

A string is a u32 size and UTF-8 bytes. A matrix is 16 f32, column by column. All numbers are little-endian. The size of
an index, and the number of bones that can move one vertex, depend on how the engine was built; the file states neither.
"""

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

# The engine's limits. The root counts towards both.
MAX_NODES = 1024
MAX_DEPTH = 128

_SCHEMA = 1
_NO_PARENT = -1
_WEIGHT_SUM_TOLERANCE = 1e-4
_pack_count = struct.Struct("<I").pack

Float32Array = NDArray[np.float32]


class BakedMesh(NamedTuple):
    """The triangles of one node, and the bones that move them. A vertex refers to a bone by its *slot* in `bones`."""

    vertices: NDArray[np.void]  # (vertices,) of `vertex_type`
    indices: NDArray[np.unsignedinteger[Any]]  # (3 * triangles,)
    texture: str
    bones: list[str]  # for each slot a node's name; it is empty for the mesh's own node
    inverse_bind_matrices: Float32Array  # (slots, 4, 4): from the mesh's space to each bone's


class ModelNode(NamedTuple):
    """One node of a model. A list of nodes is in depth-first order: each is followed by all of its descendants."""

    name: str
    parent: int  # an index into the list; -1 for the root
    local: Float32Array  # (4, 4), indexed by column and then row: the transform relative to the parent
    world: Float32Array  # (4, 4), likewise: the transform relative to the model
    mesh: BakedMesh | None


@cache
def vertex_type(influences: int) -> np.dtype[np.void]:
    """The layout of a vertex in an engine that lets `influences` bones move each."""
    return np.dtype(
        [
            ("position", "<f4", (3,)),
            ("normal", "<f4", (3,)),
            ("uv", "<f4", (2,)),
            ("base_uv", "<f4", (2,)),  # baked as a copy of `uv`
            ("tangent", "<f4", (3,)),
            ("bitangent", "<f4", (3,)),
            ("weights", "<f4", (influences,)),  # they add up to 1
            ("slots", "<f4", (influences,)),  # the bone of each weight: a whole number, though stored as a float
            ("color", "u1", (4,)),
        ]
    )


def encode_model_mesh(nodes: Sequence[ModelNode]) -> bytes:
    """Write a model. Its nodes must be in depth-first order, and their arrays must have the stored types."""
    child_counts = Counter(node.parent for node in nodes)
    parts = [SIGNATURE, struct.pack("<HH", _SCHEMA, 0)]
    for index, node in enumerate(nodes):
        parts += pack_text(node.name), node.local.tobytes(), node.world.tobytes()
        if node.mesh:
            parts += b"\1", *_encode_mesh(node.mesh)
        else:
            parts.append(b"\0")
        parts.append(_pack_count(child_counts[index]))
    return b"".join(parts)


def _encode_mesh(mesh: BakedMesh) -> list[bytes]:
    """The stored form of a mesh, in pieces, so that its large arrays are not copied once more."""
    parts = [_pack_count(len(mesh.vertices)), mesh.vertices.tobytes()]
    parts += _pack_count(len(mesh.indices)), mesh.indices.tobytes()
    parts.append(pack_text(mesh.texture))
    parts += _pack_count(len(mesh.bones)), *map(pack_text, mesh.bones)
    parts += _pack_count(len(mesh.bones)), mesh.inverse_bind_matrices.tobytes()
    return parts


def read_model_mesh(data: bytes, influences: int = 4, index_bytes: int = 2) -> list[ModelNode]:
    """Read a model's nodes, in depth-first order.

    `influences` is the number of bones that can move one vertex, and `index_bytes` the size of an index, in the engine
    that the file was baked for. Raises `BakeError` if the file is damaged, and nearly always if either value is wrong.
    """
    cursor = Cursor(data)
    cursor.read_schema_header(SIGNATURE, _SCHEMA)

    nodes: list[ModelNode] = []
    pending = [(_NO_PARENT, 1)]  # a stack with the parent and the depth of each node that is announced but not yet read
    while pending:
        parent, depth = pending.pop()
        name = read_text(cursor)
        local, world = _read_matrices(cursor, 2)
        mesh = _read_mesh(cursor, name, influences, index_bytes) if read_flag(cursor) else None
        index = len(nodes)
        nodes.append(ModelNode(name, parent, local, world, mesh))

        child_count = cursor.read_u32()
        require(depth <= MAX_DEPTH and len(nodes) + len(pending) + child_count <= MAX_NODES, "it has too many nodes")
        pending += [(index, depth + 1)] * child_count
    cursor.expect_end()

    _check_bones_exist(nodes)
    return nodes


def _read_matrices(cursor: Cursor, count: int) -> Float32Array:
    matrices = cursor.read_array("<f4", 16 * count).reshape(count, 4, 4)
    require(np.isfinite(matrices).all(), f"a matrix before byte {cursor.offset} is not finite")
    return matrices


def _read_mesh(cursor: Cursor, node_name: str, influences: int, index_bytes: int) -> BakedMesh:
    """Read and check the mesh of one node."""
    vertices = cursor.read_array(vertex_type(influences), cursor.read_u32())
    indices = cursor.read_array(f"<u{index_bytes}", cursor.read_u32())
    texture = read_text(cursor)
    bones = [read_text(cursor) for _ in range(cursor.read_u32())]
    inverse_bind_matrices = _read_matrices(cursor, cursor.read_u32())

    subject = f"mesh {node_name!r}"
    are_finite = all(np.isfinite(vertices[field]).all() for field in vertices.dtype.names or ())
    require(are_finite, f"{subject} has a vertex that is not finite")
    require(len(inverse_bind_matrices) == len(bones), f"{subject} lacks an offset for each bone")
    require(len(vertices) <= 256**index_bytes, f"{subject} has more vertices than its indices can count")
    require(len(indices) % 3 == 0 and (indices < len(vertices)).all(), f"{subject} has wrong indices")

    slots = vertices["slots"]
    is_valid_slot = (slots >= 0) & (slots < len(bones)) & (slots == slots.round())
    require(is_valid_slot.all(), f"{subject} has a wrong slot")

    weights = vertices["weights"]
    weight_fault = f"{subject} has weights that do not add up to 1"
    require(((weights >= 0) & (weights <= 1)).all(), weight_fault)
    require((abs(weights.sum(axis=1) - 1) <= _WEIGHT_SUM_TOLERANCE).all(), weight_fault)
    return BakedMesh(vertices, indices, texture, bones, inverse_bind_matrices)


def _check_bones_exist(nodes: Sequence[ModelNode]) -> None:
    named_bones = {bone for node in nodes if node.mesh for bone in node.mesh.bones if bone}
    unknown = named_bones - {node.name for node in nodes}
    require(not unknown, f"a skin uses the bone {min(unknown, default='')!r}, which is no node")
