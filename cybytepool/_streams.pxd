cimport cython

from cybytepool._tenant cimport Tenant
from cybytepool.core.streams cimport Streams


@cython.final
cdef class ByteStreams(Tenant):
    cdef Streams _streams

    cdef Streams* acquire(self) except NULL               # the pool's lock, until release()
    cdef const Streams* acquire_shared(self) except NULL  # the same, to read beside others
    cdef Streams* borrow(self) except NULL                # for a thread that holds it already
