"""Writes source files for tests, straight from the formats' layouts."""

import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference data is not beside the checkout")

_NO_OUTPUT = re.compile(r"\.gpubake/|\.engine/|\.displaced/|[^/]*\.(report\.json|build-hash)$")

PACK = "[ResourcePack]\nName = Art\nInputDirs = Art\nBakers = Image RawCopy\n"


def write_tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def read_tree(root):
    """All files, but for a bake's state, reports and marker, and what it has set aside."""
    names = (path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
    return {name: (root / name).read_bytes() for name in names if not _NO_OUTPUT.match(name)}


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(samples, kind=6, depth=8, extra=b"", claim=None, surplus=b""):
    """`samples` is (height, width, channels)."""
    samples = np.asarray(samples)
    rows = samples.reshape(len(samples), -1)
    if depth < 8:
        bits = np.unpackbits(rows.astype(np.uint8)[..., None], axis=2)[..., -depth:]
        rows = np.packbits(bits.reshape(len(rows), -1), axis=1)
    data = b"".join(b"\0" + row.astype(">u2" if depth == 16 else "u1").tobytes() for row in rows) + surplus
    header = struct.pack(">IIBBBBB", *(claim or samples.shape[1::-1]), depth, kind, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + extra + chunk(b"IDAT", zlib.compress(data)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def tga(kind, depth, size, body, flags=0, name=b"", colours=(0, 0, 0)):
    """`colours` is the colour map's first index, length and depth."""
    return struct.pack("<BBBHHB4xHHBB", len(name), colours[1] > 0, kind, *colours, *size, depth, flags) + name + body


def frm(directions, rate=10, offset=(0, 0), split=False):
    """`directions` holds, for each, a list of index arrays. Frame `i` steps by (i, -i)."""
    blocks = [
        b"".join(
            struct.pack(">HHIhh", *np.shape(frame)[::-1], np.size(frame), i, -i) + np.uint8(frame).tobytes()
            for i, frame in enumerate(frames)
        )
        for frames in directions
    ]
    starts = [sum(map(len, blocks[:at])) if at < len(blocks) and not split else 0 for at in range(6)]
    offsets = [offset[0]] * 6 + [offset[1]] * 6
    return struct.pack(">IHHH12h7I", 4, rate, 0, len(directions[0]), *offsets, *starts, 0) + b"".join(blocks)


def rgba(alpha):
    """A picture with this alpha, in which no two nearby pixels have one colour."""
    y, x = np.indices(np.shape(alpha))
    return np.dstack([x, y, x + y + 1, alpha]).astype(np.uint8)


DOT = png(rgba([[255]]))


def disc(radius):
    """A picture of 40 by 40 pixels, which is worth a mesh."""
    y, x = np.indices((40, 40)) - 20
    return png(rgba(255 * (x * x + y * y < radius**2)))


def without_times(report):
    if isinstance(report, dict):
        return {key: without_times(value) for key, value in report.items() if key != "durationMs"}
    return list(map(without_times, report)) if isinstance(report, list) else report
