"""Undo, pacing and the ledger, around core's functions."""

from libc.stdint cimport uint32_t

from cybytepool.core.pool cimport (
    BYTE_BLOCK_SHIFT, BYTE_BLOCK_SIZE, append_in_block, copy_out, next_buffer, store_term,
)
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, LAST_LEVEL, LEVEL_SIZE, LINK_SIZE, Slice, alloc_slice, make_writer, new_slice,
    next_level, read_bytes, reader_eof, reader_init, spill_bytes, spill_word, writer_address,
    writer_level,
)
from cybytepool.pool.blocks cimport Blocks, ledger_of, make_ready, pool_limit
from cybytepool.pool.ledger cimport (
    EXACT, Entry, Ledger, check_chain, find_end, ledger_add, ledger_add_grown, ledger_reserve,
    marker_level,
)
from cybytepool.pool.undo cimport (
    Undo, retract, undo_begin, undo_end, undo_keep, undo_note, undo_note_number,
)
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport Span, load_whole
from cybytepool.runtime.pacing cimport COPY_STEP, Steps, in_steps, next_step
from cybytepool.runtime.system cimport load_under_eight


cdef inline int check_size(int64_t size) except -1 nogil:
    return value_error("size is %lld; it cannot be negative", size) if size < 0 else 0


cdef inline int check_slice_size(int64_t size) except -1 nogil:
    if not LINK_SIZE <= size <= BYTE_BLOCK_SIZE:
        value_error("the slice size is %lld; it must be from 4 to %lld", size, BYTE_BLOCK_SIZE)


# The pool

cdef int pool_reserve(Pool* pool, int64_t size) except -1 nogil:
    """Hint that about `size` more bytes are coming, so that their blocks are fetched at once."""
    return make_ready(pool, 0, pool.position + min(size, pool_limit(pool)))


cdef int64_t pool_bytes_used(const Pool* pool) noexcept nogil:
    cdef int64_t stop = load_whole(&pool.stop)
    cdef int64_t table = (stop >> BYTE_BLOCK_SHIFT) * sizeof(uint8_t*)
    return stop + table + ledger_of(pool).size * sizeof(Entry)


cdef int pool_next_buffer(Pool* pool) except -1 nogil:
    make_ready(pool, pool.stop + (1 + (0 < pool.append_end == pool.stop)) * BYTE_BLOCK_SIZE, 0)
    return next_buffer(pool)


