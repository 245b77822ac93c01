cimport cython
from libc.stdint cimport int64_t

from cybytepool.columns.column cimport Column
from cybytepool.columns.numbers cimport NumberType
from cybytepool.inputs.cells cimport Cell


@cython.final
@cython.no_gc
cdef class Type:  # of a key, or of one field of a value
    cdef object form
    cdef object dtype       # these are the form's
    cdef int64_t width
    cdef bint is_bounded
    cdef int64_t least, most
    cdef object adapt       # or None, if it changes nothing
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
