"""Makes the preview page's *card* for each baked sprite: its figures, and all that the page needs to draw it.

A *repeat* is a frame that a sprite stores only as the index of an earlier one. A sprite's *sheet* is one picture that
holds all its other frames.
"""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from gpubake.bakers.image.baker import EXTENSIONS
from gpubake.errors import BakeError
from gpubake.files.stamps import FileStat, read_file
from gpubake.formats.sprite import Frame, Sprite, decode_sprite
from gpubake.formats.sprite_geometry import drawn_area, source_overlap
from gpubake.pipeline.output_tree.disk import pack_of
from gpubake.project.loading import Project
from gpubake.project.sources import extension
from gpubake.viewer.pictures import PixelBox, data_url, make_sheet
from gpubake.viewer.resolution import choose_stride, find_frame_limit
from gpubake.viewer.sources import SpriteSources
from gpubake.workers.pool import map_batches

_COORDINATES_PER_TRIANGLE = 6
_PYTHON_SECONDS_PER_SPRITE = 0.0004


class SpriteFigures(NamedTuple):
    """A sprite's name, and sums over its frames that are not repeats. The page reads the fields by their order."""

    name: str  # `<Pack>/<path>`
    frame_count: int
    source_pixels: int  # before cropping, so what quads would draw
    drawn_pixels: float  # the area that the game draws
    visible_pixels: int
    triangle_count: int


class SpriteCard(NamedTuple):
    """What the page shows of one sprite."""

    figures: SpriteFigures
    source_pixels_by_frame: list[int]  # in the order of `Sprite.frames`
    drawing_json: str  # as `_encode_drawing` describes it


class _FrameDrawing(TypedDict):
    """How the page draws one frame."""

    stored: PixelBox  # the stored pixels, from the point at which the game places the sprite
    source: PixelBox  # the frame before it was cropped, from that point too
    corners: list[int]  # x and y of the three corners of each triangle in turn, in the stored pixels
    picture: PixelBox  # `stored` or `source`: which of the two the sheet has
    sheet: PixelBox  # where that lies on the sprite's sheet
    step: tuple[int, int]  # x and y by which the animation moves as it comes to this frame


def read_baked_sprite(output_tree: Path, name: str) -> Sprite:
    """Read the sprite `<Pack>/<path>`. Raises `BakeError`, which does not name it, if it is unreadable or damaged."""
    try:
        return decode_sprite(read_file(f"{output_tree}/{name}"))
    except OSError as error:
        raise BakeError(f"cannot be read: {error.strerror}") from None


def make_cards(
    project: Project, tree_files: Mapping[str, FileStat], sources: SpriteSources, threads: int
) -> tuple[list[SpriteCard], list[str]]:
    """Make a card for each sprite among `tree_files`, the files of the output tree by `<Pack>/<path>`.

    Returns the cards, and a message for each sprite that could not be read. The sprites that draw the most clear pixels
    come first, as they do on the page.
    """
    image_packs = {pack.name for pack in project.packs if "Image" in pack.bakers}
    names = sorted(name for name in tree_files if pack_of(name) in image_packs and extension(name) in EXTENSIONS)
    frame_limit = find_frame_limit(project.output, {name: tree_files[name].size for name in names})

    make_batch = partial(_make_batch_of_cards, project.output, frame_limit, sources)
    cards = []
    faults = []
    for batch_cards, batch_faults in map_batches(make_batch, names, threads, _PYTHON_SECONDS_PER_SPRITE * len(names)):
        cards += batch_cards
        faults += batch_faults

    cards.sort(key=lambda card: card.figures.drawn_pixels - card.figures.visible_pixels, reverse=True)
    return cards, faults


def _make_batch_of_cards(
    output_tree: Path, frame_limit: float, sources: SpriteSources, names: Sequence[str]
) -> tuple[list[SpriteCard], list[str]]:
    """Make the cards of some sprites, and a message for each one that cannot be read."""
    cards = []
    faults = []
    for name in names:
        try:
            sprite = read_baked_sprite(output_tree, name)
            cards.append(_make_card(name, sprite, sources.frames_of(name), sources.alpha_threshold(name), frame_limit))
        except BakeError as error:
            faults.append(f"{name}: {error}")
    return cards, faults


def _is_source_of(source: Frame, frame: Frame) -> bool:
    """Whether a baked frame was cropped from this one. In a stale bake it may not have been."""
    mesh = frame.mesh
    if mesh is None or source.pixels.shape[1::-1] != mesh.source_size:
        return False
    overlap = source_overlap(mesh, frame.pixels.shape)
    return np.array_equal(source.pixels[overlap.in_source], frame.pixels[overlap.in_stored])


