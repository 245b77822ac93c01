# A vint is 7 bits a byte, low bits first, with the high bit set on all but the last.
# A zint is the vint of a zigzagged value, so small negative values stay short.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uint8_t

from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport leading_zeros, store64, unlikely


cdef extern from *:
    """
    #ifndef CYBYTEPOOL_VINT
    #define CYBYTEPOOL_VINT
    CYTHON_UNUSED static const uint32_t cbp_goes_on[] = {0, 0, 0x80, 0x8080, 0x808080};
    #endif
    """
    const uint32_t* GOES_ON "cbp_goes_on"  # the high bits of a vint of each size

cdef enum:
    MAX_VINT_SIZE = 10
    SHORT_VINT_BITS = 28  # what four bytes hold


cdef inline int64_t vint_size(uint64_t value) noexcept nogil:
    # `* 37 >> 8` divides by 7.
    return (70 * 37 - <uint64_t>leading_zeros(value | 1) * 37) >> 8


cdef inline uint32_t spread(uint32_t value) noexcept nogil:
    """A value under 2**28, with seven of its bits in each byte."""
    # Adding a number's upper bits to it moves them up by one, which opens a gap.
    value += value & <uint32_t>0xFFFFFF80U
    value += value & <uint32_t>0xFFFF8000U
    return value + (value & <uint32_t>0xFF800000U)


cdef inline uint32_t short_vint(uint32_t value, int64_t size) noexcept nogil:
    """The `size` bytes of a value under 2**28, as a little-endian word."""
    return spread(value) | GOES_ON[size]


cdef inline int64_t vint_encode(uint64_t value, uint8_t* out) noexcept nogil:
    """Write `value` to `out`, which has room for MAX_VINT_SIZE bytes. Return its size."""
    cdef int64_t size = 0
    while value >= 0x80:
        out[size] = <uint8_t>(value | 0x80)
        value >>= 7
        size += 1
    out[size] = <uint8_t>value
    return size + 1


cdef inline uint8_t* put_vint(uint8_t* out, uint64_t value) noexcept nogil:
    """vint_encode with no branch on sizes up to eight. Return the vint's end."""
    cdef int64_t size = vint_size(value)
    cdef uint64_t word = (value & 0xFFFFFFFULL) | (value >> 28 << 32)
    word = (word & 0x00003FFF00003FFFULL) | (word & 0x0FFFC0000FFFC000ULL) << 2
    word += word & 0x3F803F803F803F80ULL
    if unlikely(value >> 56 != 0):
        store64(out, word | 0x8080808080808080ULL)
        out[8], out[9] = <uint8_t>(value >> 56), 1  # the last bit also says that the vint goes on
    else:
        store64(out, word | 0x0080808080808080ULL >> (64 - 8 * size))
    return out + size


cdef inline uint64_t vint_mask(uint32_t word) noexcept nogil:
    """The bytes of the vint that begins `word`; eight of them if it does not end there."""
    cdef uint64_t ends = ~word & <uint32_t>0x80808080U
    return ends ^ (ends - 1)


cdef inline uint32_t squeeze(uint32_t word) noexcept nogil:
    """The reverse of short_vint."""
    word = (word & <uint32_t>0x007F007FU) | (word & <uint32_t>0x7F007F00U) >> 1
    return (word & <uint32_t>0x3FFFU) | word >> 16 << 14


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
