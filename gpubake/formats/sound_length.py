"""Finds out whether a WAV or Ogg file has lost its end, from its container alone and without decoding it."""

from gpubake.errors import BakeError
from gpubake.formats import ogg, riff

_MIN_PLACEHOLDER_SIZE = 0x7FFF0000  # a program that writes to a pipe cannot know the size, and claims this or more
_TOLERATED_SHORTFALL_BYTES = 64  # some programs count the header among the samples
_PAGE_START = ogg.SIGNATURE + b"\0"  # with the version


def check_sound_length(data: bytes) -> str | None:
    """Raise `BakeError` for a WAV or Ogg that is surely cut short, and return a warning for one that only may be.

    Returns None for a whole sound, and for a file of any other format.
    """
    if riff.is_wav(data):
        _check_wav_length(data)
    elif data.startswith(_PAGE_START):
        return _check_ogg_length(data)
    return None


def _check_wav_length(data: bytes) -> None:
    for name, body_offset, claimed_size in riff.walk_chunks(data):
        present_size = len(data) - body_offset
        if name == b"data" and present_size + _TOLERATED_SHORTFALL_BYTES < claimed_size < _MIN_PLACEHOLDER_SIZE:
            raise BakeError(f"is cut short: it has {present_size:,} of its {claimed_size:,} bytes of samples")


def _check_ogg_length(data: bytes) -> str | None:
    """Raise `BakeError` if an Ogg ends inside a page. Returns a warning if its last page does not end the stream."""
    last_page_start = data.rfind(_PAGE_START)
    end = ogg.page_end(data, last_page_start)
    ends_in_next_signature = end < len(data) and ogg.SIGNATURE.startswith(data[end:])
    if end > len(data) or ends_in_next_signature:
        raise BakeError("is cut short: it ends in the middle of a page")

    flags = data[last_page_start + ogg.FLAGS_OFFSET]
    if not flags & ogg.END_OF_STREAM_FLAG:  # no error, since some old encoders leave the flag out
        return "its last page is not marked as the last, so it may be cut short"
    return None
