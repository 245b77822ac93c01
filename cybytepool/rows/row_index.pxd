# Counting keys' rows, and reading their last ones, in a time that does not grow with the keys.
#
# A short key is read whole. A long one has marks: every few kilobytes, a place where a row begins
# and the count of rows before it. They are made when it is first read, and later reads extend them
# over what has been written since. Readers take short turns at them, so those that come together
# may each make the pass. Writes know nothing of it.

from libc.stdint cimport INT64_MAX, int64_t

from cybytepool.core.slices cimport Slice, SliceReader
from cybytepool.rows.tails cimport Tails
from cybytepool.runtime.pacing cimport ITEM_WORK
from cybytepool.storage.sections cimport Sink
from cybytepool.streams.gather cimport Selection, likely_bytes
from cybytepool.structs cimport Streams


cdef enum:
    LONGEST_UNMARKED = 4096  # bytes of a key, and of one step along a longer one

cdef struct Mark:
    int64_t num_rows
    int64_t offset        # in the stream
    Slice slice           # one that begins shortly before that; of size 0 to go from the start
    int64_t slice_offset

cdef struct Gap:  # between neighbouring marks
    Mark start
    Mark end

cdef struct Marks:  # of one key. The first is at its start, and the last at its end when last read
    Mark* items
    int64_t latest
    int64_t capacity

cdef struct RowIndex:  # all zeros is an empty one
    Marks** pages      # by id, with NULL for a page of keys that have none
    int64_t capacity
    int64_t bytes_used
    bint is_changing

cdef void row_index_clear(RowIndex* index) noexcept nogil  # whenever the streams get new runs

# Open a key at the latest mark that is known to have `last` rows after it, or else at its start.
# `gap` gets that mark and the next.
cdef int open_near_end(
    RowIndex* index, const Streams* streams, int64_t id, int64_t last, SliceReader* reader,
    Gap* gap,
) except -1 nogil
# As `gather` is, but for only the last rows. If `out` is NULL, `ends` gets counts of rows instead.
cdef int64_t gather_last(
    RowIndex* index, Tails tails, const Selection* selection, int64_t start, int64_t count,
    Sink* out, int64_t* ends,
) except -1 nogil


cdef inline int64_t work_for(const Selection* selection, int64_t count, int64_t last) noexcept:
    """Of gather_last, but for its walks along long keys, which release the GIL by themselves."""
    cdef int64_t most = selection.enough if last == INT64_MAX else count * LONGEST_UNMARKED
    return ITEM_WORK * count + min(likely_bytes(selection, count), most)
