# The buffer puts writes off, so that they need not each wait for a cursor and the end of a slice.
# It is a queue, or ranges.
#
# Lone writes wait in a queue, until they make a lineup. Over very many streams even that waits for
# memory. So scattered writes, lone or not, are appended to their range of ids. When the ranges have
# grown to a share of the streams they are drained, and each one's slices are fetched just once.
#
# Any read drains everything, and makes writes direct again. A write that is put off has its page,
# and its addresses reserved, so only a lack of memory can hold it up. A pool with a cap or a user's
# allocator is written directly.
#
# Do not drain while an Undo is open: it would rewind the drained writes.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.system cimport atomic_load
from cybytepool.structs cimport Lineup, Streams, streams_num_bytes


cdef struct Thresholds:  # Only tests change them.
    int64_t pages_for_queue
    int64_t bytes_for_queue  # written with no read
    int64_t pages_for_ranges
    int64_t writes_for_ranges
    int64_t least_size       # of ranges that are drained to make room

cdef Thresholds thresholds

# These may start, drain or stop the buffer.
cdef bint prepare_range(  # returns whether a batch's next write goes to its range
    Streams* streams, int64_t id, int64_t size
) except -1 nogil
cdef int prepare_for_undo(Streams* streams, int64_t num_vints) except -1 nogil
cdef int stop_buffering(Streams* streams) except -1 nogil
cdef int drain_for_readers(Streams* streams) except -1 nogil
# It takes a lone write, or returns False if that is to be made directly.
cdef bint put_off(Streams* streams, int64_t id, const uint8_t* data, int64_t size) except -1 nogil

# These do not. `num_coming` is how many writes are sure to follow the lineup's before a read.
cdef void judge_lineup(
    Streams* streams, Lineup* lineup, int64_t num_bytes, int64_t num_coming
) noexcept nogil
cdef int cover_ranges(Streams* streams, int64_t id) except -1 nogil  # up to this id's
cdef int write_to_range(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil
cdef void remove_from_range(Streams* streams, int64_t id, int64_t size) noexcept nogil  # its last
cdef void drop_buffer(Streams* streams) noexcept nogil  # with any writes in it


cdef inline bint may_put_off(const Streams* streams) noexcept nogil:
    """Whether to ask put_off at all."""
    cdef int64_t num_bytes = streams_num_bytes(streams) - streams.buffer.bytes_at_stop
    return streams.buffer.size != 0 or (
        streams.num_pages >= thresholds.pages_for_queue and num_bytes >= thresholds.bytes_for_queue
    )


cdef inline int catch_up(const Streams* streams) except -1 nogil:
    """Every read begins with this. Any number of threads may call it at once."""
    if unlikely(atomic_load(<int64_t*>&streams.buffer.size) != 0):
        drain_for_readers(<Streams*>streams)
