"""What each type that a key or a field may have takes, beyond what its NumPy dtype says."""

import datetime
import decimal
import re
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cybytepool.arrow import arrays, decoding
from cybytepool.arrow.columns import ArrowColumn
from cybytepool.arrow.wide import rescaled
from cybytepool.columns import arrow_layouts, arrow_objects, containers, dtypes
from cybytepool.columns.layouts import Array, Piece

MOST_DIGITS = 38
EXACT = decimal.Context(MOST_DIGITS + 1, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, clamp=0)
CODES = "csilCSIL"  # the formats of a dictionary's codes
POLARS_ENUM = (b"_PL_ENUM_VALUES2", b"_PL_ENUM_VALUES")  # keys of metadata


class Form:
    """A NumPy type, str or bytes; or an Arrow type that holds just what one of those does."""

    width = -1  # of each item, if they are bytes of one size
    bounds: tuple[int, int] | None = None  # of a time's count, if int64's do not apply

    def __init__(self, dtype: Any, declared: arrays.ArrowType | None = None) -> None:
        self.dtype, self.declared = dtype, declared

    def adapt(self, item: Any) -> Any:
        """One item that is not null, as one that `dtype` takes. An error need only say why not."""
        return item

    def pieces(self, container: Any, name: str) -> list[Piece] | None:
        """None means that it must be iterated. So does an array of objects."""
        if self.dtype in (str, bytes):
            return containers.string_pieces(container, name)
        return containers.number_pieces(container, name)

    def fault_of(self, container: Any) -> str | None:
        """Why nothing in a column will do but a null, if that is so."""
        return None

    def convert(self, array: Array, missing: Array | None, subject: Callable[[int], str]) -> Array:
        """dtypes.convert, with nothing rounded. What is missing may have any value."""
        if missing is not None and (array.dtype != self.dtype or self.bounds):
            present = np.flatnonzero(~missing)
            found = self.convert(array[present], None, lambda at: subject(int(present[at])))
            bits = np.zeros(len(array), found.dtype)
            bits[present] = found
            return bits
        if len(array) == 0:
            return np.zeros(0, np.uint8)
        bits = dtypes.convert(array, self.dtype, subject, takes_floats=True, rounds=False)
        if self.bounds is not None:
            counts = bits.view(np.int64)
            if (outside := (counts < self.bounds[0]) | (counts > self.bounds[1])).any():
                raise self.out_of_bounds(subject(at := int(outside.argmax())), array[at])
        return bits

    def out_of_bounds(self, subject: str, item: object) -> OverflowError:
        least, most = np.array(self.bounds).astype(self.dtype)
        return OverflowError(f"{subject} is {item}; its type holds {least} to {most}")


class Dates(Form):
    """Each is a count of days, though Arrow's date64 counts milliseconds."""

    def __init__(self, least: int, most: int, declared: arrays.ArrowType) -> None:
        super().__init__(np.dtype("M8[D]"), declared)
        self.bounds = least, most


class Zoned(Form):
    FAULT = "it must be a time with a zone, such as pandas.to_datetime(times, utc=True) gives"

    def adapt(self, item: Any) -> Any:
        if not hasattr(item, "utcoffset") or item.utcoffset() is None:
            raise TypeError(self.FAULT)
        return item

    def fault_of(self, container: Any) -> str | None:
        return None if has_zone(container) else self.FAULT


def has_zone(container: Any) -> bool:
    if not isinstance(container, ArrowColumn):
        return getattr(container, "tz", None) is not None
    type = container.type
    while type.dictionary is not None or type.format == arrays.RUN_ENDS:
        type = type.dictionary or type.children[1]
    return type.has_zone


