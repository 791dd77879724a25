"""Reads PLY files, text or binary, with NumPy.

A header of text declares *elements*, which are tables, and their *properties*, which are columns:

    ply
    format ascii 1.0                            or binary_little_endian, or binary_big_endian
    comment ANY TEXT                            or obj_info
    element vertex 8                            its name, and its number of records
    property float x                            a scalar: its type and name
    element face 6
    property list uchar int vertex_indices      a list: the type of its length, that of its items, and its name
    end_header

The body has the records of one element after another. A record has a value for each property in turn, and a list is
its length followed by its items. In a text file each record is a line of numbers. In a binary file the values are
packed without gaps.

trimesh's public reader is not used: it takes a binary file's faces to be all of one size, and it splits faces and
renumbers vertices in its own way.
"""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.cpu_fallback.loops import Int64Pointer, Loop, Uint8Pointer
from gpubake.errors import BakeError
from gpubake.geometry.triangulate import triangulate
from gpubake.meshmaps.read.damage import reporting_damage, with_decimal_points
from gpubake.meshmaps.read.materials import Material, Texture
from gpubake.meshmaps.read.mesh import NO_MATERIAL, FloatArray, InputMesh, gather_by_corner, vertex_colors_from_srgb
from gpubake.meshmaps.read.source import MeshFile

_NUMPY_TYPES = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "int8": "i1", "uint8": "u1", "int16": "i2", "uint16": "u2", "int32": "i4", "uint32": "u4",
    "int64": "i8", "uint64": "u8",
    "float": "f4", "double": "f8", "float16": "f2", "float32": "f4", "float64": "f8",
}  # fmt: skip
_COMMENT_OR_BLANK_LINE = re.compile(rb"^\s*(comment|obj_info).*\n|^\s*\n", re.MULTILINE)
_CUT_SHORT = "has less than its header says; it is cut short"

# The names that programs give to a vertex's properties, in the order of preference.
_NORMAL_NAMES: list[tuple[str, ...]] = [("nx", "ny", "nz")]
_UV_NAMES: list[tuple[str, ...]] = [("s", "t"), ("u", "v"), ("texture_u", "texture_v")]
_COLOR_NAMES = [("red", "green", "blue"), ("r", "g", "b"), ("diffuse_red", "diffuse_green", "diffuse_blue")]

_TEXTURE_COMMENT = re.compile(rb"^comment TextureFile (.*\S)", re.MULTILINE)  # MeshLab's, which scanners write too


class _PlyProperty(NamedTuple):
    """A property as the header declares it. The types have the file's byte order."""

    value_type: np.dtype[Any]  # of the scalar, or of each item of the list
    length_type: np.dtype[Any] | None = None  # None for a scalar


class _PlyElement(NamedTuple):
    """An element as the header declares it."""

    record_count: int
    properties: dict[str, _PlyProperty]  # by name, in the order in which a record has them


class _PlyHeader(NamedTuple):
    is_text: bool
    elements: dict[str, _PlyElement]  # by name, in the body's order; only those that have records
    body_offset: int


class _PlyLists(NamedTuple):
    """The values of one list property, for all records."""

    items: NDArray[Any]  # of one list after another
    lengths: NDArray[np.int64]  # (records,)


class _PlyTable(NamedTuple):
    """The values of one element, by the names of its properties."""

    scalars: dict[str, NDArray[Any]]  # each (records,)
    lists: dict[str, _PlyLists]


