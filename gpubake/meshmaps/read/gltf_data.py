"""The binary data of a glTF 2.0 or GLB file, as arrays. Draco and meshopt are decoded by their makers' libraries.

A `.gltf` file is a JSON *document*. An *accessor* in it is a typed array, which lies in a *buffer view*: a part of a
*buffer*, which is another file or a `data:` URI. A *sparse* accessor also has a list of rows that replace some of its
own. A *primitive* is a part of a mesh, with an accessor for each attribute and one for its indices.

A `.glb` file packs the document and one buffer, little-endian:

    "glTF", uint32 version, uint32 length of the file
    uint32 length, "JSON", the document
    uint32 length, "BIN\\0", the buffer

meshopt compresses a buffer view, and Draco a whole primitive.
"""

import base64
import json
import struct
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError, within
from gpubake.meshmaps.read.mesh import MAX_TRIANGLES
from gpubake.meshmaps.read.source import MeshFile

GltfObject = dict[str, Any]
"""The JSON document, or an object in it."""

_GLB_HEADER_BYTES = 12
_CHUNK_HEADER_BYTES = 8
_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_MAX_ROWS = 3 * MAX_TRIANGLES


class PrimitiveArrays(NamedTuple):
    """The decoded data of one primitive."""

    indices: NDArray[Any]  # (indices,) of its vertices
    attributes: dict[str, NDArray[Any]]  # by name, such as "POSITION": (vertices, width)


def decode_data_uri(uri: str) -> bytes:
    """The content of a `data:` URI."""
    return base64.b64decode(uri.partition(",")[2])


def _row_count(owner: GltfObject) -> int:
    """The `count` of an accessor or a compressed view. A small file can claim any, so it is checked first."""
    count: int = owner["count"]
    if not 0 <= count <= _MAX_ROWS:
        raise BakeError(f"has an array of {count:,} rows, past the limit of {_MAX_ROWS:,}")
    return count


def _as_numbers(rows: NDArray[Any], accessor: GltfObject) -> NDArray[Any]:
    """An accessor's rows as they are meant. Normalized integers stand for 0 to 1, or with a sign for -1 to 1."""
    if not accessor.get("normalized") or rows.dtype.kind == "f":
        return rows
    fractions: NDArray[Any] = (rows / np.iinfo(_COMPONENT_TYPES[accessor["componentType"]]).max).clip(-1)
    return fractions


