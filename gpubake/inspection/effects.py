"""Sums up an effect, the bindings of its passes, and its compiled shaders for `gpubake inspect`.

Each `summarize_` function takes a file's bytes, and raises `BakeError` if they are damaged. It imports its own reader,
so that inspecting a file loads no other.
"""

import struct
import sys
from typing import TYPE_CHECKING

from gpubake.formats.coded_text import from_bytes
from gpubake.formats.cursor import Cursor, require
from gpubake.inspection.plain_data import Summary, SummaryRow, name_value_rows

if TYPE_CHECKING:
    from gpubake.formats.ini import Section


def _section_rows(section: "Section") -> list[SummaryRow]:
    return name_value_rows({name: entry.value for name, entry in section.entries.items()})


def summarize_effect(data: bytes) -> Summary:
    """Give the GLSL version of a `.fofx`, the number of its passes, and the render state in its `[Effect]` section."""
    from gpubake.formats.fofx import parse_fofx
    from gpubake.formats.ini import parse_ini

    effect = parse_fofx(data, max_passes=sys.maxsize)  # the limit is the engine profile's, and no project is at hand
    effect_section = next(section for section in parse_ini(data) if section.name == "Effect")
    return {
        "kind": "effect",
        "glslVersion": effect.glsl_version,
        "passes": len(effect.passes),
        "state": _section_rows(effect_section),
    }


def summarize_bindings(data: bytes) -> Summary:
    """List each section of a pass's `-info` file, which says where the resources of its shaders are bound."""
    from gpubake.formats.ini import parse_ini

    _nameless_section, *sections = parse_ini(data)
    require(sections and data.endswith(b"\n"), "it has no section, or its last line is not ended")
    tables = {section.name: _section_rows(section) for section in sections}
    return {"kind": "effect bindings", **tables}


def summarize_spirv(data: bytes) -> Summary:
    """List the inputs, outputs and resources of a SPIR-V shader."""
    from gpubake.formats.spirv import read_spirv

    rows = [
        {"kind": variable.kind, "name": variable.name, "type": variable.glsl_type, "slot": variable.slot}
        for variable in read_spirv(data).variables
    ]
    return {"kind": "SPIR-V shader", "variables": rows}


def summarize_dxbc(data: bytes) -> Summary:
    """List the chunks of a Direct3D shader. Only its container is read, which is little-endian:

    header    "DXBC", 16 bytes of checksum, u32 version, u32 size of the file, u32 chunk count, u32 offset of each chunk
    chunk     4 letters of name, u32 size, content
    """
    cursor = Cursor(data)
    cursor.expect(b"DXBC")
    file_size, chunk_count = cursor.read("20xII")  # the checksum and the version are skipped
    require(file_size == len(data), f"it should have {file_size} bytes")

    offset_table = cursor.take(4 * chunk_count)
    rows = []
    for (chunk_offset,) in struct.iter_unpack("<I", offset_table):
        cursor.offset = chunk_offset
        name = from_bytes(cursor.take(4))
        size = cursor.read_u32()
        cursor.skip(size)  # which raises if the chunk runs past the end of the file
        rows.append({"name": name, "bytes": size})
    return {"kind": "DXBC shader", "chunks": rows}


def summarize_shader_text(data: bytes) -> Summary:
    """List the lines of a shader that is baked as source code. It is not compiled, only checked for being cut short."""
    has_paired_braces = b"{" in data and data.count(b"{") == data.count(b"}")
    require(b"main" in data and has_paired_braces, "it has no whole main function")
    return {"kind": "shader text", "lines": from_bytes(data).splitlines()}
