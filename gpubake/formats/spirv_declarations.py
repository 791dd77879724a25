"""The declarations at the start of a SPIR-V module: its names, decorations, types, constants and global variables.

A module is a list of 32-bit words (SPIR-V Specification, "Physical Layout of a SPIR-V Module and Instruction"):

    header       magic number, version, generator, id bound, 0
    instruction  word count << 16 | opcode, then its operands
    ...

Whatever an instruction defines has an *id*, a number below the id bound, by which other instructions refer to it. All
declarations come before the first function. These are the ones that are read:

    OpName            id, text
    OpMemberName      id of a struct, member index, text
    OpDecorate        id, decoration, [value]
    OpMemberDecorate  id of a struct, member index, decoration, [value]
    OpType...         id, operands
    OpConstant...     id of its type, id, [value]
    OpVariable        id of its pointer type, id, storage class

A text is UTF-8, ended by a zero byte and padded with zeros to whole words. A decoration is a note on an id or on a
struct's member, such as its binding or its byte offset.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gpubake.errors import BakeError

HEADER_WORDS = 5
ID_BOUND_WORD = 3  # its index in the header
WORD_COUNT_UNIT = 1 << 16  # dividing an instruction's first word by this gives its word count and its opcode

# Opcodes, from the specification.
OP_TYPE_INT = 21
OP_TYPE_FLOAT = 22
OP_TYPE_VECTOR = 23
OP_TYPE_MATRIX = 24
OP_TYPE_IMAGE = 25
OP_TYPE_SAMPLED_IMAGE = 27
OP_TYPE_ARRAY = 28
OP_TYPE_RUNTIME_ARRAY = 29
OP_TYPE_STRUCT = 30
OP_FUNCTION_END = 56
_OP_UNDEF = 1
_OP_NAME = 5
_OP_MEMBER_NAME = 6
_OP_CONSTANT = 43
_OP_SPEC_CONSTANT = 50
_OP_FUNCTION = 54
_OP_VARIABLE = 59
_OP_DECORATE = 71
_OP_MEMBER_DECORATE = 72
_TYPE_OPCODES = range(19, 39)  # OpTypeVoid to OpTypePipe
_CONSTANT_OPCODES = frozenset([_OP_UNDEF, *range(41, 53)])  # the range is OpConstantTrue to OpSpecConstantOp

# Decorations, from the specification.
RELAXED_PRECISION = 0
BUFFER_BLOCK = 3
ROW_MAJOR = 4
ARRAY_STRIDE = 6
MATRIX_STRIDE = 7
BUILT_IN = 11
FLAT = 14
LOCATION = 30
BINDING = 33
DESCRIPTOR_SET = 34
OFFSET = 35

# gpubake's own limits, which keep SPIRV-Cross and the walks over a type from running out of stack or time.
MAX_NESTING = 16  # structs and arrays inside one another
MAX_FIELDS = 1 << 14  # members of a struct, counting those of its members


class SpirvType(NamedTuple):
    """The declaration of a type."""

    opcode: int
    operands: Sequence[int]  # those after its id; what they mean depends on the opcode


class SpirvDeclarations:
    """Tables of what a module declares. Raises `BakeError` for a type that is past `MAX_NESTING` or `MAX_FIELDS`.

    The module is taken to be sound: a damaged one may raise `LookupError` or `ValueError`.
    """

    def __init__(self, code: bytes) -> None:
        self._words = memoryview(code).cast("I")
        self.id_bound = self._words[ID_BOUND_WORD]

        self.names: dict[int, str] = {}  # by id
        self.member_names: dict[tuple[int, int], str] = {}  # by the struct's id and the member's index
        self.types: dict[int, SpirvType] = {}  # by id
        self.constants: dict[int, int] = {}  # by id, the value of a number; 0 for any other constant
        self.variables: dict[int, int] = {}  # by id, the id of its pointer type

        # Where the value of each decoration lies, in words, by id, member index (or None) and decoration.
        self._value_offsets: dict[tuple[int, int | None, int], int] = {}
        # By the id of each struct and array.
        self._nesting_depths: dict[int, int] = {}
        self._field_counts: dict[int, int] = {}

        self._read_instructions()

    def declares(self, id: int) -> bool:
        """Whether an id is that of a type, a constant or a global variable."""
        return id in self.types or id in self.constants or id in self.variables

    def has_decoration(self, id: int, decoration: int, member: int | None = None) -> bool:
        """Whether an id has a decoration. With `member`, whether the member of that index in the struct `id` has it."""
        return (id, member, decoration) in self._value_offsets

    def decoration_value(self, id: int, decoration: int, member: int | None = None) -> int:
        """The value of a decoration of an id, or of a member of the struct `id`. 0 if it has no such decoration."""
        offset = self._value_offsets.get((id, member, decoration))
        return 0 if offset is None else self._words[offset]

    def decoration_offset(self, id: int, decoration: int) -> int:
        """The index of the module's word that holds the value of a decoration, which the id must have."""
        return self._value_offsets[id, None, decoration]

    def _read_instructions(self) -> None:
        """Fill the tables from the instructions before the first function."""
        offset = HEADER_WORDS
        while True:
            word_count, opcode = divmod(self._words[offset], WORD_COUNT_UNIT)
            if opcode == _OP_FUNCTION:
                return
            operands = self._words[offset + 1 : offset + word_count]

            if opcode == _OP_NAME:
                self.names[operands[0]] = _decode_text(operands[1:])
            elif opcode == _OP_MEMBER_NAME:
                self.member_names[operands[0], operands[1]] = _decode_text(operands[2:])
            elif opcode == _OP_DECORATE:
                self._value_offsets[operands[0], None, operands[1]] = offset + 3
            elif opcode == _OP_MEMBER_DECORATE:
                self._value_offsets[operands[0], operands[1], operands[2]] = offset + 4
            elif opcode in _TYPE_OPCODES:
                self._add_type(operands[0], SpirvType(opcode, operands[1:].tolist()))
            elif opcode in _CONSTANT_OPCODES:
                is_number = opcode in (_OP_CONSTANT, _OP_SPEC_CONSTANT)
                self.constants[operands[1]] = operands[2] if is_number else 0
            elif opcode == _OP_VARIABLE:
                self.variables[operands[1]] = operands[0]
            offset += word_count

    def _add_type(self, id: int, declaration: SpirvType) -> None:
        """Note a type, and check a struct or an array against the limits. Its parts were declared before it."""
        self.types[id] = declaration
        if declaration.opcode not in (OP_TYPE_ARRAY, OP_TYPE_STRUCT):
            return

        # A struct's operands are its members' types. An array's are its element type and its length, so it counts as
        # one field more than its element.
        parts = declaration.operands
        field_count = sum(self._field_counts.get(part, 1) for part in parts)
        if field_count > MAX_FIELDS:
            raise BakeError(f"has a struct with more than {MAX_FIELDS:,} members, counting those of its members")
        depth = 1 + max((self._nesting_depths.get(part, 0) for part in parts), default=0)
        if depth > MAX_NESTING:
            raise BakeError(f"nests structs and arrays past the limit of {MAX_NESTING}")

        self._field_counts[id] = field_count
        self._nesting_depths[id] = depth


def _decode_text(words: memoryview) -> str:
    return words.tobytes().rstrip(b"\0").decode()
