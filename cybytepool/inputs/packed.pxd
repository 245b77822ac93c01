# A growing list of byte strings, packed side by side.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.inputs.integers cimport Integers, integers_of
from cybytepool.inputs.strings cimport Strings, between
from cybytepool.runtime.machine cimport Span, copy_short, unlikely
from cybytepool.runtime.memory cimport deallocate, grow_array
from cybytepool.structs cimport int64s


cdef struct Packed:   # all zeros is an empty one
    uint8_t* data
    int64_t* offsets  # `count + 1` of them, once anything has been reserved
    int64_t count
    int64_t data_capacity
    int64_t offsets_capacity


cdef inline void packed_free(Packed* packed) noexcept nogil:
    deallocate(packed.data)
    deallocate(packed.offsets)


cdef inline int packed_reserve(Packed* packed, int64_t count, int64_t size) except -1 nogil:
    """Make room for `count` more strings, of `size` bytes in all."""
    if unlikely(packed.count + count >= packed.offsets_capacity):
        grow_array(
            &packed.offsets, &packed.offsets_capacity, packed.count + count + 1, sizeof(int64_t)
        )
        packed.offsets[0] = 0
    if unlikely(packed.offsets[packed.count] + size >= packed.data_capacity):
        grow_array(&packed.data, &packed.data_capacity, packed.offsets[packed.count] + size, 1)


cdef inline uint8_t* packed_append(Packed* packed, int64_t size) except NULL nogil:
    """Add a string of `size` bytes, and return where to put them."""
    packed_reserve(packed, 1, size)
    packed.count += 1
    packed.offsets[packed.count] = packed.offsets[packed.count - 1] + size
    return packed.data + packed.offsets[packed.count - 1]


cdef inline int packed_add(Packed* packed, Span string) except -1 nogil:
    copy_short(packed_append(packed, string.size), string.data, string.size)


cdef inline Strings packed_strings(const Packed* packed) noexcept nogil:
    """The strings as a batch. Its data takes in the spare capacity, for wide loads."""
    cdef Integers offsets = integers_of(int64s(packed.offsets, packed.count + 1))
    return between(offsets, Span(packed.data, packed.data_capacity))
