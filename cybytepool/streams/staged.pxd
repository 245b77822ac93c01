# Writes to many streams, lined up in arrays. Once made, the same arrays can undo them.
#
# A write touches two places that are seldom in the cache: the stream's cursor, and the
# tail of its slice, which the cursor names. Here the ids are known in advance, so each
# cursor is fetched some writes ahead, and each tail once its cursor has arrived.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from cybytepool.pool.undo cimport Undo
from cybytepool.runtime.machine cimport Span
from cybytepool.structs cimport Streams


cdef union Write:
    uint64_t value    # of a vint that is to be written
    uint64_t before   # once a write is made: the bits that its stream's cursor had

cdef struct Staged:   # all zeros is an empty one
    Streams* streams
    uint32_t* ids
    Write* writes
    int64_t done      # how many have been made
    int64_t capacity

cdef int staged_reserve(Staged* staged, int64_t count) except -1 nogil
cdef void staged_free(Staged* staged) noexcept nogil

# Begin at the first write, to these streams, and note all that will be done.
cdef void undo_note_staged(Undo* undo, Staged* staged, Streams* streams) noexcept nogil

# Make the next `count` writes: of these records or, if that is NULL, of vints.
cdef int write_staged(Staged* staged, const Span* records, int64_t count) except -1 nogil


cdef inline uint32_t highest_id(const uint32_t* ids, int64_t count) noexcept nogil:
    cdef uint32_t top = 0
    cdef int64_t i
    for i in range(count):
        top = max(top, ids[i])
    return top
