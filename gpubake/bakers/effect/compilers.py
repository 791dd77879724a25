"""Finds out which shader compilers the wanted flavours need, and whether this machine has them.

A *flavour* is a form in which one of the game's renderers loads a shader, such as `spv`, `glsl` or `dxbc`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpubake.bakers.effect import dxbc, glslang, remedies, spirv_cross
from gpubake.bakers.effect.flavors import SPIRV_FLAVORS
from gpubake.bakers.effect.libraries import MissingCompiler


class CompilerStatus(NamedTuple):
    """What `probe_compilers` found."""

    versions: dict[str, str]  # of the compilers that can be used, by their names
    obstacles: list[str]  # for each of the others, a message with its remedy


class _NeededCompiler(NamedTuple):
    name: str  # as `--explain` shows it
    find_version: Callable[[], str]  # raises `MissingCompiler`
    how_to_install: Callable[[], list[str]]
    library_variable: str | None = None  # the environment variable that can name its library
    flavors: Sequence[str] = ()  # those that need it, which the user could skip; empty if it is always needed


def probe_compilers(flavors: Sequence[str]) -> CompilerStatus:
    """Try to load every compiler that these flavours need, so that all that is missing can be told at once."""
    status = CompilerStatus(versions={}, obstacles=[])
    for compiler in _needed_compilers(flavors):
        try:
            status.versions[compiler.name] = compiler.find_version()
        except MissingCompiler as error:
            status.obstacles.append(_describe_obstacle(compiler, str(error)))
    return status


def _needed_compilers(flavors: Sequence[str]) -> list[_NeededCompiler]:
    """The compilers that some flavours need.

    glslang is always needed, since even the `-info` output, which lists a shader's bindings, is read from its SPIR-V.
    """
    compilers = [_NeededCompiler("glslang", glslang.version, remedies.how_to_install_glslang)]

    translated_flavors = [flavor for flavor in flavors if flavor not in SPIRV_FLAVORS]
    if translated_flavors:
        compilers.append(
            _NeededCompiler(
                name="SPIRV-Cross",
                find_version=spirv_cross.version,
                how_to_install=remedies.how_to_install_spirv_cross,
                library_variable=spirv_cross.LIBRARY_VARIABLE,
                flavors=translated_flavors,
            )
        )
    if "dxbc" in flavors:
        compilers.append(
            _NeededCompiler(
                name="the DXBC compiler",
                find_version=dxbc.version,
                how_to_install=remedies.how_to_install_vkd3d,
                library_variable=dxbc.LIBRARY_VARIABLE,
                flavors=["dxbc"],
            )
        )
    return compilers


def _describe_obstacle(compiler: _NeededCompiler, cause: str) -> str:
    """The message for a missing compiler. Its first line is the cause, and the indented ones are the remedies."""
    lines = [cause]
    if compiler.flavors:
        lines += remedies.how_to_skip(compiler.flavors)
    lines += compiler.how_to_install()
    if compiler.library_variable is not None:
        lines += remedies.how_to_name_library(compiler.library_variable)
    return "\n    ".join(lines)
