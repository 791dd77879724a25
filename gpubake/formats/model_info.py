"""`LFMODINF`, schemas 1 and 3: a baked `.fo3d`, which is its description and then its rig."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

from gpubake.formats.cursor import Cursor, require
from gpubake.formats.records import pack_record, read_record
from gpubake.formats.rig import Rig, read_rig

SIGNATURE = b"LFMODINF"

_UNSTORED = frozenset(["place", "allowed_geometry"])
_OMITTED = {1: _UNSTORED | {"bounds"}, 3: _UNSTORED}

AABB = tuple[float, float, float, float, float, float]
"""The least x, y and z, and then the greatest."""


@dataclass
class Cut:
    file: str
    layers: list[int]
    shapes: list[str]
    unskin_bones: tuple[str, str]
    unskin_shape: str
    reverted: bool


@dataclass
class LinkBounds:
    union: AABB
    clips: list[tuple[int, int, float, float, float, float, float, float]]  # a state, an action and a box


@dataclass
class Link:
    """What a layer's value adds or changes. A mesh's name is empty for all meshes, and a number 0 for no change."""

    layer: int = 0
    value: int = 0
    bone: str = ""
    child: str = ""
    particles: bool = False
    rot_x: float = 0
    rot_y: float = 0
    rot_z: float = 0
    move_x: float = 0
    move_y: float = 0
    move_z: float = 0
    scale_x: float = 0
    scale_y: float = 0
    scale_z: float = 0
    speed: float = 0
    disabled_layers: list[int] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    textures: list[tuple[str, str, int]] = field(default_factory=list)  # a file, a mesh and a slot
    effects: list[tuple[str, str]] = field(default_factory=list)  # a file and a mesh
    cuts: list[Cut] = field(default_factory=list)
    bounds: LinkBounds | None = None
    place: str = ""  # of its first line, for messages

    @property
    def has_geometry(self) -> bool:
        return bool(self.child) and not self.particles


@dataclass
class Anim:
    state: int
    action: int
    file: str  # these two are as written
    clip: str
    place: str = ""


@dataclass
class Description:
    model: str = ""
    nearest: bool = False  # keys are not interpolated
    no_backward: bool = False
    no_shadow: bool = False
    reserved: tuple[int, int, int, int] = (0, 0, 0, 0)
    rotation_bone: str = ""
    root: Link = field(default_factory=Link)
    links: list[Link] = field(default_factory=list)
    anims: list[Anim] = field(default_factory=list)
    speeds: list[tuple[int, int, float]] = field(default_factory=list)  # each after a state and an action
    layer_values: list[tuple[int, int, int, int]] = field(default_factory=list)  # a layer and its value, likewise
    fast_bones: list[str] = field(default_factory=list)
    state_aliases: list[tuple[int, int]] = field(default_factory=list)  # from, to
    action_aliases: list[tuple[int, int]] = field(default_factory=list)
    allowed_geometry: list[str] = field(default_factory=list)


def encode_model_info(description: Description, rig: bytes, schema: int) -> bytes:
    head = SIGNATURE + struct.pack("<HH", schema, 0)
    return b"".join([head, pack_record(description, _OMITTED[schema]), struct.pack("<Q", len(rig)), rig])


def as_box(numbers: Iterable[float]) -> AABB:
    return cast(AABB, tuple(numbers))


def is_sound(box: AABB) -> bool:
    return all(low <= high for low, high in zip(box[:3], box[3:], strict=True)) and box[:3] != box[3:]


def read_model_info(data: bytes) -> tuple[int, Description, Rig]:
    """With its schema."""
    cursor = Cursor(data)
    schema = cursor.header(SIGNATURE, *_OMITTED)
    description = read_record(cursor, Description, _OMITTED[schema])
    rig = read_rig(cursor.take(cursor.read("Q")[0]))
    cursor.finish()
    pairs = {(anim.state, anim.action) for anim in description.anims}
    require(description.model and pairs == {row[:2] for row in rig.bindings}, "the description does not fit its rig")
    for link in (description.root, *description.links) if schema == 3 else ():
        require(link.has_geometry == bool(link.bounds), f"the link {link.child!r} must have bounds if it has geometry")
        if link.bounds:
            sound = is_sound(link.bounds.union) and all(is_sound(row[2:]) for row in link.bounds.clips)
            known = sorted(row[:2] for row in link.bounds.clips) == sorted(pairs)
            require(sound and known, f"the link {link.child!r} lacks a proper box for each animation")
    return schema, description, rig
