# Writes to many streams that are made all or none. They are lined up in arrays, which then serve
# to undo them.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from cybytepool.pool.undo cimport Undo
from cybytepool.runtime.machine cimport Span
from cybytepool.structs cimport Streams


cdef union Write:
    uint64_t value    # of a vint that is to be written
    uint64_t before   # once a write is made: see Writes

cdef struct Staged:   # all zeros is an empty one
    Streams* streams
    uint32_t* ids
    Write* writes
    int64_t done      # how many have been made
    int64_t capacity

cdef int staged_reserve(Staged* staged, int64_t count) except -1 nogil
cdef void staged_free(Staged* staged) noexcept nogil

# Begin at the first write, to these streams, and note all that will be done. Before undo_begin,
# call prepare_for_undo if they are all vints, and otherwise stop_buffering.
cdef void undo_note_staged(Undo* undo, Staged* staged, Streams* streams) noexcept nogil

# Make the next `count` writes: of these records or, if that is NULL, of vints.
cdef int write_staged(Staged* staged, const Span* records, int64_t count) except -1 nogil
