# Writes to many chains, lined up in arrays: the loop that batches and drains both end in.
#
# A write touches two places that are seldom in the cache: its cursor, and the tail of its slice,
# which the cursor names. Each cursor is fetched as it is lined up, and each tail some writes ahead.

from libc.stdint cimport uint8_t

from cybytepool.core.pool cimport Pool
from cybytepool.runtime.machine cimport Span, store32
from cybytepool.structs cimport Lineup

cdef void look_ahead(const Pool* pool, Lineup* lineup) noexcept nogil  # for the first writes

# Go on, to the end or to a cursor of the blank page. Each write is made whole or not at all.
cdef int write_lineup(Pool* pool, Lineup* lineup) except -1 nogil


cdef inline Span next_record(const Lineup* lineup, uint8_t* room) noexcept nogil:
    if lineup.records:
        return lineup.records[lineup.done]
    store32(room, lineup.words[lineup.done])
    return Span(room, lineup.sizes[lineup.done])
