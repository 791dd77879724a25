"""What the types of a SPIR-V module are in GLSL's terms: their spelling, their size and their members' precisions.

Each function takes a module's declarations and the id of a type, which is the number that the module refers to it by.
A *decoration* is a note on an id or on a member, such as its byte offset. After its id, a type has these operands:

    OpTypeInt           width in bits, 1 if it is signed
    OpTypeFloat         width in bits
    OpTypeVector        component type, component count
    OpTypeMatrix        column type (a vector), column count
    OpTypeImage         texel type, dimensions, 1 for depth, 1 for an array, 1 for multisampled, usage, format
    OpTypeSampledImage  image type
    OpTypeArray         element type, id of the constant that is its length
    OpTypeRuntimeArray  element type
    OpTypeStruct        the type of each member
"""

from collections.abc import Iterator
from typing import NamedTuple

from gpubake.formats.spirv_declarations import (
    ARRAY_STRIDE,
    MATRIX_STRIDE,
    MAX_NESTING,
    OFFSET,
    OP_TYPE_ARRAY,
    OP_TYPE_FLOAT,
    OP_TYPE_IMAGE,
    OP_TYPE_INT,
    OP_TYPE_MATRIX,
    OP_TYPE_RUNTIME_ARRAY,
    OP_TYPE_SAMPLED_IMAGE,
    OP_TYPE_STRUCT,
    OP_TYPE_VECTOR,
    RELAXED_PRECISION,
    ROW_MAJOR,
    SpirvDeclarations,
)

_ARRAY_OPCODES = (OP_TYPE_ARRAY, OP_TYPE_RUNTIME_ARRAY)
_INTEGER_NAMES = {0: "uint", 1: "int"}  # by signedness
_DIMENSION_NAMES = {1: "2D", 2: "3D", 3: "Cube"}  # the only other one in GLSL ES is "Buffer"
_STORAGE_USAGE = 2  # of an image that is read and written without a sampler
_SCALAR_BYTES = 4
_STRUCT_ALIGNMENT = 16  # in bytes, by GLSL's std140 layout


class StructMember(NamedTuple):
    """Names one member of one struct in a module."""

    struct_id: int
    member_index: int


class MemberPrecision(NamedTuple):
    """The precision qualifier of a struct's member."""

    member: StructMember
    is_relaxed: bool  # it is lowp or mediump


def innermost_element(declarations: SpirvDeclarations, type_id: int) -> int:
    """The id of what an array, or an array of arrays, is made of. For a type that is no array, its own id."""
    for _ in range(MAX_NESTING):  # bounded, since an array in a damaged file can be its own element
        opcode, operands = declarations.types[type_id]
        if opcode not in _ARRAY_OPCODES:
            break
        type_id = operands[0]
    return type_id


def is_storage_image(declarations: SpirvDeclarations, type_id: int) -> bool:
    """Whether a type is one such as `image2D`, as opposed to a sampler or a texture."""
    opcode, operands = declarations.types[type_id]
    return opcode == OP_TYPE_IMAGE and operands[5] == _STORAGE_USAGE


def _array_length(declarations: SpirvDeclarations, type_id: int) -> int:
    """The number of an array's elements. 0 if it is not known until the shader runs."""
    opcode, operands = declarations.types[type_id]
    return declarations.constants[operands[1]] if opcode == OP_TYPE_ARRAY else 0


def _component_count(declarations: SpirvDeclarations, vector_id: int) -> int:
    return declarations.types[vector_id].operands[1]


