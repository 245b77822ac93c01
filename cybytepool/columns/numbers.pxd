cimport cython
from libc.stdint cimport int64_t, uint64_t


cdef union Real:
    uint64_t bits
    double wide
    float narrow
    char half[2]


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

    cdef uint64_t bits_of(self, object item, str name, int64_t index) except? 1


cdef inline str subject_of(str name, int64_t index):
    """What a message calls an item: one of a batch or, if the index is -1, a lone one."""
    return name if index < 0 else f"{name}[{index}]"