cdef int64_t pool_append(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    cdef int64_t address = pool.position
    if size == 0:
        return address
    if likely(<uint64_t>size <= <uint64_t>(pool.stop - address)):
        append_in_block(pool, data, size)
    else:
        append_across_blocks(pool, data, size)
    (<Blocks>pool.owner).has_raw_data = True
    return address


cdef int append_across_blocks(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    cdef Steps step = in_steps(0, size, COPY_STEP)
    cdef Undo undo
    check_size(size)
    make_ready(pool, pool.position + size, 0)
    undo_begin(&undo, pool)
    undo_note_number(&undo, &pool.append_end)
    try:
        while next_step(&step):
            step.count = min(step.count, left_in_block(pool.position))
            append_in_block(pool, data + step.start, step.count)
        undo_keep(&undo)
    finally:
        undo_end(&undo)


cdef int64_t pool_append_term(Pool* pool, const uint8_t* data, int64_t size) except -1 nogil:
    cdef int64_t address = store_term(pool, data, size)
    (<Blocks>pool.owner).has_raw_data = True
    return address


cdef int read_across_blocks(
    const Pool* pool, int64_t address, uint8_t* out, int64_t size
) except -1 nogil:
    cdef Steps step = in_steps(0, size, COPY_STEP)
    while next_step(&step):
        copy_out(pool, address + step.start, out + step.start, step.count)


# Writing a stream

cdef int64_t pool_new_slice(Pool* pool, int64_t size) except -1 nogil:
    check_slice_size(size)
    ledger_reserve(ledger_of(pool), 1)
    cdef int64_t address = new_slice(pool, size)
    ledger_add(ledger_of(pool), Slice(address, size, 0), size - 1)
    return address


cdef int64_t pool_alloc_slice(Pool* pool, int64_t marker_address) except -1 nogil:
    cdef int level = -1
    if 0 <= marker_address < pool.position:
        level = marker_level(ledger_of(pool), pool, marker_address, 0)
    if level < 0:
        value_error("there is no slice marker at address %lld", marker_address)
    cdef SliceWriter before = make_writer(marker_address, level, 0)
    cdef SliceWriter writer = before
    ledger_reserve(ledger_of(pool), 1)
    alloc_slice(pool, &writer, 0)
    ledger_add_grown(ledger_of(pool), pool, before, writer_address(writer))
    return writer_address(writer)


cdef int64_t writer_start(Pool* pool, SliceWriter* writer) except -1 nogil:
    cdef int64_t start = pool_new_slice(pool, FIRST_LEVEL_SIZE)
    writer[0] = make_writer(start, 0, FIRST_LEVEL_SIZE - 1)
    return start


cdef int writer_open(const Pool* pool, SliceWriter* writer, int64_t address) except -1 nogil:
    cdef int64_t index = find_end(ledger_of(pool), pool, address, writer)
    if index >= 0:
        ledger_of(pool).entries[index].room &= EXACT - 1


cdef void revert_writer(Undo* undo, void* _target, uint64_t before) noexcept nogil:
    retract(undo.pool, SliceWriter(before), undo.pool.position != undo.position)


cdef int64_t spill_whole(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef uint64_t next_room = LEVEL_SIZE[next_level(writer_level(writer))] - LINK_SIZE
    if <uint64_t>size <= LINK_SIZE:
        return spill_word(pool, writer, <uint32_t>load_under_eight(data, size), size)
    if likely(<uint64_t>size <= writer_room(writer) + next_room):
        return spill_bytes(pool, writer, data, size)
    return spill_in_steps(pool, writer, data, size)


cdef int64_t spill_in_steps(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef Steps step = in_steps(0, size, SPILL_STEP)
    cdef Undo undo
    check_size(size)
    undo_begin(&undo, pool)
    undo_note(&undo, revert_writer, NULL, writer.bits)
    try:
        while next_step(&step):
            writer.bits = spill_bytes(pool, writer, data + step.start, step.count)
        undo_keep(&undo)
    finally:
        undo_end(&undo)
    return writer.bits


cdef int64_t spill_in_ledger(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef Ledger* ledger = ledger_of(pool)
    ledger_reserve(ledger, LAST_LEVEL + 1 + (size >> 7))  # slices of the last level hold over 128
    cdef SliceWriter after = SliceWriter(spill_whole(pool, writer, data, size))
    ledger_add_grown(ledger, pool, writer, writer_address(after))
    return after.bits


# Reading a stream

cdef int reader_open(
    const Pool* pool, SliceReader* reader, int64_t start, int64_t end,
    int64_t first_size=FIRST_LEVEL_SIZE,
) except -1 nogil:
    cdef Slice first = Slice(start, first_size, 0)
    check_slice_size(first_size)
    check_chain(ledger_of(pool), pool, first, end)
    return reader_init(pool, reader, Span(NULL, 0), first, end, 0)


cdef int64_t reader_read(
    const Pool* pool, SliceReader* reader, uint8_t* out, int64_t size
) except -1 nogil:
    if likely(out and 0 <= size <= min(<int64_t>(reader.stop - reader.next), <int64_t>COPY_STEP)):
        copy_short(out, reader.next, size)
        reader.next += size
        return size
    if likely(size <= COPY_STEP):
        return read_bytes(pool, reader, out, size)
    cdef Steps step = in_steps(0, size, COPY_STEP)
    cdef SliceReader ahead = reader[0]
    while next_step(&step) and not reader_eof(&ahead):
        step.count = read_bytes(pool, &ahead, out + step.start if out else NULL, step.count)
    reader[0] = ahead
    return step.start
