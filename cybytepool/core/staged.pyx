"""Making staged writes, looking ahead as they go, and taking them back."""

from cybytepool.core.ints cimport MAX_STREAM_ID, RUN, STREAM_ID, refuse_integer
from cybytepool.core.machine cimport likely, prefetch, prefetch_write, store32, unlikely
from cybytepool.core.memory cimport deallocate, resized
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.pool cimport Pool, pool_at
from cybytepool.core.runs cimport PAGE_BITS
from cybytepool.core.slices cimport (
    LAST_LEVEL_SIZE, ROOM_SHIFT, SliceWriter, grow_at, next_address, store_word, writer_address,
    writer_advance, writer_retract, writer_write_vint,
)
from cybytepool.core.streams cimport (
    streams_cover, streams_cursor, streams_open, undo_note_streams, write_at,
)
from cybytepool.core.undo cimport undo_note
from cybytepool.core.vint cimport SHORT_VINT_BITS, spread, vint_size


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
    cdef SliceWriter* cursor
    cdef int64_t i
    for i in reversed(range(staged.done)):
        if staged.words[i]:  # otherwise it was not made
            cursor = streams_cursor(staged.streams, staged.ids[i])
            writer_retract(undo.pool, cursor[0], SliceWriter(staged.words[i]))
            cursor[0] = SliceWriter(staged.words[i])


cdef void undo_note_staged(Undo* undo, Staged* staged, Streams* streams) noexcept nogil:
    staged.streams = streams
    staged.done = 0
    undo_note_streams(undo, streams)
    undo_note(undo, revert_staged, staged, 0)


# Looking ahead

cdef struct Lookahead:
    SliceWriter* cursors[RUN + CURSOR_AHEAD]  # each write's, then padding
    int64_t top                               # the highest id


cdef inline void look_ahead(const Pool* pool, const Lookahead* ahead, int64_t i) noexcept nogil:
    prefetch_write(ahead.cursors[i + CURSOR_AHEAD])
    prefetch_write(pool_at(pool, writer_address(ahead.cursors[i + TAIL_AHEAD][0])))


cdef int begin_run(
    Streams* streams, const uint32_t* ids, int64_t count, Lookahead* ahead
) except -1 nogil:
    """Find the cursors of at most RUN writes, and look ahead for the first ones."""
    cdef int64_t i
    ahead.top = highest(ids, count)
    if ahead.top > MAX_STREAM_ID:
        refuse_integer(STREAM_ID, ahead.top, False, -1)
    streams_open(streams, ids[0])  # now there is a block for blank cursors to point into
    streams_cover(streams, ahead.top)
    cdef Streams local = streams[0]  # or each store below might have changed it
    for i in range(count):
        ahead.cursors[i] = streams_cursor(&local, ids[i])
    for i in range(CURSOR_AHEAD):
        ahead.cursors[count + i] = ahead.cursors[0]
    for i in range(min(count, <int64_t>CURSOR_AHEAD)):
        prefetch_write(ahead.cursors[i])
    for i in range(min(count, <int64_t>TAIL_AHEAD)):
        prefetch_write(pool_at(streams.pool, writer_address(ahead.cursors[i][0])))
    return 0


cdef SliceWriter* open_page(
    Streams* streams, const uint32_t* ids, int64_t first, int64_t count, Lookahead* ahead
) except NULL nogil:
    """Make a write's page, and find again the cursors of the next ones if they share it."""
    cdef int64_t i = first
    streams_open(streams, ids[first])
    while i < count and (ids[i] ^ ids[first]) >> PAGE_BITS == 0:
        ahead.cursors[i] = streams_cursor(streams, ids[i])
        i += 1
    return ahead.cursors[first]


cdef inline void end_run(
    Staged* staged, const Lookahead* ahead, int64_t done, int64_t count
) noexcept nogil:
    cdef int64_t top = ahead.top if done == count else highest(staged.ids + staged.done, done)
    if done:
        staged.streams.size = max(staged.streams.size, top + 1)
    staged.done += done


# Vints

cdef struct Encoded:
    uint32_t words[RUN]
    uint32_t sizes[RUN]


