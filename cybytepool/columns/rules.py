"""What each type takes: the one table, for single values, rows and columns.

A rule is given items of one kind. It returns them as native code reads the type, and a mask of
those that do not fit, or None. Nothing is wrapped or cut short, and only floats are rounded.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from cybytepool.arrow import decoding, kinds, wide
from cybytepool.arrow.arrays import Mask
from cybytepool.columns import chunk
from cybytepool.columns.forms import IDS, INT64, TERMS, VINTS, Form, limits_of
from cybytepool.columns.pieces import Array, Piece, either

Fitted: TypeAlias = tuple[Any, Mask | None]
Rule: TypeAlias = Callable[[Any, Form], Fitted]

SECONDS: dict[str, Fraction | int] = {"W": 7 * 86_400, "D": 86_400, "h": 3600, "m": 60, "s": 1}
SECONDS |= {f"{prefix}s": Fraction(1, 1000 ** (1 + at)) for at, prefix in enumerate("munpfa")}
MONTHS = {"Y": 12, "M": 1}
DAYS, WHOLE_MONTHS = np.dtype("M8[D]"), np.dtype("M8[M]")
PART = 1 << 16  # items at a time, since argmin copies those that are read-only


def _as_they_are(items: Array, form: Form) -> Fitted:
    """Native code checks the range of these, as it must for callers from Cython."""
    return items, None


def _bools(items: Array, form: Form) -> Fitted:
    return np.minimum(items.view(np.uint8), 1), None  # True may be stored as any byte but 0


def _integers(items: Array, form: Form) -> Fitted:
    (least, most), (lowest, highest) = form.bounds, limits_of(items.dtype)
    parts = (items[at : at + PART] for at in range(0, len(items), PART))
    if (least <= lowest and highest <= most) or all(
        least <= int(part[part.argmin()]) and int(part[part.argmax()]) <= most for part in parts
    ):
        return items, None
    least, most = max(least, lowest), min(most, highest)
    unfit = (items < items.dtype.type(least)) | (items > items.dtype.type(most))
    return np.where(unfit, items.dtype.type(0), items), unfit


def surely_whole(floats: Any) -> Any:
    """A float too large to tell one integer from the next may have been rounded on its way here."""
    limit = 2.0 ** min(np.finfo(floats.dtype).nmant + 1, 63)
    with np.errstate(invalid="ignore"):
        return (floats == np.trunc(floats)) & (np.abs(floats) < limit)


def _whole_floats(items: Array, form: Form) -> Fitted:
    whole = surely_whole(items)
    integers, unfit = _integers(np.where(whole, items, 0).astype(np.int64), form)
    return integers, either(unfit, ~whole)


def _unscaled(items: Any, form: Form) -> Fitted:
    if not isinstance(items, tuple):
        if items.dtype.kind in "fO":
            return form.scale.of_numbers(items.tolist())
        items = decoding.widened(items), 0
    return form.scale.of_integers(*items)


def _whole_decimals(items: Any, form: Form) -> Fitted:
    integers, unfit = _unscaled(items, form)
    return integers.view("i8" if form.bounds[0] else "u8")[::2], unfit


def _decimals(items: Any, form: Form) -> Fitted:
    integers, unfit = _unscaled(items, form)
    return chunk.of_array(integers), unfit


def _floats(items: Array, form: Form) -> Fitted:
    """Keys that are equal get the same bits: one zero, and one NaN."""
    if items.dtype == form.dtype and not form.is_key:
        return items.view(f"u{items.itemsize}"), None
    with np.errstate(all="ignore"):
        cast = items.astype(form.dtype, copy=False)
        unfit = np.isinf(cast) & np.isfinite(items)
        if items.dtype.kind in "iu":
            too_large = cast.astype(np.float64) >= float(limits_of(items.dtype)[1] + 1)
            unfit |= too_large | (cast.astype(items.dtype) != items)
        if form.is_key:
            cast = np.where(np.isnan(cast), cast.dtype.type(np.nan), cast + cast.dtype.type(0))
    return cast.view(f"u{cast.itemsize}"), unfit


def _exact_floats(items: Any, form: Form) -> Fitted:
    given = decoding.decimals(*items) if isinstance(items, tuple) else items.tolist()
    near = np.array([float(wide.EXACT.create_decimal(each)) for each in given])
    bits = _floats(near, form)[0]
    pairs = zip(bits.view(form.dtype).tolist(), given, strict=True)
    return bits, np.array([kept != each for kept, each in pairs])


def _rescaled(items: Array, dtype: np.dtype[Any], units: dict[str, Any]) -> Fitted:
    (unit, count), (new_unit, new_count) = map(np.datetime_data, (items.dtype, dtype))
    counts = items.view(np.int64)
    ratio = Fraction(units.get(unit, 0) * count, units.get(new_unit, 1) * new_count)
    if not ratio or new_unit not in units or max(ratio.as_integer_ratio()) > INT64[1]:
        return np.zeros(len(items), dtype), counts != 0
    unfit = None
    if ratio.denominator > 1:
        counts, rest = np.divmod(counts, ratio.denominator)
        unfit = rest != 0
    most = INT64[1] // ratio.numerator
    return (counts * ratio.numerator).view(dtype), either(unfit, (counts > most) | (counts < -most))


def _in_unit(items: Array, dtype: np.dtype[Any]) -> Fitted:
    """NumPy's own casts wrap. Months and years are of no one length, but dates in them are days."""
    from_months, to_months = (np.datetime_data(each)[0] in MONTHS for each in (items.dtype, dtype))
    if from_months == to_months or dtype.kind == "m":
        return _rescaled(items, dtype, MONTHS if to_months else SECONDS)
    before, unfit = _in_unit(items, WHOLE_MONTHS if from_months else DAYS)
    is_far = np.abs(before.view(np.int64)) >> 50 != 0
    before = np.where(is_far, np.zeros(1, before.dtype), before)
    after = before.astype(DAYS if from_months else WHOLE_MONTHS)
    items, unfit_after = _in_unit(after, dtype)
    return items, either(unfit, unfit_after, is_far | (after.astype(before.dtype) != before))


