cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.float cimport FLT_MAX
from libc.stdint cimport int64_t, uint8_t

from cybytepool.columns.chunk cimport (
    PyUnicode_1BYTE_DATA, PyUnicode_GET_LENGTH, PyUnicode_IS_COMPACT_ASCII,
)
from cybytepool.columns.column cimport Column
from cybytepool.columns.numbers cimport NumberType, Real
from cybytepool.inputs.cells cimport Cell
from cybytepool.runtime.machine cimport Span


cdef enum Plain:  # the built-in class that it takes with no more ado
    NOTHING
    INT
    DOUBLE
    SINGLE
    STR
    BYTES


@cython.final
cdef class Type:  # of a key, or of one field of a value. It never changes, and may be shared
    cdef object form
    cdef object dtype       # these are the form's
    cdef int64_t width
    cdef bint is_bounded
    cdef int64_t least, most  # if it is bounded, or an integer
    cdef Plain plain
    cdef object adapt       # or None, if it changes nothing
    cdef object to_decimal  # from its integer; None unless it holds decimals
    cdef NumberType number  # None for str and bytes
    cdef str name           # of one item, for messages
    cdef str plural
    cdef bint is_key
    cdef bint is_strict     # so what is missing is a null or an error, and never NaN or NaT
    cdef bint is_nullable

    # These return the object that keeps `cell` valid. The first returns None for a null, and the
    # second, which is for a key that is only sought, if no such key can be there.
    cdef object to_cell(self, object item, Cell* cell)
    cdef object find_cell(self, object item, Cell* cell)

    cdef Column new_column(self, bint is_sought=*)
    cdef Column read_sought(self, object keys)  # afterwards, call its hide_absent

cdef Type make_type(object given, str name, str plural, bint is_key, bint takes_floats=*)


cdef inline bint take_plain(Type field, object item, Cell* cell) noexcept:
    """to_cell for the usual items, which keep their own cells valid. False for others."""
    cdef int overflow
    cdef Real real
    if field.plain == INT and type(item) is int:
        cell.bits = PyLong_AsLongLongAndOverflow(item, &overflow)
        return not overflow and field.least <= <int64_t>cell.bits <= field.most
    if field.plain == DOUBLE and type(item) is float:
        real.wide = PyFloat_AS_DOUBLE(item)
        cell.bits = real.bits
    elif field.plain == STR and type(item) is str and PyUnicode_IS_COMPACT_ASCII(item):
        cell.string = Span(PyUnicode_1BYTE_DATA(item), PyUnicode_GET_LENGTH(item))
    elif field.plain == BYTES and type(item) is bytes:
        cell.string = Span(<const uint8_t*>PyBytes_AS_STRING(item), PyBytes_GET_SIZE(item))
    elif field.plain == SINGLE and type(item) is float and abs(PyFloat_AS_DOUBLE(item)) <= FLT_MAX:
        real.bits = 0
        real.narrow = <float>PyFloat_AS_DOUBLE(item)
        cell.bits = real.bits
    else:
        return False
    return True
