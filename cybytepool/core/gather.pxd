# Measuring and copying many streams. They are taken a group at a time, and a group's chains
# are followed side by side, so that their cache misses overlap.

from libc.stdint cimport int64_t

from cybytepool.core.ints cimport Ints
from cybytepool.core.sink cimport Sink
from cybytepool.core.streams cimport Streams


cdef struct Selection:
    const Streams* streams
    const Ints* ids  # or NULL for all of them, in order. -1, or one never written, is empty
    int64_t size

cdef enum:
    WINDOW = 1048576  # ids: the most that next_window gives

# These two take `count` of the selection's streams from `start` on.
cdef int measure(
    const Selection* selection, int64_t start, int64_t count, int64_t* sizes
) except -1 nogil
cdef int gather(  # `ends`, unless NULL, gets the sink's size after each
    const Selection* selection, int64_t start, int64_t count, Sink* sink, int64_t* ends
) except -1 nogil

cdef int64_t next_window(const Streams* streams, int64_t* start) except -1 nogil


cdef inline Selection select(const Streams* streams, const Ints* ids) noexcept nogil:
    return Selection(streams, ids, ids.size if ids else streams.size)
