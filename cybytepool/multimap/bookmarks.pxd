# Reading the last rows of one long stream.
#
# A chain, and most rows, can be followed only from the start. So where the last rows began is kept
# in the store, and the next such read passes over only what has been added since.

from libc.stdint cimport int64_t

from cybytepool.multimap.store cimport RowStore
from cybytepool.storage.sections cimport Sink

cdef int read_tail(RowStore store, int64_t id, int64_t last, Sink* out) except -1  # which is empty
