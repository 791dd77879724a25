"""Checks that the game can bind and fill the resources of a shader stage: its samplers and its uniform blocks."""

from collections.abc import Mapping
from itertools import pairwise

from gpubake.bakers.effect.interface import RESOURCE_KINDS, InterfaceError, ShaderVariables, variables_of_kind
from gpubake.formats.spirv import INPUT, OUTPUT, SAMPLER, UNIFORM_BLOCK, ShaderVariable
from gpubake.project.profile import EngineLimits

_MAX_IN_STAGE = {SAMPLER: 16, UNIFORM_BLOCK: 4}  # SDL_GPU has no more slots
_VEC4_BYTES = 16


def game_block_sizes(limits: EngineLimits) -> dict[str, int]:
    """By name, the size in bytes of each uniform block that an engine with these limits fills."""
    vec4_counts = {
        "ProjBuf": 4,
        "MainTexBuf": 1,
        "EggBuf": 3,
        "SpriteBorderBuf": 1,
        "ParticleSamplingBuf": 1,
        "TimeBuf": 2,
        "RandomValueBuf": 1,
        "ScriptValueBuf": limits.effect_script_values // 4,
        "CameraBuf": 2,
    }
    if limits.enable_3d:
        vec4_counts["ModelBuf"] = 2 + 4 * limits.model_max_bones  # a mat4 for each bone
        vec4_counts["ModelTexBuf"] = 2 * limits.model_max_textures
        vec4_counts["ModelAnimBuf"] = 2
    return {name: count * _VEC4_BYTES for name, count in vec4_counts.items()}


def check_resources(stage: str, variables: ShaderVariables, block_sizes: Mapping[str, int]) -> None:
    """Raise `InterfaceError` for the first resource among a stage's `variables` that the game would refuse.

    `stage` is "vert" or "frag". `block_sizes` is the result of `game_block_sizes`.
    """
    resources = [variable for variable in variables if variable.kind not in (INPUT, OUTPUT)]
    for resource in resources:
        fault = _resource_fault(resource, block_sizes)
        if fault is not None:
            raise InterfaceError(stage, resource, fault)

    for kind in RESOURCE_KINDS:
        _check_bindings(stage, variables_of_kind(resources, kind), _MAX_IN_STAGE[kind])


def _resource_fault(resource: ShaderVariable, block_sizes: Mapping[str, int]) -> str | None:
    """What is wrong with a resource by itself, if anything."""
    if resource.kind not in RESOURCE_KINDS:
        return "is of a kind that effects cannot have; they take combined samplers and uniform blocks"
    if resource.is_array:
        return "is an array, which the game cannot fill; declare each one by itself"
    if not resource.is_used:
        return "is never used; remove it"

    if resource.kind == UNIFORM_BLOCK:
        if resource.name not in block_sizes:
            return f"is none that the game fills; those are {', '.join(block_sizes)}"
        if resource.byte_size != block_sizes[resource.name]:
            return f"has {resource.byte_size} bytes, but the game fills {block_sizes[resource.name]}"
    return None


def _check_bindings(stage: str, resources: ShaderVariables, max_count: int) -> None:
    """Check that the resources of one kind, sorted by binding, have a binding each and are not too many."""
    for previous, resource in pairwise(resources):
        if resource.slot == previous.slot:
            raise InterfaceError(stage, resource, f"has binding {resource.slot}, and so has {previous.name}")

    if len(resources) > max_count:
        fault = f"is one too many: a stage can have {max_count}, and this has {len(resources)}"
        raise InterfaceError(stage, resources[max_count], fault)
