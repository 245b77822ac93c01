# Reading and writing UTF-8.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t

from cybytepool.runtime.machine cimport load64
from cybytepool.runtime.system cimport load_under_eight


cdef enum:
    LAST_CODE = 0x10FFFF


cdef inline int32_t read_utf8(const uint8_t* data, int64_t length, int64_t* at) noexcept nogil:
    """Return the character at `at` and step past it, or return -1 if it is not valid."""
    cdef int64_t start = at[0]
    cdef int32_t lead = data[start]
    if lead < 0x80:
        at[0] += 1
        return lead
    cdef int size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    cdef int32_t least = 0x80 if size == 2 else 0x800 if size == 3 else 0x10000
    cdef int32_t code = lead & (0x7F >> size)
    cdef bint is_valid = 0xC0 <= lead < 0xF8 and size <= length - start
    cdef int i
    if is_valid:
        for i in range(1, size):
            is_valid &= data[start + i] & 0xC0 == 0x80
            code = code << 6 | data[start + i] & 0x3F
    if not is_valid or not least <= code <= LAST_CODE or 0xD800 <= code <= 0xDFFF:
        return -1
    at[0] += size
    return code


cdef inline bint is_ascii(const uint8_t* data, int64_t size) noexcept nogil:
    """By loads that overlap, and so stay within it."""
    cdef uint64_t bits = 0
    cdef int64_t i
    if size >= 8:
        for i in range(size >> 3):
            bits |= load64(data + 8 * i)
        bits |= load64(data + size - 8)
    else:
        bits = load_under_eight(data, size)
    return not bits & 0x8080808080808080ULL


cdef inline bint is_utf8(const uint8_t* data, int64_t size) noexcept nogil:
    cdef int64_t at = size if is_ascii(data, size) else 0
    while at < size:
        if read_utf8(data, size, &at) < 0:
            return False
    return True


cdef inline int put_utf8(uint32_t code, uint8_t* out) noexcept nogil:
    cdef int size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    cdef int i
    for i in range(size - 1, 0, -1):
        out[i] = 0x80 | (code & 0x3F)
        code >>= 6
    out[0] = <uint8_t>(code if size == 1 else code | (0xFF00 >> size))
    return size
