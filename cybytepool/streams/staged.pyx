"""Making staged writes, looking ahead as they go, and taking them back."""

from cybytepool.core.pool cimport Pool, pool_at
from cybytepool.core.slices cimport (
    LAST_LEVEL_SIZE, ROOM_SHIFT, SliceWriter, alloc_slice_at, linkable_address, store_word,
    write_vint, writer_address, writer_advance, writer_room,
)
from cybytepool.inputs.integers cimport LOAD_STEP, STREAM_ID, refuse_integer
from cybytepool.pool.undo cimport retract, undo_note
from cybytepool.runtime.machine cimport likely, prefetch, prefetch_write, store32, unlikely
from cybytepool.runtime.memory cimport deallocate, resized
from cybytepool.runtime.pacing cimport Steps, in_steps, next_step
from cybytepool.runtime.vint cimport SHORT_VINT_BITS, spread, vint_size
from cybytepool.streams.pages cimport open_cursor, streams_cover, undo_note_streams
from cybytepool.structs cimport MAX_STREAM_ID, PAGE_BITS, cursor_of, write_at


cdef enum:
    CURSOR_AHEAD = 64  # writes: each of the two stages must outlast a trip to memory
    TAIL_AHEAD = 24


cdef int staged_reserve(Staged* staged, int64_t count) except -1 nogil:
    if count > staged.capacity:
        staged.ids = <uint32_t*>resized(staged.ids, count, sizeof(uint32_t))
        staged.writes = <Write*>resized(staged.writes, count, sizeof(Write))
        staged.capacity = count


cdef void staged_free(Staged* staged) noexcept nogil:
    deallocate(staged.ids)
    deallocate(staged.writes)


cdef void revert_staged(Undo* undo, void* target, uint64_t _before) noexcept nogil:
    cdef Staged* staged = <Staged*>target
    cdef SliceWriter* cursor
    cdef SliceWriter before
    cdef int64_t marker, i
    for i in reversed(range(staged.done)):
        before = SliceWriter(staged.writes[i].before)
        if before.bits:  # otherwise it was not made
            cursor = cursor_of(staged.streams, staged.ids[i])
            marker = writer_address(before) + writer_room(before)
            retract(undo.pool, before, writer_address(cursor[0]) > marker)
            cursor[0] = before


cdef void undo_note_staged(Undo* undo, Staged* staged, Streams* streams) noexcept nogil:
    staged.streams = streams
    staged.done = 0
    undo_note_streams(undo, streams)
    undo_note(undo, revert_staged, staged, 0)


# Looking ahead

cdef struct Lookahead:
    SliceWriter* cursors[LOAD_STEP + CURSOR_AHEAD]  # each write's, then padding
    int64_t top                               # the highest id


cdef inline void look_ahead(const Pool* pool, const Lookahead* ahead, int64_t i) noexcept nogil:
    prefetch_write(ahead.cursors[i + CURSOR_AHEAD])
    prefetch_write(pool_at(pool, writer_address(ahead.cursors[i + TAIL_AHEAD][0])))


cdef int begin_step(
    Streams* streams, const uint32_t* ids, int64_t count, Lookahead* ahead
) except -1 nogil:
    """Find the cursors of at most LOAD_STEP writes, and look ahead for the first ones."""
    cdef int64_t i
    ahead.top = highest_id(ids, count)
    if ahead.top > MAX_STREAM_ID:
        refuse_integer(STREAM_ID, ahead.top, False, -1)
    open_cursor(streams, ids[0])  # now there is a block for blank cursors to point into
    streams_cover(streams, ahead.top)
    cdef Streams local = streams[0]  # or each store below might have changed it
    for i in range(count):
        ahead.cursors[i] = cursor_of(&local, ids[i])
    for i in range(CURSOR_AHEAD):
        ahead.cursors[count + i] = ahead.cursors[0]
    for i in range(min(count, <int64_t>CURSOR_AHEAD)):
        prefetch_write(ahead.cursors[i])
    for i in range(min(count, <int64_t>TAIL_AHEAD)):
        prefetch_write(pool_at(streams.pool, writer_address(ahead.cursors[i][0])))


cdef SliceWriter* open_page(
    Streams* streams, const uint32_t* ids, int64_t first, int64_t count, Lookahead* ahead
) except NULL nogil:
    """Make a write's page, and find again the cursors of the next ones if they share it."""
    cdef int64_t i = first
    open_cursor(streams, ids[first])
    while i < count and (ids[i] ^ ids[first]) >> PAGE_BITS == 0:
        ahead.cursors[i] = cursor_of(streams, ids[i])
        i += 1
    return ahead.cursors[first]


