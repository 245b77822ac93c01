from cybytepool.multimap.store cimport RowStore

# Their types are the same. It takes both locks.
cdef bint have_equal_rows(RowStore a, RowStore b) except -1
