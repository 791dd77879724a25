"""Reads the interface of a SPIR-V module that glslang made, and gives its resources other bindings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.cursor import require

# Opcodes, decorations and storage classes, from the SPIR-V specification.
_NAME, _MEMBER_NAME, _CONSTANT, _SPEC_CONSTANT, _FUNCTION, _VARIABLE = 5, 6, 43, 50, 54, 59
_FUNCTION_END, _DECORATE, _MEMBER_DECORATE = 56, 71, 72
_INT, _FLOAT, _VECTOR, _MATRIX, _IMAGE, _SAMPLER, _SAMPLED_IMAGE, _ARRAY, _OPEN_ARRAY, _STRUCT = range(21, 31)
_TYPES, _VALUES = range(19, 39), {1, *range(41, 53), _VARIABLE}  # their results are their first and second operands
_RELAXED, _BUFFER_BLOCK, _ROW_MAJOR, _ARRAY_STRIDE, _MATRIX_STRIDE, _BUILT_IN = 0, 3, 4, 6, 7, 11
_FLAT, _LOCATION, _BINDING, _SET, _OFFSET = 14, 30, 33, 34, 35
_KINDS = {0: "sampler", 1: "input", 2: "uniform block", 3: "output", 9: "push constant", 12: "storage buffer"}
_MAGIC, _HEADER_WORDS = b"\3\2#\7", 5
_LABEL = b"\xf8\0\2\0"  # the first word of every block of code

MAX_BLOCKS, MAX_NESTING = 2048, 16  # far past them, SPIRV-Cross overflows the stack
MAX_FIELDS = 1 << 14


class Precision(NamedTuple):
    """Of a struct's member."""

    struct: int  # its id
    member: int
    is_relaxed: bool  # it is not highp


class Variable(NamedTuple):
    id: int
    kind: str  # one of `_KINDS`, or "storage image" or "separate texture or sampler"
    name: str  # of a block, the block's own
    shape: str  # much as GLSL writes its type, with the qualifiers that two stages must agree on
    slot: int  # its binding or location
    used: bool
    size: int = 0  # of a block, in bytes
    members: Sequence[str] = ()  # of a block without an instance name: these are global names
    precisions: Sequence[Precision] = ()  # of a block's members, and of theirs


