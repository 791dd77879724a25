"""On the CPU a quad is a vector register, and so is a triple. Importing this says so to Numba."""

from typing import Any

import numpy as np
from numba import extending

from gpubake.kernels import quads, triples
from gpubake.kernels.dsl import lower
from gpubake.kernels.quad_code import register_quads


def _choose(sign: str, builder: Any, a: Any, b: Any) -> Any:
    flags = "nnan", "nsz"  # with these, `least` and `greatest` are one instruction each
    return builder.select(builder.fcmp_ordered(sign, a, b, flags=flags), a, b, flags=flags)


register_quads(extending, _choose)

_TRIPLES: dict[Any, Any] = {
    triples.triple: lambda x, y, z: quads.quad(x, y, z, np.float32(0)),
    triples.load: lambda memory, index, _: quads.load(memory, index),
    triples.store: lambda memory, index, _, a: quads.store(memory, index, a),
    triples.plus: lambda a, b: a + b,
    triples.minus: lambda a, b: a - b,
    triples.times: lambda a, factor: a * factor,
    triples.absolute: lambda a: abs(a),
    triples.least: lambda a, b: quads.where(a < b, a, b),
    triples.greatest: lambda a, b: quads.where(a > b, a, b),
    triples.both_at_most: lambda a, b, c, d: quads.bits((a <= b) & (c <= d)) & 7 == 7,
}
for _primitive, _code in _TRIPLES.items():
    lower(_primitive, "cpu", _code)
