# A vint is 7 bits a byte, low bits first, with the high bit set on all but the last.
# A zint is the vint of a zigzagged value, so small negative values stay short.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t

from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport leading_zeros


cdef enum:
    MAX_VINT_SIZE = 10
    SHORT_VINT_BITS = 28  # what four bytes hold


cdef inline int64_t vint_size(uint64_t value) noexcept nogil:
    # `* 37 >> 8` divides a bit's index by 7.
    return ((<uint32_t>(63 ^ leading_zeros(value | 1)) * 37) >> 8) + 1


cdef inline uint32_t spread(uint32_t value) noexcept nogil:
    """A value under 2**28, with seven of its bits in each byte."""
    # Adding a number's upper bits to it moves them up by one, which opens a gap.
    value += value & <uint32_t>0xFFFFFF80U
    value += value & <uint32_t>0xFFFF8000U
    return value + (value & <uint32_t>0xFF800000U)


cdef inline uint32_t short_vint(uint32_t value, int64_t size) noexcept nogil:
    """The `size` bytes of a value under 2**28, as a little-endian word."""
    return spread(value) | (<uint32_t>0x808080U >> (32 - (size << 3)))


cdef inline int64_t vint_encode(uint64_t value, uint8_t* out) noexcept nogil:
    """Write `value` to `out`, which has room for MAX_VINT_SIZE bytes. Return its size."""
    cdef int64_t size = 0
    while value >= 0x80:
        out[size] = <uint8_t>(value | 0x80)
        value >>= 7
        size += 1
    out[size] = <uint8_t>value
    return size + 1


cdef inline int64_t vint_decode(const uint8_t* data, int64_t size, uint64_t* out) except -1 nogil:
    """Read the vint that begins `data`. Return its size, or 0 if it is cut off."""
    cdef uint64_t value = 0
    cdef int64_t i
    for i in range(size):
        if i == MAX_VINT_SIZE - 1 and data[i] > 1:
            value_error("a vint is longer than 64 bits")
        value |= <uint64_t>(data[i] & 0x7F) << (7 * i)
        if data[i] < 0x80:
            out[0] = value
            return i + 1
    return 0


cdef inline uint64_t zigzag(int64_t value) noexcept nogil:
    return (<uint64_t>value << 1) ^ <uint64_t>(value >> 63)


cdef inline int64_t unzigzag(uint64_t value) noexcept nogil:
    return <int64_t>(value >> 1) ^ -<int64_t>(value & 1)
