# An InvertedIndex's store. A term has a stream of documents and, if positions are kept, the
# stream after it:
#
#     documents   for each: gap << 1 | (frequency == 1), then the frequency unless it is 1
#     positions   for each occurrence: gap
#
# A gap counts the numbers skipped since the one before, or since the start.
# A function that fails has changed nothing.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from cybytepool.keyed.store cimport KeyedStore
from cybytepool.runtime.errors cimport value_error
from cybytepool.runtime.machine cimport Span
from cybytepool.runtime.vint cimport vint_decode
from cybytepool.storage.mapped cimport MappedFile
from cybytepool.structs cimport Index


cdef enum:
    MAX_COUNT = 0x7FFFFFFF  # of documents in an index, and of tokens in one

cdef struct TermState:
    int32_t next_doc       # one past its last document
    int32_t num_docs
    int32_t frequency      # in the document being added; 0 between documents
    int32_t next_position  # likewise


@cython.final
cdef class IndexStore(KeyedStore):
    cdef Index view
    cdef int64_t num_postings  # pairs of a term and a document
    cdef int64_t num_tokens
    cdef TermState* states     # by term id; zero past the last term
    cdef int64_t states_capacity
    cdef int32_t* lengths      # by document, in tokens; zero past the last
    cdef int64_t lengths_capacity

    # Until a mapped index is first written, `lengths` and these two lie in its file.
    cdef const int32_t* next_docs
    cdef const int32_t* doc_counts
    cdef MappedFile file

cdef int cover_terms(IndexStore index) except -1 nogil
cdef int cover_docs(IndexStore index, int64_t more) except -1 nogil
cdef int64_t check_postings(
    Span docs, Span positions, bint has_positions, int64_t num_docs, int32_t* lengths,
    TermState* found,
) except -1 nogil


cdef inline TermState state_of(IndexStore index, int64_t term) noexcept nogil:
    if index.next_docs:
        return TermState(index.next_docs[term], index.doc_counts[term], 0, 0)
    return index.states[term]


cdef inline uint32_t docs_stream(IndexStore index, int64_t term) noexcept nogil:
    return <uint32_t>(term << index.view.has_positions)


cdef inline int64_t take_code(Span* encoded, uint64_t largest) except -1 nogil:
    cdef uint64_t value = 0
    cdef int64_t size = vint_decode(encoded.data, encoded.size, &value)
    if size == 0 or value > largest:
        value_error("a term's postings are cut off, or hold a number out of range")
    encoded.data += size
    encoded.size -= size
    return value
