"""The interface of a SPIR-V module that glslang made: its inputs, outputs and resources, and their bindings.

A *resource* is a variable that the game fills, such as a sampler or a uniform block. It is found by a descriptor set
and a binding in that set. An input or an output is found by its location. Each of these numbers is one word of the
module, whose layout is given in `spirv_declarations`.

An *id* is the number by which a module refers to a variable, a type or a value, and a *decoration* is a note on an id,
such as its binding. An *effect* is one of the game's shader files.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.cursor import require
from gpubake.formats.spirv_declarations import (
    BINDING,
    BUFFER_BLOCK,
    BUILT_IN,
    DESCRIPTOR_SET,
    FLAT,
    HEADER_WORDS,
    ID_BOUND_WORD,
    LOCATION,
    OP_FUNCTION_END,
    OP_TYPE_SAMPLED_IMAGE,
    RELAXED_PRECISION,
    WORD_COUNT_UNIT,
    SpirvDeclarations,
)
from gpubake.formats.spirv_types import (
    MemberPrecision,
    block_size,
    glsl_spelling,
    innermost_element,
    is_storage_image,
    member_precisions,
)

# The kinds of variable, as messages name them.
INPUT = "input"
OUTPUT = "output"
SAMPLER = "sampler"  # a texture combined with its sampler, such as `sampler2D`
UNIFORM_BLOCK = "uniform block"
_PUSH_CONSTANT = "push constant"
_STORAGE_BUFFER = "storage buffer"
_STORAGE_IMAGE = "storage image"
_SEPARATE_TEXTURE = "separate texture or sampler"

# The storage classes are numbered by the specification. A variable of any other class is private to the shader.
_KIND_OF_STORAGE_CLASS = {0: SAMPLER, 1: INPUT, 2: UNIFORM_BLOCK, 3: OUTPUT, 9: _PUSH_CONSTANT, 12: _STORAGE_BUFFER}

_MAGIC = b"\x03\x02\x23\x07"
_OP_LABEL_WORD = b"\xf8\x00\x02\x00"  # every basic block of code starts with it
MAX_CODE_BLOCKS = 2048  # far past this, SPIRV-Cross overflows the stack


class ShaderVariable(NamedTuple):
    """An input, an output or a resource of a shader."""

    id: int
    kind: str  # INPUT, OUTPUT, SAMPLER, UNIFORM_BLOCK, or one of the kinds that effects cannot have
    name: str  # for a block, the block's name and not its instance name
    glsl_type: str  # its type, much as GLSL writes it, with the qualifiers that two stages must agree on
    slot: int  # a resource's binding, or the location of an input or an output
    is_used: bool  # a function mentions it, even if only in code that never runs
    is_array: bool

    # For blocks alone.
    byte_size: int = 0
    global_members: Sequence[str] = ()  # the names of its members, if it has no instance name to put before them
    precisions: Sequence[MemberPrecision] = ()  # of its members, and of theirs


class DescriptorSlot(NamedTuple):
    """Where a resource is bound."""

    descriptor_set: int
    binding: int


class SpirvModule:
    """One compiled shader. Raises `BakeError` if it is past a limit on its code or its types.

    `variables` leaves out GLSL's built-in ones. They are in the order of their first use, which is that of glslang's
    reflection, and the unused ones come last.
    """

    def __init__(self, code: bytes) -> None:
        if code.count(_OP_LABEL_WORD) > MAX_CODE_BLOCKS:
            raise BakeError(f"has so many branches that it is past the limit of {MAX_CODE_BLOCKS:,} blocks of code")
        self.code = code
        self._declarations = SpirvDeclarations(code)
        self.variables = _list_variables(self._declarations)

    @property
    def names(self) -> dict[int, str]:
        """The names of the module's functions, variables and types, by id."""
        # glslang adds the types of a function's parameters to its name, as in "blend(vf4;f1;".
        return {id: name.partition("(")[0] for id, name in self._declarations.names.items()}

    def rebind(self, slots: Mapping[int, DescriptorSlot]) -> bytes:
        """A copy of the code in which some resources, given by their ids, are bound to other slots."""
        words = memoryview(bytearray(self.code)).cast("I")
        for id, slot in slots.items():
            words[self._declarations.decoration_offset(id, DESCRIPTOR_SET)] = slot.descriptor_set
            words[self._declarations.decoration_offset(id, BINDING)] = slot.binding
        return words.tobytes()


def _list_variables(declarations: SpirvDeclarations) -> list[ShaderVariable]:
    """A module's inputs, outputs and resources, in the order of their ids.

    The functions need not be read to tell which are used. glslang gives a variable its id when a function first
    mentions it, and numbers the other variables after all the code.
    """
    last_id_in_code = next(id for id in reversed(range(declarations.id_bound)) if not declarations.declares(id))

    variables = []
    for id in sorted(declarations.variables):
        variable = _describe_variable(declarations, id, is_used=id < last_id_in_code)
        if variable is not None:
            variables.append(variable)
    return variables


