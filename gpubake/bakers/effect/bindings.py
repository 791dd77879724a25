"""Where each renderer finds the resources of a pass, and the `-info` output that tells the game.

An *effect* is a `.fofx` file of shaders. Each of its *passes* has a vertex and a fragment stage, whose *resources* are
their samplers and uniform blocks. A variable's `slot` field is the binding that the effect states for it.

Most renderers use the bindings that the effect states. SDL_GPU has a descriptor set for each kind of resource in each
stage, and allows no gaps in it, so its slots count from 0 in the order of the effect's bindings. The output has both:

    [EffectInfo]
    <name> = <binding>               the samplers of both stages, then their uniform blocks, in the order of first use

    [EffectInfoSdl]
    VertexSamplers = <count>
    VertexUniformBuffers = <count>
    FragmentSamplers = <count>
    FragmentUniformBuffers = <count>
    Vert<name> = <slot>              the vertex stage's samplers, then its uniform blocks, in the order of their slots
    Frag<name> = <slot>              likewise for the fragment stage
"""

from gpubake.bakers.effect.interface import RESOURCE_KINDS, ShaderVariables, variables_of_kind
from gpubake.formats.fofx import FRAGMENT, VERTEX
from gpubake.formats.spirv import SAMPLER, UNIFORM_BLOCK, DescriptorSlot

_SDL_DESCRIPTOR_SETS = {
    (VERTEX, SAMPLER): 0,
    (VERTEX, UNIFORM_BLOCK): 1,
    (FRAGMENT, SAMPLER): 2,
    (FRAGMENT, UNIFORM_BLOCK): 3,
}


def sdl_slots(stage: str, variables: ShaderVariables) -> dict[int, DescriptorSlot]:
    """By its id in the SPIR-V module, where SDL_GPU binds each resource of a stage."""
    slots = {}
    for kind in RESOURCE_KINDS:
        for index, resource in enumerate(variables_of_kind(variables, kind)):
            slots[resource.id] = DescriptorSlot(_SDL_DESCRIPTOR_SETS[stage, kind], index)
    return slots


def encode_info(vertex: ShaderVariables, fragment: ShaderVariables) -> bytes:
    """The `-info` output of a pass, from the variables of its two stages."""
    lines = [
        "[EffectInfo]",
        *_binding_lines([*vertex, *fragment]),
        "",
        "[EffectInfoSdl]",
        *_sdl_count_lines("Vertex", vertex),
        *_sdl_count_lines("Fragment", fragment),
        *_sdl_slot_lines("Vert", vertex),
        *_sdl_slot_lines("Frag", fragment),
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def _binding_lines(variables: ShaderVariables) -> list[str]:
    lines = []
    for kind in RESOURCE_KINDS:
        # A resource that both stages have is listed once.
        bindings = {variable.name: variable.slot for variable in variables if variable.kind == kind}
        lines += [f"{name} = {binding}" for name, binding in bindings.items()]
    return lines


def _sdl_count_lines(prefix: str, variables: ShaderVariables) -> list[str]:
    return [
        f"{prefix}Samplers = {len(variables_of_kind(variables, SAMPLER))}",
        f"{prefix}UniformBuffers = {len(variables_of_kind(variables, UNIFORM_BLOCK))}",
    ]


def _sdl_slot_lines(prefix: str, variables: ShaderVariables) -> list[str]:
    lines = []
    for kind in RESOURCE_KINDS:
        for index, resource in enumerate(variables_of_kind(variables, kind)):
            lines.append(f"{prefix}{resource.name} = {index}")
    return lines
