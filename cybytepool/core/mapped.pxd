# Memory that is mapped from a file. It is checked in pieces, each when it is first read, so
# loading reads almost nothing. Even checked bytes are not trusted to make sense.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.core.errors cimport value_error
from cybytepool.core.machine cimport atomic_load, unlikely


cdef enum:
    PIECE_BITS = 16

cdef struct Mapped:
    const uint8_t* start
    int64_t* is_checked  # for each piece. Readers share them, so they are atomic
    void* owner
    # These take the GIL, and raise an error that names the file.
    int (*check)(void* owner, int64_t first_piece, int64_t last_piece) except -1 nogil
    int (*refuse)(void* owner, const char* what) except -1 nogil


cdef inline bint is_checked(const Mapped* mapped, int64_t piece) noexcept nogil:
    return atomic_load(&mapped.is_checked[piece]) != 0


cdef inline int check_mapped(const Mapped* mapped, const void* data, int64_t size) except -1 nogil:
    """Call it before reading these bytes. `mapped` is NULL if they are not from a file."""
    if not unlikely(mapped != NULL) or size <= 0:
        return 0
    cdef int64_t first = (<const uint8_t*>data - mapped.start) >> PIECE_BITS
    cdef int64_t last = (<const uint8_t*>data - mapped.start + size - 1) >> PIECE_BITS
    if last > first + 1 or not (is_checked(mapped, first) and is_checked(mapped, last)):
        mapped.check(mapped.owner, first, last)
    return 0


cdef inline int check_ahead(
    const Mapped* mapped, const void* data, int64_t size, int64_t num_reads
) except -1 nogil:
    """Check all of these bytes at once, if so many random reads would come to most of them."""
    return check_mapped(mapped, data, size) if num_reads > size >> PIECE_BITS else 0


cdef inline int refuse_stored(const Mapped* mapped, const char* what) except -1 nogil:
    return mapped.refuse(mapped.owner, what) if mapped else value_error(what)
