"""The envelope around every pickle: a version, and a checksum over all the rest.

docs/pickles.md has the format. Pickles name `restore`, so it must stay here.
"""

import importlib
import pickle
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cybytepool.core.exceptions import BadPickleError
from cybytepool.storage.classes import INCONSISTENT, open_stored
from cybytepool.storage.parts import describe
from cybytepool.storage.source import copy_of
from cybytepool.storage.store import Store

FORMAT_VERSION = 2
CHECKSUM_STEP = 1 << 24  # bytes between chances for Ctrl-C


def checksum(kind: str, fields: Sequence[int], buffers: Sequence[memoryview]) -> int:
    numbers = [*fields, *(buffer.nbytes for buffer in buffers)]
    crc = zlib.crc32(kind.encode() + struct.pack(f"<{len(numbers)}q", *numbers))
    for buffer in buffers:
        for start in range(0, buffer.nbytes, CHECKSUM_STEP):
            crc = zlib.crc32(buffer[start : start + CHECKSUM_STEP], crc)
    return crc


def reduce(owner: Any, protocol: int) -> tuple[Any, ...]:
    """What `__reduce_ex__` returns."""
    store, kind = Store(), type(owner).__name__
    owner._store(store)
    views = [memoryview(section) for section in store.sections]
    buffers = [pickle.PickleBuffer(view) if protocol >= 5 else view.tobytes() for view in views]
    fields = tuple(store.numbers)
    return restore, (FORMAT_VERSION, kind, fields, checksum(kind, fields, views), *buffers)


def restore(version: int, *state: Any) -> Any:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise BadPickleError(
            f"this pickle has format version {version}, newer than the {FORMAT_VERSION} that "
            "this cybytepool reads: upgrade cybytepool"
        )
    try:
        kind, fields, expected, *buffers = state
        if version not in (1, FORMAT_VERSION):
            raise ValueError(f"there is no format version {version!r}")
        views = [np.frombuffer(buffer, np.uint8).data for buffer in buffers]
        if checksum(kind, fields, views) != expected:
            raise ValueError("its checksum does not match")
        if version == 1:
            return _restore_format_1(kind, fields, views)
        if kind == "ByteBlockPool":
            return _class(kind)._restore(fields, views)
        return open_stored(kind, copy_of(fields, views))
    except (*INCONSISTENT, struct.error) as error:
        raise BadPickleError(f"this pickle is cut short or inconsistent: {error}") from error


def _class(kind: str) -> Any:
    return getattr(importlib.import_module("cybytepool"), kind)


def _restore_format_1(kind: str, fields: Sequence[int], views: list[memoryview]) -> Any:
    if kind == "ByteBlockPool":  # its ledger begins at its end
        return _class(kind)._restore((*fields, sum(map(len, views))), (*views, b""))
    if kind == "ByteStreams":
        (max_bytes,), (stored_ids, offsets, data) = fields, views
        ids = np.frombuffer(stored_ids, "<u4")
        if np.count_nonzero(ids[1:] <= ids[:-1]):
            raise ValueError("the stream ids do not rise")
        streams = _class(kind)()
        streams.write_many(ids, _offsets(offsets, data), data)
        streams.pool.max_bytes = None if max_bytes == -1 else max_bytes
        return streams
    # The terms, and then an index's streams, were offsets and data.
    numbers, sections = list(fields), []
    for offsets, data in zip(views[::2], views[1::2], strict=True):
        numbers.append(len(offsets) // 8 - 1)
        sections += [*describe(_offsets(offsets, data)), data]
    return open_stored(kind, copy_of(numbers + [0, 0] * (kind == "InvertedIndex"), sections))


def _offsets(offsets: memoryview, data: memoryview) -> NDArray[np.int64]:
    array = np.frombuffer(offsets, "<i8")
    if len(array) == 0 or array[0] != 0 or array[-1] != len(data) or (array[1:] < array[:-1]).any():
        raise ValueError(f"its offsets do not rise and span its {len(data)} bytes of data")
    return array
