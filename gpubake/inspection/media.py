"""Effects, their shaders, sounds and mesh maps."""

import struct
import sys

from gpubake.formats.coded_text import from_bytes
from gpubake.formats.cursor import Cursor, require
from gpubake.formats.fofx import parse_fofx
from gpubake.formats.ini import parse_ini
from gpubake.formats.spirv import read_spirv
from gpubake.inspection.summary import Summary


def effect(data: bytes) -> Summary:
    _, version, passes, _ = parse_fofx(data, sys.maxsize)
    state = next(section.entries for section in parse_ini(data) if section.name == "Effect")
    rows = [{"name": name, "value": entry.value} for name, entry in state.items()]
    return {"kind": "effect", "glslVersion": version, "passes": len(passes), "state": rows}


def bindings(data: bytes) -> Summary:
    _, *sections = parse_ini(data)
    require(sections and data.endswith(b"\n"), "it has no section, or its last line is not ended")
    rows = {name: [{"name": key, "value": own[key].value} for key in own] for name, _, own, _ in sections}
    return {"kind": "effect bindings", **rows}


def spirv(data: bytes) -> Summary:
    rows = [{"kind": v.kind, "name": v.name, "type": v.glsl_type, "slot": v.slot} for v in read_spirv(data).variables]
    return {"kind": "SPIR-V shader", "variables": rows}


def dxbc(data: bytes) -> Summary:
    cursor, rows = Cursor(data), []
    cursor.expect(b"DXBC")
    size, count = cursor.read("20xII")
    require(size == len(data), f"it should have {size} bytes")
    for (start,) in struct.iter_unpack("<I", cursor.take(4 * count)):
        cursor.offset = start
        rows.append({"name": from_bytes(cursor.take(4)), "bytes": len(cursor.take(cursor.read_u32()))})
    return {"kind": "DXBC shader", "chunks": rows}


def shader(data: bytes) -> Summary:
    require(b"main" in data and data.count(b"{") == data.count(b"}") > 0, "it has no whole main function")
    return {"kind": "shader text", "lines": from_bytes(data).splitlines()}


def sound(data: bytes) -> Summary:
    from gpubake.formats.vorbis import measure_vorbis

    channels, rate, frames = measure_vorbis(data)
    return {"kind": "Vorbis sound", "channels": channels, "rate": rate, "seconds": frames / rate}


def picture(data: bytes) -> Summary:
    """Such as a mesh map."""
    from gpubake.formats.png import decode_png

    pixels = decode_png(data)
    channels = [
        {"name": name, "least": int(own.min()), "mean": float(own.mean()), "most": int(own.max())}
        for name, own in zip("RGBA", pixels.transpose(2, 0, 1), strict=True)
    ]
    return {"kind": "PNG picture", "size": pixels.shape[1::-1], "bits": data[24], "channels": channels}
