"""The form in which `gpubake inspect` describes a file."""

from collections.abc import Mapping
from typing import Any

Summary = dict[str, Any]
"""What one file holds, in values that JSON can spell.

The first key is `kind`, which names the format for the user. The other keys depend on the format, and are printed as
they are spelled, in their order. A list is printed a row to a line, and a tuple, such as a size, on one line.
"""

SummaryRow = dict[str, Any]
"""One row of a list in a `Summary`. Rows that all have the same keys are printed as a table."""


def name_value_rows(values: Mapping[str, str]) -> list[SummaryRow]:
    """The rows of a table with the two columns `name` and `value`."""
    return [{"name": name, "value": value} for name, value in values.items()]
