# Looking a batch of keys up on several threads. They only find; then one thread adds what was
# missing, in order, so that the ids are the same as it would have given alone.

from libc.stdint cimport int32_t, int64_t

from cybytepool.core.slots cimport Slots


# A table's own look-up, on one thread. Given `added` to count them in, it adds new keys.
ctypedef int (*LookUp)(
    void* table, const void* keys, int64_t start, int64_t count, int32_t* ids, int64_t* added
) except -1 nogil

cdef struct Search:
    LookUp look_up
    Slots* slots
    const void* keys
    int64_t start
    int64_t count
    int32_t* ids

cdef int search_as_team(Search search, int64_t* added) except -1 nogil
cdef int add_missing(Search search, int64_t* added) except -1 nogil
