"""Ogg Vorbis: encoding, with the same bytes on every run, and checking. libsndfile's libvorbis does the coding."""

import io
import zlib
from collections.abc import Iterator

import numpy as np
import soundfile

from gpubake.errors import BakeError
from gpubake.formats.cursor import require
from gpubake.formats.wav import Samples

MAX_RATE, MAX_CHANNELS = 200_000, 255  # libvorbis refuses more, and libsndfile then crashes

_FRAMES_A_WRITE = 1024  # as the engine's baker; the bytes depend on it
_STREAM, _CHECKSUM = slice(14, 18), slice(22, 26)  # in a page; byte 26 counts the sizes of segments that follow it
_LEAD = 1 << 16  # the most bytes that the engine's decoder passes over before a page
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _checksum(page: bytes | bytearray) -> bytes:
    """Ogg's CRC is zlib's with every bit order reversed, and nothing inverted."""
    blanked = bytes(page[: _CHECKSUM.start]) + bytes(4) + page[_CHECKSUM.stop :]
    return (zlib.crc32(blanked.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF).to_bytes(4, "big").translate(_MIRRORED)


def _pages(data: bytes, at: int = 0) -> Iterator[bytearray]:
    """Up to the first that is not whole."""
    while data.startswith(b"OggS", at) and (table := at + 27) <= len(data):
        sizes = data[table : table + data[table - 1]]
        start, at = at, table + data[table - 1] + sum(sizes)
        if at <= len(data):
            yield bytearray(data[start:at])


def encode_vorbis(samples: Samples, rate: int, quality: float) -> bytes:
    """A `quality` below 0 counts as 0, the lowest that libsndfile offers."""
    frames, channels = samples.shape
    if rate > MAX_RATE or channels > MAX_CHANNELS:
        raise BakeError(f"has {channels} channels at {rate:,} Hz; Vorbis takes up to {MAX_CHANNELS} at {MAX_RATE:,} Hz")
    level, stream = 1 - max(quality, 0), io.BytesIO()
    with soundfile.SoundFile(stream, "w", rate, channels, "VORBIS", format="OGG", compression_level=level) as encoder:
        for at in range(0, frames, _FRAMES_A_WRITE):
            encoder.buffer_write(samples[at : at + _FRAMES_A_WRITE] / np.float32(32768), "float32")
    pages = list(_pages(stream.getvalue()))
    for page in pages:  # the stream's number was drawn at random
        page[_STREAM] = bytes(4)
        page[_CHECKSUM] = _checksum(page)
    return b"".join(pages)


def check_vorbis(data: bytes) -> None:
    """Refuse a file whose Vorbis headers cannot be read. As in the engine's baker, the sound is not decoded."""
    if (start := data.find(b"OggS", 0, _LEAD)) < 0:
        raise BakeError("is not an Ogg file")
    stream, packets, pages = None, 0, []
    for page in _pages(data, start):
        sizes = page[27 : 27 + page[26]]
        if stream is None and page.startswith(b"\1vorbis", 27 + len(sizes)):
            stream = page[_STREAM]
        if page[_STREAM] == stream:
            if page[_CHECKSUM] != _checksum(page):
                raise BakeError("is damaged: a page of its Vorbis headers has the wrong checksum")
            pages.append(page)
            if (packets := packets + len(sizes) - sizes.count(255)) >= 3:
                break
    if stream is None and b"OpusHead" in data[start : start + 64]:
        raise BakeError("holds Opus, but the engine plays only Vorbis")
    if packets < 3:
        raise BakeError("is cut short, or holds no Vorbis")
    try:
        soundfile.SoundFile(io.BytesIO(b"".join(pages))).close()
    except soundfile.LibsndfileError:
        raise BakeError("is damaged: its Vorbis headers cannot be read") from None


def measure_vorbis(data: bytes) -> tuple[int, int, int]:
    """Its channels, rate and frames. Every page must be whole, and have the right checksum."""
    check_vorbis(data)
    pages = list(_pages(data, start := data.find(b"OggS")))
    require(all(page[_CHECKSUM] == _checksum(page) for page in pages), "a page has the wrong checksum")
    require(not data.startswith(b"O", start + sum(map(len, pages))), "its last page is cut short")  # a tag may follow
    try:
        with soundfile.SoundFile(io.BytesIO(data[start:])) as sound:
            return sound.channels, sound.samplerate, sound.frames
    except soundfile.LibsndfileError:
        raise BakeError("is damaged: its sound cannot be opened") from None
