# Counting a stream's rows, and finding its last ones, without decoding any.
#
# Rows that have only vints are counted by those, and walked backwards. Any others must be walked
# from the first. Streams pass through a buffer that keeps just the rows that may be the last.

from libc.stdint cimport int64_t

from cybytepool.core.pool cimport Pool
from cybytepool.core.slices cimport SliceReader
from cybytepool.rows.fields cimport Fields
from cybytepool.runtime.machine cimport Span
from cybytepool.storage.sections cimport Sink
from cybytepool.streams.gather cimport Selection


cdef struct Tails:
    Fields fields
    int64_t last  # rows of each stream; INT64_MAX for all

cdef struct Tail:  # the last of some whole rows
    Span rows
    int64_t count
    int64_t num_before  # it is not counted among vints, unless `last` is 0

cdef int find_tail(Tails tails, Span stream, Tail* tail) except -1 nogil  # see cells.pxd for slack

# These write to a sink. The first returns how many rows, and the second is as `gather` is, but
# may go on to twice `enough`.
cdef int64_t read_last(
    Tails tails, const Pool* pool, SliceReader* reader, Sink* out
) except -1 nogil
cdef int64_t gather_last(
    Tails tails, const Selection* selection, int64_t start, int64_t count, Sink* out, int64_t* ends
) except -1 nogil

cdef int count_rows(
    Fields fields, const Selection* selection, int64_t start, int64_t count, int64_t* counts
) except -1 nogil
