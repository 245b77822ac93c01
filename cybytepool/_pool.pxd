# The class that owns a pool.
#
# The thread contract: the structs are not thread-safe. With the GIL held, call
# acquire(); use the struct it returns, with or without the GIL; then, with the GIL
# held and on the same thread, call release(). Everything in one pool shares one lock.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.core.pool cimport Pool


@cython.final
cdef class ByteBlockPool:
    cdef object _shared  # a plain object, so that its layout is no part of the ABI
    cdef object __weakref__

    cdef Pool* acquire(self) except NULL
    cdef const Pool* acquire_shared(self) except NULL  # to read only, beside other readers
    cdef Pool* borrow(self) except NULL                # for a thread that holds it already
    cdef void release(self) noexcept
    cdef object borrow_block(self, int64_t index)      # assign it to a const uint8_t[::1]

cdef ByteBlockPool as_pool(object pool)
