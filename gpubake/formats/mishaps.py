"""What happens to files of any format on their way to a baker: version control's leavings, and wrong names."""

import re

from gpubake.errors import BakeError

_LFS_POINTER = b"version https://git-lfs"
_CONFLICT_START = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])(<{7})[ \r\n]")
_CONFLICT_END = re.compile(rb"[\r\n]>{7}(?:[ \r\n]|\Z)")

_SIGNATURES = {  # by the usual extension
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
    if data.startswith(_LFS_POINTER):
        raise BakeError("is a Git LFS pointer, not the file itself; run `git lfs pull`")


def check_no_conflict(text: bytes) -> None:
    """Refuse a text in which a merge has left both versions of some lines."""
    if b"<" in text and b"<<<<<<<" in text:  # the first search is the quicker
        start = _CONFLICT_START.search(text)
        if start and _CONFLICT_END.search(text, start.end()):
            line = 1 + text.count(b"\n", 0, start.start(1))
            raise BakeError(f"line {line}: has an unresolved merge conflict; choose a version, and delete the markers")


def misnaming(data: bytes, extension: str) -> str:
    """For a file that could not be decoded: that it is of another format than its name says. Else empty."""
    for kind, signature in _SIGNATURES.items():
        if kind != extension and re.match(signature, data[:64], re.DOTALL):
            return f"is named .{extension}, but its content is {kind.upper()}; rename or convert it"
    return ""
