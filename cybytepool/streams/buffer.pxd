# Putting writes off, so that they need not each wait for a cursor and for the end of a slice.
#
# Lone writes wait in a queue, until they make a lineup. Over very many streams even that waits for
# memory. So scattered writes, lone or not, are appended to a buffer for their range of ids. When
# those have grown to a share of the streams they are drained, and each range is fetched just once.
#
# Any read drains everything, and makes writes direct again. A write that is put off has its page,
# and blocks promised to it, so it cannot fail later. A pool with a cap or a user's allocator
# promises nothing, and is written directly.
#
# An Undo would rewind what was drained, so under one call nothing here that may drain.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.system cimport atomic_load
from cybytepool.structs cimport Lineup, Streams, streams_num_bytes


cdef struct Thresholds:  # Only tests change them.
    int64_t pages_to_queue
    int64_t pages_to_buffer  # by range
    int64_t patience         # writes without a read, before any is put off
    int64_t least_size       # of ranges that are drained to make room

cdef Thresholds thresholds

# These may drain. The first gets ready for a batch's write, and returns whether it goes to its
# range. The second takes a lone write, or returns False if that is to be made directly.
cdef bint review_buffer(Streams* streams, int64_t id, int64_t size) except -1 nogil
cdef bint put_off(Streams* streams, int64_t id, const uint8_t* data, int64_t size) except -1 nogil
cdef int stop_buffering(Streams* streams) except -1 nogil
cdef int drain_for_readers(Streams* streams) except -1 nogil

# These do not.
cdef void note_batch(  # `num_coming` is how many writes are sure to follow these before a read
    Streams* streams, Lineup* lineup, int64_t num_bytes, int64_t num_coming
) noexcept nogil
cdef int cover_ranges(Streams* streams, int64_t id) except -1 nogil  # up to this id's
cdef int write_to_range(
    Streams* streams, int64_t id, const uint8_t* data, int64_t size
) except -1 nogil
cdef void take_back(Streams* streams, int64_t id, int64_t size) noexcept nogil  # its range's last
cdef void drop_buffer(Streams* streams) noexcept nogil  # with any writes in it


cdef inline bint is_worth_putting_off(const Streams* streams) noexcept nogil:
    cdef int64_t num_bytes = streams_num_bytes(streams) - streams.buffer.stopped_at
    return streams.num_pages >= thresholds.pages_to_queue and num_bytes >= 4 * thresholds.patience


cdef inline int catch_up(const Streams* streams) except -1 nogil:
    """Every read begins with this. Any number of threads may call it at once."""
    if unlikely(atomic_load(<int64_t*>&streams.buffer.size) != 0):
        drain_for_readers(<Streams*>streams)
