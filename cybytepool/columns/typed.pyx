"""One value of a declared type. Plain numbers, strings and times have a short cut, which takes only
what the rules would. Anything else goes to those as a column of one.
"""

cimport cython
from cpython.datetime cimport (
    import_datetime, timedelta_days, timedelta_microseconds, timedelta_seconds,
)
from cpython.number cimport PyNumber_Index
from libc.math cimport INFINITY, fabs, isinf, isnan
from libc.stdint cimport INT64_MAX, INT64_MIN

cimport cybytepool.runtime.numpy_api as cnp
from cybytepool.runtime.arguments cimport as_bytes, as_utf8
from cybytepool.runtime.machine cimport load64

import datetime as dt
import decimal
from functools import lru_cache, partial

import numpy as np

from cybytepool.arrow import kinds
from cybytepool.arrow.decoding import INT128
from cybytepool.arrow.wide import EXACT
from cybytepool.columns import forms, objects, rules
from cybytepool.columns.verdict import Verdict


cdef extern from "Python.h":
    int PyFloat_Pack2(double real, char* out, bint is_little_endian) except -1
    double PyFloat_Unpack2(const char* bits, bint is_little_endian) except? -1

import_datetime()
cnp.PyArray_ImportNumPyAPI()

cdef frozenset SCALAR_CLASSES = frozenset([bool, bytes, float, int, str, *np.sctypeDict.values()])
# Every object of these classes that fits a type has a short cut.
cdef frozenset SETTLED = frozenset([bool, bytes, float, int, str, type(None)])
cdef tuple BUFFERS = (bytes, bytearray, memoryview)
cdef type integer = np.integer, bool_ = np.bool_, floating = np.floating
cdef type Decimal = decimal.Decimal
cdef type date = dt.date, datetime = dt.datetime, time = dt.time, timedelta = dt.timedelta
cdef type datetime64 = np.datetime64, timedelta64 = np.timedelta64
cdef object subtract = datetime.__sub__, to_ordinal = date.toordinal
cdef object EPOCH = datetime(1970, 1, 1), UTC_EPOCH = EPOCH.replace(tzinfo=dt.UTC)
cdef object LARGEST = int(np.finfo(float).max), LEAST = -LARGEST, MOST_UNSIGNED = 2**64 - 1
cdef int64_t EPOCH_DAY = EPOCH.toordinal()
cdef int64_t MICROSECOND = 1000, DAY = 86_400_000_000_000

cdef int64_t[cnp.NPY_FR_GENERIC + 1] TICKS  # by NumPy's number for a unit
for symbol, seconds in rules.SECONDS.items():
    TICKS[<int>unit_of(timedelta64(0, symbol)).base] = int(seconds * 10**9)


@cython.no_gc
cdef class Type:
    def __cinit__(self, given: object, name: str, plural: str, is_key: bool = False):
        self.name, self.plural, self.is_key = name, plural, is_key
        self.form = form = forms.form_of(given, name, is_key)
        self.dtype, self.width, self.is_nullable = form.dtype, form.width, form.is_nullable
        self.least, self.most = max(form.bounds[0], INT64_MIN), min(form.bounds[1], INT64_MAX)
        self.takes_missing = self.is_nullable or form.gap is not None
        takes, self.scale = rules.TAKES[form.kind], form.scale
        self.takes_bools, self.takes_floats = kinds.BOOLS in takes, kinds.FLOATS in takes
        self.takes_naive, self.takes_clock = kinds.NAIVE in takes, kinds.TIMES_OF_DAY in takes
        if form.kind == kinds.DECIMALS:
            is_int = (form.declared.dictionary or form.declared).format == INT128
            unit = Decimal(f"1E{-form.places}")
            self.to_decimal = int if is_int else partial(EXACT.multiply, unit)
        elif self.dtype is str or self.dtype is bytes:
            is_binary = kinds.BINARY in takes and self.width < 0
            self.plain = STR * (kinds.TEXT in takes) | BYTES * is_binary
        else:
            self.letter, self.itemsize = ord(self.dtype.kind), self.dtype.itemsize
            self.scalar, self.blank.bits = self.dtype.type, form.gap or 0
        if self.letter in b"mM":
            unit, count = np.datetime_data(self.dtype)
            self.tick = tick_of(np.zeros(1, self.dtype)[0])
            self.months = count * rules.MONTHS.get(unit, 0)
        elif self.letter == b"f" and self.itemsize > 2 and not is_key:
            self.plain = DOUBLE if self.itemsize == 8 else SINGLE
        elif self.letter in b"biu" and kinds.INTEGERS in takes:
            self.plain = INT

    cdef object short_cut(self, object given, Item* item, bint* has_bools):
        if (owner := take_usual(self, given, item)) is None and type(given) not in SETTLED:
            given, extension = objects.plain(given)
            if extension in (None, self.form.extension) or isinstance(given, (str, bytes)):
                owner = take_usual(self, given, item)
        has_bools[0] |= type(given) is bool or type(given) is bool_
        return owner

    cdef object take(self, object given, Item* item, bint is_sought, int64_t index=-1):
        cdef bint is_bool = False
        owner = self.short_cut(given, item, &is_bool)
        if owner is not None or (is_sought and type(given) in SETTLED):
            return owner
        name = self.name if index < 0 else f"{self.plural}[{index}]"
        verdict, item.cell = Verdict(self.form, 1, name, is_alone=True), self.blank
        for _, bits in verdict.take_objects({0: given}):
            item.cell.bits = bits
        if verdict.unfit is not None and not is_sought:
            raise verdict.error()
        item.is_null = verdict.nulls is not None
        return True if verdict.unfit is None else None


