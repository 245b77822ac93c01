# Writing to many streams in one call, which hides the wait for memory.
#
# Bad input is refused before anything is written. If a call fails later, the first
# `written[0]` records are stored whole and the others not at all.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from cybytepool.core.ints cimport Ints
from cybytepool.core.records cimport Records
from cybytepool.core.streams cimport Streams


cdef int streams_write_vints(
    Streams* streams, Ints ids, Ints values, int64_t* written
) except -1 nogil
cdef int streams_write_many(
    Streams* streams, Ints ids, Records records, int64_t* written
) except -1 nogil
cdef int streams_commit_vints(
    Streams* streams, const uint32_t* ids, uint64_t* values, int64_t count
) except -1 nogil


cdef inline int64_t usual_size(int64_t count, int64_t num_bytes) noexcept nogil:
    """A generous guess at what a batch takes from the pool, for pool_reserve."""
    return 8 * count + num_bytes + (num_bytes >> 2)
