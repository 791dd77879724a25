"""Prepares pixels for the preview page: many pictures on one sheet, and a picture as a URL."""

import math
from base64 import b64encode
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpubake.formats.png import encode_png
from gpubake.formats.sprite import Pixels


class PixelBox(NamedTuple):
    """A rectangle in pixels, by its top left corner and its size. In the page's JSON it is an array of these four."""

    x: int
    y: int
    width: int
    height: int


def data_url(pixels: Pixels) -> str:
    """A `data:` URL that holds a picture as a PNG, so that the page needs no other file for it."""
    return f"data:image/png;base64,{b64encode(encode_png(pixels)).decode()}"


def make_sheet(pictures: Sequence[Pixels]) -> tuple[Pixels, list[PixelBox]]:
    """Copy one or more pictures onto one sheet. Returns the sheet, and each picture's box on it."""
    if len(pictures) == 1:  # most sprites are still pictures, which need no packing
        height, width, _ = pictures[0].shape
        return np.ascontiguousarray(pictures[0]), [PixelBox(0, 0, width, height)]

    boxes = _pack_on_shelves(pictures)
    sheet_width = max(box.x + box.width for box in boxes)
    sheet_height = max(box.y + box.height for box in boxes)
    sheet = np.zeros((sheet_height, sheet_width, 4), np.uint8)
    for picture, box in zip(pictures, boxes, strict=True):
        sheet[box.y : box.y + box.height, box.x : box.x + box.width] = picture
    return sheet, boxes


def _pack_on_shelves(pictures: Sequence[Pixels]) -> list[PixelBox]:
    """Find a box for each picture on a roughly square sheet, by shelf packing (next fit, by decreasing height).

    The pictures are put side by side, the tallest first. One that does not fit starts a new shelf, below the last.
    """
    heights = [picture.shape[0] for picture in pictures]
    widths = [picture.shape[1] for picture in pictures]
    total_area = sum(width * height for width, height in zip(widths, heights, strict=True))
    shelf_width = max(math.isqrt(total_area), *widths)
    tallest_first = sorted(range(len(pictures)), key=lambda index: -heights[index])

    boxes = {}
    x = 0
    shelf_top = 0
    shelf_bottom = 0
    for index in tallest_first:
        if x + widths[index] > shelf_width:
            x = 0
            shelf_top = shelf_bottom
        boxes[index] = PixelBox(x, shelf_top, widths[index], heights[index])
        x += widths[index]
        shelf_bottom = max(shelf_bottom, shelf_top + heights[index])
    return [boxes[index] for index in range(len(pictures))]
