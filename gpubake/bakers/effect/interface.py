"""What the game needs of a pass's resources and of the values between its stages, and the `-info` that lists them."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from gpubake.formats.spirv import Variable
from gpubake.project.profile import Limits

_SAMPLER, _BLOCK = "sampler", "uniform block"
_MOST = {_SAMPLER: 16, _BLOCK: 4}  # in a stage, for SDL_GPU
_SDL_SETS = {("vert", _SAMPLER): 0, ("vert", _BLOCK): 1, ("frag", _SAMPLER): 2, ("frag", _BLOCK): 3}

Variables = list[Variable]


class Fault(Exception):
    """Its arguments are the stage, the variable to blame, and what is wrong with that."""


def block_sizes(limits: Limits) -> dict[str, int]:
    """The uniform blocks that the game fills, with their bytes."""
    vectors = {"ProjBuf": 4, "MainTexBuf": 1, "EggBuf": 3, "SpriteBorderBuf": 1, "ParticleSamplingBuf": 1, "TimeBuf": 2}
    vectors |= {"RandomValueBuf": 1, "ScriptValueBuf": limits.effect_script_values // 4, "CameraBuf": 2}
    if limits.enable_3d:
        vectors |= {"ModelBuf": 2 + 4 * limits.model_max_bones, "ModelTexBuf": 2 * limits.model_max_textures}
        vectors |= {"ModelAnimBuf": 2}
    return {name: 16 * count for name, count in vectors.items()}


def _of_kind(variables: Variables, kind: str) -> Variables:
    """In the order of their slots."""
    return sorted((variable for variable in variables if variable.kind == kind), key=lambda variable: variable.slot)


def _resource_fault(resource: Variable, sizes: Mapping[str, int]) -> str | None:
    if resource.kind not in _MOST:
        return "is of a kind that effects cannot have; they take combined samplers and uniform blocks"
    if resource.shape.endswith("]"):
        return "is an array, which the game cannot fill; declare each one by itself"
    if not resource.used:
        return "is never used; remove it"
    if resource.kind == _BLOCK and resource.name not in sizes:
        return f"is none that the game fills; those are {', '.join(sizes)}"
    if resource.kind == _BLOCK and resource.size != sizes[resource.name]:
        return f"has {resource.size} bytes, but the game fills {sizes[resource.name]}"
    return None


def check_stage(stage: str, variables: Variables, sizes: Mapping[str, int]) -> None:
    for variable in variables:
        if variable.kind not in ("input", "output") and (fault := _resource_fault(variable, sizes)):
            raise Fault(stage, variable, fault)
    for kind, most in _MOST.items():
        resources = _of_kind(variables, kind)
        for before, resource in pairwise(resources):
            if resource.slot == before.slot:
                raise Fault(stage, resource, f"has binding {resource.slot}, and so has {before.name}")
        if len(resources) > most:
            raise Fault(
                stage, resources[most], f"is one too many: a stage can have {most}, and this has {len(resources)}"
            )


def _declaration(variable: Variable) -> str:
    instance = " with an instance name" if variable.kind == _BLOCK and not variable.members else ""
    return f"{variable.shape}{instance} at {'binding' if variable.kind in _MOST else 'location'} {variable.slot}"


def _source_of(own: Variable, vertex: Variables, fragment: Variables) -> Variable:
    """The output for an input that has no namesake."""
    if not (source := next((other for other in _of_kind(vertex, "output") if other.slot == own.slot), None)):
        raise Fault("frag", own, f"is read, but the vertex shader has no output at location {own.slot}")
    if any(source.name in (rival.name, *rival.members) for rival in fragment):
        raise Fault("frag", own, f"is {source.name} in the vertex shader, and that name means another thing here")
    return source


def link(vertex: Variables, fragment: Variables) -> tuple[tuple[int, str], ...]:
    """Check the stages against each other. Returns new names for the inputs that OpenGL could not join by name."""
    named = {(other.kind.replace("output", "input"), other.name): other for other in vertex if other.kind != "input"}
    owners = {member: other.name for other in vertex for member in other.members}
    renamed = []
    for own in fragment:
        if taken := [member for member in own.members if owners.get(member, own.name) != own.name]:
            raise Fault("frag", own, f"has {taken[0]}, and so has the vertex shader's {owners[taken[0]]}")
        other = named.get((own.kind, own.name))
        if own.kind == "input" and own.used and not other:
            other = _source_of(own, vertex, fragment)
            renamed.append((own.id, other.name))
        if other and (here := _declaration(own)) != (there := _declaration(other)):
            raise Fault("frag", own, f"is {here}, but the vertex shader's {other.name} is {there}")
    return tuple(renamed)


def members_to_widen(vertex: Variables, fragment: Variables) -> list[tuple[tuple[int, int], ...]]:
    """For each stage, the members of uniform blocks that must get the highest precision, by struct and number.

    OpenGL ES links a block only if both stages give it the same precisions, and their defaults for `int` differ.
    """
    blocks = {block.name: block for block in _of_kind(vertex, _BLOCK)}
    pairs = [
        (theirs, ours)
        for block in _of_kind(fragment, _BLOCK)
        if block.name in blocks
        for theirs, ours in zip(blocks[block.name].precisions, block.precisions, strict=True)
        if theirs.is_relaxed != ours.is_relaxed
    ]
    return [tuple((pair[stage].struct, pair[stage].member) for pair in pairs) for stage in range(2)]


def sdl_bindings(stage: str, variables: Variables) -> dict[int, tuple[int, int]]:
    """SDL_GPU has a set for each kind of resource in each stage, and no gaps in it."""
    return {
        resource.id: (_SDL_SETS[stage, kind], slot)
        for kind in _MOST
        for slot, resource in enumerate(_of_kind(variables, kind))
    }


def _info_lines(vertex: Variables, fragment: Variables) -> Iterator[str]:
    yield "[EffectInfo]"
    for kind in _MOST:
        yield from {f"{each.name} = {each.slot}": None for each in (*vertex, *fragment) if each.kind == kind}
    yield "\n[EffectInfoSdl]"
    for title, variables in (("Vertex", vertex), ("Fragment", fragment)):
        yield f"{title}Samplers = {len(_of_kind(variables, _SAMPLER))}"
        yield f"{title}UniformBuffers = {len(_of_kind(variables, _BLOCK))}"
    for title, variables in (("Vert", vertex), ("Frag", fragment)):
        for kind in _MOST:
            yield from (f"{title}{each.name} = {slot}" for slot, each in enumerate(_of_kind(variables, kind)))


def encode_info(vertex: Variables, fragment: Variables) -> bytes:
    return "".join(f"{line}\n" for line in _info_lines(vertex, fragment)).encode()
