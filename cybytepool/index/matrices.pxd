# Sparse matrices of counts: of other documents by rows, and of the index itself by columns.

from libc.stdint cimport int32_t, int64_t

from cybytepool.index.store cimport IndexStore
from cybytepool.index.tokens cimport Documents
from cybytepool.structs cimport Terms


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

cdef tuple read_matrix(IndexStore index)  # as (frequencies, docs, offsets by term, num_docs)
