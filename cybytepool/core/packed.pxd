# A growing list of byte strings, packed side by side.

from libc.stdint cimport int64_t, uint8_t, uint32_t

from cybytepool.core.records cimport Records, csr


cdef struct Packed:   # all zeros is an empty one
    uint8_t* data
    int64_t* offsets  # `count + 1` of them, once anything has been reserved
    int64_t count
    int64_t data_capacity
    int64_t offsets_capacity

cdef void packed_free(Packed* packed) noexcept nogil
cdef int packed_reserve(Packed* packed, int64_t count, int64_t size) except -1 nogil
cdef bint packed_append_text(Packed* packed, const uint32_t* text, int64_t length) except -1 nogil


cdef inline uint8_t* packed_append(Packed* packed, int64_t size) except NULL nogil:
    """Add a string of `size` bytes, and return where to put them."""
    if (
        packed.count + 1 >= packed.offsets_capacity
        or packed.offsets[packed.count] + size > packed.data_capacity
    ):
        packed_reserve(packed, 1, size)
    packed.count += 1
    packed.offsets[packed.count] = packed.offsets[packed.count - 1] + size
    return packed.data + packed.offsets[packed.count - 1]


cdef inline Records packed_records(const Packed* packed) noexcept nogil:
    """The strings as a batch. Its data takes in the spare capacity, for wide loads."""
    cdef Records records = csr(packed.offsets, packed.data, packed.count)
    records.data.size = packed.data_capacity
    return records


cdef inline int put_utf8(uint32_t code, uint8_t* out) noexcept nogil:
    cdef int size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    cdef int i
    for i in range(size - 1, 0, -1):
        out[i] = 0x80 | (code & 0x3F)
        code >>= 6
    out[0] = <uint8_t>(code if size == 1 else code | (0xFF00 >> size))
    return size
