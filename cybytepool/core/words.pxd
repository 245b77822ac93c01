# Packing byte strings side by side, and splitting text into them.

from libc.stdint cimport int64_t, uint8_t, uint32_t

from cybytepool.core.arrays cimport Records, csr


cdef struct Words:      # a growing list of byte strings; all zeros is an empty one
    uint8_t* data
    int64_t* offsets    # `count + 1` of them, once anything has been reserved
    int64_t count
    int64_t data_capacity
    int64_t offsets_capacity

cdef struct Text:       # the characters of a str, as CPython stores them
    const void* data
    int64_t length
    int width           # bytes a character: 1, 2 or 4

cdef void words_free(Words* words) noexcept nogil
cdef int words_reserve(Words* words, int64_t count, int64_t size) except -1 nogil
cdef int words_append_text(Words* words, const uint32_t* text, int64_t length) except -1 nogil
cdef int split_text(Words* words, Text text) except -1 nogil


cdef inline uint8_t* words_append(Words* words, int64_t size) except NULL nogil:
    """Add a word of `size` bytes, and return where to put them."""
    if (
        words.count + 1 >= words.offsets_capacity
        or words.offsets[words.count] + size > words.data_capacity
    ):
        words_reserve(words, 1, size)
    words.count += 1
    words.offsets[words.count] = words.offsets[words.count - 1] + size
    return words.data + words.offsets[words.count - 1]


cdef inline Records words_records(const Words* words) noexcept nogil:
    """The words as a batch. Its data takes in the spare capacity, for wide loads."""
    cdef Records records = csr(words.offsets, words.data, words.count)
    records.data.size = words.data_capacity
    return records
