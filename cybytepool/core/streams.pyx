"""Streams by id: making their pages, and undoing writes."""

from cybytepool.core.arrays cimport MAX_STREAM_ID, STREAM_ID, refuse_integer
from cybytepool.core.errors cimport index_error
from cybytepool.core.memory cimport allocate, deallocate, trimmed, with_capacity
from cybytepool.core.pool cimport pool_at, pool_claim, pool_rewind
from cybytepool.core.slices cimport (
    MARKER, make_writer, reader_begin, writer_address, writer_retract,
)
from cybytepool.core.vint cimport MAX_VINT_SIZE, vint_encode

# Standing in for every page not yet made, it lets a batch look ahead without a test.
cdef Page blank
blank.start = -1


cdef void streams_free(Streams* streams) noexcept nogil:
    """Forget every stream. Their slices stay in the pool."""
    drop_pages(streams, 0)
    deallocate(streams.pages)
    streams.pages = NULL
    streams.size = streams.capacity = 0
    streams.totals = Totals(0, 0, 0)


cdef void drop_pages(Streams* streams, int64_t address) noexcept nogil:
    """Free the pages whose slices lie at or after `address`."""
    cdef int64_t i
    for i in range(streams.capacity):
        if streams.pages[i].start >= address:
            deallocate(streams.pages[i])
            streams.pages[i] = &blank
            streams.num_pages -= 1


cdef int streams_cover(Streams* streams, int64_t id) except -1 nogil:
    """Make streams_cursor good for every id up to this one."""
    cdef int64_t covered = streams.capacity
    cdef int64_t i
    streams.pages = <Page**>with_capacity(
        streams.pages, &streams.capacity, (id >> PAGE_BITS) + 1, sizeof(Page*)
    )
    for i in range(covered, streams.capacity):
        streams.pages[i] = &blank
    return 0


cdef Cursor* streams_open(Streams* streams, int64_t id) except NULL nogil:
    """The cursor of a stream, whose page is made if need be. `size` is left to the caller."""
    if streams_tail(streams, id):
        return streams_cursor(streams, id)
    cdef PoolMark mark = pool_mark(streams.pool)
    cdef int64_t start = pool_claim(streams.pool, mark.position, PAGE_STREAMS * FIRST_LEVEL_SIZE)
    cdef Page* page = NULL
    try:
        streams_cover(streams, id)
        page = <Page*>allocate(sizeof(Page))
    finally:
        if page == NULL:
            pool_rewind(streams.pool, mark)

    cdef uint8_t* slices = pool_at(streams.pool, start)
    cdef int64_t i
    page.start = start
    for i in range(PAGE_STREAMS):
        slices[(i + 1) * FIRST_LEVEL_SIZE - 1] = MARKER
        cursor_store(&page.cursors[i], make_writer(page_start(page, i), 0, FIRST_LEVEL_SIZE - 1))
    streams.pages[id >> PAGE_BITS] = page
    streams.num_pages += 1
    return streams_cursor(streams, id)


cdef int refuse_id(int64_t id) except -1 with gil:
    refuse_integer(STREAM_ID, id, -1)


cdef int write_first(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil:
    """Write to a stream that is past `size`, or has no page yet."""
    if not 0 <= id <= MAX_STREAM_ID:
        refuse_id(id)
    cdef StreamsMark mark = streams_mark(streams)
    cdef bint done = False
    streams_open(streams, id)
    streams.size = max(streams.size, id + 1)
    try:
        streams_write(streams, id, data, size)
        done = True
    finally:
        if not done:
            streams_rollback(streams, mark, NULL, NULL, 0)
    return 0


cdef int write_first_vint(Streams* streams, int64_t id, uint64_t value) except -1 nogil:
    cdef uint8_t[MAX_VINT_SIZE] encoded
    cdef int64_t size = vint_encode(value, encoded)
    write_first(streams, id, encoded, size)
    streams.totals.raw_bytes -= size
    streams.totals.vint_bytes += size
    streams.totals.num_vints += 1
    return 0


cdef int streams_reader(const Streams* streams, int64_t id, SliceReader* reader) except -1 nogil:
    """Open `reader` on a stream as it is now."""
    if not 0 <= id < streams.size:
        index_error("there is no stream %lld: there are %lld streams", id, streams.size)
    cdef const Page* page = streams.pages[id >> PAGE_BITS]
    cdef int64_t end = writer_address(cursor_load(streams_cursor(streams, id)))
    cdef int64_t start = end if page == &blank else page_start(page, id)
    return reader_begin(streams.pool, reader, start, end, FIRST_LEVEL_SIZE)


cdef int streams_rollback(
    Streams* streams, StreamsMark mark, const uint32_t* ids, const uint64_t* tails, int64_t count
) except -1 nogil:
    """Undo all writes since `mark`, and rewind the pool to it.

    For each write in turn, `ids` has its stream, and `tails` what streams_tail said before it.
    """
    cdef Cursor* cursor
    cdef int64_t i
    for i in reversed(range(count)):
        if tails[i]:  # otherwise its page is new, and goes whole
            cursor = streams_cursor(streams, ids[i])
            writer_retract(streams.pool, cursor_load(cursor), SliceWriter(tails[i]))
            cursor_store(cursor, SliceWriter(tails[i]))
    drop_pages(streams, mark.pool.position)
    streams.pages = <Page**>trimmed(streams.pages, &streams.capacity, mark.capacity, sizeof(Page*))
    streams.size = mark.size
    streams.totals = mark.totals
    return pool_rewind(streams.pool, mark.pool)
