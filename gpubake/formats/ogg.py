"""Ogg, the container of a Vorbis sound, as RFC 3533 defines it. A file is a row of pages. A page is:

    byte 0    "OggS"
         4    u8 version, which is 0
         5    u8 flags
         6    u64 position in the sound
         14   u32 serial number of the stream that the page belongs to
         18   u32 number of the page
         22   u32 checksum
         26   u8 count of segments
         27   u8 size of each segment, and then the segments

The segments of a stream join into packets: one of fewer than 255 bytes ends a packet.

This is apart from `vorbis` so that a sound can be checked without importing NumPy or libsndfile.
"""

from collections.abc import Iterator

SIGNATURE = b"OggS"

FLAGS_OFFSET = 5
END_OF_STREAM_FLAG = 4
SERIAL_NUMBER = slice(14, 18)
CHECKSUM = slice(22, 26)
HEADER_BYTES = 27

_SEGMENT_COUNT_OFFSET = 26
_FULL_SEGMENT_BYTES = 255


def page_end(data: bytes, start: int) -> int:
    """The offset at which the page at `start` ends. It lies past the end of `data` if the page is cut short."""
    sizes_start = start + HEADER_BYTES
    if sizes_start > len(data):
        return sizes_start
    sizes_end = sizes_start + data[start + _SEGMENT_COUNT_OFFSET]
    return sizes_end + sum(data[sizes_start:sizes_end])


def split_pages(data: bytes, start: int = 0) -> Iterator[bytearray]:
    """Yield a copy of each page from the offset `start` on, until something other than a whole page comes."""
    while data.startswith(SIGNATURE, start):
        end = page_end(data, start)
        if end > len(data):
            return
        yield bytearray(data[start:end])
        start = end


def segments_offset(page: bytearray) -> int:
    """The offset in a whole page at which its first segment starts."""
    return HEADER_BYTES + page[_SEGMENT_COUNT_OFFSET]


def count_packet_ends(page: bytearray) -> int:
    """How many packets end in a whole page."""
    segment_sizes = page[HEADER_BYTES : segments_offset(page)]
    return len(segment_sizes) - segment_sizes.count(_FULL_SEGMENT_BYTES)
