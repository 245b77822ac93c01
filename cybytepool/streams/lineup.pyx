"""Making the writes of a lineup."""

from libc.stdint cimport int64_t, uint64_t

from cybytepool.core.pool cimport pool_at
from cybytepool.core.slices cimport SliceWriter, write_word_in_block, writer_address
from cybytepool.runtime.machine cimport prefetch_write
from cybytepool.streams.pages cimport write_at
from cybytepool.structs cimport TAIL_AHEAD


cdef inline void fetch_tail(const Pool* pool, const SliceWriter* cursor) noexcept nogil:
    prefetch_write(pool_at(pool, writer_address(cursor[0])))


cdef inline void fetch_ahead(
    const Pool* pool, SliceWriter** cursors, bint is_scattered
) noexcept nogil:
    if is_scattered:  # so many missed as they were lined up that the processor dropped most
        prefetch_write(cursors[2 * TAIL_AHEAD])
    fetch_tail(pool, cursors[TAIL_AHEAD])


cdef void look_ahead(const Pool* pool, Lineup* lineup) noexcept nogil:
    cdef int64_t i
    for i in range(2 * TAIL_AHEAD):
        lineup.cursors[lineup.count + i] = lineup.cursors[lineup.done]
    for i in range(lineup.done, min(lineup.count, lineup.done + TAIL_AHEAD)):
        fetch_tail(pool, lineup.cursors[i])


cdef inline void write_words(Pool* pool, Lineup* lineup, uint64_t* before) noexcept nogil:
    """The hot loop. It makes no call, and so stops at a write that needs a page or a block."""
    cdef Pool local = pool[0]  # no store can change it, so it stays in registers
    cdef int64_t count = lineup.count
    cdef bint is_scattered = lineup.is_scattered
    cdef int64_t i = lineup.done
    while i < count:
        fetch_ahead(&local, &lineup.cursors[i], is_scattered)
        if before:
            before[i] = lineup.cursors[i].bits
        if not write_word_in_block(&local, lineup.cursors[i], lineup.words[i], lineup.sizes[i]):
            break
        i += 1
    pool.position, lineup.done = local.position, i


cdef int write_lineup(Pool* pool, Lineup* lineup) except -1 nogil:
    cdef SliceWriter* cursor
    cdef uint8_t[4] room
    cdef Span record
    while lineup.done < lineup.count:
        if lineup.records:
            fetch_ahead(pool, &lineup.cursors[lineup.done], lineup.is_scattered)
        elif lineup.before:
            write_words(pool, lineup, lineup.before)
        else:
            write_words(pool, lineup, NULL)
        cursor = lineup.cursors[lineup.done]
        if lineup.done == lineup.count or cursor.bits == 0:
            break
        if lineup.before:
            lineup.before[lineup.done] = cursor.bits
        record = next_record(lineup, room)
        write_at(pool, cursor, record.data, record.size)
        lineup.done += 1
