# Laying streams or terms out as runs, with memory that does not grow with them.

from libc.stdint cimport uint8_t

from cybytepool.core.sink cimport Sink
from cybytepool.core.streams cimport Streams
from cybytepool.core.terms cimport Terms


# These write the bounds and the directory. The first also fills in `data`, unless that is NULL.
cdef int lay_out_streams(
    const Streams* streams, Sink* bounds, Sink* directory, uint8_t* data
) except -1 nogil
cdef int lay_out_terms(const Terms* terms, Sink* bounds, Sink* directory) except -1 nogil

# These write the data.
cdef int write_streams(const Streams* streams, Sink* sink) except -1 nogil
cdef int write_terms(const Terms* terms, Sink* sink) except -1 nogil
