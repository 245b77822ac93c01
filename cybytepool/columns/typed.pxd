cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.float cimport FLT_MAX
from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool.arrow.wide cimport Scale
from cybytepool.inputs.cells cimport Cell, Item
from cybytepool.runtime.arguments cimport (
    PyUnicode_1BYTE_DATA, PyUnicode_GET_LENGTH, PyUnicode_IS_COMPACT_ASCII,
)
from cybytepool.runtime.machine cimport Span


cdef union Real:
    uint64_t bits
    double wide
    float narrow
    char half[2]

cdef enum Plain:  # the built-in classes that a type takes with no more ado
    INT = 1
    DOUBLE = 2
    SINGLE = 4
    STR = 8
    BYTES = 16


@cython.final
cdef class Type:  # a Form, for native code. It never changes, and may be shared
    cdef object form
    cdef object dtype
    cdef char letter        # NumPy's for its kind; 0 for strings and decimals
    cdef int itemsize
    cdef int64_t width
    cdef int64_t least, most  # its bounds, as far as int64 can say
    cdef Scale scale
    cdef object scalar      # NumPy's class for one item
    cdef int64_t tick       # of a time, in nanoseconds; 0 if that is not a whole, fixed number
    cdef int64_t months     # in a tick, if that counts months or years; otherwise 0
    cdef int plain
    cdef bint takes_bools, takes_floats, takes_naive, takes_clock  # as the rules say
    cdef Cell blank         # what is stored for an item that is missing
    cdef object to_decimal  # from its integer; None unless it holds decimals
    cdef str name           # of one item, for messages
    cdef str plural
    cdef bint is_key
    cdef bint is_nullable
    cdef bint takes_missing

    # These return what keeps `item` valid. The short cut returns None for what it does not know.
    # For what does not fit, `take` raises or, if that is only sought, returns None.
    cdef object short_cut(self, object given, Item* item, bint* has_bools)
    cdef object take(self, object given, Item* item, bint is_sought, int64_t index=*)

cdef Type make_type(object given, str name, str plural, bint is_key)
cdef Type TERM, VINT


cdef inline bint take_plain(Type field, object item, Cell* cell) noexcept:
    """The start of the short cut, for items that keep their own cells valid."""
    cdef int overflow
    cdef Real real
    if field.plain == INT and type(item) is int:
        cell.bits = PyLong_AsLongLongAndOverflow(item, &overflow)
        return not overflow and field.least <= <int64_t>cell.bits <= field.most
    if field.plain == DOUBLE and type(item) is float:
        real.wide = PyFloat_AS_DOUBLE(item)
        cell.bits = real.bits
    elif field.plain & STR and type(item) is str and PyUnicode_IS_COMPACT_ASCII(item):
        cell.string = Span(PyUnicode_1BYTE_DATA(item), PyUnicode_GET_LENGTH(item))
    elif field.plain & BYTES and type(item) is bytes:
        cell.string = Span(<const uint8_t*>PyBytes_AS_STRING(item), PyBytes_GET_SIZE(item))
    elif field.plain == SINGLE and type(item) is float and not abs(<double>item) > FLT_MAX:
        real.bits = 0
        real.narrow = <float>PyFloat_AS_DOUBLE(item)
        cell.bits = real.bits
    else:
        return False
    return True


cdef inline uint64_t as_number(Type field, object given) except? 1:
    cdef Item item
    if not take_plain(field, given, &item.cell):
        field.take(given, &item, False)
    return item.cell.bits
