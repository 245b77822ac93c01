"""Slices, off the fast path: opening a stream, and crossing from one slice to the next."""

from libc.string cimport memmove, memset

from cybytepool.core.errors cimport eof_error
from cybytepool.core.ledger cimport Entry, Ledger, ledger_find, make_entry
from cybytepool.core.memory cimport with_capacity
from cybytepool.core.pacing cimport Pacer, new_pacer, pace
from cybytepool.core.undo cimport Undo, undo_begin, undo_end, undo_keep, undo_note
from cybytepool.core.vint cimport MAX_VINT_SIZE, vint_encode


# Streams whose addresses the user keeps

cdef inline int make_room(Ledger* ledger) except -1 nogil:
    if ledger.size == ledger.capacity:
        ledger.entries = <Entry*>with_capacity(
            ledger.entries, &ledger.capacity, ledger.size + 1, sizeof(Entry)
        )
    return 0


cdef inline void enter_in_ledger(Ledger* ledger, SliceWriter writer) noexcept nogil:
    cdef int64_t room = writer_room(writer)
    cdef uint8_t marker = MARKER | writer_level(writer)
    ledger.entries[ledger.size] = make_entry(writer_address(writer) + room, marker, room)
    ledger.size += 1


cdef void set_marker(Ledger* ledger, SliceWriter writer, uint8_t marker) noexcept nogil:
    cdef Entry* entry = ledger_find(ledger, writer_address(writer) + writer_room(writer))
    if entry != NULL:
        entry.marker = marker


cdef int64_t pool_new_slice(Pool* pool, int64_t size) except -1 nogil:
    """Begin a stream with a slice of `size` bytes, and return its address."""
    check_slice_size(size)
    make_room(&pool.ledger)
    cdef int64_t address = pool_claim(pool, pool.position, size)
    pool_at(pool, address)[size - 1] = MARKER
    enter_in_ledger(&pool.ledger, make_writer(address, 0, size - 1))
    pool.has_raw_data = True
    return address


cdef int64_t writer_start(Pool* pool, SliceWriter* writer) except -1 nogil:
    """Begin a stream, and return its start address."""
    cdef int64_t start = pool_new_slice(pool, FIRST_LEVEL_SIZE)
    writer[0] = in_ledger(make_writer(start, 0, FIRST_LEVEL_SIZE - 1))
    return start


cdef uint8_t* grow_in_ledger(Pool* pool, SliceWriter* writer, uint32_t word) except NULL nogil:
    cdef SliceWriter old = writer[0]
    make_room(&pool.ledger)
    cdef uint8_t* fresh = grow(pool, writer, word)
    # Nearly always the pool itself shows that the old marker has gone, which saves a search.
    if pool_at(pool, writer_address(old))[writer_room(old)] == MARKER | writer_level(old):
        set_marker(&pool.ledger, old, 0)
    enter_in_ledger(&pool.ledger, writer[0])
    writer[0] = in_ledger(writer[0])
    return fresh


# Writing

cdef inline uint8_t* grow_any(Pool* pool, SliceWriter* writer, uint32_t word) except NULL nogil:
    if writer.bits >> LEDGER_SHIFT:
        return grow_in_ledger(pool, writer, word)
    return grow(pool, writer, word)


cdef int64_t spill_word(
    Pool* pool, SliceWriter writer, uint32_t word, int64_t size
) except -1 nogil:
    """Write a word that is larger than the room, so the room is among the moved bytes."""
    cdef int64_t room = writer_room(writer)
    grow_any(pool, &writer, word)
    writer_advance(pool, &writer, size - room)
    return writer.bits


cdef int64_t spill_vint(Pool* pool, SliceWriter writer, uint64_t value) except -1 nogil:
    cdef uint8_t[MAX_VINT_SIZE] encoded
    return spill(pool, writer, encoded, vint_encode(value, encoded))


