"""The `.fo3d` language: words that describe a model, its layers and its animations."""

import posixpath
import struct
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Protocol

from gpubake.errors import BakeError, within
from gpubake.formats.ini import parse_number
from gpubake.formats.mishaps import check_no_conflict
from gpubake.formats.model_info import Anim, Cut, Description, Link
from gpubake.formats.spelling import Spellings, unseen_fault

MAX_INCLUDE_DEPTH, MAX_BYTES = 64, 8 << 20  # the second with every include written out

MAX_ANIMATION = 0xFFFF

_ALL = Spellings(["All"])

_STATE, _ACTION = "CritterStateAnim", "CritterActionAnim"
_NUMBERS = {f"{kind}{axis}": [f"{kind}_{axis}".lower()] for kind in ("Rot", "Move", "Scale") for axis in "XYZ"}
_NUMBERS |= {"Scale": ["scale_x", "scale_y", "scale_z"], "Speed": ["speed"]}
_SWITCHES = {
    "DisableShadow": "no_shadow",
    "DisableAnimationInterpolation": "nearest",
    "DisableBackwardAnim": "no_backward",
}


class EnumNames(Protocol):
    """The game's enums."""

    def value(self, name: str) -> int: ...
    def allows(self, enum: str, value: int) -> bool: ...


def beside(file: str, written: str) -> str:
    """The path that is meant by `written` in `file`."""
    return posixpath.normpath(f"{posixpath.dirname(file)}/{written}".replace("\\", "/").lstrip("/"))


def _single(number: float) -> float:
    try:
        rounded: float = struct.unpack("<f", struct.pack("<f", number))[0]
    except OverflowError:
        raise BakeError(f"{number:g} is too large for a 32-bit float") from None
    return rounded


def _listed(word: str) -> list[str]:
    """`All` is stored as an empty name."""
    for fault in filter(None, map(_ALL.fault, word.split("-"))):
        raise BakeError(fault)
    return ["" if part == "All" else part for part in word.split("-") if part]


