# Places near the ends of long streams where rows begin, from which to read their last rows.
#
# A chain, and most rows, can be followed only from the start. But a stream's cursor is always at
# the end of a row. So now and then, at random, that of the stream being written is noted, and the
# longer a stream is the more often that is. A bookmark is only a hint, which another may replace.
# A stream that has none is read from its end if that can be done, and otherwise from its start.

cimport cython
from libc.stdint cimport int64_t, uint64_t

from cybytepool.core.slices cimport SliceWriter
from cybytepool.rows.tails cimport Tails
from cybytepool.storage.sections cimport Sink
from cybytepool.structs cimport Streams


cdef enum:
    NUM_CURSORS = 8

cdef struct Bookmark:
    int64_t id
    int64_t num_noted
    SliceWriter cursors[NUM_CURSORS]  # each about four times as far back as the one before, or zero


@cython.final
@cython.no_gc
cdef class Bookmarks:
    cdef Bookmark* items    # by the low bits of the id
    cdef int64_t capacity
    cdef int64_t countdown  # rows until the next is noted
    cdef uint64_t random
    cdef dict in_runs       # by id and count of rows: where so many last ones of its run begin

    cdef int note(self, const Streams* streams, int64_t id) except -1 nogil  # when it is due
    cdef int read_tail(self, const Streams* streams, int64_t id, Tails tails, Sink* out) except -1
    cdef int clear(self) except -1  # whenever the streams get new runs
