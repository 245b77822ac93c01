"""Finding a tile for new bytes, and putting the tiles in order."""

cimport cython
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy

from cybytepool.runtime.memory cimport deallocate, resized
from cybytepool.runtime.pacing cimport next_index
from cybytepool.storage.sections cimport sink_size


@cython.no_gc
cdef class Overwriter:
    def __dealloc__(self):
        deallocate(self.spares)
        deallocate(self.places)

    cdef int begin(self, Sink* section, int64_t start) except -1 nogil:
        cdef int64_t tile
        self.sink = Sink(NULL, NULL, NULL, start, take_tile, <void*>self, False)
        self.section, self.old = section, section.start + start
        self.num_old, self.num_spares, self.free = (section.next - self.old) >> TILE_BITS, 0, -1
        reserve(self, self.spare_capacity)
        for tile in range(self.num_old):
            self.places[tile] = -1

    cdef int finish(self) except -1 nogil:
        cdef int64_t size = sink_size(&self.sink) - (self.old - self.section.start)
        cdef int64_t in_place = min(size, self.num_old * TILE_SIZE)
        cdef int64_t tile = 0
        cdef int64_t turn = -1
        while tile < self.num_old + self.num_spares and next_index(&turn, INT64_MAX):
            if self.places[tile] < 0 or self.places[tile] == tile:
                tile += 1
            else:
                exchange(self, tile, self.places[tile])
        self.section.next = self.old + in_place
        return sink_write(self.section, self.spares, size - in_place)


cdef inline uint8_t* tile_at(Overwriter self, int64_t tile) noexcept nogil:
    if tile < self.num_old:
        return self.old + tile * TILE_SIZE
    return self.spares + (tile - self.num_old) * TILE_SIZE


cdef void exchange(Overwriter self, int64_t a, int64_t b) noexcept nogil:
    cdef uint8_t[TILE_SIZE] held
    memcpy(held, tile_at(self, b), TILE_SIZE)
    memcpy(tile_at(self, b), tile_at(self, a), TILE_SIZE)
    memcpy(tile_at(self, a), held, TILE_SIZE)
    self.places[a], self.places[b] = self.places[b], self.places[a]


cdef int reserve(Overwriter self, int64_t num_spares) except -1 nogil:
    self.places = <int64_t*>resized(self.places, self.num_old + num_spares, sizeof(int64_t))
    self.spares = <uint8_t*>resized(self.spares, num_spares, TILE_SIZE)
    self.spare_capacity = num_spares


cdef int64_t next_tile(Overwriter self) except -1 nogil:
    cdef int64_t tile = self.free
    if tile >= 0:
        self.free = free_link(self.places[tile])
        return tile
    if self.num_spares == self.spare_capacity:
        reserve(self, self.num_spares + self.num_spares // 2 + 16)
    self.num_spares += 1
    return self.num_old + self.num_spares - 1


cdef int move_on(Overwriter self) except -1 nogil:
    cdef int64_t size = sink_size(&self.sink)
    cdef int64_t tile = next_tile(self)
    self.places[tile] = (size - (self.old - self.section.start)) >> TILE_BITS
    self.sink.start = self.sink.next = tile_at(self, tile)
    self.sink.limit, self.sink.passed = self.sink.start + <int64_t>TILE_SIZE, size


cdef int take_tile(Sink* sink) except -1 nogil:
    return move_on(<Overwriter>sink.owner)
