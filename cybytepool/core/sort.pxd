# Putting a table's ids in the order of their terms or keys. The table itself is left as it is.

from libc.stdint cimport int32_t

from cybytepool.core.int_keys cimport IntKeys
from cybytepool.core.terms cimport Terms


# `ids` has room for all of them.
cdef int terms_sort(const Terms* terms, int32_t* ids) except -1 nogil
cdef int int_keys_sort(const IntKeys* keys, int32_t* ids) except -1 nogil
