"""Loads a source image with all that it refers to: a palette, direction files, or the images that a FOFRM lists.

A *FOFRM* is a text that lists other images as the frames of one sprite. An *FRM* is a Fallout animation. Its six
*directions*, the ways that the subject can face, lie in one file or in the *direction files* FR0 to FR5.

The decoders in `gpubake.formats` know only bytes. This module chooses one by the extension, and finds the other files.
It looks for them through the job's `Reader`, so each becomes a dependency, even one that is not there.
"""

import posixpath
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError, within
from gpubake.formats import frm
from gpubake.formats.art import decode_art
from gpubake.formats.fofrm import FofrmDirection, parse_fofrm
from gpubake.formats.infinity import decode_bam, decode_mos
from gpubake.formats.mishaps import wrong_extension_fault
from gpubake.formats.palette import Palette
from gpubake.formats.png import decode_png
from gpubake.formats.rix import decode_rix
from gpubake.formats.spr import decode_spr
from gpubake.formats.sprite import MAX_FRAMES, MAX_PIXELS, Frame, Pixels, Sprite
from gpubake.formats.tga import decode_tga
from gpubake.formats.zar import decode_til, decode_zar
from gpubake.project.sources import extension

_MAX_FOFRM_DEPTH = 32  # files inside one another

# The decoders of the formats that need no other file, by extension.
_PICTURE_DECODERS: dict[str, Callable[[bytes], Pixels]] = {
    "png": decode_png,
    "tga": decode_tga,
    "rix": decode_rix,
    "zar": decode_zar,
    "mos": decode_mos,
}
_ANIMATION_DECODERS: dict[str, Callable[[bytes, str, int], Sprite]] = {
    "art": decode_art,
    "spr": decode_spr,
    "til": lambda data, _options, _direction_count: decode_til(data),
    "bam": lambda data, options, _direction_count: decode_bam(data, options),
}
_READABLE_EXTENSIONS = (*_PICTURE_DECODERS, *_ANIMATION_DECODERS, "frm", "fr0", "fofrm")


class _ImageRequest(NamedTuple):
    """A source, and how to decode it. A FOFRM's `man$Walk.spr` asks for `man.spr` with the options "Walk"."""

    name: str
    options: str = ""


def load_sprite(name: str, reader: Reader, direction_count: int) -> Sprite:
    """Load a source as a sprite without meshes, for an engine with six or eight directions.

    Raises `BakeError` if the source, or a file that it needs, is missing, damaged or past a limit.
    """
    sprite = _SpriteLoader(reader, direction_count).load(_ImageRequest(name))

    # The game divides by the whole milliseconds of a frame, so an animation needs at least one for each.
    frame_count = len(sprite.directions[0])
    if 0 < sprite.duration < frame_count:
        sprite.duration = frame_count
    return sprite