def _parse_header(data: bytes) -> _PlyHeader:
    """Parse the header at the start of a file. Raises `ValueError` or `LookupError` if it is malformed."""
    body_offset = data.index(b"\n", data.index(b"end_header")) + 1
    # Comments go before the text is decoded, since they may be in any encoding.
    first_line, _, rest = _COMMENT_OR_BLANK_LINE.sub(b"", data[:body_offset]).partition(b"\n")
    if b"ply" not in first_line.lower():
        raise ValueError("Not a ply file!")
    format_line, *declarations = rest.decode().split("\n")
    byte_order = ">" if "big" in format_line.lower() else "<"

    def dtype_of(type_name: str) -> np.dtype[Any]:
        return np.dtype(byte_order + _NUMPY_TYPES[type_name])

    elements: dict[str, _PlyElement] = {}
    properties: dict[str, _PlyProperty] = {}  # of the element that was declared last
    for line in declarations:
        match line.split():
            case ["element", name, record_count]:
                properties = {}
                elements[name] = _PlyElement(int(record_count), properties)
            case ["property", *_] if not elements:
                raise ValueError("Property defined before any element!")
            case ["property", value_type, name]:
                properties[name] = _PlyProperty(dtype_of(value_type))
            case ["property", "list", length_type, item_type, name]:
                properties[name] = _PlyProperty(dtype_of(item_type), dtype_of(length_type))
            case ["element", *_] | ["property", "list", *_]:
                raise ValueError(f"the header's line {line.strip()!r} has too few or too many words")

    with_records = {name: element for name, element in elements.items() if element.record_count > 0}
    return _PlyHeader("ascii" in format_line.lower(), with_records, body_offset)


def _item_offsets(starts: NDArray[np.int64], lengths: NDArray[np.int64], item_size: int) -> NDArray[np.int64]:
    """Where each item of several lists lies, given where each list's first item lies and how many items it has.

    Starts of [10, 50], lengths of [3, 2] and an item size of 4 give [10, 14, 18, 50, 54].
    """
    # Count through all items as if the lists had no gaps between them, and shift each list to where it really starts.
    starts_without_gaps = (np.cumsum(lengths) - lengths) * item_size
    offsets = np.repeat(starts - starts_without_gaps, lengths)
    offsets += np.arange(0, len(offsets) * item_size, item_size)
    return offsets


def _read_text_element(
    element: _PlyElement, numbers: NDArray[np.float64], line_starts: NDArray[np.int64], line_ends: NDArray[np.int64]
) -> _PlyTable:
    """Read an element of a text file, one property at a time for all records at once.

    `numbers` has all numbers of the body, and record i is `numbers[line_starts[i] : line_ends[i]]`. Spare numbers at
    the end of a line are ignored. Raises `BakeError` if a line has too few.
    """
    table = _PlyTable({}, {})
    cursors = line_starts  # for each record, the index of its next number
    for name, declared in element.properties.items():
        if (cursors >= line_ends).any():
            raise BakeError(_CUT_SHORT)
        values = numbers[cursors]
        cursors = cursors + 1

        if declared.length_type is None:
            table.scalars[name] = values.astype(declared.value_type)
            continue

        fits_in_line = (values >= 0) & (values <= line_ends - cursors)
        if not fits_in_line.all():
            raise BakeError(_CUT_SHORT)
        lengths = values.astype(np.int64)
        items = numbers[_item_offsets(cursors, lengths, item_size=1)]
        table.lists[name] = _PlyLists(items.astype(declared.value_type), lengths)
        cursors = cursors + lengths
    return table


def _read_text_body(data: bytes, header: _PlyHeader) -> dict[str, _PlyTable]:
    """Read all elements of a text file, by name. Blank lines are passed over."""
    text = with_decimal_points(data[header.body_offset :]).decode()
    numbers = np.fromstring(text, sep=" ")  # one call for the whole body is far faster than one for each line
    line_lengths = np.array([len(line.split()) for line in text.splitlines()], np.int64)
    line_lengths = line_lengths[line_lengths > 0]
    if len(numbers) < line_lengths.sum():  # older NumPy stops at such a word, where newer NumPy raises
        raise ValueError("a word in its body is no number")
    line_ends = np.cumsum(line_lengths)
    line_starts = line_ends - line_lengths

    tables = {}
    first_line = 0
    for name, element in header.elements.items():
        lines = slice(first_line, first_line + element.record_count)
        if lines.stop > len(line_lengths):
            raise BakeError(_CUT_SHORT)
        tables[name] = _read_text_element(element, numbers, line_starts[lines], line_ends[lines])
        first_line = lines.stop
    return tables


