# An inverted index over a term table and streams that share a pool.
#
# A term has a stream of documents and, if positions are kept, the stream after it:
#
#     documents   for each: gap << 1 | (frequency == 1), then the frequency unless it is 1
#     positions   for each occurrence: gap
#
# A gap counts the numbers skipped since the one before, or since the start.
# A function that fails has changed nothing.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from cybytepool.core.errors cimport index_error
from cybytepool.core.mapped cimport Mapped, check_mapped
from cybytepool.core.streams cimport Streams
from cybytepool.core.terms cimport Terms


cdef enum:
    MAX_INDEX_TERMS = 0x40000000

cdef struct TermState:
    int32_t next_doc       # one past its last document
    int32_t num_docs
    int32_t frequency      # in the document being added; 0 between documents
    int32_t next_position  # likewise

cdef struct Index:
    Terms* terms
    Streams* streams
    bint has_positions
    int64_t num_docs
    int64_t num_postings   # pairs of a term and a document
    TermState* states      # by term id; zero past the last term
    int64_t states_capacity
    int32_t* lengths       # by document, in tokens; zero past the last
    int64_t lengths_capacity

    # Until a mapped index is first written, `lengths` and these two lie in its file.
    const Mapped* mapped
    const int32_t* next_docs
    const int32_t* doc_counts

cdef void index_free(Index* index) noexcept nogil
cdef int index_cover_terms(Index* index) except -1 nogil
cdef int index_cover_docs(Index* index, int64_t more) except -1 nogil
cdef int index_state(const Index* index, int64_t term, TermState* state) except -1 nogil
cdef int64_t index_bytes_used(const Index* index) noexcept nogil


cdef inline int64_t index_doc_length(const Index* index, int64_t doc) except -1 nogil:
    if <uint64_t>doc >= <uint64_t>index.num_docs:
        index_error("there is no document %lld: there are %lld", doc, index.num_docs)
    check_mapped(index.mapped, index.lengths + doc, sizeof(int32_t))
    return <uint32_t>index.lengths[doc]


cdef inline uint32_t docs_stream(const Index* index, int64_t term) noexcept nogil:
    return <uint32_t>(term << index.has_positions)
