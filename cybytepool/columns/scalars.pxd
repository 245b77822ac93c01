# One Python, NumPy, pandas or Arrow value as the bits of a number or time of a declared type.

cimport cython
from libc.stdint cimport int64_t, uint64_t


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
