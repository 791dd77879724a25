"""Fallout's standard palette, and the ranges of it that cycle to animate slime, screens, fire, water and alarms.

Fallout animates these by changing its palette while the picture stays. The engine has no palette, so such a picture
is baked as an animation, with a frame for each state of the palette.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.formats.palette import COLOUR_COUNT, Palette, channels_of, palette_from_rgb

# Red, green and blue of the indices 0 to 255, sixteen to a line.
_STANDARD_COLOURS = """
000000 ececec dcdcdc cccccc bcbcbc b0b0b0 a0a0a0 909090 808080 747474 646464 545454 484848 383838 282828 202020
fcecec ecd8d8 dcc4c4 d0b0b0 c0a0a0 b09090 a48080 947070 846060 785454 684444 583838 4c2c2c 3c2424 2c1818 201010
ececfc d8d8ec c4c4dc b0b0d0 a0a0c0 9090b0 8080a4 707094 606084 545478 444468 383858 2c2c4c 24243c 18182c 101020
fcb0f0 c460a8 682460 4c1448 380c34 281024 240424 1c0c18 fcfcc8 fcfc7c e4d80c ccb81c b89c28 a48830 907824 7c6818
6c5810 584808 483804 342800 201800 d8fc9c b4d884 98b870 78985c 5c7848 405834 283820 706050 544834 383020 687850
707820 706828 606024 4c4424 383020 9cac9c 789478 587c58 406840 385858 304c48 28443c 203c2c 1c3024 142818 102010
183018 10240c 081c04 041400 040c00 8c9c9c 789498 648894 507c90 406c8c 30588c 2c4c7c 28446c 20385c 1c304c 182840
9ca4a4 384868 505858 586884 384050 bcbcbc aca498 a0907c 947c60 88684c 7c5834 704824 643c14 583008 fccccc fcb0b0
fc9898 fc7c7c fc6464 fc4848 fc3030 fc0000 e00000 c40000 a80000 900000 740000 580000 400000 fce0c8 fcc494 fcb878
fcac60 fc9c48 fc942c fc8814 fc7c00 dc6c00 c06000 a45000 844400 683400 4c2400 301800 f8d4a4 d8b078 c8a064 bc9054
ac8044 9c7434 8c6428 7c581c 704c14 604008 503404 402800 342000 fce4b8 e8c898 d4ac7c c49064 b0744c a05c38 904c2c
843c20 782c18 6c2010 5c1408 480c04 3c0400 fce8dc f8d4bc f4c0a0 f0b084 f0a06c f0945c d88054 c07048 a86040 905038
784030 603024 48241c 381814 64e464 149814 00a400 505048 006c00 8c8c84 1c1c1c 685038 302820 8c7060 483828 0c0c0c
3c3c3c 6c746c 788478 889488 94a494 586860 607068 3cf800 38d408 34b410 309414 287418 fcfcfc f0ecd0 d0b888 987c50
68583c 504024 34281c 18100c 030303 006c00 0b7307 1b7b0f 2b831b 6b6b6f 63677f 576b8f 0093a3 6bbbff ff0000 d70000
932b0b ff7700 ff3b00 470000 7b0000 b30000 7b0000 470000 533f2b 4b3b2b 433727 3f3327 372f23 332b23 fc0000 ffffff
"""

STANDARD_PALETTE = palette_from_rgb(np.frombuffer(bytes.fromhex(_STANDARD_COLOURS), np.uint8).reshape(-1, 3))
STANDARD_PALETTE[0] = 0  # clear


class PaletteAnimation(NamedTuple):
    """The timing of an animation that is made by changing the palette."""

    frame_count: int
    frame_ms: int


class _CyclingRange(NamedTuple):
    """Palette entries that change together, and come round again after `frame_count` frames."""

    indices: slice
    frame_count: int
    frame_ms: int


# In each frame, the colours of these ranges move on by one entry.
_ROTATING_RANGES = (
    _CyclingRange(slice(229, 233), frame_count=4, frame_ms=200),  # slime
    _CyclingRange(slice(233, 238), frame_count=5, frame_ms=100),  # screens
    _CyclingRange(slice(238, 243), frame_count=5, frame_ms=200),  # slow fire
    _CyclingRange(slice(243, 248), frame_count=5, frame_ms=142),  # fast fire
    _CyclingRange(slice(248, 254), frame_count=6, frame_ms=200),  # water at a shore
)
_FIRST_CYCLING_INDEX = _ROTATING_RANGES[0].indices.start

# The alarm is a single entry, whose red pulses through these levels.
_ALARM_REDS = (254, 210, 165, 120, 75, 45, 90, 135, 180, 225)
_ALARM = _CyclingRange(slice(254, 255), frame_count=len(_ALARM_REDS), frame_ms=100)


def find_palette_animation(indices: NDArray[np.uint8]) -> PaletteAnimation | None:
    """The animation that a picture with these indices needs, or None if it has no cycling colour.

    The animation lasts until all the ranges in use come round together, and runs at the pace of the fastest.
    """
    pixel_counts = np.bincount(indices[indices >= _FIRST_CYCLING_INDEX], minlength=COLOUR_COUNT)
    if not pixel_counts[: _ALARM.indices.stop].any():  # most pictures, spared a test of each range
        return None
    used_ranges = [cycling for cycling in (*_ROTATING_RANGES, _ALARM) if pixel_counts[cycling.indices].any()]
    return PaletteAnimation(
        frame_count=math.lcm(*(cycling.frame_count for cycling in used_ranges)),
        frame_ms=min(cycling.frame_ms for cycling in used_ranges),
    )


def cycled_palette(frame_index: int) -> Palette:
    """The standard palette as it is in one frame of a palette animation."""
    palette = STANDARD_PALETTE.copy()
    for cycling in _ROTATING_RANGES:
        palette[cycling.indices] = np.roll(STANDARD_PALETTE[cycling.indices], frame_index)
    channels_of(palette)[_ALARM.indices, 0] = _ALARM_REDS[frame_index % _ALARM.frame_count]
    return palette