@Loop
def _find_lists(
    data: Uint8Pointer,
    offset: int,
    end: int,
    record_count: int,
    layout: Int64Pointer,
    property_count: int,
    spans_out: Int64Pointer,
) -> int:
    """Walk the records of a binary element that starts at `data[offset]`, and note where its lists lie.

    layout:    (property_count, 3) int64, from `_property_layout`.
    spans_out: (record_count, lists in a record, 2) int64: the offset of each list's first item, and its length.

    Returns the offset just past the element, or -1 if the element does not fit in the `end` bytes of `data`.
    """
    written = 0
    for _ in range(record_count):
        for row in range(0, 3 * property_count, 3):
            fixed_bytes = layout[row]
            is_big_endian = layout[row + 1]
            item_bytes = layout[row + 2]

            start = offset
            offset += fixed_bytes
            if offset > end:
                return -1
            if item_bytes == 0:  # a scalar
                continue

            # The length is read as unsigned, from its highest byte down, so a negative one counts as very large.
            length = 0
            for byte in range(fixed_bytes):
                length = 256 * length + data[start + byte if is_big_endian else offset - 1 - byte]
                if length > end:  # checked for each byte, so that it cannot overflow
                    return -1
            spans_out[written] = offset
            spans_out[written + 1] = length
            written += 2
            offset += length * item_bytes
    return offset if offset <= end else -1


def _property_layout(declared: _PlyProperty) -> tuple[int, bool, int]:
    """A property's row for `_find_lists`.

    It has the bytes of the scalar or of the list's length, whether that length is big-endian, and the bytes of one
    item of the list. The last is 0 for a scalar.
    """
    if declared.length_type is None:
        return declared.value_type.itemsize, False, 0
    return declared.length_type.itemsize, declared.length_type.str.startswith(">"), declared.value_type.itemsize


def _read_binary_element(data: bytes, offset: int, element: _PlyElement) -> tuple[_PlyTable, int]:
    """Read the binary element that starts at `offset`, and return its values and the offset just past it.

    Of an element that has lists, only the lists are read: a bake uses no scalar of a face. Raises `BakeError` if the
    element does not fit in `data`.
    """
    layout = [_property_layout(declared) for declared in element.properties.values()]
    least_record_bytes = sum(fixed_bytes for fixed_bytes, _, _ in layout)
    if offset + element.record_count * least_record_bytes > len(data):  # before a wrong count can take much memory
        raise BakeError(_CUT_SHORT)

    value_types = {name: declared.value_type for name, declared in element.properties.items()}
    list_names = [name for name, declared in element.properties.items() if declared.length_type is not None]
    if not list_names:
        records = np.frombuffer(data, np.dtype(list(value_types.items())), element.record_count, offset)
        return _PlyTable({name: records[name] for name in value_types}, {}), offset + records.nbytes

    spans = np.empty((element.record_count, len(list_names), 2), np.int64)
    end = _find_lists(data, offset, len(data), element.record_count, np.array(layout, np.int64), len(layout), spans)
    if end < 0:
        raise BakeError(_CUT_SHORT)

    lists = {}
    for index, name in enumerate(list_names):
        starts, lengths = spans[:, index].T
        item_type = value_types[name]
        # Items are not aligned, so view the file as overlapping items, one starting at every byte.
        item_at_offset: NDArray[Any] = np.ndarray(len(data) - item_type.itemsize + 1, item_type, data, strides=(1,))
        lists[name] = _PlyLists(item_at_offset[_item_offsets(starts, lengths, item_type.itemsize)], lengths)
    return _PlyTable({}, lists), end


