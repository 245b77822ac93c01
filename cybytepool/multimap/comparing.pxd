from cybytepool.multimap.store cimport RowStore

cdef bint have_equal_rows(RowStore a, RowStore b) except -1  # of the same types. It takes both locks
