"""Decodes the bytes that the ufbx library has parsed from an FBX or OBJ file as NumPy arrays, mostly read-only views.

A *corner* is one vertex of one face. An *influence* is the weight that one bone has on one of a mesh's positions, and
its *slot* is the index of that bone in the skin's list.

The bytes are arrays of ufbx's C structs, in this machine's byte order:

    ufbx_face          u32 first corner, u32 number of corners
    ufbx_skin_vertex   u32 first influence, u32 number of influences, f64 unused here
    ufbx_skin_weight   u32 slot, 4 bytes of padding, f64 weight
    ufbx_baked_vec3    f64 time, 3 f64 value, 8 bytes of flags and padding
    ufbx_baked_quat    f64 time, 4 f64 value, 8 bytes of flags and padding
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.fbx.records import FbxAttribute, FbxClip, FbxMesh, FbxSkin

_DOUBLE_BYTES = 8
_SKIN_VERTEX = np.dtype([("first", "u4"), ("count", "u4"), ("", "f8")])
_SKIN_WEIGHT = np.dtype({"names": ["slot", "weight"], "formats": ["u4", "f8"], "offsets": [0, 8]})


class NodeMatrices(NamedTuple):
    """The transforms of all of a scene's nodes. Each field is (nodes, 12) float64: three axes, then the origin.

    FBX can offset a node's geometry from the node itself, without moving the node's children.
    """

    node_to_parent: NDArray[np.float64]
    node_to_world: NDArray[np.float64]
    geometry_to_node: NDArray[np.float64]
    geometry_to_world: NDArray[np.float64]


def decode_node_matrices(data: bytes) -> NodeMatrices:
    """Decode `FbxScene.matrices`."""
    by_node = np.frombuffer(data).reshape(-1, 4, 12)
    return NodeMatrices(*by_node.swapaxes(0, 1))


def decode_attribute(attribute: FbxAttribute) -> tuple[NDArray[np.float64], NDArray[np.uint32]]:
    """An attribute's values, (values + 1, width), and the index of each corner's value, (corners,).

    The added last value is all zeros. A corner whose index is missing or out of range is given that one.
    """
    zeros = bytes(_DOUBLE_BYTES * attribute.width)
    values = np.frombuffer(attribute.values + zeros).reshape(-1, attribute.width)
    indices = np.frombuffer(attribute.indices, np.uint32)
    return values, np.minimum(indices, len(values) - 1)


def decode_faces(mesh: FbxMesh) -> NDArray[np.uint32]:
    """A mesh's faces, (faces, 2): the first corner of each, and its number of corners."""
    return np.frombuffer(mesh.faces, np.uint32).reshape(-1, 2)


def decode_influences(skin: FbxSkin) -> tuple[NDArray[np.void], NDArray[np.void]]:
    """A skin's span for each position, and the table of influences that the spans point into.

    A span has the fields "first" and "count", and an influence "slot" and "weight". A position's influences are sorted,
    the heaviest first, and ufbx has dropped those that are not above 0. Both arrays end in an added entry of zeros, as
    the values of `decode_attribute` do.
    """
    spans = np.frombuffer(skin.spans + bytes(_SKIN_VERTEX.itemsize), _SKIN_VERTEX)
    influences = np.frombuffer(skin.influences + bytes(_SKIN_WEIGHT.itemsize), _SKIN_WEIGHT)
    return spans, influences


def decode_vector_keys(clip: FbxClip) -> NDArray[np.float64]:
    """A clip's translation and scale keys, (keys, 4): the time in seconds, then x, y and z."""
    return np.frombuffer(clip.vector_keys).reshape(-1, 5)[:, :4]


def decode_quaternion_keys(clip: FbxClip) -> NDArray[np.float64]:
    """A clip's rotation keys, (keys, 5): the time in seconds, then x, y, z and w."""
    return np.frombuffer(clip.quaternion_keys).reshape(-1, 6)[:, :5]
