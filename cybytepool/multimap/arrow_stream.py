"""A MultiMap as a stream of Arrow batches, each made when it is asked for."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cybytepool.arrow.arrays import BOOL, DATE32, DTYPES, STRUCT, Array, Type, array_of
from cybytepool.arrow.capsules import stream_capsule
from cybytepool.columns import dtypes
from cybytepool.columns.layouts import Offsets

# The most in a batch. A key's values are never split, so one key alone may pass the second.
BATCH_KEYS = 1 << 16
BATCH_BYTES = 1 << 22  # as stored

FORMATS = {dtype: format for format, dtype in reversed(DTYPES.items())}


def _times(column: NDArray[Any], name: str) -> Array:
    """In the nearest unit that Arrow has, with a null for each NaT."""
    unit = np.datetime_data(column.dtype)[0]
    if unit in ("ps", "fs", "as") or (column.dtype.kind == "m" and unit in "YM"):
        raise TypeError(f"Arrow has no type for {column.dtype}")
    if unit not in ("ms", "us", "ns"):
        unit = "D" if column.dtype.kind == "M" and unit in "YMWD" else "s"
    dtype, present = np.dtype(f"{column.dtype.kind}8[{unit}]"), ~np.isnat(column)
    if len(column):
        column = dtypes.convert(column, dtype, dtypes.places("a batch's values", 0))
    counts: NDArray[Any] = column.view(np.int64)
    if unit == "D":
        if (abs(counts[present]) >= 2**31).any():
            raise OverflowError("a date is too far off for Arrow's date32")
        counts = counts.astype(np.int32)
    validity = None if present.all() else np.packbits(present, bitorder="little")
    type = Type(DATE32 if unit == "D" else FORMATS[dtype], name=name)
    return array_of(type, len(column), [validity, counts])


def _array(column: Any, name: str) -> Array:
    if isinstance(column, Offsets):
        type = Type("U" if column.is_text else "Z", name=name)
        return array_of(type, len(column.offsets) - 1, [None, column.offsets, column.data])
    if column.dtype.kind in "mM":
        return _times(column, name)
    if column.dtype.kind == "b":
        bits = np.packbits(column, bitorder="little")
        return array_of(Type(BOOL, name=name), len(column), [None, bits])
    return array_of(Type(FORMATS[column.dtype], name=name), len(column), [None, column])


def _nested(format: str, name: str, length: int, buffers: list[Any], *children: Array) -> Array:
    type = Type(format, tuple(child.type for child in children), name=name)
    return array_of(type, length, buffers, *children)


def stream_of(owner: Any) -> object:
    names = list(owner.value_type) if isinstance(owner.value_type, dict) else ["value"]
    for name in names:
        if name == "key" or b"\0" in name.encode():
            raise ValueError(f"a field named {name!r} cannot be a column beside 'key' in Arrow")
    num_clears, size = owner._num_clears, len(owner)

    def batch(start: int, count: int) -> Array:
        try:
            keys, offsets, columns = owner._read_batch(start, count, BATCH_BYTES)
        finally:
            if owner._num_clears != num_clears:
                raise RuntimeError("the MultiMap was cleared while it was being read")
        lists = [
            _nested("+L", name, len(offsets) - 1, [None, offsets], _array(column, "item"))
            for name, column in zip(names, columns, strict=True)
        ]
        return _nested(STRUCT, "", len(offsets) - 1, [None], _array(keys, "key"), *lists)

    def batches() -> Iterator[Array]:
        done, count = 0, BATCH_KEYS
        while done < size:
            made = batch(done, min(count, size - done))
            done += made.length
            count = min(2 * made.length, BATCH_KEYS)  # so that long keys are not measured often
            yield made

    return stream_capsule(batch(0, 0).type, batches())
