"""Detects accidents that befall files of any format: what version control leaves in them, and a wrong extension."""

import re

from gpubake.errors import BakeError

_LFS_POINTER_START = b"version https://git-lfs"

# Git's markers are seven signs at the start of a line. The first line may begin with a byte order mark.
_CONFLICT_START = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])(?P<marker><{7})[ \r\n]")
_CONFLICT_END = re.compile(rb"[\r\n]>{7}(?:[ \r\n]|\Z)")

_SIGNATURE_BYTES = 64  # how much of a file the patterns below are shown

# By a format's usual extension, a pattern for the start of its files. They are compiled only if a file fails.
_SIGNATURES = {
    "png": rb"\x89PNG",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "bmp": rb"BM....\0\0\0\0",
    "psd": rb"8BPS",
    "dds": rb"DDS \x7c",
    "tiff": rb"II\*\0|MM\0\*",
    "bam": rb"BAM[ C]V",
    "mos": rb"MOS[ C]V",
    "rix": rb"RIX3",
    "zar": rb"<zar>",
    "til": rb"<tile>",
    "spr": rb"<sprite>",
    "wav": rb"RIFF....WAVE",
    "ogg": rb"OggS",
    "mp3": rb"ID3[\x02-\x04]",
    "flac": rb"fLaC",
    "zip": rb"PK\x03\x04",
    "rar": rb"Rar!\x1a",
    "7z": rb"7z\xbc\xaf",
    "html": rb"(?i:\s*<!doctype html|\s*<html)",
}


def check_not_lfs_pointer(data: bytes) -> None:
    """Raise `BakeError` if `data` is the short text that Git LFS leaves in place of a file that was not fetched."""
    if data.startswith(_LFS_POINTER_START):
        raise BakeError("is a Git LFS pointer, not the file itself; run `git lfs pull`")


def check_no_conflict(text: bytes) -> None:
    """Raise `BakeError` for a text in which a merge has left both versions of some lines."""
    # Each search is slower than the one before it, and most texts are cleared by the first.
    if b"<" not in text or b"<<<<<<<" not in text:
        return
    start = _CONFLICT_START.search(text)
    if start and _CONFLICT_END.search(text, start.end()):
        line = 1 + text.count(b"\n", 0, start.start("marker"))
        raise BakeError(f"line {line}: has an unresolved merge conflict; choose a version, and delete the markers")


def wrong_extension_fault(data: bytes, extension: str) -> str | None:
    """The fault of a file whose content is of another known format than its extension says, or else None.

    A caller asks this once a file has failed to decode, since it explains more than the decoder's own message.
    """
    for format_name, signature in _SIGNATURES.items():
        if format_name != extension and re.match(signature, data[:_SIGNATURE_BYTES], re.DOTALL):
            return f"is named .{extension}, but its content is {format_name.upper()}; rename or convert it"
    return None
