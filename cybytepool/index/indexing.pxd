from libc.stdint cimport int64_t

from cybytepool.index.store cimport IndexStore
from cybytepool.index.tokens cimport Documents
from cybytepool.structs cimport Index

# Adding documents to an index, from number `written[0]` on. On failure, so many of them are in it.
cdef int add_documents(Index* index, const Documents* documents, int64_t* written) except -1 nogil

# Add the documents of `other` after the index's own: all, or none. Both are locked.
cdef int merge_index(IndexStore index, IndexStore other) except -1
