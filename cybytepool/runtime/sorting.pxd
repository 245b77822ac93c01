# A stable sort by a number for each item. It looks at the items themselves only when those tie.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp

from cybytepool.runtime.machine cimport Span, load64, swap64
from cybytepool.runtime.system cimport load_under_eight


cdef struct Ranked:
    uint64_t prefix
    int64_t index

ctypedef int (*Precedes)(void* context, int64_t a, int64_t b) except -1 nogil  # given two indices

cdef struct Ties:
    Precedes precedes  # or NULL, if items with one prefix are equal
    void* context

# It needs room for as many again, and returns whichever of the two arrays then has them.
cdef Ranked* sort_ranked(Ranked* items, Ranked* spare, int64_t count, Ties ties) except NULL nogil


cdef inline uint64_t prefix_of(Span string) noexcept nogil:
    if string.size >= 8:
        return swap64(load64(string.data))
    return swap64(load_under_eight(string.data, string.size))


cdef inline int compare_strings(Span a, Span b) noexcept nogil:
    cdef int order = memcmp(a.data, b.data, min(a.size, b.size))
    return (order > 0) - (order < 0) if order else (a.size > b.size) - (a.size < b.size)
