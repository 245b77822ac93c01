from libc.stdint cimport int32_t, int64_t

from cybytepool.multimap.store cimport RowStore

# Under the lock: all of them, or none. The ids may repeat or be -1, and are overwritten. It returns
# how many keys that was.
cdef int64_t remove_ids(RowStore store, int32_t* ids, int64_t count) except -1
