"""A field's decoded items as an Arrow array: of the type that was declared, or else the nearest."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cybytepool.arrow import arrays, kinds
from cybytepool.arrow.arrays import Array, ArrowType, array_of
from cybytepool.arrow.decoding import scale_and_width
from cybytepool.columns import rules
from cybytepool.columns.forms import Form, form_of

FORMATS = {dtype: format for format, dtype in reversed(arrays.DTYPES.items())}
FORMATS[np.dtype(bool)] = arrays.BOOL


def _bits(mask: NDArray[Any]) -> NDArray[Any]:
    return np.packbits(mask, bitorder="little")


def _validity(missing: NDArray[Any] | None) -> NDArray[Any] | None:
    return ~_bits(missing) if missing is not None and np.count_nonzero(missing) else None


def _times(column: NDArray[Any], name: str) -> Array:
    """NumPy's, in the nearest unit that Arrow has, with a null for each NaT."""
    unit = np.datetime_data(column.dtype)[0]
    if unit in ("ps", "fs", "as") or (column.dtype.kind == "m" and unit in "YM"):
        raise TypeError(f"Arrow has no type for {column.dtype}")
    if unit not in ("ms", "us", "ns"):
        unit = "D" if column.dtype.kind == "M" and unit in "YMWD" else "s"
    dtype, missing = np.dtype(f"{column.dtype.kind}8[{unit}]"), np.isnat(column)
    type = ArrowType(arrays.DATE32 if unit == "D" else FORMATS[dtype], name=name)
    counts, unfit = (
        rules.times(column, form_of(type, name, False)) if len(column) else (column, None)
    )
    if unfit is not None and (unfit & ~missing).any():
        raise OverflowError(f"{column[unfit & ~missing][0]} is too far off for Arrow's {type}")
    counts = counts.astype(np.int32) if unit == "D" else counts
    return array_of(type, len(column), [_validity(missing), counts])


def _strings(column: Any, format: str) -> list[NDArray[Any]]:
    if format.startswith("w:"):
        return [column.items]
    if format in "UZ":
        return [column.offsets, column.items]
    if len(column.items) >= 2**31:
        raise OverflowError(
            "one key has over 2 GiB of strings in a field, which only Arrow's large_string and "
            "large_binary can hold"
        )
    return [column.offsets.astype(np.int32), column.items]


def _decimals(items: NDArray[Any], width: int) -> NDArray[Any]:
    if width == 16:
        return items
    halves = items.view(np.int64).reshape(-1, 2)
    if width < 16:
        return halves[:, 0].astype(f"i{width}")
    return np.hstack([halves, halves[:, [1, 1]] >> 63]).ravel()


def _plain(column: Any, type: ArrowType, form: Form) -> Array:
    if type.format == arrays.NULL:
        return array_of(type, len(column), [])
    type = type._replace(format=arrays.VIEWS[type.format]) if type.format in arrays.VIEWS else type
    if column.offsets is not None:
        buffers = _strings(column, type.format)
    elif form.kind == kinds.DECIMALS:
        buffers = [_decimals(column.items, scale_and_width(type)[1])]
    elif type.format == arrays.DATE64:
        buffers = [column.items.astype(type.dtype)]
    elif type.format in arrays.NARROW_TIMES:
        buffers = [column.items.view(np.int64).astype(np.int32)]
    else:
        buffers = [_bits(column.items) if type.format == arrays.BOOL else column.items]
    return array_of(type, len(column), [_validity(column.missing), *buffers])


def arrow_array(column: Any, form: Form, name: str) -> Array:
    """Of a Decoded."""
    if form.declared is None:
        if form.dtype not in (str, bytes) and form.dtype.kind in "mM":
            return _times(column.items, name)
        format = "U" if form.dtype is str else "Z" if form.dtype is bytes else FORMATS[form.dtype]
        return _plain(column, ArrowType(format, name=name), form)
    type = form.declared._replace(name=name)
    if type.dictionary is None:
        return _plain(column, type, form)
    if len(column.entries) > column.num_codes:
        raise RuntimeError("the MultiMap gained too many categories while it was being read")
    entries = _plain(column.entries, type.dictionary, form)
    type = type._replace(dictionary=entries.type)
    if column.num_codes > np.iinfo(type.dtype).max + 1:
        type = type._replace(format="s" if column.num_codes <= 2**15 else "i")
    codes = column.items.astype(type.dtype, copy=False)
    array = array_of(type, len(column), [_validity(column.missing), codes])
    return replace(array, dictionary=entries)
