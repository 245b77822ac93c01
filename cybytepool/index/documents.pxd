from libc.stdint cimport int64_t

from cybytepool.columns.batch cimport Progress
from cybytepool.index.store cimport IndexStore
from cybytepool.index.tokens cimport Documents
from cybytepool.inputs.packed cimport Packed
from cybytepool.text.normalize cimport Text


cdef class DocumentReader:
    cdef IndexStore store
    cdef Progress progress

    # Python objects that are waiting to go together: texts, or else lists of tokens.
    cdef list texts
    cdef Text* characters
    cdef int64_t characters_capacity
    cdef Packed tokens
    cdef int64_t* bounds
    cdef int64_t bounds_capacity
    cdef int64_t num_lists
    cdef int64_t work

    cdef int read_one(self, object document) except -1
    cdef int read_all(self, object documents) except -1
    cdef int use(self, const Documents* documents, int64_t work) except -1
