# An inverted index over a term table and streams that share a pool.
#
# A term has a stream of documents and, if positions are kept, the stream after it:
#
#     documents   for each: gap << 1 | (frequency == 1), then the frequency unless it is 1
#     positions   for each occurrence: gap
#
# A gap counts the numbers skipped since the one before, or since the start.
# A function that fails has changed nothing.

from libc.stdint cimport int32_t, int64_t

from cybytepool.core.arrays cimport Records
from cybytepool.core.staged cimport Staged
from cybytepool.core.streams cimport Streams
from cybytepool.core.terms cimport Terms


cdef enum:
    MAX_COUNT = 0x7FFFFFFF  # of documents, and of tokens in one
    MAX_INDEX_TERMS = 1 << 30

cdef struct TermState:
    int32_t next_doc       # one past its last document
    int32_t num_docs
    int32_t frequency      # in the document being added; 0 between documents
    int32_t next_position  # likewise

cdef struct Postings:
    Terms* terms
    Streams* streams
    bint has_positions
    int64_t num_docs
    int64_t num_postings  # pairs of a term and a document
    TermState* states     # by term id; zero past the last term
    int64_t capacity      # of `states`

cdef struct Workspace:  # room for adding one document, kept from one to the next
    int32_t* terms      # each token's id
    int32_t* distinct
    int64_t capacity    # in tokens
    Staged staged

cdef void workspace_free(Workspace* workspace) noexcept nogil
cdef int add_document(Postings* postings, Records tokens, Workspace* workspace) except -1 nogil
cdef int append_index(
    Postings* postings, int64_t num_docs, Records terms, Records streams
) except -1 nogil

cdef int64_t read_postings(
    const Postings* postings, int64_t term, int32_t* docs, int32_t* frequencies
) except -1 nogil
cdef int read_positions(
    const Postings* postings, int64_t term, const int32_t* frequencies, int32_t* positions
) except -1 nogil
cdef int read_matrix(
    const Postings* postings, int64_t* offsets, int32_t* docs, int32_t* frequencies
) except -1 nogil
