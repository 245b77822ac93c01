# What a Store was given, to be taken back in the same order. None of it is trusted.

from libc.stdint cimport int64_t

from cybytepool.core.mapped cimport Mapped
from cybytepool.core.pool cimport Span


cdef class Source:
    cdef list numbers
    cdef list sections
    cdef bint is_file          # so it has what a pickle leaves out
    cdef const Mapped* mapped  # or NULL

    cdef int64_t number(self, int64_t least, int64_t most) except? -1
    cdef object section(self, Span* span)  # returns what keeps it valid
    cdef object array(self, int64_t count, int64_t itemsize, const void** items)
    cdef bytes read(self)
