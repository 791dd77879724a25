"""Writes and reads a baked `.efk`:

"SKFE", i32     the signature and the version
...             the fields of `schema.EFFECT`
7 x f32         the bounds. The engine adds these and the rest to Effekseer's own format
u32, "FEBB"     the count of the bytes before the bounds, and a signature
"""

import struct

from gpubake.errors import BakeError
from gpubake.formats.effekseer.fields import ByteSource, Values
from gpubake.formats.effekseer.schema import EFFECT, VERSION
from gpubake.formats.particle_bounds import ParticleBounds

SIGNATURE = b"SKFE"

_HEAD = SIGNATURE + struct.pack("<i", VERSION)
_TRAILER = struct.Struct("<28sI4s")
_TRAILER_SIGNATURE = b"FEBB"


def write_effect(effect: Values, bounds: ParticleBounds) -> bytes:
    """The file of an effect. Raises `BakeError` for a value that does not fit its field."""
    output = bytearray(_HEAD)
    EFFECT.write(effect, output)
    return bytes(output) + _TRAILER.pack(bounds.encode(), len(output), _TRAILER_SIGNATURE)


def read_effect(data: bytes) -> tuple[Values, ParticleBounds]:
    """The effect in a file, without its nodes' names, and its bounds. Raises `BakeError` if it is damaged."""
    if not data.startswith(_HEAD):
        raise BakeError(f"is no Effekseer effect of version {VERSION}")
    payload = data[: -_TRAILER.size]
    bounds, payload_size, signature = ByteSource(data, len(payload)).take(_TRAILER)
    if (payload_size, signature) != (len(payload), _TRAILER_SIGNATURE):
        raise BakeError("does not end in bounds, so it is cut short or was not baked for this engine")

    source = ByteSource(payload, len(_HEAD))
    effect: Values = {}
    try:
        EFFECT.read(source, effect)
    except RecursionError:
        raise BakeError("has nodes that are nested too deeply") from None
    if source.position != len(payload):
        raise BakeError(f"has {len(payload) - source.position} bytes after its last node")
    return effect, ParticleBounds.decode(bounds)