def times(items: Array, form: Form) -> Fitted:
    items, inexact = (items, None) if items.dtype == form.dtype else _in_unit(items, form.dtype)
    counts, outside = _integers(items.view(np.int64), form)
    return counts.view(np.uint64), either(inexact, outside)


def _strings(items: chunk.Chunk, form: Form) -> Fitted:
    """Text will be given back as text, and others trust that to be UTF-8."""
    return items, items.unfit(form.dtype is str, form.width)


_NUMBERS = kinds.BOOLS, kinds.INTEGERS, kinds.FLOATS, kinds.DECIMALS
_WHOLE: dict[str, Rule] = {
    kinds.BOOLS: _bools,
    kinds.INTEGERS: _integers,
    kinds.FLOATS: _whole_floats,
    kinds.DECIMALS: _whole_decimals,
}
_INSTANTS: dict[str, Rule] = dict.fromkeys([kinds.NAIVE, kinds.ZONED, kinds.NUMPY_TIMES], times)

TAKES: dict[str, dict[str, Rule]] = {
    kinds.BOOLS: _WHOLE,
    kinds.INTEGERS: _WHOLE,
    kinds.FLOATS: dict.fromkeys(_NUMBERS, _floats) | {kinds.DECIMALS: _exact_floats},
    kinds.DECIMALS: dict.fromkeys(_NUMBERS, _decimals),
    kinds.NUMPY_TIMES: _INSTANTS,
    kinds.NAIVE: _INSTANTS,
    kinds.ZONED: {kinds.ZONED: times, kinds.NUMPY_TIMES: times},  # as they come out: in UTC
    kinds.DURATIONS: {kinds.DURATIONS: times, kinds.TOO_LONG: lambda zeros, _: (zeros, zeros == 0)},
    kinds.TIMES_OF_DAY: {kinds.TIMES_OF_DAY: times, kinds.DURATIONS: times},
    kinds.TEXT: {kinds.TEXT: _strings},
    kinds.BINARY: {kinds.BINARY: _strings},
    kinds.NULLS: {},
    TERMS: {kinds.TEXT: _strings, kinds.BINARY: _strings},
    IDS: {kinds.INTEGERS: _as_they_are, kinds.DECIMALS: _whole_decimals},
    VINTS: {kinds.BOOLS: _bools, kinds.INTEGERS: _as_they_are, kinds.DECIMALS: _whole_decimals},
}


def rule_for(form: Form, piece: Piece) -> Rule | None:
    """A number of an extension type means something else in any other."""
    is_itself = piece.kind in (kinds.TEXT, kinds.BINARY) or piece.extension == "arrow.bool8"
    is_alike = piece.extension in (None, form.extension) or (is_itself and form.extension is None)
    return TAKES[form.kind].get(piece.kind) if is_alike else None
