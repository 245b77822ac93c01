"""The envelope around every pickle: a version, and a checksum over all the rest.

docs/pickles.md has the format.
"""

import pickle
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cybytepool.runtime.exceptions import BadPickleError
from cybytepool.storage.classes import INCONSISTENT, open_stored
from cybytepool.storage.runs import describe
from cybytepool.storage.sections import Source

FORMAT_VERSION = 4
CHECKSUM_STEP = 1 << 24  # bytes between chances for Ctrl-C


def checksum(kind: str, fields: Sequence[int], buffers: Sequence[memoryview]) -> int:
    numbers = [*fields, *(buffer.nbytes for buffer in buffers)]
    crc = zlib.crc32(kind.encode() + struct.pack(f"<{len(numbers)}q", *numbers))
    for buffer in buffers:
        for start in range(0, buffer.nbytes, CHECKSUM_STEP):
            crc = zlib.crc32(buffer[start : start + CHECKSUM_STEP], crc)
    return crc


def reduce(kind: str, numbers: list[int], sections: list[Any], protocol: int) -> tuple[Any, ...]:
    """What `__reduce_ex__` returns."""
    views = [memoryview(section) for section in sections]
    buffers = [pickle.PickleBuffer(view) if protocol >= 5 else view.tobytes() for view in views]
    return restore, (FORMAT_VERSION, kind, tuple(numbers), checksum(kind, numbers, views), *buffers)


def restore(version: int, *state: Any) -> Any:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise BadPickleError(
            f"this pickle has format version {version}, newer than the {FORMAT_VERSION} that "
            "this cybytepool reads: upgrade cybytepool"
        )
    try:
        kind, fields, expected, *buffers = state
        if version not in (1, 2, 3, FORMAT_VERSION):
            raise ValueError(f"there is no format version {version!r}")
        views = [np.frombuffer(buffer, np.uint8).data for buffer in buffers]
        if checksum(kind, fields, views) != expected:
            raise ValueError("its checksum does not match")
        if version == 1:
            return _restore_format_1(kind, fields, views)
        return open_stored(kind, Source(fields, views))
    except (*INCONSISTENT, struct.error) as error:
        raise BadPickleError(f"this pickle is cut short or inconsistent: {error}") from error


restore.__module__ = "cybytepool._pickling"  # as pickles name it


def _restore_format_1(kind: str, fields: Sequence[int], views: list[memoryview]) -> Any:
    if kind == "ByteBlockPool":  # its ledger begins at its end
        return open_stored(kind, Source((*fields, sum(map(len, views))), (*views, b"")))
    if kind == "ByteStreams":
        (max_bytes,), (stored_ids, offsets, data) = fields, views
        ids = np.frombuffer(stored_ids, "<u4")
        if np.count_nonzero(ids[1:] <= ids[:-1]):
            raise ValueError("the stream ids do not rise")
        streams = open_stored(kind, Source([-1, 0, 0, 0], [b""] * 3))  # empty, with no cap
        streams.write_many(ids, _offsets(offsets, data), data)
        streams.pool.max_bytes = None if max_bytes == -1 else max_bytes
        return streams
    # The terms, and then an index's streams, were offsets and data.
    numbers, sections = list(fields), []
    for offsets, data in zip(views[::2], views[1::2], strict=True):
        numbers.append(len(offsets) // 8 - 1)
        sections += [*describe(_offsets(offsets, data)), data]
    return open_stored(kind, Source(numbers + [0, 0] * (kind == "InvertedIndex"), sections))


def _offsets(offsets: memoryview, data: memoryview) -> NDArray[np.int64]:
    array = np.frombuffer(offsets, "<i8")
    if len(array) == 0 or array[0] != 0 or array[-1] != len(data) or (array[1:] < array[:-1]).any():
        raise ValueError(f"its offsets do not rise and span its {len(data)} bytes of data")
    return array