cdef object shared_type = lru_cache(1024)(Type)  # each field of a map takes an entry


cdef Type make_type(object given, str name, str plural, bint is_key):
    """A name or a scalar's class is remembered. Any other type may be unhashable, or change."""
    is_known = type(given) is str or (type(given) is type and given in SCALAR_CLASSES)
    return (shared_type if is_known else Type)(given, name, plural, is_key)


TERM = Type(forms.TERM, "term", "terms")
VINT = Type(forms.VINT, "value", "values")


# The short cut

cdef object take_usual(Type field, object given, Item* item):
    cdef Span* string = &item.cell.string
    item.is_null = False
    if take_plain(field, given, &item.cell):
        return given
    if given is None or is_nat(given) or (
        field.letter != b"f" and isinstance(given, float) and isnan(given)
    ):
        item.cell, item.is_null = field.blank, field.is_nullable
        return True if field.takes_missing else None
    if field.letter == b"f":
        return given if take_float(field, given, &item.cell.bits) else None
    if field.letter in b"mM":
        is_taken = take_time(field, given, &item.cell.bits)
        return given if is_taken and field.least <= <int64_t>item.cell.bits <= field.most else None
    if field.letter:
        return given if field.plain and take_integer(field, given, &item.cell.bits) else None
    if field.to_decimal is not None:
        if isinstance(given, (bool_, floating)) and float(given) == given:
            given = float(given)
        owner = field.scale.of_number(given) if isinstance(given, (Decimal, int, float)) else None
        return owner and as_bytes(owner, string)
    if isinstance(given, str):
        return given if field.plain & STR and as_utf8(given, string) else None
    if field.dtype is str or not isinstance(given, BUFFERS):
        return None
    owner = as_bytes(given, string)
    return owner if field.width in (-1, string.size) else None


cdef inline bint is_nat(object given) noexcept:
    cdef bint is_time = type(given) is datetime64 or type(given) is timedelta64
    return is_time and (<cnp.PyDatetimeScalarObject*>given).obval == INT64_MIN


cdef inline bint is_integer(object given) noexcept:
    return type(given) is int or isinstance(given, integer) and type(given) is not timedelta64


cdef bint take_integer(Type field, object given, uint64_t* bits) except -1:
    cdef double exact = 2.0**53 if isinstance(given, float) else 2.0**11  # as even a float16 is
    cdef int overflow
    if type(given) is bool or type(given) is bool_:
        bits[0] = <bint>given
        return field.takes_bools
    if is_integer(given):
        given = given if type(given) is int else PyNumber_Index(given)
    elif isinstance(given, (float, floating)) and field.takes_floats and fabs(given) < exact:
        bits[0] = <int64_t><double>given
        return given == <int64_t>bits[0] and field.least <= <int64_t>bits[0] <= field.most
    elif type(given) is Decimal and (wide := field.scale.of_number(given)) is not None:
        bits[0] = load64(<const uint8_t*>PyBytes_AS_STRING(wide))
        return True
    else:
        return False
    bits[0] = PyLong_AsLongLongAndOverflow(given, &overflow)
    if overflow > 0 and field.letter == b"u" and field.itemsize == 8 and given <= MOST_UNSIGNED:
        bits[0] = given
        return True
    return not overflow and field.least <= <int64_t>bits[0] <= field.most