def _make_card(
    name: str, sprite: Sprite, source_frames: Sequence[Frame], alpha_threshold: int, frame_limit: float
) -> SpriteCard:
    """Make one sprite's card. Its sheet may be shrunk to meet `frame_limit`; its meshes and figures stay exact.

    The sheet has each of `source_frames`, which may be empty, in the place of the frame that was cropped from it.
    """
    frames = sprite.frames()
    pictured = list(frames)
    for index, (source, frame) in enumerate(zip(source_frames, frames, strict=False)):
        if _is_source_of(source, frame):
            pictured[index] = source

    stride = choose_stride(pictured, sum(map(len, sprite.directions)), frame_limit)
    sheet, sheet_boxes = make_sheet([frame.pixels[::stride, ::stride] for frame in pictured])
    drawings = [
        _describe_frame(frame, box, shows_source=shown is not frame)
        for frame, shown, box in zip(frames, pictured, sheet_boxes, strict=True)
    ]

    source_pixels_by_frame = [drawing["source"].width * drawing["source"].height for drawing in drawings]
    figures = SpriteFigures(
        name=name,
        frame_count=len(frames),
        source_pixels=sum(source_pixels_by_frame),
        drawn_pixels=sum(map(drawn_area, frames)),
        visible_pixels=sum(int(np.count_nonzero(frame.pixels[..., 3] > alpha_threshold)) for frame in frames),
        triangle_count=sum(len(drawing["corners"]) // _COORDINATES_PER_TRIANGLE for drawing in drawings),
    )
    drawing_json = _encode_drawing(sprite, stride, alpha_threshold, drawings, data_url(sheet))
    return SpriteCard(figures, source_pixels_by_frame, drawing_json)


def _describe_frame(frame: Frame, sheet_box: PixelBox, shows_source: bool) -> _FrameDrawing:
    """Work out where a frame is drawn, and with which triangles. A quad has two, and an empty mesh none."""
    # The frame's offset moves its root, which is the middle of its bottom edge.
    height, width, _ = frame.pixels.shape
    offset_x, offset_y = frame.offset
    stored = PixelBox(offset_x - width // 2, offset_y - height, width, height)

    mesh = frame.mesh
    source = stored
    if mesh is None:
        upper_left_triangle = [0, 0, width, 0, 0, height]
        lower_right_triangle = [width, 0, width, height, 0, height]
        corners = upper_left_triangle + lower_right_triangle
    elif len(mesh.indices) == 0:
        corners = []
    else:
        origin_x, origin_y = mesh.origin
        source = PixelBox(stored.x - origin_x, stored.y - origin_y, *mesh.source_size)
        corners = mesh.vertices[mesh.indices].ravel().tolist()
    picture = source if shows_source else stored
    return _FrameDrawing(
        stored=stored, source=source, corners=corners, picture=picture, sheet=sheet_box, step=frame.step
    )


def _encode_drawing(
    sprite: Sprite, stride: int, alpha_threshold: int, frames: list[_FrameDrawing], sheet_url: str
) -> str:
    """Encode the JSON object from which the page draws a sprite. Its keys are:

    duration      of the whole animation, in milliseconds
    stride        the sheet has every n-th row and column of the frames
    threshold     a pixel is visible if its alpha is above this
    directions    for each direction, its frames as indices into `frames`
    frames        a `_FrameDrawing` for each frame that is not a repeat
    sheet         the URL of the picture that has them all
    """
    drawing = {
        "duration": sprite.duration,
        "stride": stride,
        "threshold": alpha_threshold,
        "directions": _frame_indices(sprite),
        "frames": frames,
    }
    # The URL is most of the text and has nothing to escape, so splicing it in spares the encoder a pass over it.
    open_object = json.dumps(drawing, separators=(",", ":")).removesuffix("}")
    return f'{open_object},"sheet":"{sheet_url}"}}'


def _frame_indices(sprite: Sprite) -> list[list[int]]:
    """For each direction, its frames as indices into `sprite.frames()`. A repeat has the index of what it repeats."""
    directions = []
    next_index = 0
    for frames in sprite.directions:
        indices: list[int] = []
        for frame in frames:
            if isinstance(frame, int):
                indices.append(indices[frame])
            else:
                indices.append(next_index)
                next_index += 1
        directions.append(indices)
    return directions