def glsl_spelling(declarations: SpirvDeclarations, type_id: int) -> str:
    """A type much as GLSL writes it, such as "ivec2", "mat4x4", "float[3]" or "{ vec4 Frame; vec4 Game; }"."""
    opcode, operands = declarations.types[type_id]
    if opcode == OP_TYPE_FLOAT:
        return "float"
    if opcode == OP_TYPE_INT:
        return _INTEGER_NAMES[operands[1]]
    if opcode == OP_TYPE_VECTOR:
        return f"{_scalar_prefix(declarations, operands[0])}vec{_component_count(declarations, type_id)}"
    if opcode == OP_TYPE_MATRIX:
        column_type, column_count = operands
        return f"mat{column_count}x{_component_count(declarations, column_type)}"
    if opcode in _ARRAY_OPCODES:
        return f"{glsl_spelling(declarations, operands[0])}[{_array_length(declarations, type_id)}]"
    if opcode == OP_TYPE_STRUCT:
        return _struct_spelling(declarations, type_id)
    if opcode == OP_TYPE_SAMPLED_IMAGE:
        return _sampler_spelling(declarations, image_id=operands[0])
    return "bool"  # also for a lone image or sampler, which the game's shaders cannot have


def _scalar_prefix(declarations: SpirvDeclarations, scalar_id: int) -> str:
    """The letter that GLSL puts before "vec" or "sampler": "i", "u" or "b", and none for floats."""
    initial = glsl_spelling(declarations, scalar_id)[0]
    return "" if initial == "f" else initial


def _struct_spelling(declarations: SpirvDeclarations, struct_id: int) -> str:
    members = []
    for index, member_type in enumerate(declarations.types[struct_id].operands):
        name = declarations.member_names.get((struct_id, index), "")
        members.append(f"{glsl_spelling(declarations, member_type)} {name};")
    return f"{{ {' '.join(members)} }}"


def _sampler_spelling(declarations: SpirvDeclarations, image_id: int) -> str:
    """The type of a combined sampler for an image type, such as "usampler2DArray"."""
    operands = declarations.types[image_id].operands
    prefix = _scalar_prefix(declarations, operands[0])
    dimensions = _DIMENSION_NAMES.get(operands[1], "Buffer")
    shadow = "Shadow" if operands[2] == 1 else ""
    array = "Array" if operands[3] == 1 else ""
    return f"{prefix}sampler{dimensions}{array}{shadow}"


def block_size(declarations: SpirvDeclarations, struct_id: int) -> int:
    """The bytes of a struct up to the end of its last member, with no padding, as the engine's baker measures."""
    last_index = len(declarations.types[struct_id].operands) - 1
    last_offset = declarations.decoration_value(struct_id, OFFSET, last_index)
    return last_offset + _member_size(declarations, struct_id, last_index)


def _member_size(declarations: SpirvDeclarations, struct_id: int, index: int) -> int:
    """The bytes of a struct's member. It takes the struct, since a matrix's layout is a decoration of the member."""
    type_id = declarations.types[struct_id].operands[index]
    opcode, operands = declarations.types[type_id]
    if opcode == OP_TYPE_STRUCT:
        size = block_size(declarations, type_id)
        padding = -size % _STRUCT_ALIGNMENT
        return size + padding
    if opcode in _ARRAY_OPCODES:
        return declarations.decoration_value(type_id, ARRAY_STRIDE) * _array_length(declarations, type_id)
    if opcode == OP_TYPE_MATRIX:
        column_type, column_count = operands
        row_count = _component_count(declarations, column_type)
        vector_count = row_count if declarations.has_decoration(struct_id, ROW_MAJOR, index) else column_count
        return declarations.decoration_value(struct_id, MATRIX_STRIDE, index) * vector_count
    if opcode == OP_TYPE_VECTOR:
        return _SCALAR_BYTES * _component_count(declarations, type_id)
    return _SCALAR_BYTES


def member_precisions(declarations: SpirvDeclarations, type_id: int) -> Iterator[MemberPrecision]:
    """The precision of every member of every struct in a type, depth first. Nothing for a type without structs."""
    opcode, operands = declarations.types[type_id]
    if opcode in _ARRAY_OPCODES:
        yield from member_precisions(declarations, operands[0])
    elif opcode == OP_TYPE_STRUCT:
        for index, member_type in enumerate(operands):
            is_relaxed = declarations.has_decoration(type_id, RELAXED_PRECISION, index)
            yield MemberPrecision(StructMember(type_id, index), is_relaxed)
            yield from member_precisions(declarations, member_type)