cdef int64_t spill(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil:
    """Write data that is larger than the room: all of it, or none."""
    cdef int64_t room = writer_room(writer)
    cdef uint8_t* fresh
    cdef uint8_t* ahead
    if size < 0:
        value_error("size is %lld; it cannot be negative", size)
    if not room < size <= room + LEVEL_SIZE[next_level(writer_level(writer))] - LINK_SIZE:
        return spill_far(pool, writer, data, size)
    # One new slice will do. Take it first, and there is nothing to undo.
    ahead = pool_at(pool, writer_address(writer))
    fresh = grow_any(pool, &writer, 0)
    if room > MOVED_BYTES:
        copy_short(ahead, data, room - MOVED_BYTES)
    cdef int64_t moved = min(room, <int64_t>MOVED_BYTES)
    copy_short(fresh + MOVED_BYTES - moved, data + room - moved, size - room + moved)
    writer_advance(pool, &writer, size - room)
    return writer.bits


cdef int64_t spill_far(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef Pacer pacer = new_pacer()
    cdef Undo undo
    cdef int64_t run
    undo_begin(&undo, pool)
    undo_note(&undo, revert_writer, &writer, writer.bits)
    try:
        while size:
            if writer_room(writer) == 0:
                pace(&pacer, LAST_LEVEL_SIZE)
                grow_any(pool, &writer, 0)
            run = min(size, writer_room(writer))
            copy_short(writer_advance(pool, &writer, run), data, run)
            data += run
            size -= run
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    return writer.bits


cdef void revert_writer(Undo* undo, void* writer, uint64_t before) noexcept nogil:
    writer_retract(undo.pool, (<SliceWriter*>writer)[0], SliceWriter(before))


cdef void writer_retract(Pool* pool, SliceWriter now, SliceWriter before) noexcept nogil:
    """Undo the writes between two states of a writer. Slices taken since are abandoned."""
    cdef uint8_t* ahead = pool_at(pool, writer_address(before))
    cdef int64_t room = writer_room(before)
    cdef uint8_t* link = ahead + room - MOVED_BYTES
    cdef int64_t moved
    if writer_address(now) > writer_address(before) + room:
        moved = load_link(link)
        if moved + MOVED_BYTES <= pool.position and left_in_block(moved) >= MOVED_BYTES:
            memmove(link, pool_at(pool, moved), MOVED_BYTES)
        ahead[room] = MARKER | writer_level(before)
        set_marker(&pool.ledger, before, ahead[room])
    memset(ahead, 0, room)


# Reading

cdef int reader_begin(
    const Pool* pool, SliceReader* reader, Span run, Slice first, int64_t end
) except -1 nogil:
    """Open a stream whose addresses are known to be right. `run` comes before its chain."""
    cdef int count = <int>min(end - first.address, <int64_t>MOVED_BYTES)
    reader.next = run.data if run.size else &reader.held[0]
    reader.stop = reader.next + run.size
    reader.passed = run.size
    reader.following = first if count else Slice(0, 0, 0)
    reader.end = end
    reader.num_held = count
    if count:
        copy_short(&reader.held[MOVED_BYTES - count], pool_at(pool, end - count), count)
    return enter_slice(pool, reader) if count and run.size == 0 else 0


cdef inline int enter_slice(const Pool* pool, SliceReader* reader) except -1 nogil:
    cdef Slice slice = reader.following
    cdef int64_t count = slice.size - LINK_SIZE
    if is_last(slice, reader.end):
        count = reader.end - reader.num_held - slice.address
        reader.following.size = 0
    else:
        step(pool, &reader.following, reader.end)
    reader.next = pool_at(pool, slice.address)
    reader.stop = reader.next + count
    reader.passed += count
    return 0


cdef int reader_take(
    const Pool* pool, SliceReader* reader, int64_t limit, Span* run
) except -1 nogil:
    """Consume the next bytes that lie together, at most `limit`, and point `run` at them.

    The run is empty only at the end of the stream, and may lie inside `reader`.
    """
    while reader.next == reader.stop and reader.following.size:
        enter_slice(pool, reader)
    if reader.next != reader.stop:
        run[0] = Span(reader.next, min(limit, <int64_t>(reader.stop - reader.next)))
        reader.next += run.size
    else:
        run.data = &reader.held[0] + (MOVED_BYTES - reader.num_held)
        run.size = min(limit, <int64_t>reader.num_held)
        reader.num_held -= <int>run.size
        reader.passed += run.size
    return 0


cdef int64_t reader_read(
    const Pool* pool, SliceReader* reader, uint8_t* out, int64_t size
) except -1 nogil:
    """Copy up to `size` bytes to `out`, or skip them if it is NULL. Return how many."""
    cdef SliceReader ahead = reader[0]
    cdef Pacer pacer = new_pacer()
    cdef int64_t count = 0
    cdef Span run
    while count < size and not reader_eof(&ahead):
        reader_take(pool, &ahead, size - count, &run)
        if out != NULL:
            copy_short(out + count, run.data, run.size)
        count += run.size
        pace(&pacer, run.size)
    reader[0] = ahead
    return count


cdef int read_next_byte(const Pool* pool, SliceReader* reader) except -1 nogil:
    cdef Span run
    if reader_eof(reader):
        eof_error("the stream has no more bytes")
    reader_take(pool, reader, 1, &run)
    return run.data[0]


cdef int read_split_vint(const Pool* pool, SliceReader* reader, uint64_t* out) except -1 nogil:
    """Read a vint that does not end in the current run. On failure the reader stays put."""
    cdef SliceReader ahead = reader[0]
    cdef uint8_t[MAX_VINT_SIZE] encoded
    cdef int size = 0
    while size == 0 or (size < MAX_VINT_SIZE and encoded[size - 1] >= 0x80):
        if size and reader_eof(&ahead):
            eof_error("the stream ends in the middle of a vint")
        encoded[size] = <uint8_t>reader_read_byte(pool, &ahead)
        size += 1
    vint_decode(encoded, size, out)
    reader[0] = ahead
    return 0
