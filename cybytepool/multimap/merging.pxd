from cybytepool.multimap.store cimport RowStore

# It takes both locks. The types are the same, though the values' fields may be in another order.
cdef int merge_rows(RowStore store, RowStore other) except -1
