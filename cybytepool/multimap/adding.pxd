# Adding rows to a map.

from cybytepool.inputs.cells cimport Item
from cybytepool.multimap.store cimport RowStore

# These take what the user gave, and then the lock.
cdef int add_one(RowStore store, object key, object value) except -1
cdef int add_batch(RowStore store, object keys, object values) except -1
cdef int add_table(RowStore store, object table) except -1

# Under it. A category must have been given its code.
cdef int add_row(RowStore store, const Item* key, const Item* row) except -1 nogil
