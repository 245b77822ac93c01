"""Saved files: a header, the sections, and their checksums. docs/files.md has the format."""

import os
import struct
import zlib
from collections.abc import Callable
from mmap import ACCESS_READ
from mmap import mmap as map_file
from typing import Any, BinaryIO, TypeAlias

from cybytepool.runtime.exceptions import BadFileError
from cybytepool.storage.classes import INCONSISTENT, open_stored
from cybytepool.storage.mapped import MappedFile
from cybytepool.storage.replacing import open_to_read, replacing
from cybytepool.storage.sections import (
    PIECE_SIZE,
    FileTarget,
    Source,
    check_places,
    map_body,
    read_body,
)

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]

MAGIC = b"\x89CBP\r\n\x1a\n"
FORMAT_VERSION = 3
PREFIX = struct.Struct("<8sII")  # the magic, the version, and the checksum of the rest
CONTENTS = struct.Struct("<16sqII58q")  # the class, the body's size, two counts, their items
HEADER_SIZE = PREFIX.size + CONTENTS.size
NUM_ITEMS = 58


def save(kind: str, write_to: Callable[[Callable[[], FileTarget]], FileTarget], path: Path) -> None:
    def new_target() -> FileTarget:
        file.truncate(file.seek(HEADER_SIZE))
        return FileTarget(file.fileno())

    with replacing(os.fsdecode(path)) as file:
        target = write_to(new_target)
        target.flush()
        file.seek(0, os.SEEK_END)
        file.write(target.checksums.table())
        items = [*target.numbers, *target.extents]
        contents = CONTENTS.pack(
            kind.encode(), target.checksums.size, len(target.numbers),
            len(target.extents) // 2, *items, *[0] * (NUM_ITEMS - len(items)),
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
    if version == 0 or PREFIX.unpack_from(header)[2] != zlib.crc32(header[PREFIX.size :]):
        raise BadFileError(f"{path} is damaged: its header's checksum does not match")
    return CONTENTS.unpack_from(header, PREFIX.size)


def open_body(path: str, file: BinaryIO, header: list[int], mmap: bool) -> Source:
    size, num_numbers, num_sections, *items = header
    found, end = os.fstat(file.fileno()).st_size, HEADER_SIZE + size
    if size < 0 or found != (expected := end + 4 * -(-size // PIECE_SIZE)):
        cause = "cut short" if size >= 0 and found < expected else "damaged"
        raise BadFileError(f"{path} is {cause}: its {found} bytes are not what its header says")
    numbers, sections = items[:num_numbers], items[num_numbers:][: 2 * num_sections]
    places = list(zip(sections[::2], sections[1::2], strict=True))
    check_places(places, size)
    if not mmap:
        return read_body(file, size, numbers, places)
    whole = memoryview(map_file(file.fileno(), found, access=ACCESS_READ))
    return map_body(MappedFile(path, whole[HEADER_SIZE:end], whole[end:]), numbers, places)


def load(path: Path, *, mmap: bool = False) -> Any:
    """Read a file that save() wrote, as an object of the class that was saved.

    A bad one raises BadFileError. With `mmap` the file is mapped, and is checked as it is used, so
    any later call may raise that. Replace a mapped file only by renaming, as save() does:
    overwriting it in place can kill the process.
    """
    path = os.fsdecode(path)
    with open_to_read(path) as file:
        kind, *header = read_header(path, file.read(HEADER_SIZE))
        try:
            return open_stored(kind.rstrip(b"\0").decode(), open_body(path, file, header, mmap))
        except BadFileError:
            raise
        except INCONSISTENT as error:
            raise BadFileError(f"{path} is damaged: {error}") from error
