"""Python objects that have no short cut, as pieces of a column: one for each kind among them."""

import contextlib
import operator
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from cybytepool.arrow import kinds
from cybytepool.arrow.capsules import type_of
from cybytepool.columns import chunk
from cybytepool.columns.pieces import Array, Piece
from cybytepool.runtime.arguments import is_buffer

MISSING = "NoneType", "MaskedConstant", "NAType"
TIMES = np.datetime64, np.timedelta64, datetime  # pandas' NaT is of the last


def period_extension(kind: type, periods: Any) -> str | None:
    """The Arrow type that pandas gives one Period, or an array of them."""
    if kind.__name__ != "Period" or not hasattr(periods, "freqstr"):
        return None
    return f'pandas.period{{"freq": "{periods.freqstr}"}}'


def unwrap(item: Any) -> Any:
    """The value in an Arrow scalar, or in a NumPy array of no dimensions."""
    if type(item) is np.ndarray and item.ndim == 0:
        return item[()]
    if not hasattr(type(item), "as_py"):
        return item
    if hasattr(getattr(item, "type", None), "storage_type") and item.is_valid:
        item = item.value  # as in a column, an extension's value is what it stores
    is_clock = type(item).__name__ == "Time64Scalar"
    if is_clock and item.type.unit == "ns" and (item.value or 0) % 1000:
        return np.timedelta64(item.value, "ns")  # which a time cannot hold
    return item.as_py()


def plain(item: Any) -> tuple[Any, str | None]:
    """The None, int or bytes that it stands for, if it does; and the extension that it is of."""
    if isinstance(item, UUID):
        return item.bytes, None
    if extension := period_extension(type(item), item):
        return item.ordinal, extension
    declared = getattr(item, "type", None) if hasattr(type(item), "as_py") else None
    if hasattr(getattr(declared, "value_type", declared), "storage_type"):
        extension = type_of(declared).extension
    item = unwrap(item)
    if type(item).__name__ in MISSING or (isinstance(item, TIMES) and item != item):
        return None, None
    if hasattr(type(item), "__index__") and not isinstance(item, bool | np.bool_):
        with contextlib.suppress(TypeError):  # every array has the method
            return operator.index(item), extension
    return memoryview(item).tobytes() if _is_binary(item) else item, extension


def _is_binary(item: Any) -> bool:
    """NumPy's numbers have buffers too, and so do its arrays of strings and of objects."""
    if isinstance(item, np.ndarray):
        return item.dtype.kind not in "SUTmM" and not item.dtype.hasobject
    return type(item) is np.void if isinstance(item, np.generic) else is_buffer(item)


def _kind_and_value(item: Any) -> tuple[str, Any]:
    """A number or a time becomes NumPy's, unless it is exact and may be of any size."""
    if isinstance(item, str | bytes):
        return kinds.TEXT if isinstance(item, str) else kinds.BINARY, item
    if isinstance(item, Decimal) and item.is_nan():
        item = np.nan
    if isinstance(item, bool | float):
        item = np.array(item)[()]
    if isinstance(item, int | Decimal):
        return kinds.DECIMALS, item
    if isinstance(item, np.generic):
        return kinds.OF_NUMPY.get(item.dtype.kind, item.dtype.name), item
    if item is None:
        return kinds.NULLS, None
    exact = getattr(item, "asm8", None)  # pandas' times have nanoseconds
    if isinstance(item, timedelta) and exact is not None:
        return kinds.DURATIONS, exact
    if isinstance(item, timedelta):
        unit = "us" if item.microseconds % 1000 else "ms"
        if abs(count := item // timedelta(microseconds=1 if unit == "us" else 1000)) >= 2**63:
            return kinds.TOO_LONG, np.int64(0)
        return kinds.DURATIONS, np.array(count, f"m8[{unit}]")[()]
    if isinstance(item, datetime) and (offset := item.utcoffset()) is not None:
        in_utc = np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(offset)
        return kinds.ZONED, in_utc if exact is None else exact
    if isinstance(item, date):
        return kinds.NAIVE, np.datetime64(item) if exact is None else exact
    if isinstance(item, time) and item.tzinfo is None:
        return kinds.TIMES_OF_DAY, np.timedelta64(datetime.combine(date.min, item) - datetime.min)
    return "times of day with a zone" if isinstance(item, time) else type(item).__name__, None


def pieces_in(objects: dict[int, Any]) -> Iterator[tuple[Array, Piece]]:
    """Of objects by their rows. Each piece comes with the rows of its items."""
    groups: defaultdict[Any, dict[int, Any]] = defaultdict(dict)
    for row, given in objects.items():
        item, extension = plain(given)
        kind, value = _kind_and_value(item)
        dtype = None if kind in (kinds.TEXT, kinds.BINARY) else getattr(value, "dtype", None)
        groups[kind, extension, dtype and dtype.str][row] = value
    for (kind, extension, dtype), values in groups.items():
        array = np.fromiter(values.values(), dtype or object, len(values))
        items = chunk.of_array(array) if kind in (kinds.TEXT, kinds.BINARY) else array
        yield np.array(list(values)), Piece(kind, len(array), items, None, extension)
