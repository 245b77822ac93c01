"""Growing a packed list of byte strings."""

from cybytepool.core.memory cimport deallocate, with_capacity


cdef void packed_free(Packed* packed) noexcept nogil:
    deallocate(packed.data)
    deallocate(packed.offsets)
    packed[0] = Packed(NULL, NULL, 0, 0, 0)


cdef int packed_reserve(Packed* packed, int64_t count, int64_t size) except -1 nogil:
    """Make room for `count` more strings, of `size` bytes in all."""
    packed.offsets = <int64_t*>with_capacity(
        packed.offsets, &packed.offsets_capacity, packed.count + count + 1, sizeof(int64_t)
    )
    packed.offsets[0] = 0
    packed.data = <uint8_t*>with_capacity(
        packed.data, &packed.data_capacity, packed.offsets[packed.count] + size, 1
    )
    return 0


cdef bint packed_append_text(Packed* packed, const uint32_t* text, int64_t length) except -1 nogil:
    """Add one string, given as code points, or return False if UTF-8 cannot encode it."""
    cdef uint8_t* out = packed_append(packed, 4 * length)
    cdef uint32_t code
    cdef int64_t i
    for i in range(length):
        code = text[i]
        if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            packed.count -= 1
            return False
        out += put_utf8(code, out)
    packed.offsets[packed.count] = out - packed.data
    return True
