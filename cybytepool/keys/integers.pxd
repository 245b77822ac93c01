# Keys that are 64-bit integers. They lie in one array, outside any pool.

cimport cython
from libc.stdint cimport int64_t

from cybytepool.keys.table cimport Keys
from cybytepool.structs cimport IntKeys


@cython.final
cdef class IntegerKeys(Keys):
    cdef IntKeys view
    cdef int64_t capacity    # of its items, or 0 while they lie in a file
    cdef object lent_items   # what then keeps them valid
