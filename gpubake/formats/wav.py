"""WAV, of 8 to 32 bits of PCM or 32 of floating point, to 16-bit samples.

A WAV is a row of little-endian chunks, as the module `riff` describes. Two of them matter:

    "fmt "   u16 encoding, u16 channels, u32 frames a second, u32 bytes a second, u16 bytes a frame, u16 bits a sample.
             If the encoding is 0xFFFE, "extensible", the chunk has 40 bytes and the true encoding is at byte 24
    "data"   the frames. A frame is one sample of each channel. PCM of 8 bits is unsigned, and wider PCM is signed
"""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpubake.errors import BakeError
from gpubake.formats import riff

Samples = NDArray[np.int16]
"""A sound, as (frames, channels)."""

_PCM = 1
_FLOAT = 3
_READABLE_SAMPLE_BITS = {_PCM: (8, 16, 24, 32), _FLOAT: (32,)}
_ENCODING_NAMES = {
    _PCM: "PCM",
    2: "ADPCM",
    _FLOAT: "floating point",
    6: "A-law",
    7: "mu-law",
    17: "IMA ADPCM",
    49: "GSM",
    85: "MP3",
}

_FORMAT = struct.Struct("<HHI4xHH")
_EXTENSIBLE_ENCODING = b"\xfe\xff"
_EXTENSIBLE_FORMAT_BYTES = 40
_TRUE_ENCODING = slice(24, 26)

_FLOATS_PER_PIECE = 1 << 18  # converted at once, so that a long sound needs little more memory than its samples


class DecodedSound(NamedTuple):
    """A sound's samples, and how many frames of them play in a second."""

    samples: Samples
    rate_hz: int


class _WavFormat(NamedTuple):
    encoding: int
    channel_count: int
    rate_hz: int
    frame_bytes: int
    sample_bits: int


def decode_wav(data: bytes) -> DecodedSound:
    """Decode a WAV. Raises `BakeError` if it is damaged, has no samples, or is of an encoding that is not read."""
    format_chunk, data_chunk = _find_chunks(data)
    wav_format = _parse_format(format_chunk)
    frame_count = len(data_chunk) // wav_format.frame_bytes
    if frame_count == 0:
        raise BakeError("has no samples")
    samples = _convert_samples(data_chunk, frame_count * wav_format.channel_count, wav_format)
    return DecodedSound(samples.reshape(frame_count, wav_format.channel_count), wav_format.rate_hz)


def _find_chunks(data: bytes) -> tuple[memoryview, memoryview]:
    """The bodies of a whole format chunk and of the data chunk. Of several with one name, the last counts.

    A program that writes to a pipe leaves a size that is too large, so a chunk may be shorter than it claims.
    """
    if not riff.is_wav(data):
        raise BakeError("is not a RIFF WAVE file")
    view = memoryview(data)
    format_chunk = view[:0]
    data_chunk = None
    for name, body_offset, size in riff.walk_chunks(data):
        if name == b"fmt ":
            format_chunk = view[body_offset : body_offset + size]
        elif name == b"data":
            data_chunk = view[body_offset : body_offset + size]

    needed_bytes = _EXTENSIBLE_FORMAT_BYTES if _is_extensible(format_chunk) else _FORMAT.size
    if len(format_chunk) < needed_bytes or data_chunk is None:
        raise BakeError("is cut short or damaged: it lacks a whole fmt chunk, or a data chunk")
    return format_chunk, data_chunk


def _is_extensible(format_chunk: memoryview) -> bool:
    return format_chunk[:2] == _EXTENSIBLE_ENCODING


def _parse_format(chunk: memoryview) -> _WavFormat:
    """Parse a whole format chunk, and check that its samples can be read and that its numbers agree."""
    wav_format = _WavFormat._make(_FORMAT.unpack_from(chunk))
    if _is_extensible(chunk):
        wav_format = wav_format._replace(encoding=int.from_bytes(chunk[_TRUE_ENCODING], "little"))

    if wav_format.sample_bits not in _READABLE_SAMPLE_BITS.get(wav_format.encoding, ()):
        encoding_name = _ENCODING_NAMES.get(wav_format.encoding, f"the format {wav_format.encoding:#x}")
        raise BakeError(
            f"holds {encoding_name} of {wav_format.sample_bits} bits; "
            "save it as PCM of 8, 16, 24 or 32 bits, or as 32-bit floats"
        )

    expected_frame_bytes = wav_format.channel_count * wav_format.sample_bits // 8
    if wav_format.channel_count == 0 or wav_format.rate_hz == 0 or wav_format.frame_bytes != expected_frame_bytes:
        raise BakeError(
            f"is damaged: it claims {wav_format.channel_count} channels at {wav_format.rate_hz} Hz, "
            f"in frames of {wav_format.frame_bytes} bytes"
        )
    return wav_format


def _convert_samples(chunk: memoryview, sample_count: int, wav_format: _WavFormat) -> NDArray[np.int16]:
    """The first `sample_count` samples of the data chunk, as a flat array of 16 bits each."""
    if wav_format.encoding == _FLOAT:
        return _convert_floats(np.frombuffer(chunk, "<f4", sample_count))
    if wav_format.sample_bits == 8:
        signed_samples = np.frombuffer(chunk, np.uint8, sample_count).astype(np.int16) - np.int16(128)
        return signed_samples * np.int16(256)

    # The upper 16 bits of a little-endian integer are its last two bytes, so a strided view needs no copy.
    sample_bytes = wav_format.sample_bits // 8
    return np.ndarray(sample_count, "<i2", chunk, offset=sample_bytes - 2, strides=(sample_bytes,))


def _convert_floats(values: NDArray[np.float32]) -> NDArray[np.int16]:
    """Clip floats to -1 and 1, and scale them to 16 bits. Raises `BakeError` for one that is not a number."""
    samples = np.empty(len(values), np.int16)
    for start in range(0, len(values), _FLOATS_PER_PIECE):
        end = start + _FLOATS_PER_PIECE
        is_nan = np.isnan(values[start:end])
        if is_nan.any():
            raise BakeError(f"is damaged: sample {start + is_nan.argmax()} is not a number")

        scaled = (values[start:end].clip(-1, 1) * np.float32(32767)).astype(np.float64)
        samples[start:end] = scaled + np.copysign(0.5, scaled)  # storing truncates, so halves round away from zero
    return samples
