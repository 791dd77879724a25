"""Takes one effect from its text to all its outputs.

An *effect* is a `.fofx` file. It draws in one or more *passes*, each with GLSL for two *stages*: vertex and fragment.

For each pass, both stages are compiled to SPIR-V, their resources (samplers and uniform blocks) are checked, and they
are linked. Then each stage is written in every wanted *flavour*, which is a form in which some renderer loads it:

    spv         the SPIR-V itself; translated to glsl, glsl_es and hlsl. dxbc is compiled from hlsl
    spv_sdl     the SPIR-V with the bindings that SDL_GPU needs; translated to msl_mac and msl_ios

A pass also has an "info" output, which tells the game the binding of each resource.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from gpubake.bakers.effect import dxbc, spirv_cross
from gpubake.bakers.effect.bindings import encode_info, sdl_slots
from gpubake.bakers.effect.complexity import check_complexity
from gpubake.bakers.effect.dialects import check_built_ins, renames_for_clashes
from gpubake.bakers.effect.glslang import ShaderError, compile_glsl
from gpubake.bakers.effect.interface import InterfaceError
from gpubake.bakers.effect.linking import LinkChanges, link_stages
from gpubake.bakers.effect.resources import check_resources, game_block_sizes
from gpubake.errors import BakeError
from gpubake.formats.fofx import FRAGMENT, STAGE_SECTIONS, VERTEX, EffectPass, parse_fofx
from gpubake.formats.ini import IniEntry
from gpubake.formats.spirv import SpirvModule
from gpubake.project.profile import EngineLimits

_CACHED_STAGES = 256
_TEXTS_MADE_FROM = {"spv": ("glsl", "glsl_es", "hlsl"), "spv_sdl": ("msl_mac", "msl_ios")}
_STORAGE_QUALIFIER = re.compile(r"\b(uniform|buffer|in|out)\b")


class EffectBuilder:
    """Compiles effects to some flavours, for an engine with some limits. Threads may share one.

    A stage that passes or effects have in common is compiled once, as long as it stays among the latest few hundred.
    """

    def __init__(self, flavors: Sequence[str], limits: EngineLimits) -> None:
        self._flavors = flavors
        self._limits = limits
        self._block_sizes = game_block_sizes(limits)

        self._needed_flavors = set(flavors)  # with those that are only a step on the way
        if "dxbc" in flavors:
            self._needed_flavors.add("hlsl")

        # The first cache gives one module object for one source, and that object is part of the second one's key.
        self._compile_cached = lru_cache(_CACHED_STAGES)(_compile_source)
        self._write_flavors_cached = lru_cache(_CACHED_STAGES)(self._write_flavors)

    def build(self, data: bytes, warn: Callable[[str], None]) -> dict[str, bytes]:
        """Every output of a `.fofx`, by what follows ".fofx" in its name: "" for the copy, "-1-info", "-1-vert-spv"...

        Calls `warn` with each warning. Raises `BakeError`, which names the line of the `.fofx` if one is at fault.
        """
        effect = parse_fofx(data, self._limits.effect_max_passes)
        for warning in effect.warnings:
            warn(warning)

        preamble = _preamble(effect.glsl_version, self._limits)
        outputs = {"": effect.text}
        for number, effect_pass in enumerate(effect.passes, 1):
            for name, content in self._build_pass(effect_pass, preamble).items():
                outputs[f"-{number}-{name}"] = content
        return outputs

    def _build_pass(self, effect_pass: EffectPass, preamble: Sequence[str]) -> dict[str, bytes]:
        """The outputs of one pass, by the ends of their names: "info", and "<stage>-<flavour>"."""
        try:
            vertex = self._compile_stage(VERTEX, effect_pass[VERTEX], preamble)
            fragment = self._compile_stage(FRAGMENT, effect_pass[FRAGMENT], preamble)
            changes = link_stages(vertex.variables, fragment.variables)
        except InterfaceError as error:
            variable = error.variable
            line = _declaration_line(variable.name, effect_pass[error.stage])
            raise _stage_error(line, error.stage, f"the {variable.kind} {variable.name} {error.fault}") from None

        outputs = {"info": encode_info(vertex.variables, fragment.variables)}
        for stage, module in ((VERTEX, vertex), (FRAGMENT, fragment)):
            try:
                shaders = self._write_flavors_cached(stage, module, changes[stage])
            except BakeError as error:  # SPIR-V has no line numbers, so the stage as a whole is blamed
                raise _stage_error(_declaration_line("main", effect_pass[stage]), stage, str(error)) from None
            for flavor, content in shaders.items():
                outputs[f"{stage}-{flavor}"] = content
        return outputs

    def _compile_stage(self, stage: str, lines: Sequence[IniEntry], preamble: Sequence[str]) -> SpirvModule:
        """Compile a stage to SPIR-V. Raises `BakeError` for its code, and `InterfaceError` for its resources."""
        source = "\n".join([*preamble, *(entry.value for entry in lines), ""])
        try:
            module = self._compile_cached(source, stage)
        except ShaderError as error:
            index = error.line - 1 - len(preamble)
            blamed = lines[index] if 0 <= index < len(lines) else lines[-1]
            raise _stage_error(blamed.line, stage, error.message) from None

        check_resources(stage, module.variables, self._block_sizes)
        return module

    def _write_flavors(self, stage: str, module: SpirvModule, changes: LinkChanges) -> dict[str, bytes]:
        """A stage in each wanted flavour. Raises `BakeError` if it cannot be written in one."""
        shaders = {"spv": module.code, "spv_sdl": module.rebind(sdl_slots(stage, module.variables))}

        for spirv_flavor, text_flavors in _TEXTS_MADE_FROM.items():
            needed = [flavor for flavor in text_flavors if flavor in self._needed_flavors]
            translations = [_plan_translation(flavor, module, changes) for flavor in needed]
            shaders |= spirv_cross.translate(shaders[spirv_flavor], translations)

        for flavor, content in shaders.items():
            check_built_ins(flavor, content)
        if "dxbc" in self._flavors:
            shaders["dxbc"] = dxbc.compile_hlsl(shaders["hlsl"], stage)
        return {flavor: shaders[flavor] for flavor in self._flavors}


def _preamble(glsl_version: int, limits: EngineLimits) -> list[str]:
    """The lines that the engine's baker puts before the code of every stage."""
    lines = [f"#version {glsl_version} es", "precision highp float;"]
    if limits.enable_3d:
        lines.append(f"#define MAX_BONES {limits.model_max_bones}")
        lines.append(f"#define MAX_TEXTURES {limits.model_max_textures}")
    lines.append(f"#define MAX_SCRIPT_VALUES {limits.effect_script_values}")
    return lines


