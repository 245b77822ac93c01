# Documents in any form, and runs of them as tokens. Look-ups and writes go a run at a time,
# since one document is mostly too short to prefetch in.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from cybytepool.core.ints cimport Ints
from cybytepool.core.packed cimport Packed
from cybytepool.core.records cimport Records
from cybytepool.core.text cimport Text
from cybytepool.core.words cimport Splitter


cdef enum Form:
    TEXTS        # an array of Text
    UTF8_TEXTS   # `records`
    TOKEN_LISTS  # document i is `records` from bounds[i] to bounds[i + 1]

cdef struct Documents:
    Form form
    int64_t size
    const Text* texts
    Records records
    Ints bounds

cdef enum:
    MAX_COUNT = 0x7FFFFFFF  # of documents in an index, and of tokens in one

cdef struct Tokens:     # all zeros is an empty one
    int64_t num_docs
    int64_t size
    Records records     # they are these, from `start` on
    int64_t start
    int64_t* ends       # of each document, counting from the run's first token
    int32_t* ids        # room for a term id for each
    int64_t ends_capacity
    int64_t ids_capacity
    Packed words
    Splitter splitter

cdef void tokens_free(Tokens* tokens) noexcept nogil
cdef int check_lengths(const Tokens* tokens) except -1 nogil

# How many documents from `first` on make a run. A long one is a run by itself.
cdef int64_t run_length(const Documents* documents, int64_t first) except -1 nogil
cdef int64_t document_size(const Documents* documents, int64_t index) except -1 nogil  # roughly
cdef int tokens_take(
    Tokens* tokens, const Documents* documents, int64_t first, int64_t count
) except -1 nogil


cdef inline Documents new_documents(Form form, int64_t size) noexcept nogil:
    cdef Documents documents
    memset(&documents, 0, sizeof(Documents))
    documents.form = form
    documents.size = size
    return documents


cdef inline int64_t start_of(const Tokens* tokens, int64_t number) noexcept nogil:
    return tokens.ends[number - 1] if number else 0
