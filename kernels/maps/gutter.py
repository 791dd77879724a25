"""One round of padding: an empty texel takes the mean of those of its four neighbours that earlier rounds filled."""

from typing import NamedTuple

import numpy as np

from gpubake.kernels.dsl import IntPointer
from gpubake.kernels.maps.layout import EMPTY, Planes, get_texel, put_texel
from gpubake.kernels.maps.space import NOWHERE, ZERO, unit
from gpubake.kernels.per_lane import per_lane


class Round(NamedTuple):
    planes: Planes
    number: int  # from 1


@per_lane
def pad_texel(texel: int, own: IntPointer, work: Round) -> None:
    """A neighbour that is filled meanwhile counts as empty before and after, so lanes need not wait for each other."""
    planes, side, count = work.planes, work.planes.side, 0
    if planes.rounds[texel] != EMPTY:
        return
    x, size = texel % side, side * side
    for way in range(4):
        other = texel + (2 * (way & 1) - 1) * (side if way > 1 else 1)
        if (0 <= other < size if way > 1 else 0 <= x + other - texel < side) and planes.rounds[other] < work.number:
            own[count] = other
            count += 1
    if not count:
        return
    planes.rounds[texel] = work.number
    for plane in range(planes.layers):
        total, taken = ZERO, 1 if plane == planes.places.id else count  # the mean of two labels would be a third
        for at in range(taken):
            total += planes.values[plane * size + own[at]]
        planes.values[plane * size + texel] = total / np.float32(taken)
    for place in (planes.places.normal, planes.places.bent, planes.places.world):
        if place >= 0:
            put_texel(planes, place, texel, unit(get_texel(planes, place, texel), NOWHERE))
