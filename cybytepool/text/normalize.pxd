# Lowering a text and normalizing it to NFC, a stretch at a time.

from libc.stdint cimport int64_t, uint32_t


cdef enum:
    UTF8 = 0

cdef struct Text:
    const void* data
    int64_t length  # in characters, or for UTF8 in bytes
    int width       # bytes a character, as CPython stores a str: 1, 2 or 4; or UTF8

cdef struct Stretch:  # some code points; all zeros is an empty one
    uint32_t* codes
    int64_t size
    int64_t capacity

cdef int64_t normalize_next(Stretch* chars, Text text, int64_t at) except -1 nogil
