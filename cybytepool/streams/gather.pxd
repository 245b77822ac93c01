# Measuring and copying many streams. They are taken a group at a time, and a group's chains
# are followed side by side, so that their cache misses overlap.

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t

from cybytepool.inputs.integers cimport Integers
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.pacing cimport Steps
from cybytepool.storage.sections cimport Sink
from cybytepool.streams.trails cimport Trails
from cybytepool.structs cimport Streams, streams_num_bytes


cdef enum:
    LEAST_COPIED = 1 << 19  # bytes, for each thread

cdef struct Selection:
    const Streams* streams
    const Integers* ids  # or NULL for all of them, in order. -1, or one never written, is empty
    int64_t size
    int64_t enough       # bytes: see gather
    int64_t longest      # bytes: gather takes a stream that has more for empty
    Trails* trails       # or NULL. One that goes on where it stopped gains by keeping them


@cython.final
cdef class Chosen:  # a Selection, for one thread at a time, that owns what it points to
    cdef Selection selection
    cdef object ids  # an int32 array, or None for all
    cdef Integers integers
    cdef Trails trails

# Unless it `reads_now`, call catch_up before each read.
cdef Chosen choose_streams(const Streams* streams, object ids, bint reads_now)
cdef int select(const Streams* streams, const Integers* ids, Selection* out) except -1 nogil

# These take `count` of the selection's streams from `start` on. Measuring counts on from
# offsets[0], and returns the last offset. `ends`, unless NULL, gets the sink's size after each.
cdef int64_t measure_streams(
    const Selection* selection, int64_t start, int64_t count, int64_t* offsets
) except -1 nogil
cdef int64_t size_of_all(const Selection* selection) except -1 nogil
cdef int copy_streams(
    const Selection* selection, int64_t start, int64_t count, const int64_t* offsets, uint8_t* data
) except -1 nogil
# Given `ends`, it stops at the stream that gives the sink `enough`. It returns how many it took.
cdef int64_t gather(
    const Selection* selection, int64_t start, int64_t count, Sink* sink, int64_t* ends
) except -1 nogil
cdef Sink fixed_sink(const Streams* streams, uint8_t* room, int64_t size) noexcept nogil
cdef int gather_exactly(
    const Selection* selection, int64_t start, int64_t count, Span room, int64_t* ends
) except -1 nogil

# next_step over whole pages of ids, which passes over those that are empty.
cdef bint next_window(const Streams* streams, Steps* window) except -1 nogil


cdef inline Selection selection_of(const Streams* streams, const Integers* ids) noexcept nogil:
    """`select`, for one who calls catch_up, and would not have a mapped file checked ahead."""
    return Selection(streams, ids, ids.size if ids else streams.size, INT64_MAX, INT64_MAX, NULL)


cdef inline int64_t likely_bytes(const Selection* selection, int64_t count) noexcept nogil:
    """Of so many of its streams."""
    cdef int64_t size = streams_num_bytes(selection.streams)
    return <int64_t>(size * min(1.0, <double>count / max(selection.streams.size, 1)))


cdef inline int64_t count_reaching(
    const int64_t* offsets, int64_t count, int64_t enough
) noexcept nogil:
    """How many of `count` measured streams it takes to have enough bytes, or else all."""
    cdef int64_t taken = 0
    while taken < count and offsets[taken] - offsets[0] < enough:
        taken += 1
    return taken