cdef bint take_float(Type field, object given, uint64_t* bits) except -1:
    """A float may be rounded. An integer must come through exactly."""
    cdef double real
    if type(given) is field.scalar and field.itemsize < 8 and not field.is_key:
        bits[0] = 0
        cnp.PyArray_ScalarAsCtype(given, bits)  # as it is, even a NaN that converting would change
        return True
    if isinstance(given, float) or isinstance(given, floating) and given.itemsize < 8:
        real = given
        return (isinf(put_float(field, real, bits)) != 0) == (isinf(real) != 0)
    if not (is_integer(given) or type(given) is bool or type(given) is bool_):
        return False
    given = given if type(given) is int else int(given)
    return LEAST <= given <= LARGEST and <object>put_float(field, given, bits) == given


cdef double put_float(Type field, double given, uint64_t* bits) except? -1:
    """Return what it was rounded to."""
    cdef double kept = float("nan") if field.is_key and isnan(given) else given
    cdef Real real
    real.bits = 0
    if field.itemsize == 8:
        real.wide = kept
    elif field.itemsize == 4:
        kept = real.narrow = <float>kept
    else:  # Packing would refuse what rounds to infinity.
        PyFloat_Pack2(kept * INFINITY if fabs(kept) >= 65520 else kept, real.half, True)
        kept = PyFloat_Unpack2(real.half, True)
    bits[0] = 0 if field.is_key and kept == 0 else real.bits
    return kept


cdef inline cnp.PyArray_DatetimeMetaData unit_of(object scalar) noexcept:
    """Of a datetime64 or a timedelta64."""
    return (<cnp.PyDatetimeScalarObject*>scalar).obmeta


cdef int64_t tick_of(object scalar) noexcept:
    cdef int64_t tick = TICKS[<int>unit_of(scalar).base], count = unit_of(scalar).num
    return tick * count if 0 < count <= INT64_MAX // max(tick, 1) else 0


cdef bint rescale(int64_t count, int64_t tick, int64_t new_tick, uint64_t* bits) noexcept:
    cdef int64_t factor
    if tick == 0 or new_tick == 0:
        return False
    if tick % new_tick == 0:
        factor = tick // new_tick
        bits[0] = <uint64_t>count * factor
        return -(INT64_MAX // factor) <= count <= INT64_MAX // factor
    factor = new_tick // tick
    if new_tick % tick or count % factor:
        return False
    bits[0] = count // factor
    return True


cdef bint take_duration(Type field, object duration, uint64_t* bits) except -1:
    cdef int64_t days = timedelta_days(duration)
    if not -100_000_000 < days < 100_000_000:  # microseconds could not count it
        return False
    cdef int64_t count = (days * 86_400 + timedelta_seconds(duration)) * 1_000_000
    return rescale(count + timedelta_microseconds(duration), MICROSECOND, field.tick, bits)


cdef bint take_time(Type field, object given, uint64_t* bits) except -1:
    cdef bint is_naive
    if field.months and field.letter == b"M" and type(given) in (date, datetime):
        is_its_start = given == type(given)(given.year, given.month, 1)
        month = 12 * (given.year - 1970) + given.month - 1
        return is_its_start and rescale(month, 1, field.months, bits)
    if field.letter == b"M" and isinstance(given, datetime):
        is_naive = given.tzinfo is None or given.utcoffset() is None
        if is_naive and not field.takes_naive:
            return False
        if type(given) is datetime:
            return take_duration(field, subtract(given, EPOCH if is_naive else UTC_EPOCH), bits)
    if type(given) is not timedelta and isinstance(given, (datetime, timedelta)):
        if is_nat(given := getattr(given, "asm8", None)):  # pandas' have nanoseconds
            return False
    if type(given) is (datetime64 if field.letter == b"M" else timedelta64):
        bits[0] = (<cnp.PyDatetimeScalarObject*>given).obval
        return rescale(bits[0], tick_of(given), field.tick, bits) or given.dtype == field.dtype
    if type(given) is date and field.takes_naive:
        return rescale(<int64_t>to_ordinal(given) - EPOCH_DAY, DAY, field.tick, bits)
    if type(given) is time and field.takes_clock and given.tzinfo is None:
        given = subtract(datetime.combine(EPOCH, given), EPOCH)
    return type(given) is timedelta and field.letter == b"m" and take_duration(field, given, bits)
