# Adding documents to an index.

from libc.stdint cimport int64_t, uint8_t

from cybytepool.core.index cimport Index
from cybytepool.core.records cimport Records
from cybytepool.core.tokens cimport Documents


# These return the document's number.
cdef int64_t index_add_text(Index* index, const uint8_t* text, int64_t size) except -1 nogil
cdef int64_t index_add_tokens(Index* index, Records tokens) except -1 nogil

# On failure the first `written[0]` documents are in the index.
cdef int index_add_texts(Index* index, Records texts, int64_t* written) except -1 nogil
cdef int index_add_documents(
    Index* index, const Documents* documents, int64_t* written
) except -1 nogil
