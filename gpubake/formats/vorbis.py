"""Ogg Vorbis: encoding, with the same bytes on every run, and checking. libsndfile's libvorbis does the coding.

A Vorbis stream is three packets of headers, of which the first starts with the byte 1 and "vorbis", and then packets
of sound. The module `ogg` has the layout of the pages that hold them.
"""

import io
import zlib
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import soundfile

from gpubake.errors import BakeError
from gpubake.formats import ogg
from gpubake.formats.cursor import require
from gpubake.formats.wav import Samples

# libvorbis refuses more than these, and libsndfile then crashes.
_MAX_RATE_HZ = 200_000
_MAX_CHANNELS = 255

# The encoder's bytes depend on how much it is given at once, until it has more than its longest block. So the first
# writes are as short as the engine's baker makes them. Later ones are longer, as each takes the GIL twice.
_FIRST_WRITE_STARTS = range(0, 5 * 1024, 1024)
_FRAMES_PER_LATER_WRITE = 16384
_FULL_SCALE = np.float32(32768)  # the size of a 16-bit sample that is 1.0 as a float

_FIRST_HEADER_START = b"\1vorbis"
_HEADER_PACKET_COUNT = 3
_MAX_LEADING_BYTES = 1 << 16  # the most that the engine's decoder passes over before the first page
_OPUS_SEARCH_BYTES = 64  # Opus names itself just after the header of its first page

_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))  # a table for `bytes.translate`


class VorbisProperties(NamedTuple):
    """What a Vorbis file says of its sound."""

    channel_count: int
    rate_hz: int
    frame_count: int  # a frame is one sample of each channel


def encode_vorbis(samples: Samples, rate_hz: int, quality: float) -> bytes:
    """Encode a sound, which is (frames, channels) int16, at a `quality` of up to 1.

    A quality below 0 counts as 0, the lowest that libsndfile offers.
    Raises `BakeError` if the rate or the number of channels is too high for Vorbis.
    """
    frame_count, channel_count = samples.shape
    if rate_hz > _MAX_RATE_HZ or channel_count > _MAX_CHANNELS:
        raise BakeError(
            f"has {channel_count} channels at {rate_hz:,} Hz; Vorbis takes up to {_MAX_CHANNELS} at {_MAX_RATE_HZ:,} Hz"
        )

    file = io.BytesIO()
    level = 1 - max(quality, 0)
    with soundfile.SoundFile(
        file, "w", rate_hz, channel_count, "VORBIS", format="OGG", compression_level=level
    ) as encoder:
        starts = [*_FIRST_WRITE_STARTS, *range(_FIRST_WRITE_STARTS.stop, frame_count, _FRAMES_PER_LATER_WRITE)]
        for start, end in pairwise([*starts, frame_count]):
            if start < frame_count:
                encoder.buffer_write(samples[start:end] / _FULL_SCALE, "float32")
    return _zero_serial_number(file.getvalue())


def _zero_serial_number(data: bytes) -> bytes:
    """Give an Ogg's stream the serial number 0. libsndfile draws one at random, so no two bakes would agree."""
    pages = list(ogg.split_pages(data))
    for page in pages:
        page[ogg.SERIAL_NUMBER] = bytes(4)
        page[ogg.CHECKSUM] = _page_checksum(page)
    return b"".join(pages)


def _page_checksum(page: bytearray) -> bytes:
    """The four bytes that an Ogg page should have as its checksum.

    Ogg's CRC has the polynomial of zlib's, but takes bits in the opposite order and inverts nothing. So zlib can do the
    work, if the bits are reversed on the way in and out, and its inversions at the start and the end are undone.
    """
    blanked_page = bytes(page[: ogg.CHECKSUM.start]) + bytes(4) + page[ogg.CHECKSUM.stop :]
    reversed_checksum = zlib.crc32(blanked_page.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return reversed_checksum.to_bytes(4, "big").translate(_REVERSED_BITS)


def _has_right_checksum(page: bytearray) -> bool:
    return page[ogg.CHECKSUM] == _page_checksum(page)


def check_vorbis(data: bytes) -> None:
    """Raise `BakeError` unless a file's Vorbis headers can be read. As in the engine's baker, no sound is decoded."""
    start = data.find(ogg.SIGNATURE, 0, _MAX_LEADING_BYTES)
    if start < 0:
        raise BakeError("is not an Ogg file")
    header_pages = _read_header_pages(data, start)
    try:
        soundfile.SoundFile(io.BytesIO(b"".join(header_pages))).close()
    except soundfile.LibsndfileError:
        raise BakeError("is damaged: its Vorbis headers cannot be read") from None


def _read_header_pages(data: bytes, start: int) -> list[bytearray]:
    """The pages that hold the headers of the first Vorbis stream after `start`. Those of other streams are skipped."""
    serial_number = None
    header_pages = []
    packet_count = 0
    for page in ogg.split_pages(data, start):
        if serial_number is None and page.startswith(_FIRST_HEADER_START, ogg.segments_offset(page)):
            serial_number = page[ogg.SERIAL_NUMBER]
        if page[ogg.SERIAL_NUMBER] != serial_number:
            continue

        require(_has_right_checksum(page), "a page of its Vorbis headers has the wrong checksum")
        header_pages.append(page)
        packet_count += ogg.count_packet_ends(page)
        if packet_count >= _HEADER_PACKET_COUNT:
            return header_pages

    if serial_number is None and b"OpusHead" in data[start : start + _OPUS_SEARCH_BYTES]:
        raise BakeError("holds Opus, but the engine plays only Vorbis")
    raise BakeError("is cut short, or holds no Vorbis")


def measure_vorbis(data: bytes) -> VorbisProperties:
    """Read a sound's properties. Raises `BakeError` unless every page is whole and has the right checksum."""
    check_vorbis(data)
    start = data.find(ogg.SIGNATURE)
    pages = list(ogg.split_pages(data, start))
    require(all(map(_has_right_checksum, pages)), "a page has the wrong checksum")

    # Other bytes, such as a tag, may follow the pages, unless they begin as a page does.
    pages_end = start + sum(map(len, pages))
    require(not data.startswith(ogg.SIGNATURE[:1], pages_end), "its last page is cut short")

    try:
        with soundfile.SoundFile(io.BytesIO(data[start:])) as sound:
            return VorbisProperties(sound.channels, sound.samplerate, sound.frames)
    except soundfile.LibsndfileError:
        raise BakeError("is damaged: its sound cannot be opened") from None
