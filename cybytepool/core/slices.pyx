"""Crossing from one slice to the next. A write that fails in its first new slice wrote nothing."""

cimport cybytepool.runtime.interpreter  # no-cython-lint
from cybytepool.runtime.errors cimport eof_error
from cybytepool.runtime.vint cimport MAX_VINT_SIZE, vint_encode


cdef enum:
    FULL_SLICE = LAST_LEVEL_SIZE - LINK_SIZE  # bytes of data in each slice of a long stream


cdef int64_t spill_word(
    Pool* pool, SliceWriter writer, uint32_t word, int64_t size
) except -1 nogil:
    """Write a word that is larger than the room, so the room is among the moved bytes."""
    cdef int64_t room = writer_room(writer)
    alloc_slice(pool, &writer, word)
    writer_advance(pool, &writer, size - room)
    return writer.bits


cdef int64_t spill_vint(Pool* pool, SliceWriter writer, uint64_t value) except -1 nogil:
    cdef uint8_t[MAX_VINT_SIZE] encoded
    return spill_bytes(pool, writer, encoded, vint_encode(value, encoded))


cdef int64_t spill_bytes(
    Pool* pool, SliceWriter writer, const uint8_t* data, int64_t size
) except -1 nogil:
    """ByteSliceWriter.writeBytes. Each new slice is taken before the one before it is filled."""
    cdef int64_t room, moved, more
    cdef uint8_t* ahead
    cdef uint8_t* fresh
    while size > writer_room(writer):
        room = writer_room(writer)
        moved = min(room, <int64_t>MOVED_BYTES)
        ahead = pool_at(pool, writer_address(writer))
        fresh = alloc_slice(pool, &writer, 0)
        more = min(size - room, writer_room(writer))
        copy_short(ahead, data, room - moved)
        copy_short(fresh + MOVED_BYTES - moved, data + room - moved, moved + more)
        writer_advance(pool, &writer, more)
        data += room + more
        size -= room + more
        # If any bytes remain the writer has no room, so whole slices need none of the above.
        while size >= FULL_SLICE and writer_level(writer) == LAST_LEVEL:
            alloc_slice(pool, &writer, 0)
            copy_short(writer_advance(pool, &writer, FULL_SLICE), data, FULL_SLICE)
            data += FULL_SLICE
            size -= FULL_SLICE
    write_if_room(pool, &writer, data, size)
    return writer.bits


cdef inline int take_piece(
    const Pool* pool, SliceReader* reader, int64_t limit, Span* piece
) except -1 nogil:
    """Consume the next bytes that lie together, at most `limit`, and point `piece` at them.

    The piece is empty only at the end of the stream, and may lie inside `reader`.
    """
    while reader.next == reader.stop and reader.following.size:
        next_slice(pool, reader)
    if reader.next != reader.stop:
        piece[0] = Span(reader.next, min(limit, <int64_t>(reader.stop - reader.next)))
        reader.next += piece.size
    else:
        piece.data = &reader.held[0] + (MOVED_BYTES - reader.num_held)
        piece.size = min(limit, <int64_t>reader.num_held)
        reader.num_held -= <int>piece.size
        reader.passed += piece.size


cdef int reader_take(
    const Pool* pool, SliceReader* reader, int64_t limit, Span* piece
) except -1 nogil:
    return take_piece(pool, reader, limit, piece)


cdef inline int64_t read_full_slices(
    const Pool* pool, SliceReader* reader, uint8_t* out, int64_t size
) except -1 nogil:
    """From the end of a slice. These are all of one size, and so are quicker to go through."""
    cdef Slice slice = reader.following
    cdef int64_t count = 0
    while slice.size == LAST_LEVEL_SIZE and size - count >= FULL_SLICE:
        if is_last(slice, reader.end):
            break
        if out != NULL:
            memcpy(out + count, pool_at(pool, slice.address), FULL_SLICE)
        follow_link(pool, &slice, reader.end)
        count += FULL_SLICE
    reader.following = slice
    reader.passed += count
    return count


cdef int64_t read_bytes(
    const Pool* pool, SliceReader* reader, uint8_t* out, int64_t size
) except -1 nogil:
    """Copy up to `size` bytes to `out`, or skip them if it is NULL. Return how many."""
    cdef SliceReader ahead = reader[0]  # so that on failure the reader stays put
    cdef int64_t count = 0
    cdef Span piece
    while count < size and not reader_eof(&ahead):
        take_piece(pool, &ahead, size - count, &piece)
        if out != NULL:
            copy_short(out + count, piece.data, piece.size)
        count += piece.size
        if size - count > LAST_LEVEL_SIZE:
            count += read_full_slices(pool, &ahead, out + count if out else NULL, size - count)
    reader[0] = ahead
    return count


cdef int read_next_byte(const Pool* pool, SliceReader* reader) except -1 nogil:
    cdef Span piece
    if reader_eof(reader):
        eof_error("the stream has no more bytes")
    reader_take(pool, reader, 1, &piece)
    return piece.data[0]


cdef int read_split_vint(const Pool* pool, SliceReader* reader, uint64_t* out) except -1 nogil:
    """Read a vint that does not end in this slice."""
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
