# Writing and opening one stream at a time. These have few callers, which cannot afford a call.

from libc.stdint cimport int64_t, uint64_t, uint8_t

from cybytepool.core.pool cimport Pool, pool_at
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, LINK_SIZE, Slice, SliceReader, SliceWriter, load_link, reader_init,
    write_word_in_block, writer_address, writer_room,
)
from cybytepool.inputs.integers cimport STREAM_ID, refuse_integer
from cybytepool.runtime.machine cimport Span, load32, prefetch
from cybytepool.runtime.vint cimport MAX_VINT_SIZE, put_vint
from cybytepool.storage.runs cimport runs_get
from cybytepool.streams.buffer cimport catch_up, may_put_off, put_off
from cybytepool.streams.pages cimport check_stream_id, first_slice, runs_of, write_directly
from cybytepool.structs cimport (
    MAX_STREAM_ID, PAGE_BITS, Streams, count_writes, cursor_of, has_page, try_write,
)


cdef enum:
    SCAN_AHEAD = 8  # streams


cdef inline int write_either_way(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil:
    if not 0 <= id <= MAX_STREAM_ID:
        refuse_integer(STREAM_ID, id, True, -1)
    if not may_put_off(streams) or not put_off(streams, id, data, size):
        write_directly(streams, id, data, size)


cdef inline int write_stream(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil:
    if not try_write(streams, id, data, size):
        write_either_way(streams, id, data, size)
    count_writes(streams, id, 0, size)


cdef inline int write_stream_vint(Streams* streams, int64_t id, uint64_t value) except -1 nogil:
    cdef uint8_t[4 * MAX_VINT_SIZE] encoded  # or GCC warns of a copy that cannot happen
    cdef int64_t size = put_vint(encoded, value) - &encoded[0]
    cdef SliceWriter* cursor
    cdef bint is_written
    if size <= 4 and streams.buffer.size == 0 and has_page(streams, id):
        cursor = cursor_of(streams, id)
        is_written = write_word_in_block(streams.pool, cursor, load32(encoded), size)
    else:
        is_written = try_write(streams, id, encoded, size)
    if not is_written:
        write_either_way(streams, id, encoded, size)
    count_writes(streams, id, 1, size)


cdef inline int open_stream(
    const Streams* streams, int64_t id, SliceReader* reader
) except -1 nogil:
    """Open `reader` on a stream as it is now."""
    cdef Span run
    check_stream_id(streams, id)
    catch_up(streams)
    runs_get(runs_of(streams), id, &run)
    cdef Slice first = first_slice(streams.pages[id >> PAGE_BITS], id)
    cdef SliceWriter end = cursor_of(streams, id)[0]
    reader_init(streams.pool, reader, run, first, writer_address(end), writer_room(end))


cdef inline void fetch_next_streams(const Streams* streams, int64_t id) noexcept nogil:
    """For a scan: the ends and second slices of some that follow one which has been opened."""
    cdef int64_t first = id + SCAN_AHEAD
    if first & (SCAN_AHEAD - 1) or not has_page(streams, first):
        return
    cdef const Pool* pool = streams.pool
    cdef Slice slice = first_slice(streams.pages[first >> PAGE_BITS], first)
    cdef const uint8_t* links = pool_at(pool, slice.address) + FIRST_LEVEL_SIZE - LINK_SIZE
    cdef int64_t end, i
    for i in range(SCAN_AHEAD):  # what is no link is cut down to the end
        end = writer_address(cursor_of(streams, first)[i])
        prefetch(pool_at(pool, end))
        prefetch(pool_at(pool, min(load_link(links + i * FIRST_LEVEL_SIZE), end)))
