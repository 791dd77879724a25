"""WAV, of 8 to 32 bits of PCM or 32 of floating point, to 16-bit samples."""

import struct

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError

Samples = NDArray[np.int16]
"""(frames, channels)."""

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_WIDTHS = {_PCM: (8, 16, 24, 32), _FLOAT: (32,)}
_OTHERS = {2: "ADPCM", 6: "A-law", 7: "mu-law", 17: "IMA ADPCM", 49: "GSM", 85: "MP3"}
_AT_ONCE = 1 << 18  # floats, so that a long piece needs little more memory than its samples


def _find_chunks(data: bytes) -> dict[bytes, memoryview]:
    """The format and the samples. A program that writes to a pipe leaves sizes too large; the file's end counts."""
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        raise BakeError("is not a RIFF WAVE file")
    chunks, at = {}, 12
    while at + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, at)
        if name in (b"fmt ", b"data"):
            chunks[name] = memoryview(data)[at + 8 : at + 8 + size]
        at += 8 + size + size % 2
    return chunks


def _from_floats(values: NDArray[np.float32]) -> Samples:
    samples = np.empty(len(values), np.int16)
    for at in range(0, len(values), _AT_ONCE):
        if np.isnan(part := values[at : at + _AT_ONCE]).any():
            raise BakeError(f"is damaged: sample {at + np.isnan(part).argmax()} is not a number")
        scaled = (part.clip(-1, 1) * np.float32(32767)).astype(np.float64)
        samples[at : at + _AT_ONCE] = scaled + np.copysign(0.5, scaled)
    return samples


def decode_wav(data: bytes) -> tuple[Samples, int]:
    """The samples and their rate. Of a wider integer, the upper 16 bits are kept."""
    chunks = _find_chunks(data)
    header = chunks.get(b"fmt ", b"")
    if len(header) < (40 if header[:2] == _EXTENSIBLE.to_bytes(2, "little") else 16) or b"data" not in chunks:
        raise BakeError("is cut short or damaged: it lacks a whole fmt chunk, or a data chunk")
    tag, channels, rate, frame_size, bits = struct.unpack_from("<HHI4xHH", header)
    tag = int.from_bytes(header[24:26], "little") if tag == _EXTENSIBLE else tag
    if bits not in _WIDTHS.get(tag, ()):
        kind = {**_OTHERS, _PCM: "PCM", _FLOAT: "floating point"}.get(tag, f"the format {tag:#x}")
        raise BakeError(f"holds {kind} of {bits} bits; save it as PCM of 8, 16, 24 or 32 bits, or as 32-bit floats")
    if not (channels and rate) or frame_size != channels * bits // 8:
        raise BakeError(f"is damaged: it claims {channels} channels at {rate} Hz, in frames of {frame_size} bytes")
    if not (count := len(body := chunks[b"data"]) // frame_size * channels):
        raise BakeError("has no samples")

    if tag == _FLOAT:
        samples = _from_floats(np.frombuffer(body, "<f4", count))
    elif bits == 8:
        samples = (np.frombuffer(body, np.uint8, count).astype(np.int16) - np.int16(128)) * np.int16(256)
    else:
        samples = np.ndarray(count, "<i2", body, offset=bits // 8 - 2, strides=(bits // 8,))
    return samples.reshape(-1, channels), rate
