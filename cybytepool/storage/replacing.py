"""Putting a new file in an old one's place, so that the path always holds one of them whole."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from typing import BinaryIO

if sys.platform == "win32":
    from cybytepool.storage import windows


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
        import fcntl

        with contextlib.suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: str) -> None:
    """Where that can be done: not on Windows, nor in a folder that may not be listed."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno == errno.EIO:
            raise


def replace(source: str, target: str) -> None:
    if sys.platform == "win32":
        windows.replace(source, target)
    else:
        os.replace(source, target)


def open_to_read(path: str) -> BinaryIO:
    """Open a file in a way that lets it be replaced meanwhile."""
    if sys.platform == "win32":
        return open(path, "rb", opener=windows.open_shared)
    return open(path, "rb")


def names_a_descriptor(path: str) -> bool:
    """Such as /dev/fd/3. Its holder would never see a file that took the old one's name."""
    while os.path.islink(path):
        folder = os.path.realpath(os.path.dirname(path))
        if folder.startswith("/proc/"):
            return True
        path = os.path.join(folder, os.readlink(path))
    return False


def check_replaceable(path: str) -> os.stat_result | None:
    """Return what is known of the file that is there, if any."""
    old = None
    if os.path.basename(path):
        with contextlib.suppress(FileNotFoundError):
            old = os.stat(path)
    is_other = old is not None and not stat.S_ISREG(old.st_mode)
    if is_other or not os.path.basename(path) or names_a_descriptor(path):
        raise OSError(f"cannot save to {path}: it is not a regular file's name")
    as_open_would = os.access in os.supports_effective_ids
    if old and not (old.st_mode & 0o222 and os.access(path, os.W_OK, effective_ids=as_open_would)):
        raise PermissionError(errno.EACCES, "the file is read-only", path)
    return old


def inherit(new: str, target: str, old: os.stat_result) -> None:
    """The group, permissions, extended attributes and owner, as far as they may be given."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.chown(new, -1, old.st_gid)
        with contextlib.suppress(OSError):
            shutil.copystat(target, new)
        os.chmod(new, stat.S_IMODE(old.st_mode))
        with contextlib.suppress(OSError):
            os.chown(new, old.st_uid, -1)


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` only once all of it is on the disk."""
    old = check_replaceable(path)
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".cybytepool-{secrets.token_hex(8)}.tmp")
    mode = 0o600 if old else 0o666  # nobody may open it before it has the old one's permissions
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old:
                inherit(temporary, target, old)
            yield file
            file.flush()
            sync(file.fileno())
        replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        if isinstance(error, OSError) and error.errno:
            raise type(error)(error.errno, error.strerror, path) from None
        raise
    sync_folder(os.path.dirname(target))
