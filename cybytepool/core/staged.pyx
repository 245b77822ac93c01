"""Making staged writes, looking ahead as they go, and taking them back."""

from cybytepool.core.ints cimport MAX_STREAM_ID, RUN, STREAM_ID, refuse_integer
from cybytepool.core.machine cimport prefetch, prefetch_write, unlikely
from cybytepool.core.memory cimport deallocate, resized
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Pool, pool_at
from cybytepool.core.slices cimport SliceWriter, writer_address, writer_retract, writer_write_vint
from cybytepool.core.streams cimport (
    Cursor, cursor_load, cursor_store, streams_cover, streams_cursor, streams_open, streams_write,
    undo_note_streams,
)
from cybytepool.core.undo cimport undo_note
from cybytepool.core.vint cimport vint_size


cdef enum:
    CURSOR_AHEAD = 64  # writes: each of the two steps must outlast a trip to memory
    TAIL_AHEAD = 24


cdef int staged_reserve(Staged* staged, int64_t count) except -1 nogil:
    if count > staged.capacity:
        staged.ids = <uint32_t*>resized(staged.ids, count, sizeof(uint32_t))
        staged.words = <uint64_t*>resized(staged.words, count, sizeof(uint64_t))
        staged.capacity = count
    return 0


cdef void staged_free(Staged* staged) noexcept nogil:
    deallocate(staged.ids)
    deallocate(staged.words)
    staged[0] = new_staged()


cdef void revert_staged(Undo* undo, void* target, uint64_t _before) noexcept nogil:
    cdef Staged* staged = <Staged*>target
    cdef Cursor* cursor
    cdef int64_t i
    for i in reversed(range(staged.done)):
        if staged.words[i]:  # otherwise its page is new, and goes whole
            cursor = streams_cursor(staged.streams, staged.ids[i])
            writer_retract(undo.pool, cursor_load(cursor), SliceWriter(staged.words[i]))
            cursor_store(cursor, SliceWriter(staged.words[i]))


cdef void undo_note_staged(Undo* undo, Staged* staged, Streams* streams) noexcept nogil:
    staged.streams = streams
    staged.done = 0
    undo_note_streams(undo, streams)
    undo_note(undo, revert_staged, staged, 0)


# Looking ahead

cdef struct Lookahead:
    Cursor* cursors[RUN + CURSOR_AHEAD]  # each record's, then padding
    int64_t top                          # the highest id


cdef inline void prefetch_tail(const Pool* pool, const Cursor* cursor) noexcept nogil:
    prefetch_write(pool_at(pool, writer_address(cursor_load(cursor))))


cdef inline void look_ahead(const Pool* pool, const Lookahead* ahead, int64_t i) noexcept nogil:
    prefetch_write(ahead.cursors[i + CURSOR_AHEAD])
    prefetch_tail(pool, ahead.cursors[i + TAIL_AHEAD])


cdef int begin_run(
    Streams* streams, const uint32_t* ids, int64_t count, Lookahead* ahead
) except -1 nogil:
    """Find the cursors of at most RUN records, and look ahead for the first ones."""
    cdef int64_t i
    ahead.top = highest(ids, count)
    if ahead.top > MAX_STREAM_ID:
        refuse_integer(STREAM_ID, ahead.top, False, -1)
    streams_open(streams, ids[0])  # now there is a block for blank cursors to point into
    streams_cover(streams, ahead.top)
    for i in range(count):
        ahead.cursors[i] = streams_cursor(streams, ids[i])
    for i in range(CURSOR_AHEAD):
        ahead.cursors[count + i] = ahead.cursors[0]
    for i in range(min(count, <int64_t>CURSOR_AHEAD)):
        prefetch_write(ahead.cursors[i])
    for i in range(min(count, <int64_t>TAIL_AHEAD)):
        prefetch_tail(streams.pool, ahead.cursors[i])
    return 0


# Writing

cdef int write_vint_run(Staged* staged, int64_t count) except -1 nogil:
    cdef Streams* streams = staged.streams
    cdef const uint32_t* ids = staged.ids + staged.done
    cdef uint64_t* words = staged.words + staged.done
    cdef Pool* pool = streams.pool
    cdef Lookahead ahead
    cdef Cursor* cursor
    cdef SliceWriter writer
    cdef uint64_t value, before
    cdef int64_t i = 0
    cdef int64_t size = 0
    begin_run(streams, ids, count, &ahead)
    try:
        while i < count:
            look_ahead(pool, &ahead, i)
            cursor = ahead.cursors[i]
            writer = cursor_load(cursor)
            if unlikely(writer.bits == 0):
                cursor = streams_open(streams, ids[i])
                writer = cursor_load(cursor)
            value = words[i]
            before = writer.bits
            writer_write_vint(pool, &writer, value)
            cursor_store(cursor, writer)
            words[i] = before
            size += vint_size(value)
            i += 1
    finally:
        if i:
            streams.size = max(streams.size, (ahead.top if i == count else highest(ids, i)) + 1)
        streams.totals.num_vints += i
        streams.totals.vint_bytes += size
        staged.done += i
    return 0


cdef int write_staged_vints(Staged* staged, int64_t count) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t end = staged.done + count
    while staged.done < end:
        pace(&pacer, RUN)
        write_vint_run(staged, min(<int64_t>RUN, end - staged.done))
    return 0


cdef int write_record_run(
    Staged* staged, const Span* records, int64_t count, Pacer* pacer
) except -1 nogil:
    cdef Streams* streams = staged.streams
    cdef const uint32_t* ids = staged.ids + staged.done
    cdef uint64_t* words = staged.words + staged.done
    cdef Lookahead ahead
    cdef int64_t i
    begin_run(streams, ids, count, &ahead)
    for i in range(count):
        look_ahead(streams.pool, &ahead, i)
        if i + TAIL_AHEAD < count:
            prefetch(records[i + TAIL_AHEAD].data)
        pace(pacer, records[i].size)
        words[i] = cursor_load(streams_cursor(streams, ids[i])).bits
        streams_write(streams, ids[i], records[i].data, records[i].size)
        staged.done += 1
    return 0


cdef int write_staged_records(Staged* staged, const Span* records, int64_t count) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t done = 0
    while done < count:
        pace(&pacer, RUN)
        write_record_run(staged, records + done, min(<int64_t>RUN, count - done), &pacer)
        done += RUN
    return 0