class _Parser:
    """A command is a method `_do_<Word>` whose parameters are the words that follow it."""

    def __init__(self, read: Callable[[str], bytes], names: EnumNames, layers: int, textures: int) -> None:
        self.description, self._read, self._names = Description(), read, names
        self._layers, self._textures, self._budget = layers, textures, MAX_BYTES
        self._link, self._layer, self._value, self._mesh = self.description.root, -1, 0, ""
        self._files: list[str] = []  # being read, the innermost last
        self._place = ""

    def read_file(self, path: str, arguments: Sequence[str]) -> None:
        if path in self._files or len(self._files) > MAX_INCLUDE_DEPTH:
            fault = "go round in a circle" if path in self._files else f"are more than {MAX_INCLUDE_DEPTH} deep"
            raise BakeError(f"the includes {fault}: {' > '.join([*self._files, path])}")
        if b"\0" in (data := self._read(path)):
            raise BakeError(f"{path} holds zero bytes, so it is binary or UTF-16; save it as UTF-8 text")
        with within(path) if self._files else nullcontext():
            check_no_conflict(data)
        text = data.decode("utf-8-sig", "surrogateescape")
        self._spend(len(text) + 64)
        for name, value in zip(arguments[::2], arguments[1::2], strict=True):
            self._spend(text.count(f"%{name}%") * len(value) + len(text) // 64)
            text = text.replace(f"%{name}%", value)
        self._files.append(path)
        for number, line in enumerate(text.encode("utf-8", "surrogateescape").splitlines(), 1):
            code = line.partition(b"#")[0].partition(b";")[0]
            words = deque(word.decode("utf-8", "surrogateescape") for word in code.split())
            self._place = f"{path}, line {number}" if len(self._files) > 1 else f"line {number}"
            if fault := unseen_fault(" ".join(words)):
                raise BakeError(fault)
            while words:
                self._command(words.popleft(), words)
        self._files.pop()

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise BakeError(f"with its includes, it is past the limit of {MAX_BYTES >> 20} MB")

    def explain(self, error: BakeError) -> BakeError:
        return BakeError(f"{self._place}: {error}") if self._place else error

    def _command(self, word: str, words: deque[str]) -> None:
        stem = word[:-1] if word[-1] in "+*" else word
        method = getattr(self, f"_do_{word}", None)
        if not (method or stem in _NUMBERS or word in _SWITCHES):
            known = Spellings([*_NUMBERS, *_SWITCHES, *(name[4:] for name in dir(self) if name.startswith("_do_"))])
            raise BakeError(known.fault(stem) or known.near_miss(stem) or f"{word!r} is no word of the .fo3d language")
        wanted = method.__code__.co_argcount - 1 if method else int(stem in _NUMBERS)
        if len(words) < wanted:
            raise BakeError(f"{word} needs {wanted} more on its line, and has {len(words)}")
        arguments = [words.popleft() for _ in range(len(words) if word == "Include" else wanted)]
        if method:
            method(*arguments)
        elif word in _SWITCHES:
            setattr(self.description, _SWITCHES[word], True)
        else:
            number = self._float(arguments[0])
            for name in _NUMBERS[stem]:
                old = getattr(self._link, name) if word != stem else 0  # 0 is a value that was never set
                setattr(
                    self._link, name, _single((old * number if word[-1] == "*" else old + number) if old else number)
                )

    def _float(self, word: str) -> float:
        try:
            return _single(parse_number(word))
        except ValueError:
            raise BakeError(f"{word!r} is not a number") from None

    def _integer(self, word: str) -> int:
        with suppress(ValueError):
            if not -(2**31) <= (number := int(parse_number(word))) < 2**31:
                raise BakeError(f"{word} is too large for a 32-bit integer")
            return number
        return self._names.value(word)

    def _below(self, word: str, count: int, what: str) -> int:
        if not 0 <= (number := self._integer(word)) < count:
            raise BakeError(f"the {what} is {number}; it must be from 0 to {count - 1}")
        return number

    def _member(self, enum: str, word: str) -> int:
        if not self._names.allows(enum, number := self._integer(word)):
            raise BakeError(f"{word} is no value of {enum}")
        if not 0 <= number <= MAX_ANIMATION:
            raise BakeError(f"the {enum} {word} is not from 0 to {MAX_ANIMATION}, which is all that the game loads")
        return number

    def _pair(self, state: str, action: str) -> tuple[int, int]:
        return self._member(_STATE, state), self._member(_ACTION, action)

    def _begin_link(self, child: str = "", particles: bool = False) -> None:
        if self._layer < 0 or not self._value:
            raise BakeError("a Layer, and a Value other than 0, must come before this")
        self._link, self._mesh = Link(self._layer, self._value, "", child, particles, place=self._place), ""
        self.description.links.append(self._link)

    def _do_Model(self, file: str) -> None:
        self.description.model = beside(self._files[-1], file)

    def _do_Include(self, file: str, *arguments: str) -> None:
        if len(arguments) % 2:
            raise BakeError(f"the argument {arguments[-1]} of Include has no value")
        self.read_file(beside(self._files[-1], file), arguments)

    def _do_Mesh(self, name: str) -> None:
        self._mesh = "" if name == "All" else name

    def _do_Subset(self, _: str) -> None:
        """Obsolete, and without effect."""

    def _do_Layer(self, layer: str) -> None:
        """Until a link begins, what would change one is read and dropped."""
        self._layer, self._link, self._mesh = self._below(layer, self._layers, "layer"), Link(), ""

    def _do_Value(self, value: str) -> None:
        self._value, self._link, self._mesh = self._integer(value), Link(), ""

    def _do_Root(self) -> None:
        if self._layer < 0:
            self._link, self._mesh = self.description.root, ""
        else:
            self._begin_link()

    def _do_Attach(self, file: str) -> None:
        self._begin_link(beside(self._files[-1], file))

    def _do_AttachParticles(self, file: str) -> None:
        self._begin_link(file, particles=True)

    def _do_Link(self, bone: str) -> None:
        if self._link is not self.description.root:
            self._link.bone = bone

    def _do_Cut(self, file: str, layers: str, shapes: str, first: str, second: str, shape: str) -> None:
        others = [layer for layer in range(self._layers) if layer != self._layer]
        groups = ([self._below(word, self._layers, "layer")] if word else others for word in _listed(layers))
        first, second, shape = ("" if word == "-" else word for word in (first, second, shape))
        path, numbers = beside(self._files[-1], file), [layer for group in groups for layer in group]
        self._link.cuts.append(
            Cut(path, numbers, _listed(shapes), (first, second), shape.removeprefix("~"), shape[:1] == "~")
        )

    def _do_DisableLayer(self, layers: str) -> None:
        self._link.disabled_layers += (self._below(word, self._layers, "layer") for word in layers.split("-") if word)

    def _do_DisableMesh(self, names: str) -> None:
        self._link.hidden += _listed(names)

    def _do_Texture(self, slot: str, file: str) -> None:
        self._link.textures.append((file, self._mesh, self._below(slot, self._textures, "texture's slot")))

    def _do_Effect(self, file: str) -> None:
        self._link.effects.append((file, self._mesh))

    def _do_Anim(self, state: str, action: str, file: str, clip: str) -> None:
        self.description.anims.append(Anim(*self._pair(state, action), file, clip, self._place))

    def _do_AllowAnimationGeometry(self, file: str) -> None:
        self.description.allowed_geometry.append(beside(self._files[0], file))

    def _do_AnimSpeed(self, state: str, action: str, speed: str) -> None:
        if (number := self._float(speed)) <= 2.0**-128:
            raise BakeError(f"AnimSpeed is {speed}; it must be above 0")
        self.description.speeds.append((*self._pair(state, action), number))

    def _do_AnimLayerValue(self, state: str, action: str, layer: str, value: str) -> None:
        setting = self._below(layer, self._layers, "layer"), self._integer(value)
        self.description.layer_values.append((*self._pair(state, action), *setting))

    def _do_FastTransitionBone(self, bone: str) -> None:
        self.description.fast_bones.append(bone)

    def _do_RotationBone(self, bone: str) -> None:
        self.description.rotation_bone = bone

    def _do_StateAnimEqual(self, alias: str, state: str) -> None:
        self.description.state_aliases.append((self._member(_STATE, alias), self._member(_STATE, state)))

    def _do_ActionAnimEqual(self, alias: str, action: str) -> None:
        self.description.action_aliases.append((self._member(_ACTION, alias), self._member(_ACTION, action)))


def parse_fo3d(path: str, read: Callable[[str], bytes], names: EnumNames, layers: int, textures: int) -> Description:
    """`layers` and `textures` are the engine's limits."""
    parser = _Parser(read, names, layers, textures)
    try:
        parser.read_file(path, ())
    except BakeError as error:
        raise parser.explain(error) from None
    if not parser.description.model:
        raise BakeError("has no Model line")
    return parser.description
