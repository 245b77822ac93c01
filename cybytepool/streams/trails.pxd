# Where the slices of some long chains lie.
#
# Following one chain waits for memory at every link. So the links of many are first followed side
# by side, and noted. Copying each chain in turn can then fetch its slices well ahead. A trail is
# only a hint: one that is out of date does no harm.

from libc.stdint cimport INT64_MAX, int64_t, uint8_t

from cybytepool.core.pool cimport Pool, pool_at
from cybytepool.core.slices cimport (
    FIRST_LEVEL_SIZE, LINK_SIZE, Slice, SliceWriter, follow_link, is_last, writer_address,
)
from cybytepool.runtime.machine cimport prefetch, unlikely
from cybytepool.runtime.memory cimport allocate_zeros, deallocate, grow_array
from cybytepool.runtime.pacing cimport next_index
from cybytepool.structs cimport PAGE_IDS


cdef enum:
    MOST_NOTED = 1 << 20  # slices, so that the memory does not grow with the streams

cdef struct Trail:
    const uint8_t** slices  # from the second on
    int64_t size
    int64_t capacity

cdef struct Trails:  # all zeros is an empty one
    Trail* items
    int64_t first    # the place of the first among those being gathered
    int64_t count


cdef inline void trails_free(Trails* trails) noexcept nogil:
    cdef int64_t i
    if trails.items:
        for i in range(PAGE_IDS):
            deallocate(trails.items[i].slices)
    deallocate(trails.items)


cdef inline int survey(
    Trails* trails, const Pool* pool, const int64_t* starts, const SliceWriter* writers
) except -1 nogil:
    """Of `trails.count` chains. The last to end has nothing to overlap with, and is left there."""
    cdef Slice[PAGE_IDS] slices
    cdef int64_t[PAGE_IDS] places
    cdef int64_t count = trails.count
    cdef int64_t depth = -1
    cdef int64_t num_noted = 0
    cdef int64_t kept, end, i
    cdef Trail* trail
    cdef Slice slice
    if not trails.items:
        trails.items = <Trail*>allocate_zeros(PAGE_IDS, sizeof(Trail))
    for i in range(count):
        slices[i], places[i], trails.items[i].size = Slice(starts[i], FIRST_LEVEL_SIZE, 0), i, 0
    while count > 1 and num_noted < MOST_NOTED and next_index(&depth, INT64_MAX):
        kept = 0
        for i in range(count):
            slice, trail = slices[i], &trails.items[places[i]]
            end = writer_address(writers[places[i]])
            if is_last(slice, end):
                continue
            follow_link(pool, &slice, end)
            prefetch(pool_at(pool, slice.address) + slice.size - LINK_SIZE)
            if unlikely(depth == trail.capacity):
                grow_array(&trail.slices, &trail.capacity, depth + 1, sizeof(void*))
            trail.slices[depth], trail.size = pool_at(pool, slice.address), depth + 1
            slices[kept], places[kept] = slice, places[i]
            kept += 1
        count = kept
        num_noted += kept
