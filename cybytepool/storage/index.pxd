# Storing an index. A mapped file's tables are used. Otherwise they are worked out, which checks it.

from libc.stdint cimport int64_t

from cybytepool.core.index cimport Index
from cybytepool.storage.source cimport Source
from cybytepool.storage.store cimport Store


cdef int store_index(Store store, const Index* index) except -1
cdef object open_tables(Source source, Index* index, int64_t num_docs)
