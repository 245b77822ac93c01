from cybytepool.multimap.store cimport RowStore

# Both are locked, and their types are the same.
cdef bint have_equal_rows(RowStore a, RowStore b) except -1
