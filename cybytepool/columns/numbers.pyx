"""One Python value as a number or a time of a given type.

One that is odd, or is refused, goes through dtypes as an array.
"""

from cpython.datetime cimport (
    import_datetime, timedelta_days, timedelta_microseconds, timedelta_seconds,
)
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject_TypeCheck, PyTypeObject
from libc.math cimport NAN, fabs, isinf, isnan, trunc
from libc.stdint cimport INT64_MAX, INT64_MIN

cimport cybytepool.runtime.numpy_api as cnp

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np

from cybytepool.columns import dtypes
from cybytepool.columns.containers import unwrap
from cybytepool.runtime.arguments import is_missing


cdef extern from "Python.h":
    int PyFloat_Pack2(double real, char* out, bint is_little_endian) except -1
    double PyFloat_Unpack2(const char* bits, bint is_little_endian) except? -1

import_datetime()
cnp.PyArray_ImportNumPyAPI()

cdef type integer = np.integer, datetime64 = np.datetime64, timedelta64 = np.timedelta64
cdef object subtract = datetime.__sub__, to_ordinal = date.toordinal
cdef object EPOCH = datetime(1970, 1, 1), UTC_EPOCH = EPOCH.replace(tzinfo=UTC)
cdef int64_t EPOCH_DAY = EPOCH.toordinal()
cdef int64_t MICROSECOND = 1000, SECOND = 1_000_000_000, DAY = 86_400 * SECOND

cdef int64_t[cnp.NPY_FR_GENERIC + 1] TICKS  # by NumPy's number for a unit
TICKS[<int>cnp.NPY_FR_W], TICKS[<int>cnp.NPY_FR_D] = 7 * DAY, DAY
TICKS[<int>cnp.NPY_FR_h], TICKS[<int>cnp.NPY_FR_m] = 3600 * SECOND, 60 * SECOND
TICKS[<int>cnp.NPY_FR_s], TICKS[<int>cnp.NPY_FR_ms] = SECOND, 1000 * MICROSECOND
TICKS[<int>cnp.NPY_FR_us], TICKS[<int>cnp.NPY_FR_ns] = MICROSECOND, 1


cdef class NumberType:
    def __cinit__(self, dtype: np.dtype, bint takes_floats):
        self.dtype = dtype
        self.kind = ord(self.dtype.kind)
        self.itemsize = self.dtype.itemsize
        self.takes_floats = takes_floats
        if self.kind in b"biu":
            self.least, self.most = dtypes.limits(self.dtype)
        elif self.kind in b"mM":
            self.tick = tick_of(np.zeros(1, self.dtype)[0])
            unit, count = np.datetime_data(self.dtype)
            self.months = count * {"M": 1, "Y": 12}.get(unit, 0)

    cdef uint64_t bits_of(self, object item, str name, int64_t index) except? 1:
        cdef uint64_t bits = 0
        if take_value(self, item, &bits):
            return bits
        plain = unwrap(item)
        if plain is not item and take_value(self, plain, &bits):
            return bits
        subject = subject_of(name, index)
        if not is_missing(plain):
            return dtypes.bits_of(plain, self.dtype, subject, self.takes_floats)
        if not take_value(self, None, &bits):
            raise TypeError(f"{subject} is missing")
        return bits


# Each of these returns False for an item that it does not know, or that does not come through.

cdef inline bint take_value(NumberType type, object item, uint64_t* bits) except -1:
    if type.kind == b"f":
        return take_float(type, item, bits)
    return take_time(type, item, bits) if type.kind in b"mM" else take_integer(type, item, bits)


cdef inline bint is_integer(object item) except -1:
    if isinstance(item, int):
        return True
    return PyObject_TypeCheck(item, <PyTypeObject*>integer) and type(item) is not timedelta64


cdef bint take_integer(NumberType type, object item, uint64_t* bits) except -1:
    cdef int overflow
    if not isinstance(item, int):
        if is_integer(item):
            item = PyNumber_Index(item)
        elif isinstance(item, np.bool_) or (type.takes_floats and is_surely_whole(item)):
            item = int(item)
        else:
            return False
    cdef int64_t small = PyLong_AsLongLongAndOverflow(item, &overflow)
    if overflow:
        bits[0] = item if 0 < item <= type.most else 0
        return bits[0] != 0
    bits[0] = small
    return type.least <= small if small < 0 else <uint64_t>small <= type.most


