"""Decodes one source into named frames and animations.

    the source              its frames                      its animations
    a still image           hero.png
    an animation            hero.gif/0, hero.gif/1, ...     hero.gif
    one with directions     hero.frm/dir_0/0, ...           hero.frm/dir_0, ...
    a sheet with a grid     hero.png/0, ...                 hero.png, and hero.png/row_0, ... if it has several rows
    a sheet of Aseprite     hero.png/0, ...                 hero.png, and hero.png/<tag>

No file can have the name of such a frame, since it would have to lie in a folder that has the name of a file.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from gpubake.atlas.settings import SheetGrid
from gpubake.atlas.sources import AtlasSource
from gpubake.bakers.image.load import load_sprite
from gpubake.bakers.reader import Reader
from gpubake.errors import BakeError
from gpubake.formats.aseprite import AsepriteSheet
from gpubake.formats.atlas_records import FrameSource
from gpubake.formats.frm import DIRECTION_COUNT
from gpubake.formats.pillow_images import PILLOW_EXTENSIONS, decode_with_pillow, is_animated_or_turned_png
from gpubake.formats.png import decode_png
from gpubake.formats.sprite import Frame, PixelBudget, Pixels, Sprite, check_frame_count
from gpubake.project.sources import PackFiles, extension

if TYPE_CHECKING:
    from gpubake.bakers.views import Views

_ANCHORED_EXTENSIONS = frozenset(("frm", "fr0", "fofrm", "art", "spr", "bam"))  # formats that say where a frame stands


class LoadedFrame(NamedTuple):
    """A frame before it is trimmed."""

    source: FrameSource  # its `origin` is that of `pixels`
    pixels: Pixels  # perhaps a view of a sheet


class LoadedSource(NamedTuple):
    """All that one image gives."""

    frames: list[LoadedFrame]
    animations: dict[str, list[str]]  # by name, the names of its frames in the order in which they play


def _size_of(pixels: Pixels) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def _as_still(name: str, pixels: Pixels) -> LoadedSource:
    return LoadedSource([LoadedFrame(FrameSource(name, _size_of(pixels)), pixels)], {})


def _as_one_animation(name: str, frames: list[LoadedFrame]) -> LoadedSource:
    return LoadedSource(frames, {name: [frame.source.name for frame in frames]})


def _load_with_pillow(name: str, data: bytes) -> LoadedSource:
    pictures = decode_with_pillow(data)
    if len(pictures) == 1:
        return _as_still(name, pictures[0].pixels)
    frames = [
        LoadedFrame(FrameSource(f"{name}/{index}", _size_of(pixels), duration_ms=duration_ms), pixels)
        for index, (pixels, duration_ms) in enumerate(pictures)
    ]
    return _as_one_animation(name, frames)


def _from_sprite(name: str, sprite: Sprite) -> LoadedSource:
    """The frames of a sprite in one of the engine's formats."""
    is_anchored = extension(name) in _ANCHORED_EXTENSIONS
    frame_count = len(sprite.directions[0])
    is_animated = frame_count > 1
    duration_ms = (sprite.duration // frame_count or None) if is_animated else None

    loaded = LoadedSource([], {})
    for direction, entries in enumerate(sprite.directions):
        prefix = f"{name}/dir_{direction}" if len(sprite.directions) > 1 else name
        frame_names = [f"{prefix}/{index}" for index in range(frame_count)] if is_animated else [prefix]
        frames: list[Frame] = []
        for frame_name, entry in zip(frame_names, entries, strict=True):
            frame = frames[entry] if isinstance(entry, int) else entry
            frames.append(frame)
            width, height = _size_of(frame.pixels)
            # The engine places a frame by the middle of its bottom edge, and then moves it by the offset.
            anchor = (width // 2 - frame.offset[0], height - frame.offset[1]) if is_anchored else None
            source = FrameSource(frame_name, (width, height), (0, 0), duration_ms, anchor, frame.step)
            loaded.frames.append(LoadedFrame(source, frame.pixels))
        if is_animated:
            loaded.animations[prefix] = frame_names
    return loaded


def _cell_count(sheet_side: int, cell_side: int, gap: int) -> int:
    """How many cells fill one side of a sheet, with or without a gap after the last. 0 if they leave more over."""
    count, left_over = divmod(sheet_side + gap, cell_side + gap)
    return count if left_over <= gap else 0


def _cut_by_grid(name: str, sheet: Pixels, grid: SheetGrid) -> LoadedSource:
    """Every cell is a frame. The clear cells at the end of the sheet, or of a row, are left out of its animation."""
    sheet_width, sheet_height = _size_of(sheet)
    column_count = _cell_count(sheet_width, grid.width, grid.gap)
    row_count = _cell_count(sheet_height, grid.height, grid.gap)
    if not column_count or not row_count:
        gap = f" with gaps of {grid.gap}" if grid.gap else ""
        raise BakeError(f"is {sheet_width}x{sheet_height}, which cells of {grid.width}x{grid.height}{gap} do not fill")
    check_frame_count(column_count * row_count)

    frames = []
    for index in range(column_count * row_count):
        top = index // column_count * (grid.height + grid.gap)
        left = index % column_count * (grid.width + grid.gap)
        cell = sheet[top : top + grid.height, left : left + grid.width]
        frames.append(LoadedFrame(FrameSource(f"{name}/{index}", _size_of(cell)), cell))

    runs = {name: frames[:]}
    if row_count > 1 and column_count > 1:
        for row in range(row_count):
            runs[f"{name}/row_{row}"] = frames[row * column_count : (row + 1) * column_count]
    for run in runs.values():
        while run and not run[-1].pixels[..., 3].any():
            run.pop()
    return LoadedSource(frames, {key: [frame.source.name for frame in run] for key, run in runs.items() if run})


def _cut_by_json(name: str, sheet: Pixels, description: AsepriteSheet) -> LoadedSource:
    sheet_width, sheet_height = _size_of(sheet)
    check_frame_count(len(description.cells))
    budget = PixelBudget()
    frames = []
    for index, cell in enumerate(description.cells):
        right = cell.x + (cell.height if cell.is_rotated else cell.width)
        bottom = cell.y + (cell.width if cell.is_rotated else cell.height)
        if right > sheet_width or bottom > sheet_height:
            raise BakeError(
                f"is {sheet_width}x{sheet_height}, but its JSON has frame {index} reach to {right}, {bottom}; "
                "export both again"
            )
        budget.spend(max(cell.width, 1), max(cell.height, 1))  # cells may overlap, and an empty frame's has no size
        pixels = sheet[cell.y : bottom, cell.x : right]
        source = FrameSource(f"{name}/{index}", cell.source_size, cell.origin, cell.duration_ms)
        frames.append(LoadedFrame(source, np.rot90(pixels) if cell.is_rotated else pixels))

    loaded = _as_one_animation(name, frames)
    for tag, indices in description.tags.items():
        loaded.animations[f"{name}/{tag}"] = [f"{name}/{index}" for index in indices]
    return loaded


def _decode(name: str, files: PackFiles) -> LoadedSource:
    source_extension = extension(name)
    if source_extension in PILLOW_EXTENSIONS:
        return _load_with_pillow(name, files.read(name))
    if source_extension == "png":
        data = files.read(name)
        if is_animated_or_turned_png(data):
            return _load_with_pillow(name, data)
        with suppress(BakeError):  # the long way below says better what is wrong
            return _as_still(name, decode_png(data))
    reader = Reader("", files, cast("Views", None))  # an image consults no view of a project
    return _from_sprite(name, load_sprite(name, reader, DIRECTION_COUNT))


def load_source(source: AtlasSource, files: PackFiles) -> LoadedSource:
    """Decode an image, and cut it if it is a sheet. A grid leaves an animation as it is. Raises `BakeError`."""
    loaded = _decode(source.name, files)
    is_still = len(loaded.frames) == 1
    if isinstance(source.cut, AsepriteSheet):
        return _cut_by_json(source.name, loaded.frames[0].pixels, source.cut)
    if source.cut and is_still:
        return _cut_by_grid(source.name, loaded.frames[0].pixels, source.cut)
    return loaded
