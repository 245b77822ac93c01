cimport cython
from libc.stdint cimport int64_t, uint8_t


@cython.final
@cython.no_gc
cdef class Slab:
    cdef uint8_t[::1] view  # keeps the memory alive, and its owner from resizing it
    cdef int64_t num_blocks
    cdef object given       # what a user's get_block() returned, or None
    cdef bint was_used

cdef Slab new_slab(int64_t num_blocks)
cdef Slab borrow_slab(object block)