cdef inline bint encode_short(const uint64_t* values, int64_t count, Encoded* out) noexcept nogil:
    """Return False if one takes over four bytes. The compiler does this loop with vectors."""
    cdef uint64_t bits = 0
    cdef uint32_t value, second, third, fourth
    cdef int64_t i
    for i in range(count):
        bits |= values[i]
        value = <uint32_t>values[i]
        second = -<uint32_t>(value >= 1 << 7)
        third = -<uint32_t>(value >= 1 << 14)
        fourth = -<uint32_t>(value >= 1 << 21)
        out.sizes[i] = 1 - second - third - fourth
        out.words[i] = spread(value) | second & 0x80 | third & 0x8000 | fourth & 0x800000
    return bits >> SHORT_VINT_BITS == 0


cdef inline int64_t write_short(
    Pool* pool, const Lookahead* ahead, const Encoded* encoded, uint64_t* before, int64_t i,
    int64_t count,
) noexcept nogil:
    """The hot loop. It makes no call, and so stops at a write that needs a page or a block."""
    cdef Pool local = pool[0]  # no store can change it, so it stays in registers
    cdef SliceWriter writer
    cdef uint64_t size, room, bits
    while i < count:
        look_ahead(&local, ahead, i)
        writer = ahead.cursors[i][0]
        bits = writer.bits
        size = encoded.sizes[i]
        room = bits >> ROOM_SHIFT
        if likely(room >= 4):  # the bytes after the vint are zeros, and stay so
            store32(writer_advance(&local, &writer, size), encoded.words[i])
        elif room >= size:
            store_word(writer_advance(&local, &writer, size), encoded.words[i], size)
        elif likely(bits != 0 and local.position + 2 * LAST_LEVEL_SIZE <= local.stop):
            grow_at(&local, &writer, next_address(&local), encoded.words[i])
            writer_advance(&local, &writer, size - room)
        else:
            break
        ahead.cursors[i][0] = writer
        before[i] = bits
        i += 1
    pool.position = local.position
    return i


cdef int write_vint_run(Staged* staged, int64_t count) except -1 nogil:
    cdef Streams* streams = staged.streams
    cdef const uint32_t* ids = staged.ids + staged.done
    cdef uint64_t* words = staged.words + staged.done
    cdef Lookahead ahead
    cdef Encoded encoded
    cdef SliceWriter* cursor
    cdef uint64_t before
    cdef uint32_t size = 0
    cdef int64_t done = 0
    cdef int64_t i
    begin_run(streams, ids, count, &ahead)
    cdef bint are_short = encode_short(words, count, &encoded)
    try:
        while done < count:
            if are_short:
                done = write_short(streams.pool, &ahead, &encoded, words, done, count)
                if done == count:
                    break
            else:
                look_ahead(streams.pool, &ahead, done)
                encoded.sizes[done] = <uint32_t>vint_size(words[done])
            cursor = ahead.cursors[done]
            if unlikely(cursor.bits == 0):
                cursor = open_page(streams, ids, done, count, &ahead)
            before = cursor.bits
            writer_write_vint(streams.pool, cursor, words[done])
            words[done] = before
            done += 1
    finally:
        for i in range(done):
            size += encoded.sizes[i]
        streams.totals.num_vints += done
        streams.totals.vint_bytes += size
        end_run(staged, &ahead, done, count)
    return 0


# Byte records

cdef int write_record_run(
    Staged* staged, const Span* records, int64_t count, Pacer* pacer
) except -1 nogil:
    cdef Streams* streams = staged.streams
    cdef const uint32_t* ids = staged.ids + staged.done
    cdef uint64_t* words = staged.words + staged.done
    cdef Lookahead ahead
    cdef SliceWriter* cursor
    cdef int64_t done = 0
    begin_run(streams, ids, count, &ahead)
    try:
        while done < count:
            look_ahead(streams.pool, &ahead, done)
            prefetch(records[min(done + TAIL_AHEAD, count - 1)].data)
            pace(pacer, records[done].size)
            cursor = ahead.cursors[done]
            if unlikely(cursor.bits == 0):
                cursor = open_page(streams, ids, done, count, &ahead)
            words[done] = cursor.bits
            write_at(streams, cursor, records[done].data, records[done].size)
            done += 1
    finally:
        end_run(staged, &ahead, done, count)
    return 0


cdef int write_staged(Staged* staged, const Span* records, int64_t count) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef int64_t done = 0
    while done < count:
        pace(&pacer, RUN)
        if records:
            write_record_run(staged, records + done, min(<int64_t>RUN, count - done), &pacer)
        else:
            write_vint_run(staged, min(<int64_t>RUN, count - done))
        done += RUN
    return 0
