"""The rules for the members that scripts give to an enum: their values, and the integer type that holds those.

A script adds one member with each `///@ Enum` comment, which is called a *tag*. The tag may give a number or not. An
enum is *built in* if the C++ sources declare it; otherwise its first tag creates it.
"""

from collections.abc import Iterator, Mapping, Sequence

from gpubake.errors import BakeError
from gpubake.metadata.declarations import EnumMemberDeclaration

_INT32_MAX = 2**31 - 1
_UINT16_MAX = 0xFFFF
_UINT8_MAX = 0xFF


class EnumMembers:
    """The members of one enum. No two may have the same name or the same value."""

    def __init__(self, enum: str, values_by_name: Mapping[str, int]) -> None:
        self._enum = enum
        self._values_by_name = dict(values_by_name)
        self._names_by_value = {value: name for name, value in values_by_name.items()}

    def add(self, name: str, value: int) -> None:
        """Add a member. Raises `BakeError` if its name or its value is taken."""
        if name in self._values_by_name:
            raise BakeError(f"{self._enum} already has {name}")
        if value in self._names_by_value:
            raise BakeError(f"{name} would be {value}, which in {self._enum} is already {self._names_by_value[value]}")
        self._values_by_name[name] = value
        self._names_by_value[value] = name

    def assign_values(
        self, new_members: Sequence[EnumMemberDeclaration]
    ) -> Iterator[tuple[EnumMemberDeclaration, int]]:
        """Yield each new member with the value that it should get. This adds none of them.

        Those without a number count on from the largest value of all, even if a later tag gives that. They start at 0
        at the least.
        """
        given_values = [member.value for member in new_members if member.value is not None]
        largest = max([-1, *self._names_by_value, *given_values])
        for member in new_members:
            if member.value is None:
                largest += 1
                yield member, largest
            else:
                yield member, member.value

    def underlying_type(self) -> str:
        """The first of uint8, uint16 and int32 that holds every member's value."""
        smallest = min(self._names_by_value, default=0)
        largest = max(self._names_by_value, default=0)
        if smallest < 0 or largest > _UINT16_MAX:
            return "int32"
        return "uint16" if largest > _UINT8_MAX else "uint8"


def check_member_value(name: str, value: int, is_built_in_enum: bool) -> None:
    """Raise `BakeError` if a value is past int32, or if a member `None` is positive in an enum that is not built in."""
    is_positive_none = name == "None" and value > 0 and not is_built_in_enum
    if value > _INT32_MAX or is_positive_none:
        limit = 0 if name == "None" else _INT32_MAX
        raise BakeError(f"{name} would be {value}, and must be {limit} at most")
