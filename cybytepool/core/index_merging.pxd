# Appending one index to another. What is appended may come from a pickle, so it is checked.

from libc.stdint cimport int64_t

from cybytepool.core.index cimport Index
from cybytepool.core.records cimport Records


cdef int append_index(
    Index* index, int64_t num_docs, Records terms, Records streams
) except -1 nogil

# Check the postings of an index that has only runs, and work out its tables from them.
cdef int index_rebuild(Index* index, int64_t num_docs) except -1 nogil
