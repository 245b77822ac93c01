# Decoding long runs of vints into an integer array.

from libc.stdint cimport int64_t, uint8_t, uint64_t


cdef struct Output:   # an array of integers being filled
    void* data        # NULL to count the values and keep none
    int itemsize
    uint64_t largest  # the largest value that an item holds
    int64_t size      # values seen: any past `capacity` are not kept
    int64_t capacity

cdef enum:
    DECODE_RUN = 4096  # the most bytes in one call: input and values fit the first-level cache

cdef int64_t count_vints(const uint8_t* data, int64_t size) noexcept nogil
cdef int64_t decode_run(const uint8_t* data, int64_t size, Output* out) except -1 nogil
cdef int decode_all(const uint8_t* data, int64_t size, Output* out) except -1 nogil
