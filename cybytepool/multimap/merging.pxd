from cybytepool.multimap.store cimport RowStore

# Both are locked. The types are the same, though the values' fields may be in another order.
# If the other still holds keys that were removed, it returns False and does nothing.
cdef bint merge_rows(RowStore store, RowStore other) except -1
