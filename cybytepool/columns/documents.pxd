from libc.stdint cimport int64_t

from cybytepool.columns.progress cimport Progress
from cybytepool.core.packed cimport Packed
from cybytepool.core.text cimport Text
from cybytepool.core.tokens cimport Documents


cdef class DocumentReader:
    cdef Progress progress

    # Python objects that are waiting to go as one group: texts, or else lists of tokens.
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
    cdef int use(self, const Documents* documents, bint is_small) except -1
