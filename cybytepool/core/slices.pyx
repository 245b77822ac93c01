"""Slices, off the fast path: opening a stream, and crossing from one slice to the next."""

from libc.string cimport memcpy, memmove, memset

from cybytepool.core.errors cimport Pacer, eof_error, new_pacer, pace
from cybytepool.core.machine cimport copy_short, store64
from cybytepool.core.pool cimport (
    BYTE_BLOCK_MASK, BYTE_BLOCK_SIZE, PoolMark, pool_check, pool_mark, pool_rewind,
)
from cybytepool.core.vint cimport MAX_VINT_SIZE, vint_encode


cdef int check_slice_size(int64_t size) except -1 nogil:
    if not LINK_SIZE <= size <= BYTE_BLOCK_SIZE:
        value_error("the slice size is %lld; it must be from 4 to %lld", size, BYTE_BLOCK_SIZE)
    return 0


cdef int64_t pool_new_slice(Pool* pool, int64_t size) except -1 nogil:
    """Begin a stream with a slice of `size` bytes, and return its address."""
    check_slice_size(size)
    cdef int64_t address = pool_claim(pool, pool.position, size)
    pool_at(pool, address)[size - 1] = MARKER
    return address


cdef int64_t pool_alloc_slice(Pool* pool, int64_t marker_address) except -1 nogil:
    """Grow the stream whose marker is here, and return where writing goes on."""
    cdef int level = -1
    if 0 <= marker_address < pool.position:
        level = marker_level(pool, marker_address)
    if level < 0:
        value_error("there is no slice marker at address %lld", marker_address)
    cdef SliceWriter writer = make_writer(marker_address, level, 0)
    grow(pool, &writer)
    return writer_address(writer)


cdef int marker_level(const Pool* pool, int64_t address) noexcept nogil:
    """The level of the slice that ends with this byte, or -1 if none can."""
    cdef int level = pool_at(pool, address)[0] - MARKER
    if not 0 <= level <= LAST_LEVEL:
        return -1
    cdef int64_t least_size = LEVEL_SIZE[level] if level else LINK_SIZE
    return level if (address & BYTE_BLOCK_MASK) + 1 >= least_size else -1


# Writing

cdef int64_t writer_start(Pool* pool, SliceWriter* writer) except -1 nogil:
    """Begin a stream, and return its start address."""
    cdef int64_t start = pool_new_slice(pool, FIRST_LEVEL_SIZE)
    writer[0] = make_writer(start, 0, FIRST_LEVEL_SIZE - 1)
    return start


cdef int writer_open(const Pool* pool, SliceWriter* writer, int64_t address) except -1 nogil:
    """Go on at `address`, from which only zeros may lead to a marker."""
    pool_check(pool, address, 1)
    cdef const uint8_t* ahead = pool_at(pool, address)
    cdef int64_t last = min(left_in_block(address), pool.position - address) - 1
    cdef int64_t room = 0
    while room < last and ahead[room] == 0:
        room += 1
    cdef int level = marker_level(pool, address + room)
    if level < 0 or (level > 0 and room > LEVEL_SIZE[level] - LINK_SIZE):
        value_error("address %lld is not the end of a stream: no slice marker follows", address)
    writer[0] = make_writer(address, level, room)
    return 0


cdef int writer_verify(const Pool* pool, SliceWriter* writer) except -1 nogil:
    """Raise if the pool shows that something else has written to this writer's stream."""
    cdef const uint8_t* ahead = pool_at(pool, writer_address(writer[0]))
    cdef int64_t room = writer_room(writer[0])
    if ahead[room] != MARKER | writer_level(writer[0]) or (room and ahead[0]):
        value_error(
            "address %lld is no longer the end of its stream: something else wrote there",
            writer_address(writer[0]),
        )
    return 0


cdef int64_t spill_word(
    Pool* pool, SliceWriter writer, uint32_t word, int64_t size
) except -1 nogil:
    """Write a word that is larger than the room, so the room is among the moved bytes."""
    cdef int64_t room = writer_room(writer)
    cdef uint8_t* fresh = grow(pool, &writer)
    store64(fresh, load32(fresh) | (<uint64_t>word << 8 * (MOVED_BYTES - room)))
    writer_advance(pool, &writer, size - room)
    return writer.bits


