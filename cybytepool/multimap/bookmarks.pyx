"""Bookmarks in long streams."""

cimport cython

from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport LAST_LEVEL_SIZE, SliceReader, reader_tell
from cybytepool.pool.calls cimport reader_read
from cybytepool.rows.tails cimport Tails, read_last
from cybytepool.storage.sections cimport sink_size
from cybytepool.streams.single cimport open_stream


cdef enum:
    LEAST_PASSED = 1 << 13  # bytes that are worth a bookmark


@cython.final
@cython.internal
@cython.no_gc
cdef class Bookmark:
    cdef int64_t position    # of a row
    cdef SliceReader before  # some way before it, and so in a slice that will not change


cdef int go_to(const Pool* pool, SliceReader* reader, int64_t position) except -1:
    reader_read(pool, reader, NULL, position - reader_tell(reader))


cdef int read_tail(RowStore store, int64_t id, int64_t last, Sink* out) except -1:
    cdef Bookmark mark = store.bookmarks.get(id)
    cdef const Pool* pool = store.streams.pool
    cdef Tails tails = Tails(store.value.fields, last)
    cdef SliceReader start, reader
    open_stream(&store.streams, id, &start)
    if mark is not None and mark.before.following.size:  # or it is in a run, which has no links
        start.next, start.stop = mark.before.next, mark.before.stop
        start.passed, start.following = mark.before.passed, mark.before.following
    reader = start
    go_to(pool, &reader, 0 if mark is None else mark.position)
    if read_last(tails, pool, &reader, out) < last and mark is not None:
        store.bookmarks.pop(id, None)  # more rows are wanted than before
        out.next = out.start
        return read_tail(store, id, last, out)
    cdef int64_t position = reader_tell(&reader) - sink_size(out)
    if position >= (LEAST_PASSED if mark is None else mark.position + 1):
        go_to(pool, &start, position - 2 * LAST_LEVEL_SIZE)
        mark = Bookmark.__new__(Bookmark)
        mark.position, mark.before = position, start
        store.bookmarks[id] = mark
