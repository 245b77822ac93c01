"""The envelope around every pickle: a version, and a checksum over all the rest.

docs/pickles.md has the format. Pickles name `restore`, so it must stay here.
"""

import pickle
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cybytepool
from cybytepool.columns.layouts import Offsets
from cybytepool.core.exceptions import BadPickleError

FORMAT_VERSION = 2
KINDS = ("ByteBlockPool", "ByteStreams", "TermTable", "InvertedIndex")
CHECKSUM_STEP = 1 << 24  # bytes between chances for Ctrl-C


def checksum(kind: str, fields: Sequence[int], buffers: Sequence[memoryview]) -> int:
    numbers = [*fields, *(buffer.nbytes for buffer in buffers)]
    crc = zlib.crc32(kind.encode() + struct.pack(f"<{len(numbers)}q", *numbers))
    for buffer in buffers:
        for start in range(0, buffer.nbytes, CHECKSUM_STEP):
            crc = zlib.crc32(buffer[start : start + CHECKSUM_STEP], crc)
    return crc


def reduce(
    cls: type, protocol: int, fields: Sequence[int], arrays: Sequence[NDArray[Any]]
) -> tuple[Any, ...]:
    """What `__reduce_ex__` returns for an object with these numbers and private arrays."""
    little = [array.astype(array.dtype.newbyteorder("<"), copy=False) for array in arrays]
    views = [array.view(np.uint8).data for array in little]
    buffers = [pickle.PickleBuffer(view) if protocol >= 5 else view.tobytes() for view in views]
    kind = cls.__name__
    return restore, (FORMAT_VERSION, kind, tuple(fields), checksum(kind, fields, views), *buffers)


def restore(version: int, *state: Any) -> Any:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise BadPickleError(
            f"this pickle has format version {version}, newer than the {FORMAT_VERSION} that "
            f"cybytepool {cybytepool.__version__} reads: upgrade cybytepool"
        )
    try:
        kind, fields, expected, *buffers = state
        if version not in (1, FORMAT_VERSION) or kind not in KINDS:
            raise ValueError(f"there is no {kind!r} of format version {version!r}")
        views = [np.frombuffer(buffer, np.uint8).data for buffer in buffers]
        if checksum(kind, fields, views) != expected:
            raise ValueError("its checksum does not match")
        if (version, kind) == (1, "ByteBlockPool"):  # it has no ledger of its slices
            fields, views = (*fields, sum(map(len, views))), [*views, memoryview(b"")]
        return getattr(cybytepool, kind)._restore(fields, views)
    except (ValueError, TypeError, OverflowError, EOFError, struct.error) as error:
        raise BadPickleError(f"this pickle is cut short or inconsistent: {error}") from error


def strings_of(offsets: memoryview, data: memoryview) -> Offsets:
    """Stored strings, whose offsets are checked to span all of their data."""
    array = np.frombuffer(offsets, "<i8")
    if len(array) == 0 or array[0] != 0 or array[-1] != len(data):
        raise ValueError(f"its offsets do not span its {len(data)} bytes of data")
    return Offsets(array, np.frombuffer(data, np.uint8), False)