cdef inline void end_step(
    Staged* staged, const Lookahead* ahead, int64_t done, int64_t count
) noexcept nogil:
    cdef int64_t top = ahead.top if done == count else highest_id(staged.ids + staged.done, done)
    if done:
        staged.streams.size = max(staged.streams.size, top + 1)
    staged.done += done


# Vints

cdef struct Encoded:
    uint32_t words[LOAD_STEP]
    uint32_t sizes[LOAD_STEP]


cdef inline bint encode_short(const Write* writes, int64_t count, Encoded* out) noexcept nogil:
    """Return False if one takes over four bytes. The compiler does this loop with vectors."""
    cdef uint64_t bits = 0
    cdef uint32_t value, second, third, fourth
    cdef int64_t i
    for i in range(count):
        bits |= writes[i].value
        value = <uint32_t>writes[i].value
        second = -<uint32_t>(value >= 1 << 7)
        third = -<uint32_t>(value >= 1 << 14)
        fourth = -<uint32_t>(value >= 1 << 21)
        out.sizes[i] = 1 - second - third - fourth
        out.words[i] = spread(value) | second & 0x80 | third & 0x8000 | fourth & 0x800000
    return bits >> SHORT_VINT_BITS == 0


cdef inline int64_t write_short(
    Pool* pool, const Lookahead* ahead, const Encoded* encoded, Write* writes, int64_t i,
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
            alloc_slice_at(&local, &writer, linkable_address(&local), encoded.words[i])
            writer_advance(&local, &writer, size - room)
        else:
            break
        ahead.cursors[i][0] = writer
        writes[i].before = bits
        i += 1
    pool.position = local.position
    return i


cdef int write_vints(Staged* staged, int64_t count) except -1 nogil:
    cdef Streams* streams = staged.streams
    cdef const uint32_t* ids = staged.ids + staged.done
    cdef Write* writes = staged.writes + staged.done
    cdef Lookahead ahead
    cdef Encoded encoded
    cdef SliceWriter* cursor
    cdef uint64_t before
    cdef uint32_t size = 0
    cdef int64_t done = 0
    cdef int64_t i
    begin_step(streams, ids, count, &ahead)
    cdef bint are_short = encode_short(writes, count, &encoded)
    try:
        while done < count:
            if are_short:
                done = write_short(streams.pool, &ahead, &encoded, writes, done, count)
                if done == count:
                    break
            else:
                look_ahead(streams.pool, &ahead, done)
                encoded.sizes[done] = <uint32_t>vint_size(writes[done].value)
            cursor = ahead.cursors[done]
            if unlikely(cursor.bits == 0):
                cursor = open_page(streams, ids, done, count, &ahead)
            before = cursor.bits
            write_vint(streams.pool, cursor, writes[done].value)
            writes[done].before = before
            done += 1
    finally:
        for i in range(done):
            size += encoded.sizes[i]
        streams.totals.num_vints += done
        streams.totals.vint_bytes += size
        end_step(staged, &ahead, done, count)


# Byte records

cdef int write_records(Staged* staged, const Span* records, int64_t count) except -1 nogil:
    cdef Streams* streams = staged.streams
    cdef const uint32_t* ids = staged.ids + staged.done
    cdef Write* writes = staged.writes + staged.done
    cdef Lookahead ahead
    cdef SliceWriter* cursor
    cdef int64_t done = 0
    begin_step(streams, ids, count, &ahead)
    try:
        while done < count:
            look_ahead(streams.pool, &ahead, done)
            prefetch(records[min(done + TAIL_AHEAD, count - 1)].data)
            cursor = ahead.cursors[done]
            if unlikely(cursor.bits == 0):
                cursor = open_page(streams, ids, done, count, &ahead)
            writes[done].before = cursor.bits
            write_at(streams, cursor, records[done].data, records[done].size)
            done += 1
    finally:
        end_step(staged, &ahead, done, count)


cdef int write_staged(Staged* staged, const Span* records, int64_t count) except -1 nogil:
    cdef Steps step = in_steps(0, count, LOAD_STEP)
    while next_step(&step):
        if records:
            write_records(staged, records + step.start, step.count)
        else:
            write_vints(staged, step.count)
