from libc.stdint cimport uint64_t

from cybytepool._pool cimport ByteBlockPool
from cybytepool.core.pacing cimport Pacer


cdef class SliceFile:
    cdef readonly ByteBlockPool pool
    """The ByteBlockPool that holds the stream."""
    cdef readonly bint closed
    """Whether close() has been called."""
    cdef uint64_t generation  # of the pool, when this was made
    cdef Pacer pacer          # of iteration, which list() and the like never interrupt
    cdef object __weakref__

    cdef int move_in(self, object pool) except -1
    cdef int check_open(self) except -1
    cdef int refuse(self) except -1


cdef inline bint is_usable(SliceFile file) noexcept:
    return not file.closed and file.generation == file.pool._pool.generation
