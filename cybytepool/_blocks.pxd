cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cybytepool.core.pool cimport Pool


@cython.final
@cython.no_gc
cdef class Blocks:
    cdef Pool* pool
    cdef list slabs           # in the pool's order
    cdef PyObject* allocator  # the pool holds the reference, where the collector can see it
    cdef object watch         # a weak one, which dies if the allocator becomes garbage
    cdef int64_t num_settled  # blocks held when spare ones were last given back
    cdef int64_t num_slabs_settled
    cdef long num_forks       # that the process had been through when these were made
    cdef Blocks inherited     # a parent process's blocks, which these replaced
    cdef object former_allocator  # and where they came from, which must not clean up after them

    cdef int settle(self) except -1
    cdef bint is_inherited(self) noexcept

cdef Blocks new_blocks(Pool* pool, object allocator)
cdef Blocks copy_blocks(Blocks inherited, object allocator)