def _read_binary_body(data: bytes, header: _PlyHeader) -> dict[str, _PlyTable]:
    """Read all elements of a binary file, by name."""
    tables = {}
    offset = header.body_offset
    for name, element in header.elements.items():
        tables[name], offset = _read_binary_element(data, offset, element)
    return tables


def _vertex_attribute(
    vertices: _PlyTable, choices: list[tuple[str, ...]], triangles: NDArray[np.int32]
) -> FloatArray | None:
    """By corner, the values of the first group of properties in `choices` that the vertices have. None if none."""
    for names in choices:
        if all(name in vertices.scalars for name in names):
            return gather_by_corner(np.column_stack([vertices.scalars[name] for name in names]), triangles)
    return None


def _colors_of(table: _PlyTable) -> FloatArray | None:
    """The colours of the vertices or the faces in linear light, (records, 3), or None if they have none."""
    for names in _COLOR_NAMES:
        if all(name in table.scalars for name in names):
            return vertex_colors_from_srgb(np.column_stack([table.scalars[name] for name in names]))
    return None


def _read_materials(source: MeshFile, header_text: bytes) -> dict[int, Material]:
    """A material for each texture that the header names. Its picture is read only if textures are wanted."""
    materials = {}
    for number, written_name in enumerate(_TEXTURE_COMMENT.findall(header_text)):
        name = written_name.decode(errors="replace")
        texture = Texture(source.read_texture(name)) if source.options.wants_textures else None
        materials[number] = Material(name, texture=texture)
    return materials


def _build_mesh(source: MeshFile, vertices: _PlyTable, faces: _PlyTable, materials: dict[int, Material]) -> InputMesh:
    """Triangulate the faces, and give each corner its attributes. Those on the faces win over those on vertices."""
    point_of_corner, face_sizes = faces.lists.get("vertex_index") or faces.lists["vertex_indices"]
    points = np.column_stack([vertices.scalars[axis] for axis in "xyz"]).astype(float)

    first_corners = np.cumsum(face_sizes) - face_sizes
    corners = triangulate(np.column_stack([first_corners, face_sizes]), np.nan_to_num(points), point_of_corner)
    triangles = point_of_corner[corners].astype(np.int32).reshape(-1, 3)

    uvs: FloatArray | None
    if "texcoord" in faces.lists:  # u and v for each corner of the face
        uvs = gather_by_corner(faces.lists["texcoord"].items.reshape(-1, 2), corners)
    else:
        uvs = _vertex_attribute(vertices, _UV_NAMES, triangles)
    normals = _vertex_attribute(vertices, _NORMAL_NAMES, triangles)
    mesh = InputMesh("", points, triangles, np.full(len(triangles), NO_MATERIAL, np.int32), normals, uvs)
    if source.options.uv_set:  # a PLY has only the first
        mesh = mesh._replace(uvs=None)
    if not source.options.wants_colors:
        return mesh

    face_of_corner = np.repeat(np.arange(len(face_sizes)), face_sizes)[corners]
    for table, record_of_corner in ((vertices, triangles), (faces, face_of_corner)):
        colors = _colors_of(table)
        if colors is not None:
            mesh = mesh._replace(colors=gather_by_corner(colors, record_of_corner))
    if materials:
        face_materials = faces.scalars.get("texnumber", np.zeros(len(face_sizes))).astype(np.int32)
        mesh = mesh._replace(materials=face_materials[face_of_corner[::3]], material_by_number=materials)
    return mesh


def read(source: MeshFile, data: bytes) -> list[InputMesh]:
    """The one nameless mesh of the PLY file whose content is `data`, or no mesh if the file has no faces.

    Raises `BakeError` if the file is damaged or cut short.
    """
    with reporting_damage("PLY"):
        header = _parse_header(data)
        tables = _read_text_body(data, header) if header.is_text else _read_binary_body(data, header)
        if "face" not in tables:
            return []
        materials = _read_materials(source, data[: header.body_offset])
        return [_build_mesh(source, tables["vertex"], tables["face"], materials)]
