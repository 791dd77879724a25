"""The JSON that Aseprite exports beside a sprite sheet, in both its forms: `frames` is a hash or an array.

    frames[]            frame {x, y, w, h} in the sheet, rotated, spriteSourceSize {x, y}, sourceSize {w, h}, duration
    meta.image          the sheet's file, often with the folder that it was exported to
    meta.frameTags[]    name, from and to, which are the first and the last frame, and direction

TexturePacker's JSON has the same fields, and only it ever rotates a frame: a quarter turn clockwise.
"""

import json
from collections import Counter
from typing import Any, NamedTuple

from gpubake.errors import BakeError
from gpubake.formats.mishaps import check_no_conflict

_MAX_TAGGED_FRAMES = 1 << 20  # in all tags together


class AsepriteCell(NamedTuple):
    """Where one frame lies in the sheet. Lengths are in pixels."""

    x: int
    y: int
    width: int  # before any rotation
    height: int
    is_rotated: bool
    origin: tuple[int, int]  # x and y of the cell in the frame, which the export may have trimmed
    source_size: tuple[int, int]  # the frame's width and height
    duration_ms: int | None


class AsepriteSheet(NamedTuple):
    """All that a JSON says about its sheet."""

    image: str  # the sheet's file name, without a folder. Empty if the JSON gives none
    cells: list[AsepriteCell]
    tags: dict[str, list[int]]  # by name, the cells in the order in which they play


def _count(value: object) -> int:
    if type(value) is not int or not 0 <= value < 2**31:
        raise BakeError(f"has {value!r} where a whole number from 0 up belongs")
    return value


def _read_cell(entry: dict[str, Any]) -> AsepriteCell:
    x, y, width, height = (_count(entry["frame"][key]) for key in "xywh")
    trimmed_box = entry.get("spriteSourceSize", {"x": 0, "y": 0})
    source_box = entry.get("sourceSize", entry["frame"])
    origin = (_count(trimmed_box["x"]), _count(trimmed_box["y"]))
    # With "Inner Padding", Aseprite makes the cell larger than the frame.
    source_size = (max(_count(source_box["w"]), origin[0] + width), max(_count(source_box["h"]), origin[1] + height))
    duration_ms = _count(entry["duration"]) if "duration" in entry else None
    return AsepriteCell(x, y, width, height, bool(entry.get("rotated")), origin, source_size, duration_ms)


def _play_order(tag: dict[str, Any], cell_count: int) -> list[int]:
    """The cells of one loop of a tag."""
    first = _count(tag["from"])
    last = _count(tag["to"])
    if not first <= last < cell_count:
        raise BakeError(f"has the tag {tag['name']!r} from frame {first} to {last}, but only {cell_count} frames")
    direction = str(tag.get("direction", "forward"))
    order = list(range(first, last + 1))
    if direction.endswith("reverse"):
        order.reverse()
    if direction.startswith("pingpong"):
        order += order[-2:0:-1]
    return order


def _read_tags(entries: list[dict[str, Any]], cell_count: int) -> dict[str, list[int]]:
    """Aseprite lets tags share a name. The second is then called `name (2)`."""
    tags: dict[str, list[int]] = {}
    uses: Counter[str] = Counter()
    tagged_count = 0
    for entry in entries:
        given_name = str(entry["name"])
        name = given_name
        while name in tags:
            uses[given_name] += 1
            name = f"{given_name} ({uses[given_name] + 1})"
        tags[name] = _play_order(entry, cell_count)
        tagged_count += len(tags[name])
        if tagged_count > _MAX_TAGGED_FRAMES:
            raise BakeError(f"is past the limit of {_MAX_TAGGED_FRAMES:,} frames in its tags")
    return tags


def parse_aseprite(data: bytes) -> AsepriteSheet | None:
    """Parse a sheet's JSON. Returns None for any other file, and raises `BakeError` for a sheet's that is damaged."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        if b'"spriteSourceSize"' not in data:
            return None
        check_no_conflict(data)
        raise BakeError(f"is not valid JSON: {error}") from None
    if not isinstance(document, dict) or "frames" not in document or not isinstance(document.get("meta"), dict):
        return None

    frames = document["frames"]
    meta = document["meta"]
    try:
        entries = list(frames.values() if isinstance(frames, dict) else frames)
        if any("vertices" in entry for entry in entries):
            raise BakeError("describes an atlas with meshes, which cannot be cut into rectangles; move it away")
        cells = [_read_cell(entry) for entry in entries]
        tags = _read_tags(meta.get("frameTags", []), len(cells))
    except KeyError as error:
        raise BakeError(f"has a frame or a tag without {error}") from None
    except (TypeError, AttributeError):
        raise BakeError("has frames or tags that are not laid out as Aseprite writes them") from None
    if not cells:
        raise BakeError("lists no frames")
    image = str(meta.get("image", "")).replace("\\", "/").rpartition("/")[2]
    return AsepriteSheet(image, cells, tags)
