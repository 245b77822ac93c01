"""Converting numbers and times to a declared type, or refusing them: nothing is wrapped."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np

from cybytepool.columns.containers import is_missing, unwrap
from cybytepool.columns.layouts import Array

EPOCH, MICROSECONDS = datetime.datetime(1970, 1, 1), np.dtype("M8[us]")
ACCEPTS = {"b": "biu", "i": "biu", "u": "biu", "f": "biuf", "M": "M", "m": "m"}


class InexactError(OverflowError, ValueError):
    """A value is too large for its type, or too fine."""


def number_type(given: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(np.int64 if given is int else given).newbyteorder("=")
    if given is None or dtype.kind not in ACCEPTS or dtype.itemsize > 8:
        raise TypeError(
            "a type must be str, bytes, or a NumPy integer, float, bool, datetime64 or "
            f"timedelta64 of at most 64 bits, not {given!r}"
        )
    if dtype.kind in "mM" and np.datetime_data(dtype)[0] == "generic":
        raise TypeError(f"{dtype} needs a unit, as in '{dtype}[us]'")
    return dtype


def places(name: str, first: int) -> Callable[[int], str]:
    return lambda at: f"{name}[{first + at}]"


def bits_of(item: Any, dtype: np.dtype[Any], subject: str) -> int:
    """convert(), for one Python, NumPy, pandas or Arrow value."""
    if type(item) is datetime.datetime and item.tzinfo is None and dtype == MICROSECONDS:
        return (item - EPOCH) // datetime.timedelta.resolution % 2**64  # usual, so not by NumPy
    item = unwrap(item)
    if is_missing(item):
        raise TypeError(f"{subject} is missing")
    if type(item).__name__ == "NaTType":
        item = np.datetime64("NaT")
    elif hasattr(item, "asm8"):  # pandas' times, which have nanoseconds
        item = item.asm8
    elif isinstance(item, datetime.datetime) and item.utcoffset() is not None:
        item = np.datetime64(item.astimezone(datetime.UTC).replace(tzinfo=None))
    elif isinstance(item, datetime.date):
        item = np.datetime64(item)
    elif isinstance(item, datetime.timedelta):
        microseconds = item // datetime.timedelta(microseconds=1)
        if abs(microseconds) >= 2**63:
            raise OverflowError(f"{subject} is {item}, which is too long")
        item = np.timedelta64(microseconds, "us")
    elif isinstance(item, int) and not -(2**63) <= item < 2**64:
        if abs(item) >= 2**1023 or float(item) != item:
            raise OverflowError(f"{subject} is {item}, which does not fit in 64 bits")
        item = float(item)
    if not isinstance(item, int | float | np.generic):
        raise TypeError(f"{subject} must be a number or a time, not {item!r:.40}")
    return int(convert(np.array([item]), dtype, lambda _: subject)[0]) % 2**64


def convert(array: Array, dtype: np.dtype[Any], subject: Callable[[int], str]) -> Array:
    """The array's values in `dtype`, as integers that have their bits."""
    if array.dtype == dtype and dtype.kind != "b":
        return array if dtype.kind in "iu" else array.view(f"u{dtype.itemsize}")
    is_time = dtype.kind in "mM"
    if is_time and array.dtype.kind in "mM" and np.isnat(array[0]) and np.isnat(array).all():
        return np.full(len(array), np.iinfo(np.int64).min)  # NaT is of every unit
    if array.dtype.kind not in ACCEPTS[dtype.kind] or (
        is_time and not np.can_cast(array.dtype, dtype, "same_kind")
    ):
        at = int(np.argmax(array != np.trunc(array))) if array.dtype.kind == "f" else 0
        found = "missing" if array.dtype.kind == "f" and np.isnan(array[at]) else array[at]
        raise TypeError(f"{subject(at)} is {found}: it must be {dtype}, not {array.dtype}")
    if dtype.kind in "biu":
        return _checked_integers(array, dtype, subject)
    return _cast(array, dtype, subject).view(f"u{dtype.itemsize}")


def _checked_integers(array: Array, dtype: np.dtype[Any], subject: Callable[[int], str]) -> Array:
    if array.dtype.kind == "b":
        return np.minimum(array.view(np.uint8), 1)  # True may be stored as any byte but 0
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for bound, find in (least, array.argmin), (most, array.argmax):
        given = np.iinfo(array.dtype)
        if given.min < bound < given.max and not least <= int(array[at := int(find())]) <= most:
            raise OverflowError(f"{subject(at)} is {array[at]}; {dtype} holds {least} to {most}")
    return array


def _cast(array: Array, dtype: np.dtype[Any], subject: Callable[[int], str]) -> Array:
    """A float may be rounded to a narrower one. Anything else must come through exactly."""
    with np.errstate(all="ignore"):
        try:
            cast = array.astype(dtype)
            if array.dtype.kind == "f":
                changed = np.isinf(cast) & np.isfinite(array)
            elif dtype.kind == "f":
                too_large = np.abs(cast.astype(np.float64)) >= 2.0**64
                changed = (cast.astype(array.dtype) != array) | too_large
                if array.dtype.kind != "b":
                    changed |= cast.astype(np.float64) >= float(np.iinfo(array.dtype).max + 1)
            else:
                changed = (cast.astype(array.dtype) != array) & ~np.isnat(array)
        except OverflowError:  # which some versions of NumPy raise for times
            if len(array) > 1:
                half = len(array) // 2
                _cast(array[:half], dtype, subject)
                _cast(array[half:], dtype, lambda at: subject(half + at))
            changed = np.ones(len(array), bool)
    if changed.any():
        at = int(changed.argmax())
        raise InexactError(f"{subject(at)} is {array[at]}, which {dtype} cannot hold exactly")
    return cast
