"""The `.fo3d` language, which describes a 3D model: its mesh, its animations, and what can be attached to it.

    Model knight.fbx
    Include TEMPLATE_Human.fo3d SKIN pale
    Anim CritterStateAnim::Unarmed CritterActionAnim::Idle ModelFile Idle
    Layer 1
    Value 1 Attach sword.fbx Link Hand RotX 90

A file is a sequence of commands. Each is a keyword and a fixed number of arguments on the same line, and a line may
hold several. docs/models.md lists them all; the module `fo3d_source` deals with comments and included text.

The game dresses a model by giving each of its *layers* a *value*, such as 1 in the layer of the hand for a sword. A
*link* says what one value of one layer attaches or changes. The language has a state: `Layer` and `Value` select a
pair, `Root`, `Attach` or `AttachParticles` begins a link for it, and most other commands modify the current link. At
the start, that is the *root link*, which always applies to the model itself.

The game asks for an animation by a character's *state*, such as Unarmed, and its *action*, such as Idle. An `Anim` line
names the file and the clip to play for one such pair. The parsed file is called a *description*.
"""

import posixpath
import struct
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from gpubake.errors import BakeError
from gpubake.formats.fo3d_source import Fo3dSource
from gpubake.formats.ini import parse_number
from gpubake.formats.model_info import (
    Anim,
    AnimationAliasRow,
    AnimationLayerValueRow,
    AnimationSpeedRow,
    Cut,
    Description,
    EffectOverrideRow,
    Link,
    TextureOverrideRow,
)
from gpubake.formats.spelling import Spellings

MAX_ANIMATION = 0xFFFF
"""The largest number of a state or an action that the game loads."""

_STATE_ENUM = "CritterStateAnim"
_ACTION_ENUM = "CritterActionAnim"

_ALL = "All"  # as an argument it means every mesh, layer or shape; it is stored as an empty name
_ALL_SPELLING = Spellings([_ALL])
_NO_NAME = "-"
_NO_LAYER = -1
_MIN_ANIMATION_SPEED = 2.0**-128  # its reciprocal is too large for a 32-bit float

# Keywords that take one number, with the fields of the current `Link` that they set. A `+` or `*` may follow them.
_NUMBER_KEYWORDS = {
    "RotX": ["rot_x"],
    "RotY": ["rot_y"],
    "RotZ": ["rot_z"],
    "MoveX": ["move_x"],
    "MoveY": ["move_y"],
    "MoveZ": ["move_z"],
    "ScaleX": ["scale_x"],
    "ScaleY": ["scale_y"],
    "ScaleZ": ["scale_z"],
    "Scale": ["scale_x", "scale_y", "scale_z"],
    "Speed": ["speed"],
}

# Keywords without arguments, with the field of the `Description` that they set to True.
_FLAG_KEYWORDS = {
    "DisableShadow": "no_shadow",
    "DisableAnimationInterpolation": "nearest",
    "DisableBackwardAnim": "no_backward",
}

# All other keywords are in `_COMMANDS`, at the end of the file.


class EnumNames(Protocol):
    """The game's enums, whose members a description may use in place of integers."""

    def value(self, name: str) -> int:
        """The number of a member, written `Enum::Member`. Raises `BakeError` if there is no such member."""

    def allows(self, enum: str, value: int) -> bool:
        """Whether a number may be used as a member of an enum."""


def parse_fo3d(
    path: str, read: Callable[[str], bytes], enums: EnumNames, layer_count: int, texture_slot_count: int
) -> Description:
    """Parse the description at `path`. `read` gives the bytes of that file and of each include.

    The two counts are limits of the engine's build. Raises `BakeError`, with the place, at the first mistake. Whether
    the meshes, bones and clips that it names exist is not checked here.
    """
    source = Fo3dSource(read)
    parser = _Fo3dParser(source, enums, layer_count, texture_slot_count)
    try:
        parser.parse_file(path, substitutions=())
    except BakeError as error:
        if not source.place:
            raise
        raise BakeError(f"{source.place}: {error}") from None

    if not parser.description.model:
        raise BakeError("has no Model line")
    return parser.description


def resolve_relative_path(file: str, relative_path: str) -> str:
    """Resolve a path that is written in `file`, and so is relative to that file's folder. Either slash may be used."""
    joined = f"{posixpath.dirname(file)}/{relative_path}".replace("\\", "/")
    return posixpath.normpath(joined.lstrip("/"))


