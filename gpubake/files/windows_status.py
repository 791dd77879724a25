"""The status of files on Windows, with the time of their last change, which Python does not give there.

A program can put a file's date back after an edit, and unpackers and copiers do. NTFS and ReFS then still move the
change time. FAT and exFAT have none, and give 0.
"""

import ctypes
import msvcrt
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID
from typing import NamedTuple

assert sys.platform == "win32"  # which also keeps a type checker on another system from reading on

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
_kernel.CreateFileW.restype = HANDLE
_kernel.GetFileInformationByHandleEx.argtypes = HANDLE, ctypes.c_int, LPVOID, DWORD
_kernel.CloseHandle.argtypes = (HANDLE,)

# From the Windows SDK.
_LIST_DIRECTORY = 0x1
_READ_ATTRIBUTES = 0x80
_SHARE_ALL = 0x7
_OPEN_EXISTING = 3
_FOLDERS_TOO = 0x02000000
_THE_LINK_ITSELF = 0x00200000
_INVALID_HANDLE = HANDLE(-1).value
_BASIC_INFO = 0
_DIRECTORY_INFO = 10
_BASIC = struct.Struct("<24xq8x")  # FILE_BASIC_INFO: ChangeTime
_DIRECTORY_ENTRY = struct.Struct("<I28xq20xI40x")  # FILE_ID_BOTH_DIR_INFO: NextEntryOffset, ChangeTime, FileNameLength

_TICKS_BEFORE_1970 = 116_444_736 * 10**9  # of 100 ns, since 1601
_LISTING_BYTES = 64 << 10  # the most that a network share answers at once


class WindowsStatus(NamedTuple):
    """The fields of `os.stat_result` that gpubake uses, with the meanings that they have on POSIX."""

    st_mode: int
    st_size: int
    st_mtime_ns: int
    st_ctime_ns: int  # 0 if the disk keeps no such time
    st_reparse_tag: int
    st_ino: int = 0  # a listing has none. Renaming a file moves its change time, so none is needed


def _with_change_time(status: os.stat_result, ticks: int) -> WindowsStatus:
    changed = (ticks - _TICKS_BEFORE_1970) * 100 if ticks > 0 else 0
    return WindowsStatus(status.st_mode, status.st_size, status.st_mtime_ns, changed, status.st_reparse_tag)


@contextmanager
def _opened(path: str, access: int, flags: int = 0) -> Iterator[int | None]:
    """A handle that keeps no other program from the file. None if it cannot be had."""
    handle = _kernel.CreateFileW(path, access, _SHARE_ALL, None, _OPEN_EXISTING, _FOLDERS_TOO | flags, None)
    if handle == _INVALID_HANDLE:
        yield None
        return
    try:
        yield handle
    finally:
        _kernel.CloseHandle(handle)


def _change_ticks(handle: int | None) -> int:
    info = ctypes.create_string_buffer(_BASIC.size)
    if handle is None or not _kernel.GetFileInformationByHandleEx(handle, _BASIC_INFO, info, len(info)):
        return 0
    ticks: int = _BASIC.unpack(info)[0]
    return ticks


def _listed_change_ticks(folder: str) -> dict[str, int]:
    """By name, for all of a folder in a few calls. Opening each file would take many times as long."""
    ticks = {}
    info = ctypes.create_string_buffer(_LISTING_BYTES)
    with _opened(folder, _LIST_DIRECTORY) as handle:
        while handle is not None and _kernel.GetFileInformationByHandleEx(handle, _DIRECTORY_INFO, info, len(info)):
            entries = info.raw
            offset = 0
            while True:
                to_next, changed, name_bytes = _DIRECTORY_ENTRY.unpack_from(entries, offset)
                name_at = offset + _DIRECTORY_ENTRY.size
                ticks[entries[name_at : name_at + name_bytes].decode("utf-16-le", "surrogatepass")] = changed
                if to_next == 0:
                    break
                offset += to_next
    return ticks


def fstat(descriptor: int) -> WindowsStatus:
    """Like `os.fstat`, but with the time of last change."""
    return _with_change_time(os.fstat(descriptor), _change_ticks(msvcrt.get_osfhandle(descriptor)))


def stat(path: str | os.PathLike[str], *, follow_symlinks: bool = True) -> WindowsStatus:
    """Like `os.stat`, but with the time of last change."""
    status = os.stat(path, follow_symlinks=follow_symlinks)
    with _opened(os.fspath(path), _READ_ATTRIBUTES, 0 if follow_symlinks else _THE_LINK_ITSELF) as handle:
        return _with_change_time(status, _change_ticks(handle))


class WindowsEntry:
    """Like `os.DirEntry`, but with the time of last change."""

    def __init__(self, entry: os.DirEntry[str], change_ticks: int) -> None:
        self.name = entry.name
        self.is_file = entry.is_file
        self.is_dir = entry.is_dir
        self.is_symlink = entry.is_symlink
        self._entry = entry
        self._change_ticks = change_ticks

    def stat(self, *, follow_symlinks: bool = True) -> WindowsStatus:
        """Like `os.DirEntry.stat`, but with the time of last change."""
        status = self._entry.stat(follow_symlinks=False)
        if follow_symlinks and status.st_reparse_tag:  # a link or a junction
            return stat(self._entry.path)
        return _with_change_time(status, self._change_ticks)


def list_folder(folder: str) -> list[WindowsEntry]:
    """Like `os.scandir`, but with the time of last change."""
    entries = list(os.scandir(folder))
    ticks = _listed_change_ticks(folder)
    return [WindowsEntry(entry, ticks.get(entry.name, 0)) for entry in entries]
