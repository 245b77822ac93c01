# Counting documents' tokens under a vocabulary, as the rows of a sparse matrix.

from libc.stdint cimport int32_t, int64_t

from cybytepool.core.terms cimport Terms
from cybytepool.core.tokens cimport Documents


cdef struct Counts:  # all zeros is an empty one
    int64_t* ends    # of each row
    int32_t* terms   # rising, in each row
    int32_t* counts
    int64_t num_rows
    int64_t size
    int64_t ends_capacity
    int64_t terms_capacity
    int64_t counts_capacity

cdef void counts_free(Counts* counts) noexcept nogil
cdef int count_documents(
    const Terms* terms, const Documents* documents, Counts* counts
) except -1 nogil
