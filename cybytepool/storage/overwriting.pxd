# Replacing the end of a section in memory by something made from it, without room for both.
#
# Whoever reads the old bytes gives them up as it goes, in any order. The new ones are written to
# whichever tiles that has freed, or else to spare ones. At the end the tiles are put in order.

cimport cython
from libc.stdint cimport int64_t, uint8_t

from cybytepool.runtime.machine cimport unlikely
from cybytepool.runtime.pacing cimport pace
from cybytepool.storage.sections cimport Sink, sink_put, sink_write


cdef enum:
    TILE_BITS = 9
    TILE_SIZE = 1 << TILE_BITS
    LONGEST_MOVE = 1 << 16


@cython.final
cdef class Overwriter:
    cdef Sink sink         # for sink_put and sink_write. Its size is what the section's will be
    cdef Sink* section
    cdef uint8_t* old
    cdef int64_t num_old   # whole tiles. The spare ones are numbered on from those
    cdef uint8_t* spares
    cdef int64_t num_spares
    cdef int64_t spare_capacity
    cdef int64_t* places   # where each tile belongs, or negative if it has no new bytes
    cdef int64_t free      # the first of a list of tiles, or -1. Each has free_link for its place

    cdef int begin(self, Sink* section, int64_t start) except -1 nogil
    cdef int finish(self) except -1 nogil


cdef inline int64_t free_link(int64_t next) noexcept nogil:
    """Negative for any tile, and for -1. It is its own inverse."""
    return -2 - next


cdef inline void free_tiles(
    Overwriter self, const uint8_t** held, const uint8_t* end
) noexcept nogil:
    """The old bytes from `held` to `end`. It moves `held` on, past the whole tiles among them."""
    cdef int64_t tile = (held[0] - self.old + TILE_SIZE - 1) >> TILE_BITS
    while tile < (end - self.old) >> TILE_BITS:
        self.places[tile], self.free = free_link(self.free), tile
        tile += 1
        held[0] = self.old + tile * TILE_SIZE


cdef inline int move_bytes(
    Overwriter self, const uint8_t** held, const uint8_t* start, const uint8_t* end
) except -1 nogil:
    """Write these old bytes, and give up all to their end. Long ones are never held twice."""
    while unlikely(end - start > LONGEST_MOVE):
        sink_write(&self.sink, start, LONGEST_MOVE)
        start += <int64_t>LONGEST_MOVE
        free_tiles(self, held, start)
        pace()
    sink_put(&self.sink, start, end - start)
    free_tiles(self, held, end)
