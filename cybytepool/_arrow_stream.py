"""A MultiMap as a stream of Arrow batches, each made when it is asked for."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cybytepool.columns import arrow, dtypes
from cybytepool.columns.layouts import Offsets

# The most in a batch. A key's values are never split, so one key alone may pass the second.
BATCH_KEYS = 1 << 16
BATCH_BYTES = 1 << 22  # as stored


def _array(column: Any) -> Any:
    pa = arrow.pyarrow()
    if isinstance(column, Offsets):
        kind = pa.large_string() if column.is_text else pa.large_binary()
        buffers = [None, pa.py_buffer(column.offsets), pa.py_buffer(column.data)]
        strings = pa.Array.from_buffers(kind, len(column.offsets) - 1, buffers)
        strings.validate(full=True)  # a file may hold anything, and readers trust Arrow's text
        return strings
    if column.dtype.kind in "mM":
        unit = np.datetime_data(column.dtype)[0]
        if unit in ("ps", "fs", "as") or (column.dtype.kind == "m" and unit in "YM"):
            raise TypeError(f"Arrow has no type for {column.dtype}")
        if unit not in ("ms", "us", "ns"):
            unit = "D" if column.dtype.kind == "M" and unit in "YMWD" else "s"
        dtype = np.dtype(f"{column.dtype.kind}8[{unit}]")
        if len(column):
            bits = dtypes.convert(column, dtype, dtypes.places("a batch's values", 0))
            if unit == "D" and (abs(bits.view(np.int64)[~np.isnat(column)]) >= 2**31).any():
                raise OverflowError("a date is too far off for Arrow's date32")
        column = column.astype(dtype, copy=False)
    return pa.array(column)  # which makes NaT a null


def reader(owner: Any) -> Any:
    if (pa := arrow.pyarrow()) is None:
        raise ImportError(f"giving a MultiMap to Arrow needs {arrow.REQUIREMENT}")
    names = ["key", *(owner.value_type if isinstance(owner.value_type, dict) else ["value"])]
    if "key" in names[1:]:
        raise ValueError("a field named 'key' would clash with the column of keys")
    num_clears, size = owner._num_clears, len(owner)

    def batch(start: int, count: int) -> Any:
        try:
            keys, offsets, columns = owner._read_batch(start, count, BATCH_BYTES)
        finally:
            if owner._num_clears != num_clears:
                raise RuntimeError("the MultiMap was cleared while it was being read")
        lists = [pa.LargeListArray.from_arrays(offsets, _array(column)) for column in columns]
        return pa.record_batch([_array(keys), *lists], names)

    def batches() -> Iterator[Any]:
        done, count = 0, BATCH_KEYS
        while done < size:
            made = batch(done, min(count, size - done))
            done += len(made)
            count = min(2 * len(made), BATCH_KEYS)  # so that long keys are not measured often
            yield made

    return pa.RecordBatchReader.from_batches(batch(0, 0).schema, batches())