cdef bint is_surely_whole(object item) except -1:
    if isinstance(item, Decimal):
        return item.is_finite() and item == item.to_integral_value() and -(2**64) < item < 2**64
    if not isinstance(item, (float, np.float32, np.float16)):
        return False
    cdef double real = item
    cdef int precision = 53 if isinstance(item, float) else 24 if item.itemsize == 4 else 11
    return real == trunc(real) and fabs(real) < <int64_t>1 << precision


cdef bint take_float(NumberType type, object item, uint64_t* bits) except -1:
    """A float may be rounded. An integer must come through exactly."""
    cdef bint is_exact = False
    cdef double given, kept
    cdef Real real
    real.bits = 0
    if isinstance(item, float) or item is None:
        given = NAN if item is None else item
    elif is_integer(item) or isinstance(item, np.bool_):
        item, is_exact = int(item), True
        if item.bit_length() > 1023:
            return False
        given = item
    elif isinstance(item, type.dtype.type):  # as it is, even a NaN that converting would change
        cnp.PyArray_ScalarAsCtype(item, bits)
        return True
    elif isinstance(item, (np.float32, np.float16)):
        given = item
    else:
        return False
    if type.itemsize == 8:
        kept = real.wide = given
    elif type.itemsize == 4:
        kept = real.narrow = <float>given
    elif isinf(given) or not fabs(given) >= 65520:  # the least that rounds to infinity
        PyFloat_Pack2(given, real.half, True)
        kept = PyFloat_Unpack2(real.half, True)
    else:
        return False
    bits[0] = real.bits
    return <object>kept == item if is_exact else isinf(given) or not isinf(kept)


cdef int64_t tick_of(object time) noexcept:
    """Of a datetime64 or a timedelta64."""
    cdef cnp.PyArray_DatetimeMetaData unit = (<cnp.PyDatetimeScalarObject*>time).obmeta
    cdef int64_t tick = TICKS[<int>unit.base]
    return tick * unit.num if 0 < unit.num <= INT64_MAX // max(tick, 1) else 0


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


cdef bint take_duration(object duration, int64_t tick, uint64_t* bits) except -1:
    cdef int64_t days = timedelta_days(duration)
    if not -100_000_000 < days < 100_000_000:  # microseconds could not count it
        return False
    cdef int64_t seconds = days * 86_400 + timedelta_seconds(duration)
    return rescale(seconds * 1_000_000 + timedelta_microseconds(duration), MICROSECOND, tick, bits)


cdef bint take_time(NumberType field, object item, uint64_t* bits) except -1:
    cdef bint is_date = field.kind == b"M"
    cdef int64_t count
    if type(item) is not datetime and type(item) is not timedelta:
        if isinstance(item, (datetime, timedelta)):
            item = getattr(item, "asm8", item)  # pandas' times have nanoseconds, and NaT
    if item is None or (isinstance(item, float) and isnan(item)):  # as pandas leaves gaps
        bits[0] = <uint64_t>INT64_MIN
        return True
    if type(item) is datetime64 or type(item) is timedelta64:
        bits[0] = count = (<cnp.PyDatetimeScalarObject*>item).obval
        if count == INT64_MIN:  # NaT is of every unit
            return True
        if (type(item) is datetime64) != is_date:
            return False
        if field.tick and tick_of(item):
            return rescale(count, tick_of(item), field.tick, bits)
        if item.dtype == field.dtype:
            return True
        item = item.item()  # months and years are of no one length, but are dates
    if not is_date:
        return isinstance(item, timedelta) and take_duration(item, field.tick, bits)
    if field.months and type(item) in (date, datetime):
        count = 12 * (item.year - 1970) + item.month - 1
        is_its_start = item == type(item)(item.year, item.month, 1)
        return is_its_start and rescale(count, 1, field.months, bits)
    if isinstance(item, datetime):
        is_naive = item.tzinfo is None or item.utcoffset() is None
        return take_duration(subtract(item, EPOCH if is_naive else UTC_EPOCH), field.tick, bits)
    if isinstance(item, date):
        return rescale(<int64_t>to_ordinal(item) - EPOCH_DAY, DAY, field.tick, bits)
    return False
