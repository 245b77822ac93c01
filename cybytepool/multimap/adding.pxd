from cybytepool.columns.batch cimport Progress
# Adding rows to a map.

from cybytepool.inputs.cells cimport Item
from cybytepool.multimap.store cimport RowStore

# These take what the user gave, and then the lock.
cdef int add_one(RowStore store, object key, object value) except -1
# For run_batch. They are given keys and values, or one table.
cdef object add_batch(object owner, tuple given, Progress progress)
cdef object add_table(object owner, tuple given, Progress progress)

# Under it. A category must have been given its code.
cdef int add_row(RowStore store, const Item* key, const Item* row) except -1 nogil
