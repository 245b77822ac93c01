# Keys that are byte strings. Each is stored once, in the pool or, once compacted, as a run.

cimport cython
from libc.stdint cimport int64_t, uint8_t

from cybytepool.keys.table cimport Ids, Keys
from cybytepool.storage.runs cimport OwnedRuns, Runs
from cybytepool.structs cimport Terms


@cython.final
cdef class TermKeys(Keys):
    cdef Terms view
    cdef OwnedRuns owned_runs
    cdef Runs runs           # the first terms
    cdef int64_t* addresses  # of the rest
    cdef int64_t capacity    # of `addresses`
    cdef int64_t blank_size  # of the null key's term, which is zeros

cdef int64_t size_of_terms(void* keys, Ids ids) except -1 nogil
# `offsets` has room for `count + 1` items, and `data` for the `size` bytes that these terms have.
cdef int copy_terms(
    void* keys, Ids ids, int64_t* offsets, uint8_t* data, int64_t size
) except -1 nogil
