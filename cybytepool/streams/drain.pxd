# Making the writes that were put off: the queue, or the ranges, which threads may share out.
#
# It makes no page, and takes blocks as it needs them. If Ctrl-C or a lack of memory stops it, the
# rest stays buffered. Others may read the pool meanwhile.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.runtime.machine cimport Span
from cybytepool.structs cimport LINEUP_SIZE, LONGEST_BUFFERED, Lineup, Streams


cdef enum:
    QUEUE_BYTES = 4 * LONGEST_BUFFERED

cdef struct Queue:
    Lineup lineup
    Span records[LINEUP_SIZE]  # of the writes that are not words, whose `sizes` are 0
    int64_t size
    uint8_t data[QUEUE_BYTES]

cdef int drain(Streams* streams) except -1 nogil
