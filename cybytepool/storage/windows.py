"""Replacing a file that is mapped, which on Windows open() forbids and os.replace() refuses."""

import sys

if sys.platform == "win32":
    import contextlib
    import ctypes
    import msvcrt
    import os
    import secrets
    import struct
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

    GENERIC_READ, DELETE = 0x80000000, 0x00010000
    SHARE_READ_WRITE_DELETE = 7
    OPEN_EXISTING = 3
    INVALID_HANDLE = HANDLE(-1).value
    FILE_RENAME_INFO_EX = 22
    REPLACE_WITH_POSIX_SEMANTICS = 3

    kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    kernel32.CreateFileW.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
    kernel32.CreateFileW.restype = HANDLE
    kernel32.SetFileInformationByHandle.argtypes = HANDLE, ctypes.c_int, LPVOID, DWORD

    def open_shared(path: str, flags: int, access: int = GENERIC_READ) -> int:
        """An opener for open(), which lets others rename and delete the file meanwhile."""
        handle = kernel32.CreateFileW(
            path, access, SHARE_READ_WRITE_DELETE, None, OPEN_EXISTING, 0, None
        )
        if handle == INVALID_HANDLE:
            error = ctypes.WinError(ctypes.get_last_error())
            raise OSError(error.errno, error.strerror, path)
        return msvcrt.open_osfhandle(handle, flags)

    def rename_as_posix(source: str, target: str) -> bool:
        """Replace an open file in one step, if the file system can."""
        name = target.encode("utf-16-le", "surrogatepass")
        info = struct.pack("IPI", REPLACE_WITH_POSIX_SEMANTICS, 0, len(name)) + name + bytes(4)
        descriptor = open_shared(source, os.O_RDONLY | os.O_NOINHERIT, DELETE)
        try:
            handle = msvcrt.get_osfhandle(descriptor)
            return bool(
                kernel32.SetFileInformationByHandle(handle, FILE_RENAME_INFO_EX, info, len(info))
            )
        finally:
            os.close(descriptor)

    def move_aside_and_replace(source: str, target: str) -> None:
        """A mapped file may be renamed. If we are killed halfway, it is left whole as `aside`."""
        aside = f"{target}.{secrets.token_hex(4)}.old"
        try:
            os.rename(target, aside)
            os.replace(source, target)
        except BaseException:
            with contextlib.suppress(OSError):
                os.rename(aside, target)  # which fails if the target is there
            raise
        with contextlib.suppress(OSError):  # the system deletes it when its last user has gone
            os.close(os.open(aside, os.O_RDONLY | os.O_TEMPORARY))

    def replace(source: str, target: str) -> None:
        try:
            os.replace(source, target)
        except PermissionError:
            if not os.path.exists(target):
                raise
            if not rename_as_posix(source, target):
                move_aside_and_replace(source, target)
