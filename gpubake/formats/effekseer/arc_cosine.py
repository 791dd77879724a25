"""The arc cosine in 32-bit floats, by the method and coefficients of Sun's fdlibm, which C libraries long used.

It is up to one step from the nearest float. The engine's baker has those steps in its curves, and Python's own function
would depend on the machine's C library. A product is rounded only with the sum that it goes into, as on Arm.
"""

import math

from gpubake.formats.effekseer.elements import single

# π/2 is split in two, so that its rounding does not show.
_HALF_PI_HIGH = single(1.5707962513)
_HALF_PI_LOW = single(7.5497894159e-08)

# asin(x) = x + x R(x²) for |x| up to 0.5. These are R's two polynomials, from the highest power down.
_NUMERATOR = (3.4793309169e-05, 7.9153501429e-04, -4.0055535734e-02, 2.0121252537e-01, -3.2556581497e-01, 1 / 6, 0.0)
_DENOMINATOR = (7.7038154006e-02, -6.8828397989e-01, 2.0209457874, -2.4033949375, 1.0)
_LEADING_BITS = 12  # so many bits of a float can be squared exactly


def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    value = 0.0
    for coefficient in coefficients:
        value = single(value * x + single(coefficient))
    return value


def _ratio(square: float) -> float:
    return single(_polynomial(_NUMERATOR, square) / _polynomial(_DENOMINATOR, square))


def arc_cosine(cosine: float) -> float:
    """The angle in radians with a cosine. NaN outside -1 to 1."""
    if not -1 < cosine < 1:
        return single(math.acos(cosine)) if abs(cosine) == 1 else math.nan
    if abs(cosine) < 0.5:
        correction = single(_HALF_PI_LOW - cosine * _ratio(single(cosine * cosine)))
        return single(_HALF_PI_HIGH - single(cosine - correction))

    # Nearer to the ends it is twice the arc sine of the half angle's sine.
    square = (1 - abs(cosine)) / 2
    sine = single(math.sqrt(square))
    excess = _ratio(square) * sine
    if cosine < 0:
        return single(2 * _HALF_PI_HIGH - 2 * single(sine + single(excess - _HALF_PI_LOW)))
    fraction, exponent = math.frexp(sine)
    leading = math.ldexp(math.floor(math.ldexp(fraction, _LEADING_BITS)), exponent - _LEADING_BITS)
    trailing = single(single(square - leading * leading) / single(sine + leading))
    return 2 * single(leading + single(excess + trailing))