def _describe_variable(declarations: SpirvDeclarations, id: int, is_used: bool) -> ShaderVariable | None:
    """Describe a global variable. None for one that is built in, or private to the shader."""
    pointer_type = declarations.types[declarations.variables[id]]
    storage_class, type_id = pointer_type.operands
    element_id = innermost_element(declarations, type_id)

    # In a built-in block, such as gl_PerVertex, it is the members that are decorated.
    is_built_in = declarations.has_decoration(id, BUILT_IN) or declarations.has_decoration(element_id, BUILT_IN, 0)
    if is_built_in or storage_class not in _KIND_OF_STORAGE_CLASS:
        return None

    variable = ShaderVariable(
        id=id,
        kind=_KIND_OF_STORAGE_CLASS[storage_class],
        name=declarations.names.get(id, ""),
        glsl_type=glsl_spelling(declarations, type_id),
        slot=declarations.decoration_value(id, BINDING),
        is_used=is_used,
        is_array=element_id != type_id,
    )
    if variable.kind in (INPUT, OUTPUT):
        return _as_input_or_output(declarations, variable, element_id)
    if variable.kind == SAMPLER:
        return _as_sampler_or_image(declarations, variable, element_id)
    return _as_block(declarations, variable, element_id)


def _as_input_or_output(declarations: SpirvDeclarations, variable: ShaderVariable, type_id: int) -> ShaderVariable:
    """Add its location and interpolation. A block may have its location on its first member, and no instance name."""
    location = declarations.decoration_value(variable.id, LOCATION)
    is_flat = declarations.has_decoration(variable.id, FLAT)
    return variable._replace(
        name=variable.name or declarations.names.get(type_id, ""),
        glsl_type=f"flat {variable.glsl_type}" if is_flat else variable.glsl_type,
        slot=location or declarations.decoration_value(type_id, LOCATION, member=0),
    )


def _as_sampler_or_image(declarations: SpirvDeclarations, variable: ShaderVariable, type_id: int) -> ShaderVariable:
    """Add its precision, and tell a combined sampler from the other kinds of its storage class."""
    if declarations.types[type_id].opcode == OP_TYPE_SAMPLED_IMAGE:
        kind = SAMPLER
    elif is_storage_image(declarations, type_id):
        kind = _STORAGE_IMAGE
    else:
        kind = _SEPARATE_TEXTURE
    is_relaxed = declarations.has_decoration(variable.id, RELAXED_PRECISION)
    return variable._replace(kind=kind, glsl_type=variable.glsl_type if is_relaxed else f"highp {variable.glsl_type}")


def _as_block(declarations: SpirvDeclarations, variable: ShaderVariable, struct_id: int) -> ShaderVariable:
    """Add the block's name, size and members."""
    # SPIR-V 1.0 gives a storage buffer the storage class of a uniform block, and a decoration.
    is_storage_buffer = declarations.has_decoration(struct_id, BUFFER_BLOCK)
    has_instance_name = bool(variable.name)
    member_count = len(declarations.types[struct_id].operands)
    member_names = [declarations.member_names.get((struct_id, index), "") for index in range(member_count)]
    return variable._replace(
        kind=_STORAGE_BUFFER if is_storage_buffer else variable.kind,
        name=declarations.names.get(struct_id, ""),
        byte_size=block_size(declarations, struct_id),
        global_members=() if has_instance_name else member_names,
        precisions=list(member_precisions(declarations, struct_id)),
    )


def _is_filled_by_instructions(words: memoryview) -> bool:
    """Whether a module's instructions end exactly where it does, and with the end of a function."""
    offset = HEADER_WORDS
    opcode = None
    while offset < len(words):
        word_count, opcode = divmod(words[offset], WORD_COUNT_UNIT)
        if word_count == 0:
            return False
        offset += word_count
    return offset == len(words) and opcode == OP_FUNCTION_END


def read_spirv(code: bytes) -> SpirvModule:
    """Read a module from the bytes of a file. Raises `BakeError` if it is damaged or past a limit."""
    require(code.startswith(_MAGIC) and len(code) % 4 == 0, "it is not SPIR-V")
    words = memoryview(code).cast("I")
    # Defining an id takes more than a word, so a larger id bound is damaged too.
    is_whole = _is_filled_by_instructions(words) and words[ID_BOUND_WORD] <= len(words)
    require(is_whole, "its instructions do not fill it")
    try:
        return SpirvModule(code)
    except (LookupError, ValueError, StopIteration, RecursionError):
        raise BakeError("is damaged: its declarations do not fit together") from None
