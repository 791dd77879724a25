"""One object of a SPARK effect, as the readers give it and the writer takes it."""

from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, repr=False, slots=True)
class SparkObject:
    """A system, group, emitter or other object. Two objects are equal only if they are the same one.

    `values` is keyed by the field names of `schema.OBJECT_TYPES`. A vector or an array is a tuple, a colour is the
    integer 0xRRGGBBAA, and a reference is the object itself or None.
    """

    type_name: str
    values: dict[str, Any]

    def __getitem__(self, field_name: str) -> Any:
        return self.values[field_name]

    def __repr__(self) -> str:
        name = self.values.get("name")
        return f"{self.type_name} {name!r}" if name else self.type_name


class OriginZone(SparkObject):
    """The one point at the origin that stands for every zone that a source leaves out."""
