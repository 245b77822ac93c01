# Splitting text into words.

from libc.stdint cimport int64_t

from cybytepool.core.packed cimport Packed


cdef struct Text:       # the characters of a str, as CPython stores them
    const void* data
    int64_t length
    int width           # bytes a character: 1, 2 or 4

cdef int split_text(Packed* words, Text text) except -1 nogil