def _round_to_float32(number: float) -> float:
    try:
        rounded: float = struct.unpack("<f", struct.pack("<f", number))[0]
    except OverflowError:
        raise BakeError(f"{number:g} is too large for a 32-bit float") from None
    return rounded


def _parse_float(word: str) -> float:
    try:
        return _round_to_float32(parse_number(word))
    except ValueError:
        raise BakeError(f"{word!r} is not a number") from None


def _parse_name_list(word: str) -> list[str]:
    """Split a list such as `Hat-Brim`. `All` becomes an empty name."""
    names = [name for name in word.split("-") if name]
    for name in names:
        fault = _ALL_SPELLING.letter_case_fault(name)
        if fault:
            raise BakeError(fault)
    return ["" if name == _ALL else name for name in names]


def _parse_optional_name(word: str) -> str:
    return "" if word == _NO_NAME else word


def _take_arguments(keyword: str, count: int, words: deque[str]) -> list[str]:
    if len(words) < count:
        raise BakeError(f"{keyword} needs {count} more on its line, and has {len(words)}")
    return [words.popleft() for _ in range(count)]


class _Fo3dParser:
    """Carries out commands one after another, and so fills in `description`."""

    def __init__(self, source: Fo3dSource, enums: EnumNames, layer_count: int, texture_slot_count: int) -> None:
        self.description = Description()
        self._source = source
        self._enums = enums
        self._layer_count = layer_count
        self._texture_slot_count = texture_slot_count

        # What the commands so far have selected.
        self._layer = _NO_LAYER
        self._layer_value = 0
        self._link = self.description.root
        self._mesh = ""  # empty for all meshes

    def parse_file(self, path: str, substitutions: Sequence[tuple[str, str]]) -> None:
        """Carry out every command of the description's own file, or of an include."""
        for words in self._source.lines(path, substitutions):
            while words:
                self._run_command(words)

    def _run_command(self, words: deque[str]) -> None:
        """Take one command, with its arguments, from the front of what is left of a line, and carry it out."""
        keyword = words.popleft()
        operator = keyword[-1] if keyword[-1] in "+*" else ""
        stem = keyword.removesuffix(operator)

        if keyword in _COMMANDS:
            command = _COMMANDS[keyword]
            arguments = _take_arguments(keyword, command.argument_count, words)
            if command.takes_rest_of_line:
                arguments += words
                words.clear()
            command.method(self, *arguments)
        elif keyword in _FLAG_KEYWORDS:
            setattr(self.description, _FLAG_KEYWORDS[keyword], True)
        elif stem in _NUMBER_KEYWORDS:
            [argument] = _take_arguments(keyword, 1, words)
            self._change_numbers(_NUMBER_KEYWORDS[stem], operator, _parse_float(argument))
        else:
            known = Spellings([*_NUMBER_KEYWORDS, *_FLAG_KEYWORDS, *_COMMANDS])
            advice = known.letter_case_fault(stem) or known.typo_fault(stem)
            raise BakeError(advice or f"{keyword!r} is no word of the .fo3d language")

    def _change_numbers(self, fields: list[str], operator: str, operand: float) -> None:
        """Set, add to or multiply fields of the current link. One that is still 0 was never set, and is just set."""
        for field in fields:
            current = getattr(self._link, field)
            if not operator or not current:
                result = operand
            elif operator == "*":
                result = current * operand
            else:
                result = current + operand
            setattr(self._link, field, _round_to_float32(result))

    # Arguments

    def _parse_integer(self, word: str) -> int:
        """Read a number, which loses any fraction, or the name of an enum's member."""
        try:
            number = int(parse_number(word))
        except ValueError:
            return self._enums.value(word)
        if not -(2**31) <= number < 2**31:
            raise BakeError(f"{word} is too large for a 32-bit integer")
        return number

    def _parse_index(self, word: str, count: int, subject: str) -> int:
        index = self._parse_integer(word)
        if not 0 <= index < count:
            raise BakeError(f"the {subject} is {index}; it must be from 0 to {count - 1}")
        return index

    def _parse_layer(self, word: str) -> int:
        return self._parse_index(word, self._layer_count, "layer")

    def _parse_animation_member(self, enum: str, word: str) -> int:
        """Read a state or an action, depending on `enum`."""
        number = self._parse_integer(word)
        if not self._enums.allows(enum, number):
            raise BakeError(f"{word} is no value of {enum}")
        if not 0 <= number <= MAX_ANIMATION:
            raise BakeError(f"the {enum} {word} is not from 0 to {MAX_ANIMATION}, which is all that the game loads")
        return number

    def _parse_state(self, word: str) -> int:
        return self._parse_animation_member(_STATE_ENUM, word)

    def _parse_action(self, word: str) -> int:
        return self._parse_animation_member(_ACTION_ENUM, word)

    def _resolve(self, relative_path: str) -> str:
        return resolve_relative_path(self._source.current_path, relative_path)

    # Commands about the whole model

    def _model(self, file: str) -> None:
        self.description.model = self._resolve(file)

    def _include(self, file: str, *names_and_values: str) -> None:
        if len(names_and_values) % 2:
            raise BakeError(f"the argument {names_and_values[-1]} of Include has no value")
        substitutions = list(zip(names_and_values[::2], names_and_values[1::2], strict=True))
        self.parse_file(self._resolve(file), substitutions)

    def _rotation_bone(self, bone: str) -> None:
        self.description.rotation_bone = bone

    def _fast_transition_bone(self, bone: str) -> None:
        self.description.fast_bones.append(bone)

    def _subset(self, _number: str) -> None:
        """`Subset` is obsolete, and has no effect."""

    # Commands that select or begin a link

    def _select_link(self, link: Link) -> None:
        self._link = link
        self._mesh = ""

    def _leave_link(self) -> None:
        """Select a link that belongs to nothing, so that changes are read and dropped until the next link begins."""
        self._select_link(Link())

    def _begin_link(self, child: str = "", particles: bool = False) -> None:
        if self._layer == _NO_LAYER or not self._layer_value:
            raise BakeError("a Layer, and a Value other than 0, must come before this")
        link = Link(self._layer, self._layer_value, child=child, particles=particles, place=self._source.place)
        self.description.links.append(link)
        self._select_link(link)

    def _select_layer(self, layer: str) -> None:
        self._layer = self._parse_layer(layer)
        self._leave_link()

    def _select_value(self, value: str) -> None:
        self._layer_value = self._parse_integer(value)
        self._leave_link()

    def _root(self) -> None:
        """Begin a link that changes the model itself. Before any `Layer`, go back to the root link instead."""
        if self._layer == _NO_LAYER:
            self._select_link(self.description.root)
        else:
            self._begin_link()

    def _attach(self, file: str) -> None:
        self._begin_link(self._resolve(file))

    def _attach_particles(self, path: str) -> None:
        self._begin_link(path, particles=True)

    # Commands that modify the current link

    def _link_to_bone(self, bone: str) -> None:
        if self._link is not self.description.root:
            self._link.bone = bone

    def _select_mesh(self, mesh: str) -> None:
        self._mesh = "" if mesh == _ALL else mesh

    def _texture(self, slot: str, file: str) -> None:
        slot_index = self._parse_index(slot, self._texture_slot_count, "texture's slot")
        self._link.textures.append(TextureOverrideRow(file, self._mesh, slot_index))

    def _effect(self, path: str) -> None:
        self._link.effects.append(EffectOverrideRow(path, self._mesh))

    def _disable_layers(self, layers: str) -> None:
        self._link.disabled_layers += [self._parse_layer(word) for word in layers.split("-") if word]

    def _disable_meshes(self, meshes: str) -> None:
        self._link.hidden += _parse_name_list(meshes)

    def _cut(self, file: str, layers: str, shapes: str, first_bone: str, second_bone: str, unskin_shape: str) -> None:
        """Have the current link cut the `shapes` of a file out of the meshes of some layers, such as hair under a hat.

        Among the layers, `All` means all but the current one. The game moves skin weights between the two bones for the
        vertices that `unskin_shape` picks out; a `~` before its name swaps its inside and outside.
        """
        layer_numbers = []
        for word in _parse_name_list(layers):
            if word:
                layer_numbers.append(self._parse_layer(word))
            else:
                layer_numbers += [layer for layer in range(self._layer_count) if layer != self._layer]

        cut = Cut(
            file=self._resolve(file),
            layers=layer_numbers,
            shapes=_parse_name_list(shapes),
            unskin_bones=(_parse_optional_name(first_bone), _parse_optional_name(second_bone)),
            unskin_shape=_parse_optional_name(unskin_shape).removeprefix("~"),
            reverted=unskin_shape.startswith("~"),
        )
        self._link.cuts.append(cut)

    # Commands about animations

    def _anim(self, state: str, action: str, file: str, clip: str) -> None:
        anim = Anim(self._parse_state(state), self._parse_action(action), file, clip, self._source.place)
        self.description.anims.append(anim)

    def _allow_animation_geometry(self, file: str) -> None:
        """As in `Anim`, the file is relative to the description itself, even if an include names it."""
        self.description.allowed_geometry.append(resolve_relative_path(self._source.main_path, file))

    def _anim_speed(self, state: str, action: str, speed: str) -> None:
        factor = _parse_float(speed)
        if factor <= _MIN_ANIMATION_SPEED:
            raise BakeError(f"AnimSpeed is {speed}; it must be above 0")
        self.description.speeds.append(AnimationSpeedRow(self._parse_state(state), self._parse_action(action), factor))

    def _anim_layer_value(self, state: str, action: str, layer: str, value: str) -> None:
        layer_number = self._parse_layer(layer)
        layer_value = self._parse_integer(value)
        row = AnimationLayerValueRow(self._parse_state(state), self._parse_action(action), layer_number, layer_value)
        self.description.layer_values.append(row)

    def _state_anim_equal(self, alias: str, state: str) -> None:
        self.description.state_aliases.append(AnimationAliasRow(self._parse_state(alias), self._parse_state(state)))

    def _action_anim_equal(self, alias: str, action: str) -> None:
        self.description.action_aliases.append(AnimationAliasRow(self._parse_action(alias), self._parse_action(action)))


