"""The settings of an atlas."""

from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import NamedTuple

from gpubake.errors import UsageError
from gpubake.project.globs import pattern_fault

FORMATS = ("json", "cocos", "godot")
"""The kinds of description. `json` is always written, since the preview reads it."""

MAX_PAGE_SIDE = 16384
"""In pixels. It is the largest texture that most graphics cards take."""

_MAX_SPACING = 256  # for padding and extrusion, in pixels
_MAX_GRID_SIDE = 0xFFFF
_MAX_ALPHA_THRESHOLD = 254  # one more would hide every pixel
_MAX_INT32 = 2**31 - 1
_MAX_FLOAT32 = 3.4e38


class SheetGrid(NamedTuple):
    """Cuts still images into cells, row by row. Lengths are in pixels."""

    width: int  # of a cell
    height: int
    gap: int = 0  # between two cells
    pattern: str = "**"  # of the images' paths in the folder, as in IncludePatterns


class AtlasSettings(NamedTuple):
    """The options of `gpubake atlas` that decide its files. Lengths are in pixels."""

    max_size: int = 2048  # the longest side of a page
    power_of_two: bool = False  # each side of a page is a power of two
    padding: int = 2  # the least gap between two pictures
    extrude: int = 0  # how often the pixels at a picture's edge are repeated outwards
    interlock: bool = False  # only the meshes are kept apart, and the rectangles may overlap
    formats: Collection[str] = ()  # those of FORMATS to write besides `json`
    grids: Sequence[SheetGrid] = ()  # the last one that matches an image cuts it
    alpha_threshold: int = 0  # a pixel is visible if its alpha is above this. All others become clear
    max_triangles: int = 4096  # in one mesh
    area_savings_weight: float = 32.0  # how many triangles a picture's whole area is worth

    @property
    def page_side(self) -> int:
        """The longest side that a page can have: `max_size`, rounded down to a power of two if need be."""
        return 1 << (self.max_size.bit_length() - 1) if self.power_of_two else self.max_size


def _whole_number(name: str, value: object, lowest: int, highest: int) -> int:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise UsageError(f"{name} is {value!r}; it must be a whole number from {lowest} to {highest:,}")
    return int(value)


def _checked_grid(grid: SheetGrid) -> SheetGrid:
    fault = pattern_fault(grid.pattern)
    if fault:
        raise UsageError(f"the grid's pattern {fault}")
    return SheetGrid(
        _whole_number("the grid's width", grid.width, 1, _MAX_GRID_SIDE),
        _whole_number("the grid's height", grid.height, 1, _MAX_GRID_SIDE),
        _whole_number("the grid's gap", grid.gap, 0, _MAX_GRID_SIDE),
        grid.pattern,
    )


def checked_settings(settings: AtlasSettings) -> AtlasSettings:
    """The settings in plain types and a fixed order, so that equal ones print alike. Raises `UsageError`."""
    formats = {settings.formats} if isinstance(settings.formats, str) else set(settings.formats)
    unknown_formats = formats.difference(FORMATS)
    if unknown_formats:
        raise UsageError(f"unknown format {min(unknown_formats)!r}; the formats are {', '.join(FORMATS)}")

    weight = settings.area_savings_weight
    if not isinstance(weight, Real) or not 0 <= weight <= _MAX_FLOAT32:
        raise UsageError(f"the area savings weight is {weight!r}; it must be a number from 0 to {_MAX_FLOAT32}")

    return AtlasSettings(
        max_size=_whole_number("the max size", settings.max_size, 1, MAX_PAGE_SIDE),
        power_of_two=bool(settings.power_of_two),
        padding=_whole_number("the padding", settings.padding, 0, _MAX_SPACING),
        extrude=_whole_number("the extrusion", settings.extrude, 0, _MAX_SPACING),
        interlock=bool(settings.interlock),
        formats=tuple(sorted(formats | {"json"})),
        grids=tuple(map(_checked_grid, settings.grids)),
        alpha_threshold=_whole_number("the alpha threshold", settings.alpha_threshold, 0, _MAX_ALPHA_THRESHOLD),
        max_triangles=_whole_number("the most triangles", settings.max_triangles, 1, _MAX_INT32),
        area_savings_weight=float(weight),
    )