class _SpriteLoader:
    """Loads the images of one job. One that FOFRM files list several times is decoded only once."""

    def __init__(self, reader: Reader, direction_count: int) -> None:
        self._reader = reader
        self._direction_count = direction_count
        self._loaded: dict[_ImageRequest, Sprite] = {}
        self._open_fofrms: list[str] = []  # those that are being loaded, the outermost first

    def load(self, request: _ImageRequest) -> Sprite:
        """The sprite of an image in any format. Raises `BakeError`, which blames the extension if that is wrong."""
        if request not in self._loaded:
            try:
                self._loaded[request] = self._decode(request)
            except BakeError as error:
                extension_fault = wrong_extension_fault(self._reader.read(request.name), extension(request.name))
                raise BakeError(extension_fault or str(error)) from None
        return self._loaded[request]

    def _decode(self, request: _ImageRequest) -> Sprite:
        """Decode an image as the format that its extension names."""
        name, options = request
        format_name = extension(name)
        if format_name in _PICTURE_DECODERS:
            pixels = _PICTURE_DECODERS[format_name](self._reader.read(name))
            return Sprite([[Frame(pixels)]])
        if format_name in _ANIMATION_DECODERS:
            return _ANIMATION_DECODERS[format_name](self._reader.read(name), options, self._direction_count)
        if format_name in ("frm", "fr0"):
            return _load_frm(name, self._reader, self._direction_count)
        if format_name == "fofrm":
            return self._load_fofrm(name)
        raise BakeError(f"is of a format that gpubake cannot read; it reads {', '.join(_READABLE_EXTENSIONS)}")

    def _load_fofrm(self, name: str) -> Sprite:
        """Load a FOFRM, unless it lies inside itself or inside too many others."""
        if name in self._open_fofrms:
            cycle = [*self._open_fofrms[self._open_fofrms.index(name) :], name]
            raise BakeError(f"makes a cycle: {' -> '.join(cycle)}")
        if len(self._open_fofrms) == _MAX_FOFRM_DEPTH:
            raise BakeError(f"is nested past the limit of {_MAX_FOFRM_DEPTH} FOFRM files")

        self._open_fofrms.append(name)
        sprite = self._assemble_fofrm(name)
        self._open_fofrms.pop()  # an error skips this, but it also ends the job, and this loader with it
        return sprite

    def _assemble_fofrm(self, name: str) -> Sprite:
        """Parse a FOFRM, and join the frames of the images that it lists into one sprite."""
        fofrm = parse_fofrm(self._reader.read(name), self._direction_count)
        for warning in fofrm.warnings:
            self._reader.warn(name, warning)

        sprite = Sprite([], fofrm.duration_ms)
        pixel_count = 0
        for direction_index, direction in enumerate(fofrm.directions):
            frames: list[Frame | int] = []
            for frame in self._frames_of_direction(name, direction):
                frames.append(frame)
                height, width, _ = frame.pixels.shape
                pixel_count += width * height
                # Checked at each frame, since FOFRM files inside one another multiply their frames.
                if len(frames) > MAX_FRAMES or pixel_count > MAX_PIXELS:
                    raise BakeError(f"is past a sprite's limit of {MAX_FRAMES} frames or {MAX_PIXELS:,} pixels")
            sprite.directions.append(frames)

            first_count = len(sprite.directions[0])
            if len(frames) != first_count:
                raise BakeError(
                    f"has {first_count} frames in direction 0, but {len(frames)} in direction {direction_index}"
                )
        return sprite

    def _frames_of_direction(self, fofrm_name: str, direction: FofrmDirection) -> Iterator[Frame]:
        """Yield the frames of one direction of a FOFRM: from each image that it lists, those of its first direction.

        The direction's offset replaces that of each frame, while the step of an image's line is added to the frame's.
        An *offset* shifts where a frame is drawn, and a *step* is how far the animation moves at it, in pixels.
        """
        for reference in direction.references:
            with within(f"line {reference.line}: {reference.name}"):
                image = self.load(self._find_listed_image(fofrm_name, reference.name))
                frames = [frame for frame in image.directions[0] if not isinstance(frame, int)]
                if len(frames) < len(image.directions[0]):
                    raise BakeError("repeats a frame, which the engine does not allow in a part of a FOFRM")

            added_x, added_y = reference.step
            for frame in frames:
                step_x, step_y = frame.step
                yield Frame(frame.pixels, direction.offset, (step_x + added_x, step_y + added_y))

    def _find_listed_image(self, fofrm_name: str, written_name: str) -> _ImageRequest:
        """The source and the options that a line of a FOFRM means. Raises `BakeError` if the pack lacks the source.

        `written_name` is relative to the FOFRM's folder, and may have options between a `$` and the extension.
        The source's extension may be as written, in lower case or in upper case.
        """
        path = posixpath.normpath(f"./{fofrm_name}/../{written_name}".replace("\\", "/"))
        folder, file_name = posixpath.split(path)
        stem_with_options, suffix = posixpath.splitext(file_name)
        stem, _, options = stem_with_options.partition("$")

        base = posixpath.join(folder, stem)
        source = self._reader.find(base + suffix, base + suffix.lower(), base + suffix.upper())
        if source is None:
            raise BakeError(f"the pack has no {base + suffix} (letter case counts)")
        return _ImageRequest(source, options)


def _load_frm(name: str, reader: Reader, direction_count: int) -> Sprite:
    """Load a whole FRM, or the set of direction files that starts with an FR0, in the palette beside it if any."""
    data = reader.read(name)
    if extension(name) == "frm":
        tracks = frm.read_tracks(data)
    else:
        tracks = [frm.read_track(data, 0), *_load_later_directions(name, reader)]
    palette = _load_palette(name, reader)
    return frm.assemble_sprite(frm.fit_to_directions(tracks, direction_count), palette)


def _load_later_directions(fr0_name: str, reader: Reader) -> list[frm.Track]:
    """The directions in the files FR1 to FR5 beside an FR0. Empty without an FR1; another gap raises `BakeError`."""
    stem = _without_extension(fr0_name)
    tracks = []
    for direction in range(1, frm.DIRECTION_COUNT):
        expected_name = fr0_name.removesuffix("0") + str(direction)  # its extension has the letter case of the FR0's
        name = reader.find(expected_name, f"{stem}.fr{direction}", f"{stem}.FR{direction}")
        if name is None:
            if direction == 1:
                return []
            raise BakeError(f"{expected_name} is missing; a set needs FR0 alone, or all of FR0 to FR5")
        with within(name):
            tracks.append(frm.read_track(reader.read(name), direction))
    return tracks


def _load_palette(frm_name: str, reader: Reader) -> Palette | None:
    """The palette in the `.pal` file beside an FRM or an FR0. None if there is no such file."""
    stem = _without_extension(frm_name)
    name = reader.find(f"{stem}.pal", f"{stem}.PAL")
    if name is None:
        return None
    with within(name):
        return frm.decode_pal(reader.read(name))


def _without_extension(name: str) -> str:
    return name.rpartition(".")[0]