class GltfData:
    """A file's `document`, and its data, which is decoded when it is asked for. `data` is the content of the file."""

    def __init__(self, source: MeshFile, data: bytes) -> None:
        self._source = source
        self._buffers: dict[int, bytes] = {}
        self._views: dict[int, memoryview] = {}
        self._glb_buffer = b""
        if data.startswith(b"glTF"):
            (json_length,) = struct.unpack_from("<I", data, _GLB_HEADER_BYTES)
            json_start = _GLB_HEADER_BYTES + _CHUNK_HEADER_BYTES
            json_end = json_start + json_length
            self._glb_buffer = data[json_end + _CHUNK_HEADER_BYTES :]
            data = data[json_start:json_end]
        self.document: GltfObject = json.loads(data)

    def view(self, index: int) -> memoryview:
        """The bytes of a buffer view."""
        if index not in self._views:
            view = self.document["bufferViews"][index]
            extensions = view.get("extensions", {})
            packed = extensions.get("EXT_meshopt_compression") or extensions.get("KHR_meshopt_compression")
            self._views[index] = self._decode_meshopt(packed) if packed else self._part_of_buffer(view)
        return self._views[index]

    def accessor(self, index: int) -> NDArray[Any]:
        """The rows of an accessor, (rows, width). The array may be read-only."""
        accessor = self.document["accessors"][index]
        shape = (_row_count(accessor), _WIDTHS[accessor["type"]])
        component_type = _COMPONENT_TYPES[accessor["componentType"]]
        sparse = accessor.get("sparse")
        if sparse is None:
            return _as_numbers(self._rows(accessor, shape, component_type), accessor)

        has_base = "bufferView" in accessor
        rows = self._rows(accessor, shape, component_type).copy() if has_base else np.zeros(shape, component_type)
        count = _row_count(sparse)
        replaced = self._rows(sparse["indices"], (count, 1), _COMPONENT_TYPES[sparse["indices"]["componentType"]])
        rows[replaced[:, 0]] = self._rows(sparse["values"], (count, shape[1]), component_type)
        return _as_numbers(rows, accessor)

    def primitive(self, primitive: GltfObject) -> PrimitiveArrays:
        """Decode a primitive's indices and the attributes that a bake can use."""
        accessors = {
            name: index
            for name, index in primitive["attributes"].items()
            if name.startswith(("POSITION", "NORMAL", "TANGENT", "TEXCOORD_", "COLOR_0"))
        }
        draco = primitive.get("extensions", {}).get("KHR_draco_mesh_compression")
        if draco:
            return self._decode_draco(draco, accessors)

        attributes = {name: self.accessor(index) for name, index in accessors.items()}
        if "indices" in primitive:
            return PrimitiveArrays(self.accessor(primitive["indices"])[:, 0], attributes)
        return PrimitiveArrays(np.arange(len(attributes["POSITION"])), attributes)

    def _rows(self, place: GltfObject, shape: tuple[int, int], component_type: str) -> NDArray[Any]:
        """An array that starts at a `bufferView` and a `byteOffset`. NumPy refuses one that does not fit its view."""
        component_bytes = np.dtype(component_type).itemsize
        view_index = place["bufferView"]
        row_bytes = self.document["bufferViews"][view_index].get("byteStride") or shape[1] * component_bytes
        strides = (row_bytes, component_bytes)
        return np.ndarray(shape, component_type, self.view(view_index), place.get("byteOffset", 0), strides)

    def _part_of_buffer(self, place: GltfObject) -> memoryview:
        index = place["buffer"]
        if index not in self._buffers:
            self._buffers[index] = self._read_buffer(self.document["buffers"][index].get("uri"))
        return memoryview(self._buffers[index])[place.get("byteOffset", 0) :][: place["byteLength"]]

    def _read_buffer(self, uri: str | None) -> bytes:
        """Read a buffer. One that is a file must lie in or below the folder of the document."""
        if uri is None:
            return self._glb_buffer
        if uri.startswith("data:"):
            return decode_data_uri(uri)
        folder = self._source.path.parent
        path = folder / unquote(uri)
        if not path.resolve().is_relative_to(folder.resolve()):
            raise BakeError(f"its buffer {uri!r} lies outside its folder; move it there, or export a .glb")
        with within(f"its buffer {uri!r}"):
            return self._source.read_file(path)

    def _decode_meshopt(self, packed: GltfObject) -> memoryview:
        import meshopt

        data = bytes(self._part_of_buffer(packed))
        rows = meshopt.decode_gltf_buffer(
            data, _row_count(packed), packed["byteStride"], packed["mode"], packed.get("filter")
        )
        return memoryview(rows.tobytes())

    def _decode_draco(self, draco: GltfObject, accessors: dict[str, int]) -> PrimitiveArrays:
        """Decode a compressed primitive. An attribute that Draco does not list is in a plain accessor."""
        import DracoPy

        mesh = DracoPy.decode(bytes(self.view(draco["bufferView"])))
        attributes = {}
        for name, index in accessors.items():
            if name in draco["attributes"]:
                rows = mesh.get_attribute_by_unique_id(draco["attributes"][name])["data"]
                attributes[name] = _as_numbers(np.asarray(rows), self.document["accessors"][index])
            else:
                attributes[name] = self.accessor(index)
        return PrimitiveArrays(np.ravel(mesh.faces), attributes)
