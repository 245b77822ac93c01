# Putting a table's terms in byte order. The table itself is left as it is.

from libc.stdint cimport int32_t

from cybytepool.core.terms cimport Terms


# `ids` has room for `terms.size` items.
cdef int terms_sort(const Terms* terms, int32_t* ids) except -1 nogil