class _Fo3dCommand(NamedTuple):
    """How a keyword is carried out."""

    method: Callable[..., None]  # of `_Fo3dParser`; it gets the arguments as strings
    argument_count: int
    takes_rest_of_line: bool = False  # as further arguments


# In alphabetical order, which decides what is suggested for a typo that is like two of them.
_COMMANDS = {
    "ActionAnimEqual": _Fo3dCommand(_Fo3dParser._action_anim_equal, 2),
    "AllowAnimationGeometry": _Fo3dCommand(_Fo3dParser._allow_animation_geometry, 1),
    "Anim": _Fo3dCommand(_Fo3dParser._anim, 4),
    "AnimLayerValue": _Fo3dCommand(_Fo3dParser._anim_layer_value, 4),
    "AnimSpeed": _Fo3dCommand(_Fo3dParser._anim_speed, 3),
    "Attach": _Fo3dCommand(_Fo3dParser._attach, 1),
    "AttachParticles": _Fo3dCommand(_Fo3dParser._attach_particles, 1),
    "Cut": _Fo3dCommand(_Fo3dParser._cut, 6),
    "DisableLayer": _Fo3dCommand(_Fo3dParser._disable_layers, 1),
    "DisableMesh": _Fo3dCommand(_Fo3dParser._disable_meshes, 1),
    "Effect": _Fo3dCommand(_Fo3dParser._effect, 1),
    "FastTransitionBone": _Fo3dCommand(_Fo3dParser._fast_transition_bone, 1),
    "Include": _Fo3dCommand(_Fo3dParser._include, 1, takes_rest_of_line=True),
    "Layer": _Fo3dCommand(_Fo3dParser._select_layer, 1),
    "Link": _Fo3dCommand(_Fo3dParser._link_to_bone, 1),
    "Mesh": _Fo3dCommand(_Fo3dParser._select_mesh, 1),
    "Model": _Fo3dCommand(_Fo3dParser._model, 1),
    "Root": _Fo3dCommand(_Fo3dParser._root, 0),
    "RotationBone": _Fo3dCommand(_Fo3dParser._rotation_bone, 1),
    "StateAnimEqual": _Fo3dCommand(_Fo3dParser._state_anim_equal, 2),
    "Subset": _Fo3dCommand(_Fo3dParser._subset, 1),
    "Texture": _Fo3dCommand(_Fo3dParser._texture, 2),
    "Value": _Fo3dCommand(_Fo3dParser._select_value, 1),
}
