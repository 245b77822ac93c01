"""Finding an array's items behind its dictionaries, runs and lists, at a cost that follows them."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cybytepool.arrow.arrays import (
    BOOL,
    DATE32,
    NARROW_TIMES,
    NULL,
    RUN_ENDS,
    TIMES_OF_DAY,
    Array,
    ArrowType,
    Mask,
    array_of,
)

INT128, UINT128 = "_pli128", "_plu128"  # Polars' own


class Items(NamedTuple):
    """Item i is that of `array` at places[i], or at i. One that is missing may have any value."""

    array: Array
    places: NDArray[Any] | None
    missing: Mask | None  # None if none is

    @property
    def size(self) -> int:
        return self.array.length if self.places is None else len(self.places)

    def chosen(self, values: NDArray[Any]) -> NDArray[Any]:
        """Given something for each of the array's items."""
        return values if self.places is None else values[self.places]

    def before_a_gap(self) -> "Items":
        """Those before the first that is missing."""
        if self.missing is None:
            return self
        size = int(self.missing.argmax())
        if self.places is None:
            return decode(self.array.window(0, size))
        return decode(self.array, self.places[:size])


def run_numbers(runs: Array, places: NDArray[Any] | None) -> tuple[NDArray[Any], Array]:
    """Which run each item is in, and the runs' values."""
    all_ends, values = runs.children
    ends = all_ends.items(1, all_ends.type.dtype)
    if places is not None:
        return ends.searchsorted(places.astype(ends.dtype) + runs.offset, "right"), values
    start, end = np.array([runs.offset, runs.offset + runs.length], ends.dtype)
    first, last = int(ends.searchsorted(start, "right")), int(ends.searchsorted(end))
    values = values.window(first, last + 1 - first)
    lengths = np.diff(np.concatenate([[start], ends[first:last], [end]]))
    return np.repeat(np.arange(values.length, dtype=np.int32), lengths), values


def decode(array: Array, places: NDArray[Any] | None = None, missing: Mask | None = None) -> Items:
    """All of an array's items, or those at `places`. Some may be known to be missing already."""
    size = array.length if places is None else len(places)
    if array.may_have_nulls and size:
        nulls = ~array.bits(0, places)
        missing = nulls if missing is None else missing | nulls
    missing = missing if missing is not None and np.count_nonzero(missing) else None
    if (
        array.type.format == NULL
        or size == 0
        or (missing is not None and missing[missing.argmin()])
    ):
        nothing = array_of(ArrowType(NULL), size, [None])
        nothing.dictionary = array.dictionary  # which may have an order
        return Items(nothing, None, np.ones(size, bool) if size else None)
    if array.dictionary is not None:
        codes, entries = array.items(1, array.type.dtype), array.dictionary
        codes = codes if places is None else codes[places]
    elif array.type.format == RUN_ENDS:
        codes, entries = run_numbers(array, places)
    else:
        return Items(array, places, missing)
    if missing is not None:
        codes = np.where(missing, codes[missing.argmin()], codes)
    if int(np.minimum.reduce(codes)) < 0 or int(np.maximum.reduce(codes)) >= entries.length:
        raise ValueError(f"a code is outside its dictionary of {entries.length} entries")
    return decode(entries, codes, missing)


def field(rows: Items, place: int) -> Items:
    """Of a struct."""
    if rows.array.type.format == NULL:
        return rows
    return decode(rows.array.field(place), rows.places, rows.missing)


def numbers(items: Items) -> NDArray[Any] | None:
    """Booleans, integers, floats or times, if it has those. A time of day counts from midnight."""
    array, format = items.array, items.array.type.format
    if (dtype := array.type.dtype) is not None:
        return items.chosen(array.items(1, dtype))
    if format == BOOL:
        return array.bits(1, items.places)
    if format == DATE32 or format in TIMES_OF_DAY:
        counts = items.chosen(array.items(1, "i4" if format in NARROW_TIMES else "i8"))
        return counts.astype(TIMES_OF_DAY.get(format, "M8[D]"))
    return None


# Decimals, and integers of 128 bits


def scale_and_width(type: ArrowType) -> tuple[int, int]:
    return type.decimal[1:] if type.format.startswith("d:") else (0, 16)


def decimals(integers: NDArray[Any], scale: int, signed: bool = True) -> list[Any]:
    """Of integers of any width: each is its number times 10 ** scale."""
    found = [int.from_bytes(each, "little", signed=signed) for each in integers.tolist()]
    return [Decimal(f"{each}E{-scale}") for each in found]


def wide_objects(items: Items) -> list[Any]:
    type = items.array.type
    scale, width = scale_and_width(type)
    found = decimals(items.chosen(items.array.items(1, f"V{width}")), scale, type.format != UINT128)
    return found if type.format[0] == "d" else list(map(int, found))


def widened(integers: NDArray[Any]) -> NDArray[Any]:
    """NumPy's, to 16 bytes."""
    low = integers.astype(np.int64)
    high = low >> 63 if integers.dtype.kind == "i" else np.zeros_like(low)
    return np.stack([low, high], 1).view("V16")[:, 0]


def wide_integers(items: Items) -> NDArray[Any] | None:
    """As they are stored, but in 16 bytes with a sign; or None if those cannot hold them all."""
    type = items.array.type
    width = scale_and_width(type)[1]
    stored = items.chosen(items.array.items(1, f"V{width}"))
    if width < 16:
        return widened(stored.view(f"i{width}"))
    if width == 16 and type.format != UINT128:
        return stored
    words = stored.view(np.int64).reshape(-1, width // 8)
    signs = words[:, 1:2] >> 63
    if (words[:, 2:] != signs).any() or (type.format == UINT128 and signs.any()):
        return None
    return words[:, :2].view("V16")[:, 0]


# Lists


def lists(items: Items) -> tuple[NDArray[Any], Items]:
    """Bounds that rise from 0, and the items that they count. The lists may lie in any order."""
    array, format = items.array, items.array.type.format
    (child,), width = array.children, "i8" if format.endswith("L") else "i4"
    if format.startswith("+w"):
        places = np.arange(array.length) if items.places is None else items.places.astype("i8")
        sizes = np.full(len(places), int(format[3:]))
        starts = (array.offset + places) * sizes
    elif format.startswith("+v"):
        starts, sizes = (items.chosen(array.items(buffer, width)) for buffer in (1, 2))
    else:
        offsets = array.items(1, width, extra=1)
        starts = items.chosen(offsets[:-1])
        sizes = items.chosen(offsets[1:]) - starts
    sizes = sizes if items.missing is None else np.where(items.missing, 0, sizes)
    bounds = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    if (
        sizes.min() < 0
        or ((sizes > 0) & ((starts < 0) | (starts > child.length - sizes.astype("i8")))).any()
    ):
        raise ValueError(f"a list lies outside the {child.length} items of its Arrow array")
    shifts = starts - bounds[:-1]
    if (shifts == shifts[0]).all():
        return bounds, decode(child.window(int(starts[0]), int(bounds[-1])))
    return bounds, decode(child, np.repeat(shifts, sizes) + np.arange(bounds[-1]))
