# The class that owns a pool.
#
# The thread contract: the structs are not thread-safe. With the GIL held, call
# acquire(); use the struct it returns, with or without the GIL; then, with the GIL
# held and on the same thread, call release(). Everything in one pool shares one lock.

cimport cython
from libc.stdint cimport int64_t, uint64_t

from cybytepool.core.pool cimport Pool


@cython.final
cdef class ByteBlockPool:
    cdef Pool _pool
    cdef readonly object allocator
    """The Allocator that the blocks come from."""
    cdef object _lock            # plain objects, so that their layouts are no part of the ABI
    cdef object _blocks
    cdef uint64_t _num_resets    # by reset(), which all in the pool must notice
    cdef int64_t _num_views
    cdef int64_t _num_occupants  # structures that have data in it
    cdef bint _is_automatic      # made by a structure, and not by the user
    cdef object __weakref__

    cdef Pool* acquire(self) except NULL
    cdef const Pool* acquire_shared(self) except NULL  # to read only, beside other readers
    cdef Pool* borrow(self) except NULL                # for a thread that holds it already
    cdef void release(self) noexcept
    cdef object borrow_block(self, int64_t index)      # assign it to a const uint8_t[::1]

    cdef int _enter(self) except -1
    cdef void _leave(self) noexcept
    cdef int _wait_turn(self) except -1
    cdef int _empty(self) except -1
