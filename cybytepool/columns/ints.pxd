from libc.stdint cimport int64_t, uint64_t

from cybytepool.columns.column cimport Column
from cybytepool.core.ints cimport Ints, Role


cdef class IntColumn(Column):
    cdef Ints ints
    cdef Role role
    cdef list owners       # of the chunks
    cdef Ints* chunks
    cdef int64_t* starts
    cdef uint64_t* items   # those read from an iterable
    cdef int64_t capacity

    cdef uint64_t convert(self, object item, int64_t index) except? 1
    cdef object convert_chunk(self, object array, object missing)

cdef IntColumn new_int_column(Role role)
cdef object borrow_ints(object array, Ints* ints)
