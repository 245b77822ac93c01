from cybytepool.core.ints cimport Ints
from cybytepool.core.streams cimport Streams


# Append stream i of `other` to stream i, or to ids[i] unless `ids` is NULL: all, or none.
cdef int streams_merge(Streams* streams, const Streams* other, const Ints* ids) except -1 nogil
