from libc.stdint cimport uint64_t

from cybytepool._pool cimport ByteBlockPool


cdef class Tenant:  # a structure that keeps its data in a pool
    cdef readonly ByteBlockPool pool
    """The ByteBlockPool that this object writes to. An IntTable uses only its lock."""
    cdef uint64_t _num_resets  # of the pool, when this was made or last cleared
    cdef uint64_t _num_clears  # which its iterators must notice
    cdef bint _is_occupant     # it may have data there
    cdef bint _made_pool
    cdef object _runs          # keeps its compact form valid
    cdef object _file          # and a table's slots, if it was loaded
    cdef object __weakref__

    cdef void release(self) noexcept

    cdef int _move_in(self, object pool) except -1
    cdef int _enter(self) except -1
    cdef int _enter_shared(self) except -1
    cdef int _borrow(self) except -1
    cdef int _check_fresh(self) except -1
    cdef int _move_out(self) except -1
    cdef void _vacate(self) noexcept

cdef object was_reset(object user)
