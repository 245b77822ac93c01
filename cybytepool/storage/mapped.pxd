# A mapped file. It is checked in pieces, each before it is first read, so loading reads almost
# nothing. Even checked bytes are not trusted to make sense.
#
# Streams' runs are checked as they are read, by the accessors in runs.pxd. Every other section
# is checked whole, when its structure is first used.

cimport cython
from libc.stdint cimport int64_t, uint8_t

from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.system cimport atomic_load


cdef enum:
    PIECE_BITS = 16

cdef struct Mapped:
    const uint8_t* start
    int64_t* checked_to  # for each piece: all from it up to this one are. Readers share them
    void* owner


@cython.final
cdef class MappedFile:
    cdef Mapped mapped
    cdef object path
    cdef object body
    cdef object checksums

    cdef object damaged(self, object what)

cdef int check_pieces(const Mapped* mapped, int64_t first, int64_t last) except -1 nogil
# Raise BadFileError or, if `mapped` is NULL, ValueError.
cdef int refuse_stored(const Mapped* mapped, const char* what) except -1 nogil


cdef inline int check_mapped(const Mapped* mapped, const void* data, int64_t size) except -1 nogil:
    """`mapped` is NULL if these bytes need no check."""
    if not unlikely(mapped != NULL) or size <= 0:
        return 0
    cdef int64_t first = (<const uint8_t*>data - mapped.start) >> PIECE_BITS
    cdef int64_t last = (<const uint8_t*>data - mapped.start + size - 1) >> PIECE_BITS
    if atomic_load(&mapped.checked_to[first]) <= last:
        check_pieces(mapped, first, last)
    return 0
