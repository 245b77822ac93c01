# Reading the characters of a text, however they are stored.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from cybytepool.core.errors cimport value_error
from cybytepool.core.machine cimport load32, load64


cdef enum:
    UTF8 = 0
    LAST_CODE = 0x10FFFF

cdef struct Text:
    const void* data
    int64_t length  # in characters, or for UTF8 in bytes
    int width       # bytes a character, as CPython stores a str: 1, 2 or 4; or UTF8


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
    elif size >= 4:
        bits = load32(data) | load32(data + size - 4)
    elif size:
        bits = data[0] | data[size >> 1] | data[size - 1]
    return not bits & 0x8080808080808080ULL


cdef inline bint is_utf8(const uint8_t* data, int64_t size) noexcept nogil:
    cdef int64_t at = size if is_ascii(data, size) else 0
    while at < size:
        if read_utf8(data, size, &at) < 0:
            return False
    return True


cdef inline int32_t text_read(Text text, int64_t* at) except -1 nogil:
    """Return the character at `at`, which is before the end, and step past it."""
    cdef uint32_t code
    if text.width == 2:
        code = (<const uint16_t*>text.data)[at[0]]
    elif text.width == UTF8:
        code = read_utf8(<const uint8_t*>text.data, text.length, at)
        if code > LAST_CODE:
            return value_error("the text is not valid UTF-8 at byte %lld", at[0])
        return code
    elif text.width == 1:
        code = (<const uint8_t*>text.data)[at[0]]
    else:
        code = (<const uint32_t*>text.data)[at[0]]
        if code > LAST_CODE:
            return value_error("the text has %lld, not a code point, at index %lld", code, at[0])
    at[0] += 1
    return code
