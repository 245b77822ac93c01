# Reading streams out whole, into flat arrays that the caller provides. `offsets` has room
# for one item more than there are streams. Among `ids`, -1 or one never written is empty.

from libc.stdint cimport int64_t, uint8_t, uint64_t

from cybytepool.core.decode cimport Output
from cybytepool.core.gather cimport Selection
from cybytepool.core.ints cimport Ints
from cybytepool.core.streams cimport Streams


# All streams. `data` has room for streams_num_bytes, and `values` for streams_count_vints.
cdef int streams_export(const Streams* streams, int64_t* offsets, uint8_t* data) except -1 nogil
cdef int64_t streams_count_vints(const Streams* streams) except -1 nogil
cdef int streams_export_vints(
    const Streams* streams, int64_t* offsets, Output* values
) except -1 nogil

# Chosen streams. Measuring fills in the offsets, and returns the last: the room that `data` needs.
cdef int64_t streams_measure(const Streams* streams, Ints ids, int64_t* offsets) except -1 nogil
cdef int streams_take(
    const Streams* streams, Ints ids, const int64_t* offsets, uint8_t* data
) except -1 nogil

# These return how many values there are, and store those that fit.
cdef int64_t streams_take_vints(
    const Streams* streams, Ints ids, int64_t* offsets, Output* values
) except -1 nogil
cdef int64_t streams_read_vints(
    const Streams* streams, int64_t id, uint64_t* values, int64_t capacity
) except -1 nogil

# Part of a selection. Measuring counts on from offsets[0].
cdef int measure_part(
    const Selection* selection, int64_t start, int64_t count, int64_t* offsets
) except -1 nogil
cdef int copy_part(
    const Selection* selection, int64_t start, int64_t count, const int64_t* offsets, uint8_t* data
) except -1 nogil
