"""Converting numbers and times to a declared type, or refusing them: nothing is wrapped."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

from cybytepool.columns.layouts import Array
from cybytepool.runtime.arguments import shown

ACCEPTS = {"b": "biu", "i": "biu", "u": "biu", "f": "biuf", "M": "M", "m": "m"}


class InexactError(OverflowError, ValueError):
    """A value is too large for its type, or too fine."""


def number_type(given: Any) -> np.dtype[Any]:
    # NumPy would read a pair of types as one of them.
    is_several = isinstance(given, tuple | list | set)
    dtype: np.dtype[Any] = np.dtype("V" if is_several else np.int64 if given is int else given)
    if given is None or dtype.kind not in ACCEPTS or dtype.itemsize > 8 or dtype.names:
        raise TypeError(
            "a type must be str, bytes, Arrow's, or a NumPy integer, float, bool, datetime64 or "
            f"timedelta64 of at most 64 bits, not {shown(given, True)}. A value with several "
            'fields is a dict of those, as in {"count": "int64", "price": "float64"}'
        )
    dtype = dtype if dtype.isnative else dtype.newbyteorder("=")
    if dtype.kind in "mM" and np.datetime_data(dtype)[0] == "generic":
        raise TypeError(f"{dtype} needs a unit, as in '{dtype}[us]'")
    return dtype


def places(name: str, first: int) -> Callable[[int], str]:
    return lambda at: f"{name}[{first + at}]"


def bits_of(item: Any, dtype: np.dtype[Any], subject: str, takes_floats: bool) -> int:
    """convert(), for one Python, NumPy or pandas value."""
    if hasattr(item, "asm8"):  # pandas' times, which have nanoseconds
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
    elif isinstance(item, Decimal) and dtype.kind == "f" and item.is_nan():
        item = np.nan
    elif isinstance(item, Decimal) and dtype.kind in "biuf":
        with np.errstate(over="ignore"):
            if dtype.kind == "f" and float(near := dtype.type(item)) == item:
                return int(near.view(f"u{dtype.itemsize}"))
        raise InexactError(f"{subject} is {item}, which {dtype} cannot hold exactly")
    elif isinstance(item, int) and dtype.kind in "biu":
        raise _out_of_range(subject, item, dtype)
    elif isinstance(item, int) and dtype.kind == "f":
        raise InexactError(f"{subject} is {shown(item)}, which {dtype} cannot hold exactly")
    elif isinstance(item, int):
        raise TypeError(f"{subject} is {shown(item)}: it must be {dtype}, not an integer")
    if not isinstance(item, float | np.generic):
        raise TypeError(f"{subject} must be a number or a time, not {shown(item, True)}")
    return int(convert(np.array([item]), dtype, lambda _: subject, takes_floats)[0]) % 2**64


def convert(
    array: Array,
    dtype: np.dtype[Any],
    subject: Callable[[int], str],
    takes_floats: bool = False,
    rounds: bool = True,
) -> Array:
    """The array's values in `dtype`, as integers that have their bits."""
    if array.dtype == dtype and dtype.kind != "b":
        return array if dtype.kind in "iu" else array.view(f"u{dtype.itemsize}")
    is_time = dtype.kind in "mM"
    if is_time and array.dtype.kind in "mMf" and np.isnan(array[0]) and np.isnan(array).all():
        return np.full(len(array), np.iinfo(np.int64).min)  # NaT is of every unit, and so is NaN
    at = 0  # the item to blame
    if array.dtype.kind == "f" and dtype.kind in "biu":
        whole = surely_whole(array)
        at = int(whole.argmin())
        array = array.astype(np.int64) if takes_floats and whole[at] else array
    if array.dtype.kind not in ACCEPTS[dtype.kind] or (
        is_time and not np.can_cast(array.dtype, dtype, "same_kind")
    ):
        found = "missing" if array.dtype.kind == "f" and np.isnan(array[at]) else array[at]
        raise TypeError(f"{subject(at)} is {found}: it must be {dtype}, not {array.dtype}")
    if dtype.kind in "biu":
        return _checked_integers(array, dtype, subject)
    return _cast(array, dtype, subject, rounds).view(f"u{dtype.itemsize}")


def surely_whole(floats: Array) -> Array:
    """A float too large to tell one integer from the next may have been rounded on its way here."""
    limit = 2.0 ** min(np.finfo(floats.dtype).nmant + 1, 63)
    whole: Array = (floats == np.trunc(floats)) & (np.abs(floats) < limit)
    return whole


def with_nans(array: Array, missing: Array | None) -> Array | None:
    """What is missing, if NaN and NaT are too."""
    gaps = np.isnan(array) if missing is None else np.isnan(array) | missing
    return gaps if gaps.any() else None


def with_gaps(
    array: Array, missing: Array, dtype: np.dtype[Any], subject: Callable[[int], str]
) -> Array:
    """convert(), to a float or time type, in which what is missing is NaN or NaT."""
    gap = np.array(None).astype(dtype).view(f"u{dtype.itemsize}")
    if missing.all():
        return np.full(len(missing), gap)
    array = np.where(missing, np.zeros(1, array.dtype), array)
    return np.where(missing, gap, convert(array, dtype, subject).view(gap.dtype))


def as_keys(array: Array, dtype: np.dtype[Any]) -> tuple[Array, Array | None]:
    """Integers to look up, and which of the items equal none. As in a dict, 2.0 finds 2."""
    if array.dtype.kind in "iu" and np.can_cast(array.dtype, dtype):
        return array, None
    wide = np.dtype("i8" if dtype.kind == "i" else "u8")
    if array.dtype.kind not in "biuf":
        return np.zeros(len(array), wide), np.ones(len(array), bool)
    least, most = limits(dtype)
    if array.dtype.kind in "iu":
        given = np.iinfo(array.dtype)
        least, most = map(array.dtype.type, (max(least, given.min), min(most, given.max)))
        return array, (array < least) | (array > most)
    floats = array.astype(np.promote_types(array.dtype, np.float64))
    fits = (floats == np.trunc(floats)) & (floats >= float(least)) & (floats < float(most + 1))
    return np.where(fits, floats, 0).astype(wide), ~fits


def limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    count = 2 if dtype.kind == "b" else 1 << 8 * dtype.itemsize
    return (-count // 2, count // 2 - 1) if dtype.kind == "i" else (0, count - 1)


def _out_of_range(subject: str, value: object, dtype: np.dtype[Any]) -> OverflowError:
    least, most = limits(dtype)
    return OverflowError(f"{subject} is {shown(value)}; {dtype} holds {least} to {most}")


def _checked_integers(array: Array, dtype: np.dtype[Any], subject: Callable[[int], str]) -> Array:
    if array.dtype.kind == "b":
        return np.minimum(array.view(np.uint8), 1)  # True may be stored as any byte but 0
    least, most = limits(dtype)
    for bound, find in (least, array.argmin), (most, array.argmax):
        given = np.iinfo(array.dtype)
        if given.min < bound < given.max and not least <= int(array[at := int(find())]) <= most:
            raise _out_of_range(subject(at), array[at], dtype)
    return array


def _cast(
    array: Array, dtype: np.dtype[Any], subject: Callable[[int], str], rounds: bool = False
) -> Array:
    """If it `rounds`, a float may be rounded to a narrower one. All else must stay as it is."""
    with np.errstate(all="ignore"):
        try:
            cast = array.astype(dtype)
            if array.dtype.kind == "f":
                changed = (np.isinf(cast) if rounds else cast != array) & np.isfinite(array)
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