class Module:
    """`variables` are in the order of their first use, which is that of glslang's reflection, and none is built in."""

    def __init__(self, code: bytes) -> None:
        if code.count(_LABEL) > MAX_BLOCKS:
            raise BakeError(f"has so many branches that it is past the limit of {MAX_BLOCKS:,} blocks of code")
        self.code, self._words = code, memoryview(code).cast("I")
        self._names: dict[tuple[int, ...], str] = defaultdict(str)  # by id, or by id and member
        self._places: dict[tuple[int, ...], int] = {}  # of each decoration's value, by the same and the decoration
        self._defined: dict[int, Sequence[int]] = {}  # the opcode and operands of each type, constant and variable
        self._read_declarations()

        # glslang numbers a variable when a function first mentions it, even in dead code, and the others last of all.
        last_in_code = next(id for id in range(self._words[3] - 1, -1, -1) if id not in self._defined)
        ids = sorted(id for id, definition in self._defined.items() if definition[0] == _VARIABLE)
        self.variables = [variable for id in ids if (variable := self._describe(id, id < last_in_code))]

    def _read_declarations(self) -> None:
        at, opcode, depths = _HEADER_WORDS, 0, dict[int, int]()
        fields: dict[int, int] = {}
        while opcode != _FUNCTION:
            size, opcode = divmod(self._words[at], 0x10000)
            instruction = (opcode, *self._words[at + 1 : at + size])
            if opcode in _TYPES or opcode in _VALUES:
                self._defined[instruction[1 if opcode in _TYPES else 2]] = instruction
            elif opcode in (_NAME, _MEMBER_NAME):
                start = 2 + (opcode == _MEMBER_NAME)
                self._names[instruction[1:start]] = self._words[at + start : at + size].tobytes().rstrip(b"\0").decode()
            elif opcode in (_DECORATE, _MEMBER_DECORATE):
                start = 3 + (opcode == _MEMBER_DECORATE)
                self._places[instruction[1:start]] = at + start
            if opcode in (_ARRAY, _STRUCT):
                depths[instruction[1]] = depth = 1 + max((depths.get(part, 0) for part in instruction[2:]), default=0)
                fields[instruction[1]] = count = sum(fields.get(part, 1) for part in instruction[2:])
                if count > MAX_FIELDS:
                    raise BakeError(
                        f"has a struct with more than {MAX_FIELDS:,} members, counting those of its members"
                    )
                if depth > MAX_NESTING:
                    raise BakeError(f"nests structs and arrays past the limit of {MAX_NESTING}")
            at += size

    def _has(self, *key: int) -> bool:
        return key in self._places

    def _value(self, *key: int) -> int:
        return self._words[self._places[key]] if key in self._places else 0

    def _count(self, array: Sequence[int]) -> int:
        length = self._defined[array[3]] if array[0] == _ARRAY else (0,)
        return length[3] if length[0] in (_CONSTANT, _SPEC_CONSTANT) else 0

    def _shape(self, id: int) -> str:
        opcode, _, *parts = definition = self._defined[id]
        if opcode == _VECTOR:
            return f"{self._shape(parts[0])[0]}vec{parts[1]}".removeprefix("f")
        if opcode == _MATRIX:
            return f"mat{parts[1]}x{self._defined[parts[0]][3]}"
        if opcode in (_ARRAY, _OPEN_ARRAY):
            return f"{self._shape(parts[0])}[{self._count(definition)}]"
        if opcode == _STRUCT:
            members = (f"{self._shape(part)} {self._names[id, index]};" for index, part in enumerate(parts))
            return f"{{ {' '.join(members)} }}"
        if opcode == _SAMPLED_IMAGE:
            _, _, texel, axes, shadow, layered, *_ = self._defined[parts[0]]
            space = {1: "2D", 2: "3D", 3: "Cube"}.get(axes, "Buffer")
            more = "Array" * (layered == 1) + "Shadow" * (shadow == 1)
            return f"{self._shape(texel)[0]}sampler{space}{more}".removeprefix("f")
        return "float" if opcode == _FLOAT else ("uint", "int")[parts[1]] if opcode == _INT else "bool"

    def _size(self, id: int, *member: int) -> int:
        """Of a block, up to the end of its last member, as the engine's baker measures."""
        opcode, _, *parts = definition = self._defined[id]
        if opcode == _STRUCT:
            last = id, len(parts) - 1
            end = self._value(*last, _OFFSET) + self._size(parts[-1], *last)
            return -(-end // 16) * 16 if member else end
        if opcode in (_ARRAY, _OPEN_ARRAY):
            return self._value(id, _ARRAY_STRIDE) * self._count(definition)
        if opcode == _MATRIX:
            vectors = self._defined[parts[0]][3] if self._has(*member, _ROW_MAJOR) else parts[1]
            return self._value(*member, _MATRIX_STRIDE) * vectors
        return 4 * parts[1] if opcode == _VECTOR else 4

    def _precisions(self, id: int) -> Iterator[Precision]:
        opcode, _, *parts = self._defined[id]
        if opcode in (_ARRAY, _OPEN_ARRAY):
            yield from self._precisions(parts[0])
        for member, part in enumerate(parts if opcode == _STRUCT else ()):
            yield Precision(id, member, self._has(id, member, _RELAXED))
            yield from self._precisions(part)

    @property
    def names(self) -> dict[int, str]:
        """Of its functions, variables and types, by id. A function's is without the types of its parameters."""
        return {key[0]: name.partition("(")[0] for key, name in self._names.items() if len(key) == 1}

    def _describe(self, id: int, used: bool) -> Variable | None:
        _, _, storage, whole = self._defined[self._defined[id][1]]
        opcode, element, *parts = self._defined[whole]
        for _ in range(MAX_NESTING):
            if opcode in (_ARRAY, _OPEN_ARRAY):
                opcode, element, *parts = self._defined[parts[0]]
        if storage not in _KINDS or self._has(id, _BUILT_IN) or self._has(element, 0, _BUILT_IN):
            return None
        kind, name, shape = _KINDS[storage], self._names[id,], self._shape(whole)
        if kind in ("input", "output"):
            location = self._value(id, _LOCATION) or self._value(element, 0, _LOCATION)
            return Variable(
                id, kind, name or self._names[element,], "flat " * self._has(id, _FLAT) + shape, location, used
            )
        if kind == "sampler":
            if opcode != _SAMPLED_IMAGE:
                kind = "storage image" if opcode == _IMAGE and parts[5] == 2 else "separate texture or sampler"
            return Variable(
                id, kind, name, "highp " * (not self._has(id, _RELAXED)) + shape, self._value(id, _BINDING), used
            )
        kind = "storage buffer" if self._has(element, _BUFFER_BLOCK) else kind
        members = () if name else [self._names[element, index] for index in range(len(parts))]
        slot, size = self._value(id, _BINDING), self._size(element)
        return Variable(id, kind, self._names[element,], shape, slot, used, size, members, [*self._precisions(element)])

    def rebind(self, bindings: Mapping[int, tuple[int, int]]) -> bytes:
        """The code with another set and binding for each of these variables."""
        words = memoryview(bytearray(self.code)).cast("I")
        for id, (number, slot) in bindings.items():
            words[self._places[id, _SET]], words[self._places[id, _BINDING]] = number, slot
        return words.tobytes()


def read_module(code: bytes) -> Module:
    """From a file, which may be damaged. The instructions must fill it, and end a function."""
    require(code.startswith(_MAGIC) and len(code) % 4 == 0, "it is not SPIR-V")
    words, at, last = memoryview(code).cast("I"), _HEADER_WORDS, 0
    while at < len(words) and words[at] >> 16:
        at, last = at + (words[at] >> 16), words[at] & 0xFFFF
    require(at == len(words) and last == _FUNCTION_END and words[3] <= len(words), "its instructions do not fill it")
    try:
        return Module(code)
    except (LookupError, ValueError, StopIteration, RecursionError):
        raise BakeError("is damaged: its declarations do not fit together") from None
