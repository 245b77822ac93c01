"""The types that a key, a field or an argument may be declared to have."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from cybytepool.arrow import arrays, decoding, kinds
from cybytepool.arrow.arrays import ArrowType
from cybytepool.arrow.wide import Scale
from cybytepool.runtime.arguments import shown

TERMS, IDS, VINTS = "terms", "ids", "vints"  # kinds that only arguments have
MOST_DIGITS = 38
INT64 = -(2**63), 2**63 - 1


@dataclass(frozen=True)
class Form:
    kind: str  # its row in the table of rules.py
    dtype: Any  # NumPy's, str or bytes. A decimal's is bytes: 16 of the number times 10 ** places
    bounds: tuple[int, int] = INT64  # of an integer, a time's count or a decimal's integer
    width: int = -1  # of each item, if they are bytes of one size
    places: int = 0  # of a decimal
    declared: ArrowType | None = None
    is_key: bool = False
    title: str = ""  # for messages, if its type's name will not do
    out_of_range: type[Exception] = OverflowError

    @cached_property
    def is_nullable(self) -> bool:
        return self.declared is not None and bool(self.declared.flags & arrays.NULLABLE)

    @cached_property
    def gap(self) -> int | None:
        """The bits of the NaN or NaT that a NumPy type stores for what is missing."""
        has_nat = self.kind in (kinds.NUMPY_TIMES, kinds.DURATIONS) and not self.is_key
        if self.declared is not None or not (has_nat or self.kind == kinds.FLOATS):
            return None
        return int(np.array(None).astype(self.dtype).view(f"u{self.dtype.itemsize}"))

    @cached_property
    def extension(self) -> str | None:
        return None if self.declared is None else self.declared.extension

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.places, *self.bounds)

    def __str__(self) -> str:
        if self.declared is not None:
            return str(self.declared)
        return self.title or str(
            self.dtype.__name__ if self.dtype in (str, bytes) else self.dtype.name
        )


TERM = Form(TERMS, bytes, title="str or bytes")
VINT = Form(VINTS, np.dtype("u8"), (0, 2**64 - 1), title="a vint")
WRITTEN_ID = Form(IDS, np.dtype("i8"), (0, 2**31 - 1), title="a stream id", out_of_range=ValueError)
OFFSET = replace(WRITTEN_ID, bounds=(0, INT64[1]), title="an offset")
READ_ID = Form(IDS, np.dtype("i8"), out_of_range=IndexError)


def form_of(given: Any, name: str, is_key: bool) -> Form:
    if isinstance(given, Form):
        return given
    if isinstance(given, ArrowType):
        form = _arrow_form(given.dictionary or given, name)
        if given.dictionary and (given.dictionary.dictionary or given.kind != kinds.INTEGERS):
            raise TypeError(f"{name} is a dictionary of a kind that Arrow does not have")
        flags = given.flags | arrays.NULLABLE * (form.kind == kinds.NULLS)
        form = replace(form, declared=given._replace(flags=flags))
    elif given is str or given is bytes or (isinstance(given, str) and given in ("str", "bytes")):
        form = Form(kinds.TEXT, str) if given in (str, "str") else Form(kinds.BINARY, bytes)
    else:
        form = _number_form(_number_type(given, name))
    if is_key and getattr(form.dtype, "kind", "") in ("m", "M"):  # NaT could not be looked up
        form = replace(form, bounds=(max(form.bounds[0], INT64[0] + 1), form.bounds[1]))
    return replace(form, is_key=True) if is_key else form


def _number_type(given: Any, name: str) -> np.dtype[Any]:
    try:
        is_several = isinstance(given, tuple | list | set)  # NumPy would read a pair as one of them
        dtype: np.dtype[Any] = np.dtype("V" if is_several else np.int64 if given is int else given)
    except TypeError:
        dtype = np.dtype("V")
    if given is None or dtype.kind not in "biufmM" or dtype.itemsize > 8 or dtype.names:
        is_from_polars = type(given).__module__.startswith("polars")
        raise TypeError(
            f"the type of {name} must be str, bytes, Arrow's, or a NumPy integer, float, bool, "
            f"datetime64 or timedelta64 of at most 64 bits, not {shown(given, True)}. "
            + ("Polars' types come only as a whole polars.Schema. " if is_from_polars else "")
            + 'Several fields are a dict of those, as in {"count": "int64", "price": "float64"}'
        )
    if dtype.kind in "mM" and np.datetime_data(dtype)[0] == "generic":
        raise TypeError(f"the type of {name} needs a unit, as in '{dtype}[us]'")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


@lru_cache
def limits_of(integers: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if integers.kind == "b" else (np.iinfo(integers).min, np.iinfo(integers).max)


def _number_form(dtype: np.dtype[Any]) -> Form:
    return Form(
        kinds.OF_NUMPY[dtype.kind], dtype, limits_of(dtype) if dtype.kind in "biu" else INT64
    )


def _arrow_form(type: ArrowType, name: str) -> Form:
    format, kind = type.format, type.kind
    if format in (arrays.DATE32, arrays.DATE64):  # each is kept as a count of days
        most = 2**31 - 1 if format == arrays.DATE32 else 2**63 // 86_400_000
        return Form(kind, np.dtype("M8[D]"), (-most - (format == arrays.DATE32), most))
    if format in (arrays.BOOL, arrays.NULL):
        return Form(kind, np.dtype(bool), (0, 1))
    if type.dtype is not None and (format in arrays.DTYPES or kind == kinds.ZONED):
        return replace(_number_form(type.dtype), kind=kind)
    if dtype := arrays.TIMES_OF_DAY.get(format):  # each is the time since midnight
        return Form(kind, dtype, (0, int(np.timedelta64(1, "D").astype(dtype).astype("i8")) - 1))
    if format in (*arrays.OFFSET_TYPES, *arrays.VIEWS):
        return Form(kind, str if kind == kinds.TEXT else bytes)
    if re.fullmatch(r"w:[0-9]{1,9}", format):
        return Form(kind, bytes, width=int(format[2:]))
    if format == decoding.INT128:
        return Form(kind, bytes, (-(2**127), 2**127 - 1), 16)
    if re.fullmatch(r"d:[1-9][0-9]?,-?[0-9]{1,4}(,(32|64|128|256))?", format):
        digits, scale, _ = type.decimal
        if digits > MOST_DIGITS:
            raise TypeError(f"{name} has {digits} digits; the limit is {MOST_DIGITS}")
        return Form(kind, bytes, (1 - 10**digits, 10**digits - 1), 16, scale)
    if format.startswith("+"):
        raise TypeError(f"{name} is of a nested type ({kind}): flatten it, or leave it out")
    raise TypeError(f"{name} cannot be stored ({kind}, as {format!r}): cast it, or leave it out")