class TimesOfDay(Form):
    """Each is the time since midnight."""

    def __init__(self, dtype: Any, declared: arrays.ArrowType) -> None:
        super().__init__(dtype, declared)
        self.bounds = 0, int(np.timedelta64(1, "D").astype(dtype).astype(np.int64)) - 1

    def adapt(self, item: Any) -> Any:
        if not isinstance(item, datetime.time):
            return item
        if item.tzinfo is not None:
            raise TypeError("a time of day cannot have a zone")
        return datetime.datetime.combine(datetime.date.min, item) - datetime.datetime.min

    def pieces(self, container: Any, name: str) -> list[Piece] | None:
        if not isinstance(container, ArrowColumn):
            return super().pieces(container, name)
        pieces = []
        for chunk in containers.arrow_chunks(container, name):
            times = decoding.times_of_day(chunk)
            items = arrow_layouts.numbers(chunk) if times is None else times
            pieces.append(Piece(items, chunk.missing))
        return pieces


class Nulls(Form):
    """Arrow's type that has no values."""

    FAULT = "its type holds only nulls"

    def adapt(self, item: Any) -> Any:
        raise TypeError(self.FAULT)

    def fault_of(self, container: Any) -> str | None:
        return self.FAULT


class FixedSize(Form):
    def __init__(self, width: int, declared: arrays.ArrowType) -> None:
        super().__init__(bytes, declared)
        self.width = width

    def adapt(self, item: Any) -> Any:
        return item.bytes if isinstance(item, uuid.UUID) else item

    def pieces(self, container: Any, name: str) -> list[Piece] | None:
        if isinstance(container, np.ndarray) and container.dtype == f"S{self.width}":
            container = container.view(f"V{self.width}")  # which keeps trailing zeros
        return super().pieces(container, name)


class Decimals(Form):
    """Each is an integer of 16 bytes: the number times 10 ** scale."""

    width = 16

    def __init__(self, precision: int, scale: int, declared: arrays.ArrowType) -> None:
        super().__init__(bytes, declared)
        self.precision, self.scale, self.limit = precision, scale, min(10**precision, 2**127)
        self.unit = decimal.Decimal(f"1E{-scale}")
        self.context = decimal.Context(precision, traps=[decimal.Inexact, decimal.InvalidOperation])

    def maker(self) -> Callable[[int], Any]:
        """What turns one of those integers into its number."""
        if self.precision > MOST_DIGITS:  # Polars' Int128
            return int
        return partial(EXACT.multiply, self.unit)

    def adapt(self, item: Any) -> bytes:
        if isinstance(item, np.generic) and item.dtype.kind in "biuf":
            item = item.item()
        if not isinstance(item, decimal.Decimal | int | float):
            raise TypeError("it must be a Decimal or an integer")
        try:
            number = decimal.Decimal(item, self.context).quantize(self.unit, context=self.context)
            return int(number.scaleb(self.scale, self.context)).to_bytes(16, "little", signed=True)
        except (ArithmeticError, ValueError):
            kind = f"decimal({self.precision}, {self.scale})"
            raise dtypes.InexactError(f"{kind} cannot hold it exactly") from None

    def pieces(self, container: Any, name: str) -> list[Piece] | None:
        """Whatever cannot be shown to fit all at once is left to `adapt`."""
        if isinstance(container, ArrowColumn):
            chunks = containers.arrow_chunks(container, name)
            pieces = [Piece(self.from_arrow(chunk), chunk.missing) for chunk in chunks]
            if all(piece.items is not None for piece in pieces):
                return pieces
            return [Piece(np.fromiter(arrow_objects.objects(chunk), object)) for chunk in chunks]
        if (given := containers.number_pieces(container, name)) is None:
            return None
        items, missing = given[0]
        wide = self.from_integers(items)
        return [Piece(np.fromiter(items, object) if wide is None else wide, missing)]

    def from_arrow(self, chunk: decoding.Items) -> Array | None:
        type = chunk.array.type
        is_alike = type.format.startswith("d:") and type.decimal[1:] == (self.scale, 16)
        if is_alike and type.decimal[0] <= self.precision:
            return chunk.chosen(chunk.array.items(1, "V16"))
        if type.format.startswith(decoding.WIDE):
            return decoding.unscaled(chunk, self.scale, self.limit)
        return self.from_integers(decoding.numbers(chunk))

    def from_integers(self, numbers: Array | None) -> Array | None:
        if numbers is None or numbers.dtype.kind not in "iu":
            return None
        return rescaled(decoding.widened(numbers), self.scale, self.limit)


