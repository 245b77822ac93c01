cimport cython

from cybytepool._pool cimport Tenant
from cybytepool.core.streams cimport Streams


@cython.final
cdef class ByteStreams(Tenant):
    cdef Streams _streams

    cdef Streams* acquire(self) except NULL  # takes the pool's lock, until release()
    cdef Streams* borrow(self) except NULL   # for a thread that holds it already
