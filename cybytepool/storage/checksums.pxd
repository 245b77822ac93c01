cimport cython
from libc.stdint cimport int64_t, uint8_t

from cybytepool.core.pacing cimport Pacer


@cython.final
cdef class Checksums:
    cdef bytearray finished  # those of whole pieces
    cdef object latest       # of all so far
    cdef readonly int64_t size
    cdef Pacer pacer

    cdef int update(self, const uint8_t* data, int64_t size) except -1
