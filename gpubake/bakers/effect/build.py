"""Takes one effect from its text to all its outputs."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from gpubake.bakers.effect import dialects, dxbc, glslang, interface, spirv_cross
from gpubake.bakers.effect.complexity import check_complexity
from gpubake.errors import BakeError
from gpubake.formats.fofx import STAGES, parse_fofx
from gpubake.formats.ini import IniEntry
from gpubake.formats.spirv import Module
from gpubake.project.profile import Limits

_TRANSLATIONS = {"spv": ("glsl", "glsl_es", "hlsl"), "spv_sdl": ("msl_mac", "msl_ios")}

_Stages = dict[str, list[IniEntry]]
_NewNames = tuple[tuple[int, str], ...]
_BlockMembers = tuple[tuple[int, int], ...]


def _line_of(name: str, lines: list[IniEntry]) -> int:
    """Where a variable is declared."""
    word = re.compile(rf"\b{re.escape(name)}\b")
    naming = [entry for entry in lines if word.search(entry.value.partition("//")[0])]
    declaring = [entry for entry in naming if re.search(r"\b(uniform|buffer|in|out)\b", entry.value)]
    return (declaring or naming or lines)[0].line


def _compile_source(source: str, stage: str) -> Module:
    check_complexity(source)
    try:
        return Module(glslang.compile_glsl(source.encode("utf-8", "surrogateescape"), stage))
    except BakeError as error:
        raise glslang.ShaderError(0, str(error)) from None


class Builder:
    """Threads may share one. A stage that passes or effects have in common is compiled once."""

    def __init__(self, flavors: Sequence[str], limits: Limits) -> None:
        self._flavors, self._limits, self._sizes = flavors, limits, interface.block_sizes(limits)
        defines = {"MAX_BONES": limits.model_max_bones, "MAX_TEXTURES": limits.model_max_textures}
        defines = (defines if limits.enable_3d else {}) | {"MAX_SCRIPT_VALUES": limits.effect_script_values}
        self._preamble = ["precision highp float;", *(f"#define {name} {value}" for name, value in defines.items())]
        self._module = lru_cache(256)(_compile_source)
        self._flavored = lru_cache(256)(self._make_flavors)

    def _compile(self, stage: str, lines: list[IniEntry], version: int) -> Module:
        preamble = [f"#version {version} es", *self._preamble]
        source = "\n".join([*preamble, *(entry.value for entry in lines), ""])
        try:
            module = self._module(source, stage)
        except glslang.ShaderError as refusal:
            line, message = refusal.args
            entry = lines[line - len(preamble) - 1] if 0 < line - len(preamble) <= len(lines) else lines[-1]
            raise BakeError(f"line {entry.line}: {STAGES[stage]}: {message}") from None
        interface.check_stage(stage, module.variables, self._sizes)
        return module

    def _make_flavors(self, stage: str, module: Module, names: _NewNames, highp: _BlockMembers) -> dict[str, bytes]:
        made = {"spv": module.code, "spv_sdl": module.rebind(interface.sdl_bindings(stage, module.variables))}
        wanted = [flavor.replace("dxbc", "hlsl") for flavor in self._flavors]
        for source, languages in _TRANSLATIONS.items():
            if chosen := [language for language in languages if language in wanted]:
                renamed = {language: (*names, *dialects.safe_names(language, module.names)) for language in chosen}
                made |= spirv_cross.translate(made[source], renamed, highp)
        for flavor in self._flavors:
            dialects.check_built_ins(flavor, made.get(flavor, b""))
        if "dxbc" in self._flavors:
            made["dxbc"] = dxbc.load().compile(made["hlsl"], stage)
        return {flavor: made[flavor] for flavor in self._flavors}

    def _build_pass(self, stages: _Stages, version: int) -> Iterator[tuple[str, bytes]]:
        try:
            modules = {stage: self._compile(stage, lines, version) for stage, lines in stages.items()}
            variables = [module.variables for module in modules.values()]
            names = {"vert": (), "frag": interface.link(*variables)}
        except interface.Fault as fault:
            stage, variable, message = fault.args
            line = _line_of(variable.name, stages[stage])
            raise BakeError(f"line {line}: {STAGES[stage]}: the {variable.kind} {variable.name} {message}") from None
        yield "info", interface.encode_info(*variables)
        for (stage, module), highp in zip(modules.items(), interface.members_to_widen(*variables), strict=True):
            try:
                flavored = self._flavored(stage, module, names[stage], highp)
            except BakeError as error:
                raise BakeError(f"line {_line_of('main', stages[stage])}: {STAGES[stage]}: {error}") from None
            yield from ((f"{stage}-{flavor}", content) for flavor, content in flavored.items())

    def build(self, data: bytes, warn: Callable[[str], None]) -> dict[str, bytes]:
        """Each output, by what follows `.fofx` in its name."""
        fofx = parse_fofx(data, self._limits.effect_max_passes)
        for doubt in fofx.doubts:
            warn(doubt)
        return {"": fofx.text} | {
            f"-{number}-{ending}": content
            for number, stages in enumerate(fofx.passes, 1)
            for ending, content in self._build_pass(stages, fofx.version)
        }
