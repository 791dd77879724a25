"""The kinds of tag that scripts may have, and what differs between the engine's revisions (see docs/metadata.md).

A *tag* is a comment that starts with `///@` and declares something to the engine. The *metadata* is what the tags are
baked into: a `.fometa` file for each side.
"""

from typing import NamedTuple

SCRIPT_TAG_KINDS = (
    "Enum",
    "Entity",
    "EntityHolder",
    "FixedType",
    "ValueType",
    "RefType",
    "Property",
    "Event",
    "RemoteCall",
    "Setting",
    "MigrationRule",
)
"""The tags that a script may have. They take effect in this order, so a tag can refer to those of earlier kinds."""

_FILE_VERSION_OF_2026_08 = 1


class Dialect(NamedTuple):
    """The forms of the tags that one engine accepts."""

    file_version: int  # of its `.fometa` files
    has_migration_actions: bool | None  # whether a MigrationRule names an action, such as Transform; None if not known


def is_after_2026_08(file_version: int) -> bool:
    """Whether metadata of this file version belongs to an engine that is later than the 2026.08 profile."""
    return file_version > _FILE_VERSION_OF_2026_08