def _compile_source(source: str, stage: str) -> SpirvModule:
    """Compile the whole text of a stage. Raises `ShaderError` if it is wrong or past a limit."""
    check_complexity(source)
    code = compile_glsl(source.encode("utf-8", "surrogateescape"), stage)
    try:
        return SpirvModule(code)
    except BakeError as error:
        raise ShaderError(0, str(error)) from None


def _plan_translation(flavor: str, module: SpirvModule, changes: LinkChanges) -> spirv_cross.ShaderTranslation:
    """A request to translate a stage, with the changes that linking and the flavour's reserved names call for."""
    new_names = [*changes.new_names, *renames_for_clashes(flavor, module.names)]
    return spirv_cross.ShaderTranslation(flavor, new_names, changes.highp_members)


def _declaration_line(name: str, lines: Sequence[IniEntry]) -> int:
    """A guess at the number of the line that declares a name, made without parsing the code.

    It is the first line that has the name and a word such as `uniform`; else the first with the name; else the first.
    """
    whole_name = re.compile(rf"\b{re.escape(name)}\b")
    with_name = [entry for entry in lines if whole_name.search(entry.value.partition("//")[0])]
    with_qualifier = [entry for entry in with_name if _STORAGE_QUALIFIER.search(entry.value)]
    candidates = with_qualifier or with_name or lines
    return candidates[0].line


def _stage_error(line: int, stage: str, message: str) -> BakeError:
    return BakeError(f"line {line}: {STAGE_SECTIONS[stage]}: {message}")
