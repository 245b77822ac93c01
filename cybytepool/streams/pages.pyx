"""Streams by id: making their pages, and dropping them."""

from libc.stdint cimport uint64_t

from cybytepool.core.pool cimport claim, pool_at
from cybytepool.core.slices cimport MARKER, make_writer
from cybytepool.pool.undo cimport undo_begin, undo_end, undo_keep, undo_note, undo_note_number
from cybytepool.runtime.memory cimport allocate, deallocate, grow_array, return_to_system, trimmed
from cybytepool.structs cimport PAGE_BITS

# Standing in for every page not yet made, it lets a batch look ahead without a test.
cdef Page blank
blank.start = -1


cdef int streams_adopt(Streams* streams, const Runs* runs, Totals totals) except -1 nogil:
    """Replace every stream by its run, and forget the chains. The caller keeps the runs."""
    if runs.size:
        streams_cover(streams, runs.size - 1)
        drop_pages(streams, 0)
    else:
        streams_free(streams)
    streams.runs = runs
    streams.size = runs.size
    streams.totals = totals
    streams.generation += 1


cdef void streams_free(Streams* streams) noexcept nogil:
    drop_pages(streams, 0)
    deallocate(streams.pages)
    streams.pages = NULL
    streams.capacity = 0


cdef void drop_pages(Streams* streams, int64_t address) noexcept nogil:
    """Free the pages whose slices lie at or after `address`."""
    cdef int64_t num_pages = streams.num_pages
    cdef int64_t i
    for i in range(streams.capacity):
        if streams.pages[i].start >= address:
            deallocate(streams.pages[i])
            streams.pages[i] = &blank
            streams.num_pages -= 1
    return_to_system((num_pages - streams.num_pages) * sizeof(Page))


cdef void revert_pages(Undo* undo, void* target, uint64_t capacity) noexcept nogil:
    cdef Streams* streams = <Streams*>target
    drop_pages(streams, undo.position)
    streams.pages = <Page**>trimmed(streams.pages, &streams.capacity, capacity, sizeof(Page*))


cdef void undo_note_streams(Undo* undo, Streams* streams) noexcept nogil:
    undo_note(undo, revert_pages, streams, streams.capacity)
    undo_note_number(undo, &streams.size)
    undo_note_number(undo, &streams.totals.num_vints)
    undo_note_number(undo, &streams.totals.vint_bytes)
    undo_note_number(undo, &streams.totals.raw_bytes)


cdef int streams_cover(Streams* streams, int64_t id) except -1 nogil:
    """Make cursor_of good for every id up to this one."""
    cdef int64_t covered = streams.capacity
    cdef int64_t i
    grow_array(&streams.pages, &streams.capacity, (id >> PAGE_BITS) + 1, sizeof(Page*))
    streams.blank = &blank
    for i in range(covered, streams.capacity):
        streams.pages[i] = &blank


cdef int make_page(Streams* streams, int64_t id) except -1 nogil:
    cdef Pool* pool = streams.pool
    streams_cover(streams, id)
    cdef Page* page = <Page*>allocate(1, sizeof(Page))
    page.start = -1
    try:
        page.start = claim(pool, pool.position, PAGE_IDS * FIRST_LEVEL_SIZE)
    finally:
        if page.start < 0:
            deallocate(page)
    cdef int64_t start = page.start
    cdef uint8_t* slices = pool_at(pool, start)
    cdef int64_t i
    for i in range(PAGE_IDS):
        slices[(i + 1) * FIRST_LEVEL_SIZE - 1] = MARKER
        page.cursors[i] = make_writer(start + i * FIRST_LEVEL_SIZE, 0, FIRST_LEVEL_SIZE - 1)
    streams.pages[id >> PAGE_BITS] = page
    streams.num_pages += 1


cdef int write_in_new_page(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil:
    cdef Undo undo
    undo_begin(&undo, streams.pool)
    undo_note_streams(&undo, streams)
    try:
        make_page(streams, id)
        write_at(streams.pool, cursor_of(streams, id), data, size)
        undo_keep(&undo)
    finally:
        undo_end(&undo)


cdef SliceWriter* open_cursor(Streams* streams, int64_t id) except NULL nogil:
    """The cursor of a stream, whose page is made if need be. `size` is left to the caller."""
    if not has_page(streams, id):
        make_page(streams, id)
    return cursor_of(streams, id)
