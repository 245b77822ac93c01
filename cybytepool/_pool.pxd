# The classes that own a pool, or live in one.
#
# The thread contract: the structs are not thread-safe. With the GIL held, call
# acquire(); use the struct it returns, with or without the GIL; then, with the GIL
# held and on the same thread, call release(). Everything in one pool shares one lock.

cimport cython
from libc.stdint cimport int64_t, uint64_t

from cybytepool._allocator cimport Allocator
from cybytepool._lock cimport Lock
from cybytepool.core.pool cimport Pool


@cython.final
cdef class ByteBlockPool:
    cdef Pool _pool
    cdef Lock _lock
    cdef readonly Allocator allocator
    cdef object _lender        # holds the blocks of an allocator written in Python
    cdef uint64_t _generation  # the number of resets
    cdef int64_t _num_views
    cdef object __weakref__

    cdef Pool* acquire(self) except NULL
    cdef void release(self) noexcept
    cdef int _reset(self) except -1


cdef class Tenant:  # something whose addresses mean nothing once its pool is reset
    cdef readonly ByteBlockPool pool
    cdef uint64_t _generation
    cdef bint _owns_pool
    cdef object __weakref__

    cdef int _move_in(self, object pool) except -1
    cdef int _enter(self) except -1
    cdef int _check_held(self) except -1
    cdef int _check_fresh(self) except -1
    cdef int _start_over(self) except -1
    cdef void release(self) noexcept
