"""Loads a source image with all that it refers to: palettes, direction files, and the frames of a FOFRM."""

import posixpath
from collections.abc import Callable, Iterator

from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError, within
from gpubake.formats import frm
from gpubake.formats.art import decode_art
from gpubake.formats.fofrm import FofrmDirection, FrameReference, parse_fofrm
from gpubake.formats.infinity import decode_bam, decode_mos
from gpubake.formats.mishaps import wrong_extension_fault
from gpubake.formats.png import decode_png
from gpubake.formats.rix import decode_rix
from gpubake.formats.spr import decode_spr
from gpubake.formats.sprite import MAX_FRAMES, MAX_PIXELS, Frame, Pixels, Sprite
from gpubake.formats.tga import decode_tga
from gpubake.formats.zar import decode_til, decode_zar
from gpubake.project.sources import extension

MAX_NESTING = 32

_STILLS: dict[str, Callable[[bytes], Pixels]] = {
    "png": decode_png,
    "tga": decode_tga,
    "rix": decode_rix,
    "zar": decode_zar,
    "mos": decode_mos,
}
_ANIMATIONS: dict[str, Callable[[bytes, str, int], Sprite]] = {  # from the data, the options and the directions
    "art": decode_art,
    "spr": decode_spr,
    "til": lambda data, _, __: decode_til(data),
    "bam": lambda data, options, _: decode_bam(data, options),
}
_READABLE = (*_STILLS, *_ANIMATIONS, "frm", "fr0", "fofrm")


def _load_frm(name: str, reader: Reader, directions: int) -> Sprite:
    data = reader.read(name)
    if extension(name) == "frm":
        tracks = frm.read_tracks(data)
    else:
        tracks = [frm.read_track(data, 0)]
        for direction in range(1, frm.DIRECTION_COUNT):
            wanted = f"{name[:-1]}{direction}"
            if sibling := reader.find(wanted, f"{name[:-3]}fr{direction}", f"{name[:-3]}FR{direction}"):
                with within(sibling):
                    tracks.append(frm.read_track(reader.read(sibling), direction))
            elif direction == 1:
                break
            else:
                raise BakeError(f"{wanted} is missing; a set needs FR0 alone, or all of FR0 to FR5")
    palette = None
    if pal := reader.find(f"{name[:-3]}pal", f"{name[:-3]}PAL"):
        with within(pal):
            palette = frm.decode_pal(reader.read(pal))
    return frm.assemble_sprite(frm.fit_to_directions(tracks, directions), palette)


class _SpriteLoader:
    """Loads one job's files, each once."""

    def __init__(self, reader: Reader, directions: int) -> None:
        self._reader, self._directions = reader, directions
        self._loaded: dict[tuple[str, str], Sprite] = {}
        self._open: list[str] = []

    def load(self, name: str, options: str = "") -> Sprite:
        if (name, options) not in self._loaded:
            try:
                self._loaded[name, options] = self._decode(name, options)
            except BakeError as error:
                raise BakeError(wrong_extension_fault(self._reader.read(name), extension(name)) or str(error)) from None
        return self._loaded[name, options]

    def _decode(self, name: str, options: str) -> Sprite:
        kind = extension(name)
        if kind in _STILLS:
            return Sprite([[Frame(_STILLS[kind](self._reader.read(name)))]])
        if kind in ("frm", "fr0"):
            return _load_frm(name, self._reader, self._directions)
        if kind in _ANIMATIONS:
            return _ANIMATIONS[kind](self._reader.read(name), options, self._directions)
        if kind != "fofrm":
            raise BakeError(f"is of a format that gpubake cannot read; it reads {', '.join(_READABLE)}")
        if name in self._open:
            raise BakeError(f"makes a cycle: {' -> '.join([*self._open[self._open.index(name) :], name])}")
        if len(self._open) == MAX_NESTING:
            raise BakeError(f"is nested past the limit of {MAX_NESTING} FOFRM files")
        self._open.append(name)
        sprite = self._compose(name)
        self._open.pop()
        return sprite

    def _compose(self, name: str) -> Sprite:
        fofrm = parse_fofrm(self._reader.read(name), self._directions)
        for doubt in fofrm.warnings:
            self._reader.warn(name, doubt)
        sprite, pixels = Sprite([], fofrm.duration_ms), 0
        for number, direction in enumerate(fofrm.directions):
            frames: list[Frame | int] = []
            for frame in self._flatten(name, direction):
                frames.append(frame)
                pixels += frame.pixels.size // 4
                if len(frames) > MAX_FRAMES or pixels > MAX_PIXELS:
                    raise BakeError(f"is past a sprite's limit of {MAX_FRAMES} frames or {MAX_PIXELS:,} pixels")
            sprite.directions.append(frames)
            if len(frames) != (count := len(sprite.directions[0])):
                raise BakeError(f"has {count} frames in direction 0, but {len(frames)} in direction {number}")
        return sprite

    def _flatten(self, name: str, direction: FofrmDirection) -> Iterator[Frame]:
        """Of each child, the frames of its first direction; its own offset is dropped."""
        for reference in direction.references:
            with within(f"line {reference.line}: {reference.name}"):
                child = self.load(*self._resolve(name, reference))
                if any(isinstance(frame, int) for frame in child.directions[0]):
                    raise BakeError("repeats a frame, which the engine does not allow in a part of a FOFRM")
            for frame in Sprite(child.directions[:1]).frames():
                step = (frame.step[0] + reference.step[0], frame.step[1] + reference.step[1])
                yield Frame(frame.pixels, direction.offset, step)

    def _resolve(self, name: str, reference: FrameReference) -> tuple[str, str]:
        """The file, and its options: what is between `$` and the extension."""
        folder, file = posixpath.split(posixpath.normpath(f"./{name}/../{reference.name}".replace("\\", "/")))
        stem, suffix = posixpath.splitext(file)
        base = posixpath.join(folder, stem.partition("$")[0])
        if found := self._reader.find(base + suffix, base + suffix.lower(), base + suffix.upper()):
            return found, stem.partition("$")[2]
        raise BakeError(f"the pack has no {base + suffix} (letter case counts)")


def load_sprite(name: str, reader: Reader, directions: int) -> Sprite:
    """For an engine with six or eight `directions`."""
    sprite = _SpriteLoader(reader, directions).load(name)
    if 0 < sprite.duration < len(sprite.directions[0]):  # the game would divide by a frame's whole milliseconds
        sprite.duration = len(sprite.directions[0])
    return sprite
