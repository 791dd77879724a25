"""`LFMODINF`, schemas 1 and 3: a baked `.fo3d`, which is a model's description and then its *rig* (skeleton and clips).

    "LFMODINF", u16 schema, u16 flags (0)
    a `Description`
    u64 size, and the rig, which the module `rig` describes

The dataclasses and rows below are the layout: the module `records` stores their fields in order, each by its
annotation. So the order and the types of the fields are fixed by the engine. `gpubake inspect` shows the names of the
dataclasses' fields. Schema 1 lacks `Link.bounds`.

The game dresses a model by giving each of its *layers*, such as the hand, a *value*, such as a sword. A *link* says
what one value of one layer attaches or changes. The game asks for an animation by a pair of numbers: a *state*, such as
being unarmed, and an *action*, such as walking. What it then plays is a *clip*, an animation in a model file.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from gpubake.formats.cursor import Cursor, require
from gpubake.formats.records import pack_record, read_record
from gpubake.formats.rig import Rig, read_rig

SIGNATURE = b"LFMODINF"

_NEVER_STORED_FIELDS = frozenset(["place", "allowed_geometry"])  # only the baker needs them
_OMITTED_FIELDS_BY_SCHEMA = {1: _NEVER_STORED_FIELDS | {"bounds"}, 3: _NEVER_STORED_FIELDS}

AABB = tuple[float, float, float, float, float, float]
"""The least x, y and z, and then the greatest."""


# The rows of a description's tables. They are flat named tuples: `records` packs a row of numbers with a single call,
# and `gpubake inspect` shows a row without its fields' names.


class TextureOverrideRow(NamedTuple):
    """A `Texture` command: a texture that a link gives to a mesh."""

    file: str  # as written
    mesh: str
    slot: int  # which of the mesh's textures it replaces


class EffectOverrideRow(NamedTuple):
    """An `Effect` command: the effect with which a link has a mesh drawn."""

    file: str
    mesh: str


class AnimationBoundsRow(NamedTuple):
    """The AABB of an attachment while the animation of a state and an action plays."""

    state: int
    action: int
    min_x: float
    min_y: float
    min_z: float
    max_x: float
    max_y: float
    max_z: float

    @property
    def box(self) -> AABB:
        """The row's six coordinates."""
        return self.min_x, self.min_y, self.min_z, self.max_x, self.max_y, self.max_z


class AnimationSpeedRow(NamedTuple):
    """An `AnimSpeed` command: a factor on the speed of one animation."""

    state: int
    action: int
    factor: float


class AnimationLayerValueRow(NamedTuple):
    """An `AnimLayerValue` command: the value that a layer has while one animation plays."""

    state: int
    action: int
    layer: int
    value: int


class AnimationAliasRow(NamedTuple):
    """A `StateAnimEqual` or `ActionAnimEqual` command: one state or action stands for another."""

    requested: int  # what the game asks for
    played: int  # what it gets instead


@dataclass
class Cut:
    """Has the game cut the shapes of another model out of the meshes of some layers, such as hair under a hat."""

    file: str  # the model that has the shapes
    layers: list[int]  # whose meshes are cut
    shapes: list[str]  # meshes of `file`; an empty name means all of them
    unskin_bones: tuple[str, str]  # between which the game moves skin weights; both empty if it should not
    unskin_shape: str  # the mesh of `file` that decides for which vertices it does so; may be empty
    reverted: bool  # the unskin shape was written with a `~`, which swaps its inside and outside


@dataclass
class LinkBounds:
    """Where the mesh that a link attaches can be, in the model's space."""

    union: AABB  # at rest and in all animations
    clips: list[AnimationBoundsRow]  # one for each animation


@dataclass
class Link:
    """What one value of one layer attaches to a model, or changes in it.

    An empty name of a mesh means all meshes. A rotation, move, scale or speed of 0 means no change.
    """

    layer: int = 0
    value: int = 0
    bone: str = ""  # on which the child hangs; without one, the child's own skeleton follows the model's clips
    child: str = ""  # the path of what is attached; empty if the link changes the model itself
    particles: bool = False  # the child is a particle system
    rot_x: float = 0  # in degrees
    rot_y: float = 0
    rot_z: float = 0
    move_x: float = 0
    move_y: float = 0
    move_z: float = 0
    scale_x: float = 0
    scale_y: float = 0
    scale_z: float = 0
    speed: float = 0  # a factor on the speed of animations
    disabled_layers: list[int] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # the names of meshes that are not drawn
    textures: list[TextureOverrideRow] = field(default_factory=list)
    effects: list[EffectOverrideRow] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)
    bounds: LinkBounds | None = None  # in schema 3, there if and only if the link `has_geometry`
    place: str = ""  # of the line that begins it, for messages

    @property
    def has_geometry(self) -> bool:
        """Whether the link attaches a mesh or another description."""
        return bool(self.child) and not self.particles


