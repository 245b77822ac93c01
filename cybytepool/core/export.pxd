# Reading streams out whole, into flat arrays that the caller provides.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from cybytepool.core.decode cimport Output
from cybytepool.core.streams cimport Streams


# `offsets` has room for `size + 1` items, and `data` for streams_num_bytes.
cdef int streams_export(const Streams* streams, int64_t* offsets, uint8_t* data) except -1 nogil

# The same for only the streams whose pages exist: `ids` has room for `num_pages * 256`.
cdef int64_t streams_export_sparse(
    const Streams* streams, uint32_t* ids, int64_t* offsets, uint8_t* data
) except -1 nogil

cdef int64_t streams_count_vints(const Streams* streams) except -1 nogil
cdef int streams_export_vints(
    const Streams* streams, int64_t* offsets, Output* values
) except -1 nogil
cdef int64_t streams_read_vints(
    const Streams* streams, int64_t id, uint64_t* values, int64_t capacity
) except -1 nogil
