"""What the checks of a shader's interface have in common. Its interface is its inputs, outputs and resources."""

from collections.abc import Sequence

from gpubake.formats.spirv import SAMPLER, UNIFORM_BLOCK, ShaderVariable

RESOURCE_KINDS = (SAMPLER, UNIFORM_BLOCK)  # those that the game can fill

ShaderVariables = Sequence[ShaderVariable]


class InterfaceError(Exception):
    """The game or a driver would refuse a variable of a stage.

    `fault` goes on from the variable's name, as in "is never used; remove it".
    """

    def __init__(self, stage: str, variable: ShaderVariable, fault: str) -> None:
        super().__init__(stage, variable, fault)
        self.stage = stage
        self.variable = variable
        self.fault = fault


def variables_of_kind(variables: ShaderVariables, kind: str) -> list[ShaderVariable]:
    """The variables of one kind, in the order of their bindings or locations."""
    of_kind = [variable for variable in variables if variable.kind == kind]
    return sorted(of_kind, key=lambda variable: variable.slot)
