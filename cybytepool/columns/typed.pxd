cimport cython
from libc.stdint cimport int64_t, uint64_t

from cybytepool.columns.column cimport Column
from cybytepool.inputs.cells cimport Cell


@cython.final
cdef class NumberType:
    cdef readonly object dtype
    cdef char kind     # NumPy's letter
    cdef int itemsize
    cdef int64_t least  # of an integer
    cdef uint64_t most
    cdef int64_t tick   # of a time, in nanoseconds; 0 if that is not a whole, fixed number
    cdef int64_t months  # in a tick, if that counts months or years; otherwise 0
    cdef bint takes_floats  # that are whole, though it is an integer type

    # In a message the item is `name`, or `name[index]` if that is not negative.
    cdef uint64_t bits_of(self, object item, str name, int64_t index) except? 1


@cython.final
@cython.no_gc
cdef class Type:  # of a key, or of one field of a value
    cdef object dtype       # or str, or bytes
    cdef NumberType number  # None for those two
    cdef str name           # of one item, for messages
    cdef str plural

    cdef object to_cell(self, object item, Cell* cell)
    cdef object find_cell(self, object item, Cell* cell)
    cdef Column new_column(self)
    cdef Column read_sought(self, object keys)  # afterwards, call its hide_absent
