"""Each sprite's figures, and its frames on one picture with their meshes."""

import json
import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpubake.bakers.image.baker import EXTENSIONS
from gpubake.errors import BakeError
from gpubake.files.stamps import FileStat, read_file
from gpubake.formats.png import encode_png
from gpubake.formats.sprite import Frame, Pixels, Sprite, count_frames_with_repeats, decode_sprite
from gpubake.formats.sprite_geometry import drawn_area
from gpubake.pipeline.baking.pool import map_batches, should_fork
from gpubake.pipeline.output_tree.disk import pack_of
from gpubake.project.loading import Project
from gpubake.project.sources import extension

MOST_PIXELS = 96 << 20
"""On the page. Past it, the largest frames are shown with fewer."""

_MOST_ON_A_SHEET, _LONGEST_SIDE = 8 << 20, 2048


class Row(NamedTuple):
    """Sums over the frames that are not repeats. `page.js` has the same fields."""

    name: str
    frames: int
    pixels: int  # before cropping
    drawn: float
    visible: int
    triangles: int


class SpriteCard(NamedTuple):
    row: Row
    sizes: list[int]  # the pixels of each frame
    drawing: str  # JSON


def data_url(pixels: Pixels) -> str:
    return f"data:image/png;base64,{b64encode(encode_png(pixels)).decode()}"


def read_baked(root: Path, name: str) -> Sprite:
    try:
        return decode_sprite(read_file(f"{root}/{name}"))
    except OSError as error:
        raise BakeError(f"cannot be read: {error.strerror}") from None


def _allowance(root: Path, pixels: Mapping[str, int]) -> float:
    """The most pixels that a sprite may have in its mean frame, for all to fit."""
    if sum(pixels.values()) <= MOST_PIXELS:
        return math.inf
    sprites = []
    for name, total in pixels.items():
        with suppress(OSError), (root / name).open("rb", 0) as file:
            sprites.append((total / (slots := count_frames_with_repeats(file.read(7))), slots))
    room, left = float(MOST_PIXELS), sum(slots for _, slots in sprites)
    for size, slots in sorted(sprites):
        if size * left > room:
            break
        room, left = room - size * slots, left - slots
    return room / left if left else math.inf


def _lay_out(pictures: Sequence[Pixels]) -> tuple[Pixels, list[tuple[int, int, int, int]]]:
    """On shelves, the tallest first. Gives the sheet, and each one's box on it."""
    if len(pictures) == 1:
        return np.ascontiguousarray(pictures[0]), [(0, 0, pictures[0].shape[1], pictures[0].shape[0])]
    width = max(math.isqrt(sum(one.size for one in pictures) // 4), *(one.shape[1] for one in pictures))
    boxes, x, y, bottom = [(0, 0, 0, 0)] * len(pictures), 0, 0, 0
    for number in sorted(range(len(pictures)), key=lambda number: -len(pictures[number])):
        rows, columns, _ = pictures[number].shape
        x, y = (x, y) if x + columns <= width else (0, bottom)
        boxes[number], x, bottom = (x, y, columns, rows), x + columns, max(bottom, y + rows)
    sheet = np.zeros((bottom, max(x + columns for x, _, columns, _ in boxes), 4), np.uint8)
    for picture, (x, y, columns, rows) in zip(pictures, boxes, strict=True):
        sheet[y : y + rows, x : x + columns] = picture
    return sheet, boxes


def _geometry(frame: Frame) -> dict[str, Sequence[int]]:
    """Boxes are from the sprite's root, and corners from the stored pixels."""
    (height, width, _), mesh = frame.pixels.shape, frame.mesh
    x, y = frame.offset[0] - width // 2, frame.offset[1] - height
    stored = source = (x, y, width, height)
    corners = [] if mesh else [0, 0, width, 0, 0, height, width, 0, width, height, 0, height]
    if mesh and len(mesh.indices):
        source = (x - mesh.origin[0], y - mesh.origin[1], *mesh.source_size)
        corners = mesh.vertices[mesh.indices].ravel().tolist()
    return {"stored": stored, "source": source, "corners": corners}


def _slots(sprite: Sprite) -> list[list[int]]:
    """For each direction, its frames as numbers in `sprite.frames()`."""
    directions, count = list[list[int]](), 0
    for frames in sprite.directions:
        directions.append(own := list[int]())
        for frame in frames:
            own.append(own[frame] if isinstance(frame, int) else count)
            count += not isinstance(frame, int)
    return directions


def _make_card(name: str, sprite: Sprite, threshold: int, allowance: float) -> SpriteCard:
    frames = sprite.frames()
    longest = max(max(frame.pixels.shape[:2]) for frame in frames)
    most = min(allowance * sum(map(len, sprite.directions)), _MOST_ON_A_SHEET)
    shrunk = math.sqrt(sum(frame.pixels.size for frame in frames) / 4 / most)
    step = math.ceil(max(shrunk, longest / _LONGEST_SIDE))
    sheet, boxes = _lay_out([frame.pixels[::step, ::step] for frame in frames])
    drawn = [_geometry(frame) | {"sheet": box} for frame, box in zip(frames, boxes, strict=True)]
    sizes = [own["source"][2] * own["source"][3] for own in drawn]
    visible = sum(int(np.count_nonzero(frame.pixels[..., 3] > threshold)) for frame in frames)
    triangles = sum(len(own["corners"]) // 6 for own in drawn)
    drawing = {"duration": sprite.duration, "step": step, "directions": _slots(sprite), "frames": drawn}
    text = f'{json.dumps(drawing, separators=(",", ":"))[:-1]},"sheet":"{data_url(sheet)}"}}'
    return SpriteCard(Row(name, len(frames), sum(sizes), sum(map(drawn_area, frames)), visible, triangles), sizes, text)


def make_cards(
    project: Project, found: Mapping[str, FileStat], threshold: int, threads: int
) -> tuple[list[SpriteCard], list[str]]:
    """The most wasteful first; and what could not be read."""
    packs = {pack.name for pack in project.packs if "Image" in pack.bakers}
    names = sorted(name for name in found if pack_of(name) in packs and extension(name) in EXTENSIONS)
    allowance = _allowance(project.output, {name: found[name][0] // 4 for name in names})

    def work(share: Sequence[str]) -> list[SpriteCard | str]:
        results: list[SpriteCard | str] = []
        for name in share:
            try:
                results.append(_make_card(name, read_baked(project.output, name), threshold, allowance))
            except BakeError as error:
                results.append(f"{name}: {error}")
        return results

    results = [one for share in map_batches(work, names, threads, should_fork(len(names), threads)) for one in share]
    cards = sorted(
        (one for one in results if isinstance(one, SpriteCard)), key=lambda card: card.row.visible - card.row.drawn
    )
    return cards, [one for one in results if isinstance(one, str)]