def form_of(given: Any, name: str) -> Form:
    if isinstance(given, arrays.ArrowType):
        return _arrow_form(given, name)
    if given is str or given is bytes or (isinstance(given, str) and given in ("str", "bytes")):
        return Form(str if given in (str, "str") else bytes)
    try:
        return Form(dtypes.number_type(given))
    except TypeError as error:
        is_from_polars = type(given).__module__.startswith("polars")
        hint = ". Polars' types come only as a whole polars.Schema" if is_from_polars else ""
        raise TypeError(f"the type of {name}: {error}{hint}") from None


def _arrow_form(declared: arrays.ArrowType, name: str) -> Form:
    type = declared.dictionary or declared
    format = type.format
    if type.dictionary is not None or (type is not declared and declared.format not in [*CODES]):
        raise TypeError(f"{name} is a dictionary of a kind that Arrow does not have")
    if re.fullmatch(r"(?s)ts[smun]:.+", format):
        return Zoned(type.dtype, declared)
    if format == arrays.DATE32:
        return Dates(-(2**31), 2**31 - 1, declared)
    if format == arrays.DATE64:
        return Dates(-(most := 2**63 // 86_400_000), most, declared)
    if format in arrays.DTYPES or format == arrays.BOOL:
        return Form(type.dtype or np.dtype(bool), declared)
    if format in (*arrays.OFFSET_TYPES, *arrays.VIEWS):
        return Form(str if format in arrays.TEXTS else bytes, declared)
    if format in arrays.TIMES_OF_DAY:
        return TimesOfDay(arrays.TIMES_OF_DAY[format], declared)
    if format == arrays.NULL:
        return Nulls(np.dtype(bool), declared._replace(flags=declared.flags | arrays.NULLABLE))
    if re.fullmatch(r"w:[0-9]{1,9}", format):
        return FixedSize(int(format[2:]), declared)
    if format == decoding.INT128:
        return Decimals(MOST_DIGITS + 1, 0, declared)
    if re.fullmatch(r"d:[1-9][0-9]?,-?[0-9]{1,4}(,(32|64|128|256))?", format):
        if type.decimal[0] > MOST_DIGITS:
            raise TypeError(f"{name} has {type.decimal[0]} digits; the limit is {MOST_DIGITS}")
        return Decimals(*type.decimal[:2], declared)
    if format.startswith("+"):
        kind = "a struct" if format == arrays.STRUCT else type
        raise TypeError(f"{name} is of a nested type ({kind}): flatten it, or leave it out")
    raise TypeError(f"{name} is of a type that cannot be stored ({type}): cast it, or leave it out")


# Dictionaries


def fixed_categories(declared: arrays.ArrowType) -> list[str] | None:
    """Those of a Polars Enum. Its metadata has each after its size and a semicolon."""
    listed = next((value for key, value in declared.metadata if key in POLARS_ENUM), None)
    if listed is None:
        return None
    categories, end = [], 0
    while end < len(listed):
        start = listed.index(b";", end) + 1
        end = start + abs(int(listed[end : start - 1]))
        categories.append(listed[start:end].decode())
    return categories


def categories_in(container: Any, num_known: int, num_rows: int) -> list[Any]:
    """The entries of a column's dictionaries, in their order.

    A large one is passed over unless it must bring new ones, or each slice would cost all of it.
    """

    def is_wanted(size: int) -> bool:
        return size > max(num_known, len(found)) or len(found) + size <= max(num_rows, 256)

    found: list[Any] = []
    if isinstance(container, ArrowColumn) and container.type.dictionary is not None:
        for chunk in container.chunks():
            if chunk.places is not None and is_wanted(chunk.array.length):
                found += arrow_objects.objects(decoding.decode(chunk.array))
    elif hasattr(container, "categories") and is_wanted(len(container.categories)):
        found.extend(container.categories)
    return found
