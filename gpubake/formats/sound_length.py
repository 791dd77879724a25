"""Tells a sound file that has lost its end, without decoding it."""

import struct

from gpubake.errors import BakeError

_UNKNOWN_SIZES_FROM = 0x7FFF0000  # what programs put for the size of the samples when they write to a pipe
_MISCOUNT = 64  # bytes. Some programs count the header among the samples
_PAGE_HEADER = 27  # bytes. The last of them counts the sizes of segments that follow
_END_OF_STREAM = 4  # a flag in a page's sixth byte


def _check_wav(data: bytes) -> None:
    at = 12
    while at + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, at)
        present = len(data) - at - 8
        if name == b"data" and present + _MISCOUNT < size < _UNKNOWN_SIZES_FROM:
            raise BakeError(f"is cut short: it has {present:,} of its {size:,} bytes of samples")
        at += 8 + size + size % 2


def _check_ogg(data: bytes) -> bool:
    last = data.rfind(b"OggS\0")
    sizes_at = last + _PAGE_HEADER
    segments = data[sizes_at - 1] if sizes_at <= len(data) else 0
    end = sizes_at + segments + sum(data[sizes_at : sizes_at + segments])
    if end > len(data) or (end < len(data) and b"OggS".startswith(data[end:])):
        raise BakeError("is cut short: it ends in the middle of a page")
    return bool(data[last + 5] & _END_OF_STREAM)


def check_length(data: bytes) -> str:
    """Raise `BakeError` for a WAV or Ogg that is surely cut short. Returns a warning if it only may be."""
    if data.startswith(b"RIFF") and data.startswith(b"WAVE", 8):
        _check_wav(data)
    elif data.startswith(b"OggS\0") and not _check_ogg(data):  # some old encoders leave the flag out
        return "its last page is not marked as the last, so it may be cut short"
    return ""
