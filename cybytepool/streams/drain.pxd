# Making the writes that were put off: the queue, or the ranges, which threads may share out.
#
# It makes no page and uses only promised blocks. So it waits for neither memory nor the GIL, and
# nothing but Ctrl-C stops it, which leaves the rest buffered. Others may read the pool meanwhile.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.core.pool cimport BYTE_BLOCK_SIZE
from cybytepool.runtime.machine cimport Span
from cybytepool.structs cimport (
    HEADER_SIZE, LINEUP_SIZE, LONGEST_BUFFERED, PAGE_IDS, Lineup, Streams,
)


cdef enum:
    QUEUE_BYTES = 4 * LONGEST_BUFFERED

cdef struct Queue:
    Lineup lineup
    Span records[LINEUP_SIZE]  # of the writes that are not words, whose `sizes` are 0
    int64_t size
    uint8_t data[QUEUE_BYTES]

cdef int drain(Streams* streams) except -1 nogil


cdef inline int64_t most_drained(const Streams* streams, int64_t size) noexcept nogil:
    """The most that a buffer of this size can take from the pool, with one more page made.

    All but a chain's last new slice are full, and take at most twice their bytes. The last takes
    at most 208, and at most 32 and half the chain. The rest covers blocks that are left unfilled.
    """
    cdef int64_t count = min(size // (HEADER_SIZE + 1), (streams.num_pages + 1) * PAGE_IDS)
    cdef int64_t last = min(208 * count, 32 * count + (streams.pool.position + size) // 2)
    return 3 * size + last + last // 64 + 2 * BYTE_BLOCK_SIZE
