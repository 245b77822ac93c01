"""Saved files: a header, the sections, and their checksums. docs/files.md has the format."""

import contextlib
import mmap
import os
import secrets
import shutil
import struct
import sys
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, TypeAlias

from cybytepool.core.exceptions import BadFileError
from cybytepool.storage.classes import INCONSISTENT, open_stored
from cybytepool.storage.source import PIECE_SIZE, FileSource, MappedFile
from cybytepool.storage.store import FileStore

if sys.platform == "win32":
    from cybytepool.storage import windows

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

MAGIC = b"\x89CBP\r\n\x1a\n"
FORMAT_VERSION = 1
PREFIX = struct.Struct("<8sII")  # the magic, the version, and the checksum of the rest
CONTENTS = struct.Struct("<16sqII58q")  # the class, the body's size, two counts, their items
HEADER_SIZE = PREFIX.size + CONTENTS.size
NUM_ITEMS = 58


class Body:
    """Writes to a file, and keeps the running checksum at the end of each piece."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size, self.checksums = file, 0, bytearray()

    def write(self, data: memoryview) -> None:
        self.file.write(data)
        done = 0
        while done < len(data):
            count = min(len(data) - done, -self.size % PIECE_SIZE or PIECE_SIZE)
            before = int.from_bytes(self.checksums[-4:], "little")
            if self.size % PIECE_SIZE:
                del self.checksums[-4:]
            self.checksums += zlib.crc32(data[done : done + count], before).to_bytes(4, "little")
            done += count
            self.size += count


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
        import fcntl

        with contextlib.suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def replace(source: str, target: str) -> None:
    if sys.platform == "win32":
        windows.replace(source, target)
    else:
        os.replace(source, target)


def open_to_map(path: str) -> BinaryIO:
    """Open a file in a way that lets save() replace it."""
    if sys.platform == "win32":
        return open(path, "rb", opener=windows.open_shared)
    return open(path, "rb")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` only once all of it is on the disk."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if not os.path.basename(path) or (os.path.exists(target) and not os.path.isfile(target)):
        raise OSError(f"cannot save to {path}: it is not a regular file")
    temporary = os.path.join(folder, f".cybytepool-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            if os.name == "posix":
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(target, temporary)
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
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def save(owner: Any, path: Path) -> None:
    with replacing(os.fsdecode(path)) as file:
        file.seek(HEADER_SIZE)
        body = Body(file)
        store = FileStore(body.write)
        owner._store(store)
        store.flush()
        file.write(body.checksums)
        items = [*store.numbers, *store.sections]
        contents = CONTENTS.pack(
            type(owner).__name__.encode(), body.size, len(store.numbers), len(store.sections) // 2,
            *items, *[0] * (NUM_ITEMS - len(items)),
        )  # fmt: skip
        file.seek(0)
        file.write(PREFIX.pack(MAGIC, FORMAT_VERSION, zlib.crc32(contents)) + contents)


def read_header(path: str, header: bytes) -> tuple[Any, ...]:
    if not header or not MAGIC.startswith(header[: len(MAGIC)]):
        raise BadFileError(f"{path} is {'not a cybytepool file' if header else 'empty'}")
    if len(header) >= PREFIX.size and (version := PREFIX.unpack_from(header)[1]) > FORMAT_VERSION:
        raise BadFileError(
            f"{path} has format version {version}, newer than the {FORMAT_VERSION} that this "
            "cybytepool reads: upgrade cybytepool"
        )
    if len(header) < HEADER_SIZE:
        raise BadFileError(f"{path} is cut short: it has only {len(header)} bytes")
    if PREFIX.unpack_from(header)[1:] != (FORMAT_VERSION, zlib.crc32(header[PREFIX.size :])):
        raise BadFileError(f"{path} is damaged: its header's checksum does not match")
    return CONTENTS.unpack_from(header, PREFIX.size)


def load(path: Path) -> Any:
    """Open a file that save() wrote, as an object of the class that was saved.

    The file is mapped and not read, so this is quick at any size, and processes share its
    pages. The object can be written to, which never changes the file. While it lives,
    replace the file only by renaming, as save() does: overwriting it in place, as cp does,
    can kill the process.

    Args:
        path: A str or a path-like object.

    Returns:
        A ByteStreams, TermTable, IntTable, MultiMap or InvertedIndex.

    Raises:
        OSError: If the file cannot be opened.
        BadFileError: If it is not ours, is cut short, is damaged or is too new. Damage is
            found when that part is first read, so later calls may raise this too.

    >>> import tempfile
    >>> table = TermTable()
    >>> table.add("kept")
    0
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table.save(f"{folder}/terms.cbp")
    ...     load(f"{folder}/terms.cbp").add_many(["new", "kept"]).tolist()
    [1, 0]
    """
    path = os.fsdecode(path)
    with open_to_map(path) as file:
        kind, size, num_numbers, num_sections, *items = read_header(path, file.read(HEADER_SIZE))
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    end = HEADER_SIZE + size
    if size < 0 or len(whole) != (expected := end + 4 * -(-size // PIECE_SIZE)):
        cause = "cut short" if size >= 0 and len(whole) < expected else "damaged"
        raise BadFileError(
            f"{path} is {cause}: its {len(whole)} bytes are not what its header says"
        )
    mapped = MappedFile(path, whole[HEADER_SIZE:end], whole[end:])
    source = FileSource(mapped, items[:num_numbers], items[num_numbers:][: 2 * num_sections])
    try:
        return open_stored(kind.rstrip(b"\0").decode(), source)
    except BadFileError:
        raise
    except INCONSISTENT as error:
        raise BadFileError(f"{path} is damaged: {error}") from error
