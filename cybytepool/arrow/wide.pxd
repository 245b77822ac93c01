cimport cython
from libc.stdint cimport int64_t, uint64_t


cdef struct Wide:
    uint64_t low
    uint64_t high


@cython.final
cdef class Scale:
    cdef int64_t places
    cdef Wide least, most

    cdef bytes of_number(self, object number)  # an int, a float or a Decimal. None if it is unfit
