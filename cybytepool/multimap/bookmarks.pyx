"""Bookmarks in long streams."""

cimport cython
from libc.string cimport memset

from cybytepool.core.slices cimport (
    LAST_LEVEL, LAST_LEVEL_SIZE, Slice, SliceReader, read_bytes, reader_init, writer_address,
    writer_level, writer_room,
)
from cybytepool.rows.backward cimport read_from_end
from cybytepool.rows.fields cimport rounded_up
from cybytepool.rows.tails cimport Tail, find_tail, read_last
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.memory cimport allocate_zeros, deallocate
from cybytepool.runtime.pacing cimport run_native
from cybytepool.storage.runs cimport runs_get
from cybytepool.streams.pages cimport runs_of
from cybytepool.streams.single cimport open_stream
from cybytepool.structs cimport cursor_of, has_page, streams_num_bytes


cdef enum:
    GAP_BITS = 10         # of the rows between two that are noted
    BYTES_EACH = 1 << 14  # of rows, for each bookmark


@cython.final
@cython.no_gc
cdef class Bookmarks:
    def __cinit__(self):
        self.in_runs = {}

    def __dealloc__(self):
        deallocate(self.items)

    cdef int note(self, const Streams* streams, int64_t id) except -1 nogil:
        self.random = self.random * 6364136223846793005ULL + 1
        self.countdown += 1 + (self.random >> (64 - GAP_BITS))
        if not has_page(streams, id) or writer_level(cursor_of(streams, id)[0]) < LAST_LEVEL:
            return 0
        while self.capacity * BYTES_EACH < streams_num_bytes(streams):
            grow(self)
        cdef SliceWriter cursor = cursor_of(streams, id)[0]
        cdef Bookmark* mark = &self.items[id & (self.capacity - 1)]
        cdef int i
        if mark.id != id:
            memset(mark, 0, sizeof(Bookmark))
        if mark.cursors[0].bits == cursor.bits:  # as it stays put while writes are buffered
            return 0
        mark.id, mark.num_noted = id, mark.num_noted + 1
        for i in reversed(range(NUM_CURSORS - 1)):
            if mark.num_noted & ((1 << 2 * i) - 1) == 0:
                mark.cursors[i + 1] = mark.cursors[i]
        mark.cursors[0] = cursor

    cdef int read_tail(self, const Streams* streams, int64_t id, Tails tails, Sink* out) except -1:
        cdef SliceReader reader
        cdef SliceWriter cursor
        if self.items and self.items[id & (self.capacity - 1)].id == id:
            for cursor in self.items[id & (self.capacity - 1)].cursors:
                if cursor.bits:
                    open_at(streams, id, cursor, &reader)
                    if read_last(tails, streams.pool, &reader, out) == tails.last:
                        return 0
                    out.next = out.start
        cdef Tails more = Tails(tails.fields, rounded_up(tails.last))
        if (id, more.last) in self.in_runs or not read_from_end(tails, streams, id, out):
            open_stream(streams, id, &reader)
            read_bytes(streams.pool, &reader, NULL, tail_of_run(self, streams, id, more))
            read_last(tails, streams.pool, &reader, out)

    cdef int clear(self) except -1:
        deallocate(self.items)
        self.items, self.capacity = NULL, 0
        self.in_runs.clear()


cdef int grow(Bookmarks self) except -1 nogil:
    cdef int64_t capacity = max(2 * self.capacity, 8)
    cdef Bookmark* items = <Bookmark*>allocate_zeros(capacity, sizeof(Bookmark))
    cdef int64_t i
    for i in range(self.capacity):
        if self.items[i].cursors[0].bits:
            items[self.items[i].id & (capacity - 1)] = self.items[i]
    deallocate(self.items)
    self.items, self.capacity = items, capacity


cdef int open_at(
    const Streams* streams, int64_t id, SliceWriter cursor, SliceReader* reader
) except -1:
    """From the start of the cursor's slice, as the bytes just before it may have moved on."""
    cdef int64_t passed = LAST_LEVEL_SIZE - 1 - writer_room(cursor)
    cdef Slice slice = Slice(writer_address(cursor) - passed, LAST_LEVEL_SIZE, LAST_LEVEL)
    cdef SliceWriter end = cursor_of(streams, id)[0]
    reader_init(streams.pool, reader, Span(NULL, 0), slice, writer_address(end), writer_room(end))
    read_bytes(streams.pool, reader, NULL, passed)


cdef int64_t tail_of_run(Bookmarks self, const Streams* streams, int64_t id, Tails tails) except -1:
    """Where its last rows begin."""
    cdef Span run
    cdef Tail tail
    if (position := self.in_runs.get((id, tails.last))) is None:
        runs_get(runs_of(streams), id, &run)
        if run.size < BYTES_EACH:
            return 0
        run_native(run.size, find_tail, tails, run, &tail)
        position = self.in_runs[id, tails.last] = tail.rows.data - run.data
    return position
