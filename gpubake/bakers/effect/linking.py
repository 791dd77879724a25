"""Links the two stages of a pass: checks that they fit together, and finds the changes that OpenGL needs to join them.

glslang compiles each stage alone, so it sees no mismatch. And the effect's GLSL joins a vertex output to a fragment
input by their location, while OpenGL 3.3 and ES 3.0 join them by their name.

An id is that of a variable in its stage's SPIR-V. A variable's *slot* is its location or, for a resource, its binding.
The members of a uniform block are *global* if the block has no instance name to put before them.
"""

from collections.abc import Mapping
from typing import NamedTuple

from gpubake.bakers.effect.interface import RESOURCE_KINDS, InterfaceError, ShaderVariables, variables_of_kind
from gpubake.formats.fofx import FRAGMENT, VERTEX
from gpubake.formats.spirv import INPUT, OUTPUT, UNIFORM_BLOCK, ShaderVariable
from gpubake.formats.spirv_types import StructMember


class LinkChanges(NamedTuple):
    """What must change in one stage when it is translated, for it to link with the other stage. It is hashable."""

    new_names: tuple[tuple[int, str], ...]  # each the id of an input, and the name of the output that feeds it
    highp_members: tuple[StructMember, ...]  # members of uniform blocks that get the highest precision


def link_stages(vertex: ShaderVariables, fragment: ShaderVariables) -> dict[str, LinkChanges]:
    """By stage, the changes that make a pass link. Raises `InterfaceError`, for the fragment stage, if none can."""
    input_names = _match_variables(vertex, fragment)
    vertex_members, fragment_members = _members_of_unequal_precision(vertex, fragment)
    return {
        VERTEX: LinkChanges(new_names=(), highp_members=tuple(vertex_members)),
        FRAGMENT: LinkChanges(new_names=tuple(input_names.items()), highp_members=tuple(fragment_members)),
    }


def _match_variables(vertex: ShaderVariables, fragment: ShaderVariables) -> dict[int, str]:
    """Check each variable of the fragment stage against its counterpart in the vertex stage, if it has one.

    Returns, by id, a new name for each input that is read but is not named as the output at its location is.
    """
    vertex_variables = {(variable.kind, variable.name): variable for variable in vertex}
    vertex_block_of_member = {member: block.name for block in vertex for member in block.global_members}

    input_names = {}
    for variable in fragment:
        _check_global_members(variable, vertex_block_of_member)
        if variable.kind == OUTPUT:
            continue

        counterpart_kind = OUTPUT if variable.kind == INPUT else variable.kind
        counterpart = vertex_variables.get((counterpart_kind, variable.name))
        if counterpart is None and variable.kind == INPUT and variable.is_used:
            counterpart = _output_at_location_of(variable, vertex)
            _check_name_is_free(variable, counterpart.name, fragment)
            input_names[variable.id] = counterpart.name
        if counterpart is not None:
            _check_declared_alike(variable, counterpart)
    return input_names


def _check_global_members(block: ShaderVariable, vertex_block_of_member: Mapping[str, str]) -> None:
    """Refuse a fragment stage's block that shares a global name with a different block of the vertex stage."""
    for member in block.global_members:
        vertex_block = vertex_block_of_member.get(member)
        if vertex_block is not None and vertex_block != block.name:
            raise InterfaceError(FRAGMENT, block, f"has {member}, and so has the vertex shader's {vertex_block}")


def _output_at_location_of(fragment_input: ShaderVariable, vertex: ShaderVariables) -> ShaderVariable:
    for variable in vertex:
        if variable.kind == OUTPUT and variable.slot == fragment_input.slot:
            return variable
    fault = f"is read, but the vertex shader has no output at location {fragment_input.slot}"
    raise InterfaceError(FRAGMENT, fragment_input, fault)


def _check_name_is_free(fragment_input: ShaderVariable, new_name: str, fragment: ShaderVariables) -> None:
    for variable in fragment:
        if new_name == variable.name or new_name in variable.global_members:
            fault = f"is {new_name} in the vertex shader, and that name means another thing here"
            raise InterfaceError(FRAGMENT, fragment_input, fault)


def _check_declared_alike(in_fragment: ShaderVariable, in_vertex: ShaderVariable) -> None:
    fragment_declaration = _describe_declaration(in_fragment)
    vertex_declaration = _describe_declaration(in_vertex)
    if fragment_declaration != vertex_declaration:
        fault = f"is {fragment_declaration}, but the vertex shader's {in_vertex.name} is {vertex_declaration}"
        raise InterfaceError(FRAGMENT, in_fragment, fault)


def _describe_declaration(variable: ShaderVariable) -> str:
    """All that two stages must agree on about a variable, such as "flat vec2 at location 1"."""
    has_instance_name = variable.kind == UNIFORM_BLOCK and not variable.global_members
    instance = " with an instance name" if has_instance_name else ""
    slot_word = "binding" if variable.kind in RESOURCE_KINDS else "location"
    return f"{variable.glsl_type}{instance} at {slot_word} {variable.slot}"


def _members_of_unequal_precision(
    vertex: ShaderVariables, fragment: ShaderVariables
) -> tuple[list[StructMember], list[StructMember]]:
    """The members of shared uniform blocks that are highp in one stage only, as a list for each stage.

    OpenGL ES links a block only if both stages give it the same precisions, and even their defaults for `int` differ.
    The blocks must be declared alike otherwise.
    """
    vertex_blocks = {block.name: block for block in variables_of_kind(vertex, UNIFORM_BLOCK)}
    vertex_members = []
    fragment_members = []
    for block in variables_of_kind(fragment, UNIFORM_BLOCK):
        if block.name not in vertex_blocks:
            continue
        for in_vertex, in_fragment in zip(vertex_blocks[block.name].precisions, block.precisions, strict=True):
            if in_vertex.is_relaxed != in_fragment.is_relaxed:
                vertex_members.append(in_vertex.member)
                fragment_members.append(in_fragment.member)
    return vertex_members, fragment_members