cdef int64_t spill_vint(Pool* pool, SliceWriter writer, uint64_t value) except -1 nogil:
    cdef uint8_t[MAX_VINT_SIZE] encoded
    return spill(pool, writer, encoded, vint_encode(value, encoded))


cdef int64_t spill(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil:
    """Write `data` through as many slices as it takes: all of it, or none."""
    if size < 0:
        value_error("size is %lld; it cannot be negative", size)
    cdef SliceWriter before = writer
    cdef PoolMark mark = pool_mark(pool)
    cdef Pacer pacer = new_pacer()
    cdef int64_t run
    try:
        while size:
            if writer_room(writer) == 0:
                pace(&pacer, LAST_LEVEL_SIZE)
                grow(pool, &writer)
            run = min(size, writer_room(writer))
            copy_short(writer_advance(pool, &writer, run), data, run)
            data += run
            size -= run
    finally:
        if size:
            writer_retract(pool, writer, before)
            pool_rewind(pool, mark)
    return writer.bits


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
    memset(ahead, 0, room)


# Reading

cdef int reader_open(
    const Pool* pool, SliceReader* reader, int64_t start, int64_t end,
    int64_t first_size=FIRST_LEVEL_SIZE,
) except -1 nogil:
    """Open the stream from `start` to `end`, after walking its chain to check them."""
    check_slice_size(first_size)
    pool_check(pool, start, 0)
    pool_check(pool, end, 0)
    if end < start:
        value_error("the stream's end, %lld, is before its start, %lld", end, start)
    if first_size > min(left_in_block(start), pool.position - start):
        value_error("no slice of %lld bytes begins at address %lld", first_size, start)

    cdef Pacer pacer = new_pacer()
    cdef int64_t after = start + first_size
    cdef int64_t size
    cdef int level = 0
    while after < end:
        pace(&pacer, LAST_LEVEL_SIZE)
        level = next_level(level)
        size = LEVEL_SIZE[level]
        after = follow_link(pool_at(pool, after - LINK_SIZE), after, size, end) + size
    if after == end or after > pool.position:
        value_error("the stream that starts at address %lld cannot end at %lld", start, end)
    if end > after - LINK_SIZE and pool_at(pool, after - 1)[0] != MARKER | level:
        value_error(
            "the stream that starts at address %lld does not end at %lld: it has grown "
            "since, or an address is wrong",
            start, end,
        )
    return reader_begin(pool, reader, start, end, first_size)


cdef int reader_begin(
    const Pool* pool, SliceReader* reader, int64_t start, int64_t end, int64_t first_size
) except -1 nogil:
    """Open a stream whose addresses are known to be right."""
    cdef int count = <int>min(end - start, <int64_t>MOVED_BYTES)
    memset(reader, 0, sizeof(SliceReader))
    reader.next = reader.stop = reader.held  # any empty run
    reader.following = -1
    if count:
        reader.end = end
        reader.num_held = count
        memcpy(&reader.held[MOVED_BYTES - count], pool_at(pool, end - count), count)
        enter_slice(pool, reader, start, first_size, 0)
    return 0


cdef inline int enter_slice(
    const Pool* pool, SliceReader* reader, int64_t address, int64_t size, int level
) except -1 nogil:
    cdef const uint8_t* data = pool_at(pool, address)
    cdef int64_t count = size - LINK_SIZE
    if address + size >= reader.end:
        count = reader.end - reader.num_held - address
        reader.following = -1
    else:
        reader.following = follow_link(
            data + count, address + size, LEVEL_SIZE[next_level(level)], reader.end
        )
    reader.level = level
    reader.next = data
    reader.stop = data + count
    reader.passed += count
    return 0


cdef int reader_take(
    const Pool* pool, SliceReader* reader, int64_t limit, Span* run
) except -1 nogil:
    """Consume the next bytes that lie together, at most `limit`, and point `run` at them.

    The run is empty only at the end of the stream, and may lie inside `reader`.
    """
    cdef int level
    while reader.next == reader.stop and reader.following >= 0:
        level = next_level(reader.level)
        enter_slice(pool, reader, reader.following, LEVEL_SIZE[level], level)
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
