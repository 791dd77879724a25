"""The bounds that a baked particle effect carries, by which the game frames it."""

import math
import struct
from collections.abc import Iterable
from typing import NamedTuple

_LAYOUT = struct.Struct("<7f")
_STEPS_PER_SIZE = 256


class ParticleBounds(NamedTuple):
    """A box round the centres of all particles, and how far any particle reaches from its centre. In effect units."""

    low: tuple[float, float, float] = (0.0, 0.0, 0.0)
    high: tuple[float, float, float] = (0.0, 0.0, 0.0)
    radius: float = 0.0

    @classmethod
    def round_outwards(cls, low: Iterable[float], high: Iterable[float], radius: float) -> "ParticleBounds":
        """Bounds that hold these finite ones, on a grid of about 1/256 of their size.

        Sines and roots differ between processors in their last bits, which the grid keeps out of the baked bytes.
        """
        low_x, low_y, low_z = low
        high_x, high_y, high_z = high
        size = max(high_x - low_x, high_y - low_y, high_z - low_z, radius)
        step = 2.0 ** math.floor(math.log2(max(size, 1e-6) * 1.01)) / _STEPS_PER_SIZE
        slack = 1e-3  # of a step, so that a value on the grid stays there whatever its last bits

        def up(value: float) -> float:
            return math.ceil(value / step - slack) * step + 0.0

        def down(value: float) -> float:
            return math.floor(value / step + slack) * step + 0.0

        return cls((down(low_x), down(low_y), down(low_z)), (up(high_x), up(high_y), up(high_z)), up(radius))

    @classmethod
    def decode(cls, data: bytes) -> "ParticleBounds":
        """Read the 28 bytes that `encode` gives."""
        values = _LAYOUT.unpack(data)
        return cls(values[0:3], values[3:6], values[6])

    def encode(self) -> bytes:
        """Seven 32-bit floats: the low corner, the high corner and the radius."""
        return _LAYOUT.pack(*self.low, *self.high, self.radius)