@dataclass
class Anim:
    """An `Anim` line: the clip that plays for a state and an action."""

    state: int
    action: int
    file: str  # as written: a relative path, or `ModelFile` for the model's own file
    clip: str  # as written: a `~` before the name plays it backwards
    place: str = ""  # of the line, for messages


@dataclass
class Description:
    """All that a `.fo3d` and its includes say about a model."""

    model: str = ""  # the path of its mesh
    nearest: bool = False  # the game shows the nearest keyframe, and does not interpolate
    no_backward: bool = False  # `DisableBackwardAnim`
    no_shadow: bool = False  # `DisableShadow`
    reserved: tuple[int, int, int, int] = (0, 0, 0, 0)  # older engines kept sizes of the model's sprite here
    rotation_bone: str = ""  # `RotationBone`
    root: Link = field(default_factory=Link)  # always applies, whatever values the layers have
    links: list[Link] = field(default_factory=list)
    anims: list[Anim] = field(default_factory=list)  # of several for one state and action, the first counts
    speeds: list[AnimationSpeedRow] = field(default_factory=list)
    layer_values: list[AnimationLayerValueRow] = field(default_factory=list)
    fast_bones: list[str] = field(default_factory=list)  # `FastTransitionBone`
    state_aliases: list[AnimationAliasRow] = field(default_factory=list)
    action_aliases: list[AnimationAliasRow] = field(default_factory=list)
    allowed_geometry: list[str] = field(default_factory=list)  # files of clips that may hold meshes too


class BakedModelInfo(NamedTuple):
    """The content of a baked `.fo3d`."""

    schema: int
    description: Description
    rig: Rig


def as_box(numbers: Iterable[float]) -> AABB:
    """Make an AABB of six numbers. Their count is not checked."""
    return cast(AABB, tuple(numbers))


def is_valid_box(box: AABB) -> bool:
    """Whether a box is valid: it is inverted along no axis, and is more than a point."""
    least = box[:3]
    greatest = box[3:]
    return all(low <= high for low, high in zip(least, greatest, strict=True)) and least != greatest


def encode_model_info(description: Description, rig: bytes, schema: int) -> bytes:
    """Write a baked `.fo3d` of schema 1 or 3. `rig` is a result of `rig.encode_rig`."""
    header = SIGNATURE + struct.pack("<HH", schema, 0)
    record = pack_record(description, _OMITTED_FIELDS_BY_SCHEMA[schema])
    return b"".join([header, record, struct.pack("<Q", len(rig)), rig])


def read_model_info(data: bytes) -> BakedModelInfo:
    """Read a baked `.fo3d`. Raises `BakeError` if it is damaged, or if its parts do not fit each other."""
    cursor = Cursor(data)
    schema = cursor.read_schema_header(SIGNATURE, *_OMITTED_FIELDS_BY_SCHEMA)
    description = read_record(cursor, Description, _OMITTED_FIELDS_BY_SCHEMA[schema])
    [rig_size] = cursor.read("Q")
    rig = read_rig(cursor.take(rig_size))
    cursor.expect_end()

    animations = {(anim.state, anim.action) for anim in description.anims}
    bound_animations = {(binding.state, binding.action) for binding in rig.bindings}
    require(description.model and animations == bound_animations, "the description does not fit its rig")

    if "bounds" not in _OMITTED_FIELDS_BY_SCHEMA[schema]:
        for link in (description.root, *description.links):
            _check_link_bounds(link, animations)
    return BakedModelInfo(schema, description, rig)


def _check_link_bounds(link: Link, animations: set[tuple[int, int]]) -> None:
    """Require that just the links with geometry have bounds, with a valid box for each state and action."""
    require(link.has_geometry == bool(link.bounds), f"the link {link.child!r} must have bounds if it has geometry")
    if not link.bounds:
        return

    boxes = [link.bounds.union, *(row.box for row in link.bounds.clips)]
    bounded_animations = [(row.state, row.action) for row in link.bounds.clips]
    is_complete = sorted(bounded_animations) == sorted(animations)
    require(
        is_complete and all(map(is_valid_box, boxes)), f"the link {link.child!r} lacks a proper box for each animation"
    )
